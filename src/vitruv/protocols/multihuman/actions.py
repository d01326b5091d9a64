"""The action scores, from the replies in the records' facts."""

from collections.abc import Sequence

import numpy as np

from vitruv import metrics
from vitruv.errors import counted, listing, quoted
from vitruv.harness import Findings, Record, Result
from vitruv.protocols.multihuman.samples import SPLITS, Sample
from vitruv.protocols.multihuman.scoring import leave_out, pool

MOST_FAULTS = 0.05
PLAIN = (*(f"action_{split}" for split in SPLITS), "unified")
RELEASED = tuple(f"action_{split}_released" for split in SPLITS)
EVERY = (*PLAIN, *RELEASED, "action_coverage", "judge_fault_rate")


def score_actions(results: Sequence[Result[Sample]], findings: Findings, *, can_ask_again: bool) -> None:
    """`results` are those of the sound images that have questions."""
    unread = [result for result in results if not _score_reply(result.record, result.case.truth)]
    questions, faults = (sum(len(result.case.truth.questions) for result in some) for some in (results, unread))
    if too_many := faults > MOST_FAULTS * questions:
        for result in unread:  # a filter or a token limit at this rate is a fault of the service, to be mended
            if why := result.record.facts.get("withheld"):
                result.record.facts["judge_error"] = why

    if failed := {result.case.id: why for result in results if (why := result.record.facts.get("judge_error"))}:
        _report_errors(failed, findings, can_ask_again)
    elif unread:
        samples = listing(dict.fromkeys(result.case.id for result in unread))
        said = (
            f"The judge's reply cannot be read for {faults:,} of {counted(questions, 'question')}, in sample {samples}."
        )
        if too_many:
            findings.warnings.append(f"{said} That is over 5%, so there are no plain action scores. Use another judge.")
            _rule_out(
                findings, PLAIN, f"the judge's reply cannot be read for {faults / questions:.1%} of the questions"
            )
        else:
            findings.warnings.append(f"{said} They are left out of the action scores.")


def _score_reply(record: Record, sample: Sample) -> bool:
    """Whether it could be read."""
    facts, name, count = record.facts, f"action_{sample.split}", len(sample.questions)
    if "judge_error" in facts:
        return True
    reply = facts.get("answers")
    scores = metrics.action_scores(reply, sample.questions)
    is_read = not np.isnan(scores).any()
    official = metrics.action_scores_released(facts.get("answers_released", reply), count)
    pool(record, f"{name}_released", (100 * official[~np.isnan(official)]).tolist())
    pool(record, "action_coverage", [is_read] * count)
    pool(record, "judge_fault_rate", [not is_read] * count)
    if is_read:
        pool(record, name, (100 * scores).tolist())
    else:
        leave_out(record, [name])
        said = facts.get("withheld") or ("there is no reply" if reply is None else f"the reply is {quoted(reply)}")
        record.reason = f"the judge's fault, so its {counted(count, 'question')} do not count: {said}"
    return is_read


def _report_errors(failed: dict[str, str], findings: Findings, can_ask_again: bool) -> None:
    cause = next(iter(failed.values()))[:300]
    _rule_out(findings, EVERY, f"the judge failed on {counted(len(failed), 'sample')}, and that is not a score")
    if can_ask_again:
        findings.incomplete.append(
            f"The judge gave no reply for sample {listing(failed)}: {cause}\n"
            "That is not a score, so the action metrics and `unified` are unavailable until a rerun completes them. "
            "Only the missing replies are asked for again."
        )
    else:
        findings.warnings.append(
            f"Sample {listing(failed)} has a `judge_error` or unusable `answers`, so the action metrics and "
            f"`unified` are unavailable until the judge has answered it: {cause}"
        )


def _rule_out(findings: Findings, names: Sequence[str], reason: str) -> None:
    for name in names:
        findings.unavailable.setdefault(name, reason)
