"""How a benchmark's papers print its table, as plain data. A run stores it, and `compare --paper` draws it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class PaperColumn:
    """One column. Its arrow follows from the metric's direction.

    >>> PaperColumn("Top 1", "r_precision_1_released", header="R Precision", scale=0.01, decimals=3).label
    'Top 1'
    """

    label: str
    """As the papers print it, in plain text. `AR_VSD` is set with a subscript."""
    metric: str
    """The metric that published rows compare with: name the `_released` twin where there is one."""
    header: str = ""
    """A heading that spans the neighbouring columns which have the same one."""
    scale: float = 1.0
    """The printed number over ours: 0.01 prints a percentage as a fraction."""
    decimals: int = 1
    unit: str = ""
    """Printed after the label. Leave it empty where the papers print none."""
    alternative: str = ""
    """The metric for a row in which `metric` has no value, such as a drawer's error in a column of doors'."""
    nearest_to: str = ""
    """For a metric with no direction, the reference row that it should be near. The arrow is then "→"."""


@dataclass(frozen=True)
class PaperTable:
    """A protocol may have several. Each is printed if it applies to the runs and one of its columns has a value."""

    name: str
    """Short, and unique in its protocol: the caption starts with it, and `--table` selects by it."""
    columns: tuple[PaperColumn, ...]
    plus_minus: Literal["", "superscript", "inline"] = ""
    """How each figure's `run_ci95` is printed: `0.418^{±.005}`, `0.418 ± 0.005`, or not at all."""
    references: tuple[str, ...] = ()
    """Rows that come first and are never bold, such as "Real": names among the references that `score_seed` gives."""
    by_group: Literal["", "rows", "tables"] = ""
    """Whether each group of the protocol's `Grouping` gets rows of its own, or a table of its own."""
    when: Mapping[str, str] = field(default_factory=dict)
    """What `findings.details` must hold for the table to apply, such as `{"dataset": "ho3d"}`."""
    checked_against: str = ""
    """The paper or file that the layout was checked against. Empty if none, and the docs then say so."""


@dataclass(frozen=True)
class Grouping:
    """How a protocol's cases are broken down. Each metric then has `groups`, which `compare --by NAME` prints."""

    name: str
    """What users type after `--by`, such as "category", "object" or "people"."""
    by: str = "group"
    """What names a case's group: its "group", its "cluster", or any other text as a key of its `labels`."""
