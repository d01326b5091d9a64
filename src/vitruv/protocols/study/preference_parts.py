"""A user study by question and by opponent: the tests against chance, and the report's bars."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from vitruv import stats
from vitruv.arrays import Ints
from vitruv.errors import SetupError
from vitruv.harness import Case, Result
from vitruv.harness.panels import Chart, Series
from vitruv.protocols.study.preference_study import Shown
from vitruv.stats.clusters import ranks

OUTCOMES = {"wins": "preference_rate", "ties": "tie_rate", "losses": "loss_rate"}
VERDICTS = {"better": "above chance", "worse": "below chance", "not resolved": "not resolved from chance"}


class Part(NamedTuple):
    """A question's trials, or its two-way trials against one opponent."""

    question: str
    opponent: str = ""

    @property
    def where(self) -> dict[str, str]:
        return {key: value for key, value in self._asdict().items() if value}

    @property
    def suffix(self) -> str:
        return "__".join(self.where.values())

    def __str__(self) -> str:
        return " against ".join(self.where.values())


def parts_of(cases: Sequence[Case[Shown]]) -> dict[Part, Ints]:
    """In order, each with the positions of its cases."""
    members: dict[tuple[str, str], list[int]] = defaultdict(list)
    for position, case in enumerate(cases):
        members[case.labels["question"], ""].append(position)
        if case.labels["opponent"]:
            members[case.labels["question"], case.labels["opponent"]].append(position)
    parts = {Part(*key): np.array(members[key]) for key in sorted(members)}
    by_suffix: dict[str, Part] = {}
    for part in parts:
        if (other := by_suffix.setdefault(part.suffix, part)) != part:
            raise SetupError(f"The metrics of `{other}` and of `{part}` would share their names. Rename a question.")
    return parts


def chance_tests(results: Sequence[Result[Shown]]) -> list[dict[str, Any]]:
    """Whether wins and losses differ from picking one of the k methods at random. All parts are one Holm family."""
    cases = [result.case for result in results]
    wins = np.array([result.record.values.get("preference_rate_decisive", np.nan) for result in results])
    excesses = wins - 1 / np.array([len(case.truth) for case in cases])
    participants, items = ranks([case.cluster for case in cases]), ranks([case.group for case in cases])
    tests: list[dict[str, Any]] = []
    for part, members in parts_of(cases).items():
        decisive = members[~np.isnan(excesses[members])]
        difference = p = None
        if len(decisive):
            difference = 100 * float(excesses[decisive].mean())
            p = stats.crossed_test(excesses[decisive], participants[decisive], items[decisive], null=0)
        where = {"question": part.question, "opponent": part.opponent or None}
        tests.append({**where, "trials": len(decisive), "difference": difference, "p": p})
    # A test that cannot be made still counts: the family was fixed before the answers.
    adjusted = stats.holm([1.0 if test["p"] is None else test["p"] for test in tests]).tolist()
    for test, p in zip(tests, adjusted, strict=True):
        test["p_adjusted"] = None if test["p"] is None else p
        test["verdict"] = stats.verdict(test["difference"] or 0, test["p_adjusted"], "higher")
    return tests


def sentence(test: dict[str, Any]) -> str:
    subject = f"Wins on {Part(test['question'], test['opponent'] or '')}"
    if test["p"] is None:
        return f"{subject}: no test against chance. It needs wins and losses that vary over participants or items."
    return (
        f"{subject}: {VERDICTS[test['verdict']]} ({test['difference']:+.1f} points, Holm p = {test['p_adjusted']:.2g})."
    )


def bars(results: Sequence[Result[Shown]]) -> list[Chart]:
    parts, charts = parts_of([result.case for result in results]), []
    shares = {
        label: 100 * np.array([result.record.values.get(name, 0) for result in results])
        for label, name in OUTCOMES.items()
    }
    shares["unanswered"] = 100 - sum(shares.values())
    for title, by_opponent in (("Answers by question", False), ("Two-way answers by opponent", True)):
        if chosen := [part for part in parts if bool(part.opponent) == by_opponent]:
            series = [
                Series.of(label, list(map(str, chosen)), np.array([values[parts[part]].mean() for part in chosen]))
                for label, values in shares.items()
            ]
            charts.append(Chart(title, "bars", "", "% of scheduled trials", series))
    return charts
