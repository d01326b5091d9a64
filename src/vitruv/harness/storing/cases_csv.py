"""`cases.csv`: a run's trials, for a spreadsheet."""

import csv
import math
from typing import TextIO

import numpy as np

from vitruv.arrays import Floats
from vitruv.formats.tables import parse_number
from vitruv.harness.storing.run import Run, TrialRow

ROWS_AT_ONCE = 4096
MOST_COLUMNS = 256


def write_cases(run: Run, file: TextIO) -> None:
    columns = {name: run.columns[name].values for name in run.columns.distinct(MOST_COLUMNS)}
    numbers = [np.sqrt(values) if run.metrics[name].root else values for name, values in columns.items()]
    writer = csv.writer(file)
    writer.writerow(map(spreadsheet_text, [*TrialRow._fields, *columns]))
    for start in range(0, len(run.trials), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        texts = (map(spreadsheet_text, cells) for cells in zip(*run.trials[block], strict=True))
        writer.writerows(zip(*texts, *(_cells(column[block]) for column in numbers), strict=True))


def _cells(numbers: Floats) -> list[str]:
    """Spelling a number is slow, and most columns repeat a few."""
    distinct, places = np.unique(numbers + 0.0, return_inverse=True)
    return np.array(["" if math.isnan(n) else repr(n) for n in distinct.tolist()], object)[places].tolist()  # type: ignore[no-any-return]


def spreadsheet_text(text: str) -> str:
    """A cell that a spreadsheet shows as it is, where it would otherwise run it as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) and math.isnan(parse_number(text)) else text
