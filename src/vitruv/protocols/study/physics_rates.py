"""Logs that run past their horizon. At twice the manifest's rate, every fall in the second half would be hidden."""

from collections.abc import Iterable, Sequence

from vitruv.errors import SetupError, counted
from vitruv.harness import Case, Findings, Result
from vitruv.protocols.study.physics_study import Task

LOGGED = "logged_steps"
"""The fact that a record has if its log is longer than the horizon."""
SHORTEST_FOR_SLACK = 10


Log = tuple[Case[Task], int]
"""A case, and the number of steps in one of its rollouts."""


def require_same_rate(logs: Iterable[Log]) -> None:
    """Stop if every log that has a step is a multiple of its horizon. It looks no further than the first other one."""
    first = None
    for case, steps in logs:
        if _rate(case, steps):
            first = first or (case, steps)
        elif steps:
            return
    if first:
        raise SetupError(_slip(*first))


def judge_surplus(results: Sequence[Result[Task]], findings: Findings) -> None:
    longer = [(result.case, result.record.facts[LOGGED]) for result in results if LOGGED in result.record.facts]
    if not longer:
        return
    multiples = [log for log in longer if _rate(*log)]
    # The share of the horizon that each other log has. A simulator may stop logging at a fall.
    others = [result.record.values.get("frame_coverage", 0) for result in results if LOGGED not in result.record.facts]
    if len(multiples) == len(longer) and not any(others):  # rollouts from memory are first seen together here
        findings.problems.append(_slip(*multiples[0]))
    elif others.count(1) < len(multiples):
        findings.doubt(_slip(*multiples[0]))
    else:
        findings.warnings.append(
            f"{counted(len(longer), 'rollout')} went on past the horizon, and the further steps are ignored: "
            f"{_example(*longer[0])}."
        )


def _rate(case: Case[Task], steps: int) -> int:
    """How many times the horizon a log is, or 0. Loops differ in whether they log the first and the last state."""
    frames = case.truth.frames
    times = round(steps / frames)
    slack = times - 1 if frames >= SHORTEST_FOR_SLACK else 0
    return times if times > 1 and abs(steps - times * frames) <= slack else 0


def _example(case: Case[Task], steps: int) -> str:
    return f"{case.id} has {steps:,} steps for a horizon of {case.truth.frames:,}"


def _slip(case: Case[Task], steps: int) -> str:
    return (
        f"The rollouts seem to be logged at {_rate(case, steps)} times the rate of the manifest's `frames`: "
        f"{_example(case, steps)}. Keep one step in {_rate(case, steps)}, or count `frames` at the simulator's rate."
    )
