"""The `study.toml` of the `table` protocol, which declares its metrics."""

import math
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from vitruv.formats.files import identifier
from vitruv.formats.tables import column_key
from vitruv.formats.validation import AnyCase, refusal
from vitruv.harness import Metric
from vitruv.harness.contract.metric import Kind, Tier
from vitruv.harness.contract.settings import Settings
from vitruv.harness.storing.run import TrialRow
from vitruv.protocols.study.manifest import Label, ManifestStudy
from vitruv.stats.tests import Direction


class Declared(Settings):
    """One `[metrics.<name>]` table."""

    kind: Annotated[Kind, AnyCase]
    unit: str | None = None
    label: str = Field("", exclude=True)  # a heading is no part of the measurement
    direction: Annotated[Direction, AnyCase] | None = None
    tier: Annotated[Tier, AnyCase] = "secondary"
    range: tuple[float, float] | None = None
    column: str | None = None
    where: dict[str, Label] = Field(default_factory=dict)
    needs: list[str] = Field(default_factory=list)

    @field_validator("where")
    @classmethod
    def _as_the_manifest_is_read(cls, where: dict[str, str]) -> dict[str, str]:
        labels = {column_key(column): identifier(value) for column, value in where.items()}
        return {column: value.lower() if column == "joint_type" else value for column, value in labels.items()}

    @model_validator(mode="after")
    def _can_count_a_failure(self) -> Self:
        low, high = self.cell_range
        if self.kind != "error" and self.direction is None:
            raise ValueError(f'a {self.kind} needs direction = "higher" or "lower": a failure takes its worst value')
        if self.kind == "rate" and (low, high) != (0, 1):
            raise refusal(("range",), 'the cells of a rate lie in 0..1. For another range, use kind = "score"')
        if not low < high or (self.kind == "score" and not math.isfinite(high - low)):
            raise refusal(("range",), "it should be [low, high], with low below high, and both finite for a score")
        return self

    @property
    def cell_range(self) -> tuple[float, float]:
        return self.range or ((-math.inf, math.inf) if self.kind == "error" else (0, 1))


class TableStudy(ManifestStudy):
    metrics: dict[str, Declared] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        taken = {"coverage", *TrialRow._fields, *(f"{name}_coverage" for name in self.metrics)}
        for name in self.metrics:
            if name in taken:
                raise refusal(("metrics", name), "vitruv reports a column of that name itself. Rename the metric")
        return self

    @model_validator(mode="after")
    def _degrees_and_centimetres_stay_apart(self) -> Self:
        units: dict[str, set[str | None]] = {}
        for name, declared in self.metrics.items():
            if "joint_type" in declared.where:
                units.setdefault(self.column(name), set()).add(declared.unit)
        for name, declared in self.metrics.items():
            if "joint_type" not in declared.where and len(units.get(self.column(name), ())) > 1:
                raise refusal(("metrics", name), "its column's unit depends on the joint type. Give it a `where`")
        return self

    def column(self, name: str) -> str:
        return self.metrics[name].column or name

    def metric(self, name: str) -> Metric:
        declared = self.metrics[name]
        low, high = declared.cell_range
        usual_unit = "%" if declared.kind == "rate" else ""
        return Metric(
            name,
            usual_unit if declared.unit is None else declared.unit,
            f"The column `{self.column(name)}`.",
            reducer=self.average,
            direction=declared.direction,
            kind=declared.kind,
            range=(0, 100) if declared.kind == "rate" else (low, high),
            tier=declared.tier,
            on_failure=None if declared.kind == "error" else low if declared.direction == "higher" else high,
            where=declared.where,
            needs=tuple(declared.needs),
            absent="no trial has a value",
            label=declared.label,
            headline=all(other.tier != "main" for other in self.metrics.values()),
        )
