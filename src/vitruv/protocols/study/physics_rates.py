"""Logs that run past their horizon. At twice the manifest's rate, every fall in the second half would be hidden."""

from collections.abc import Sequence

from vitruv.errors import counted
from vitruv.harness import Findings, Result
from vitruv.protocols.study.physics_study import Task

LOGGED = "logged_steps"
"""The fact that a record has if its log is longer than the horizon."""
SHORTEST_FOR_SLACK = 10


def judge_surplus(results: Sequence[Result[Task]], findings: Findings) -> None:
    longer = [result for result in results if LOGGED in result.record.facts]
    if not longer:
        return
    multiples = [result for result in longer if _rate(result)]
    first = (multiples or longer)[0]
    example = f"{first.case.id} has {first.record.facts[LOGGED]:,} steps for a horizon of {first.case.truth.frames:,}"
    slip = (
        f"The rollouts seem to be logged at {_rate(first)} times the rate of the manifest's `frames`: {example}. "
        f"Keep one step in {_rate(first)}, or count `frames` at the simulator's rate."
    )
    # The share of the horizon that each other log has. A simulator may stop logging at a fall.
    others = [result.record.values.get("frame_coverage", 0) for result in results if LOGGED not in result.record.facts]
    if len(multiples) == len(longer) and not any(others):
        findings.problems.append(slip)
    elif multiples and others.count(1) < len(multiples):
        findings.doubt(slip)
    else:
        findings.warnings.append(
            f"{counted(len(longer), 'rollout')} went on past the horizon, and the further steps are ignored: {example}."
        )


def _rate(result: Result[Task]) -> int:
    """How many times the horizon its log is, or 0. Loops differ in whether they log the first and the last state."""
    logged, frames = result.record.facts[LOGGED], result.case.truth.frames
    times: int = round(logged / frames)
    slack = times - 1 if frames >= SHORTEST_FOR_SLACK else 0
    return times if times > 1 and abs(logged - times * frames) <= slack else 0
