"""The `study.toml` and the manifest of the `physics` protocol."""

import math
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from vitruv.errors import SetupError, quoted
from vitruv.formats.near_misses import must_rename
from vitruv.formats.tables import column_key
from vitruv.harness import Case
from vitruv.harness.contract.settings import Settings
from vitruv.protocols.study.manifest import ManifestStudy, read_manifest, scheduled_cases

MOST_STEPS = 100_000_000
MOST_RADIANS = 4 * math.pi
HAS_GOAL = {"goal": "yes"}
TOLERANCE_KEYS = {"revolute": "revolute_deg", "prismatic": "prismatic_cm"}

Threshold = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Steps = Annotated[int, Field(strict=True, le=MOST_STEPS)]


class Rule(Settings):
    """One `[[terminate]]` table."""

    column: str
    above: Threshold | None = None
    below: Threshold | None = None
    steps: Steps = Field(1, ge=1)

    @field_validator("column")
    @classmethod
    def _as_the_log_is_read(cls, column: str) -> str:
        if column_key(column) in ("", "case", "seed", "step"):
            raise ValueError("it should name a measured column of steps.csv")
        return column_key(column)

    @model_validator(mode="after")
    def _has_one_threshold(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError(f"the rule for `{self.column}` needs either `above` or `below`. For both, write two rules")
        return self

    def __str__(self) -> str:
        side = f"below {self.below}" if self.above is None else f"above {self.above}"
        duration = f" for {self.steps} steps" if self.steps > 1 else ""
        return f"`{self.column}` is {side}{duration}"


class Goal(Settings):
    revolute_deg: Threshold | None = Field(None, ge=0)
    prismatic_cm: Threshold | None = Field(None, ge=0)
    hold_steps: Steps = Field(1, ge=1)

    def tolerance(self, joint_type: str) -> float | None:
        """In radians or metres, as the log is."""
        if joint_type == "revolute":
            return None if self.revolute_deg is None else math.radians(self.revolute_deg)
        return None if self.prismatic_cm is None else self.prismatic_cm / 100


class PhysicsStudy(ManifestStudy):
    grace_steps: Steps = Field(0, ge=0)
    terminate: list[Rule] = Field(default_factory=list)
    goal: Goal | None = None


class Task(NamedTuple):
    frames: int
    q_goal: float | None
    tolerance: float | None
    recon_error: float | None


def read_tasks(gt: Path, study: PhysicsStudy, warnings: list[str]) -> list[Case[Task]]:
    table = read_manifest(gt, study, warnings, ["frames"], ["q_goal", "recon_error"])
    for typed in table.misspellings("q_goal", []) if study.goal else ():
        raise SetupError(f"{table.path}: {must_rename('column', typed, 'q_goal', 'seems to set the goals')}.")
    numbers = table.numbers(["frames", "recon_error", "q_goal"] if study.goal else ["frames", "recon_error"])
    cells = {name: [None if math.isnan(v) else v for v in values.tolist()] for name, values in numbers.items()}
    horizons, goals = cells["frames"], cells.get("q_goal", [None] * len(table.rows))

    if bool(study.goal) != any(table.texts("q_goal")):
        lacking = (
            f"{table.path} has no `q_goal` for `[goal]`" if study.goal else "The study has no `[goal]` for `q_goal`"
        )
        warnings.append(f"{lacking}, so no trial has a goal, and `full_horizon_success` is survival alone.")

    def refusal(row: int, column: str, why: str) -> SetupError:
        return SetupError(f"{table.place(row)}: `{column}` is {quoted(table.texts(column)[row])}, {why}.")

    for row, (frames, goal, text) in enumerate(zip(horizons, goals, table.texts("q_goal"), strict=True)):
        if frames is None or frames % 1 or not 1 <= frames <= MOST_STEPS:
            raise refusal(row, "frames", f"but the horizon is a whole number of steps from 1 to {MOST_STEPS:,}")
        if study.goal and text and goal is None:
            raise refusal(row, "q_goal", "which is not a number. Give radians or metres, or leave it empty for no goal")

    cases = scheduled_cases(table, parsed=cells)
    for row, case in cases.items():
        joint, tolerance = case.labels["joint_type"], None
        if study.goal and goals[row] is not None:
            if not joint:
                raise refusal(row, "q_goal", "but there is no `joint_type`. Say whether it is revolute or prismatic")
            if (tolerance := study.goal.tolerance(joint)) is None:
                raise refusal(row, "q_goal", f"but `[goal]` in study.toml has no `{TOLERANCE_KEYS[joint]}`. Add it")
            case.labels = {**case.labels, **HAS_GOAL}
        case.truth = Task(int(horizons[row] or 0), goals[row], tolerance, cells["recon_error"][row])
    turns = [
        row for row, c in cases.items() if c.labels["joint_type"] == "revolute" and abs(goals[row] or 0) > MOST_RADIANS
    ]
    if turns:
        warnings.append(str(refusal(turns[0], "q_goal", "which is over two turns. It is read as radians, not degrees")))
    return list(cases.values())
