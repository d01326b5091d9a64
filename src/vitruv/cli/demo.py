"""`vitruv demo`: the whole way from predictions to a report, on synthetic data."""

from typing import Annotated

from cyclopts import Parameter

import vitruv
from vitruv.formats.destinations import require_empty, user_path
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import example_options, is_synthetic, label_as_synthetic, write_example
from vitruv.report.grids import one_line

CASES = {"multihuman": 120, "interedit": 60, "body": 24, "d3d-hoi": 54}
METHODS = {"baseline": 1.4, "ours": 1.0}
LAST_REPORT = "report.html"


def demo(
    *,
    out: Annotated[str, Parameter(metavar="DIR", help="A new or empty folder, or an earlier demo's.")] = "vitruv-demo",
) -> None:
    root, reports = user_path(out), []
    if not is_synthetic(root):
        require_empty(root, "Give --out a new or empty folder.")
        label_as_synthetic(root)
    for position, (name, cases) in enumerate(CASES.items(), start=1):
        kind, folder = find_protocol(name), root / name
        if not is_synthetic(folder):
            write_example(kind, folder, cases, METHODS)
        comparison = vitruv.compare(
            vitruv.score(kind, out=folder / "runs" / method, **example_options(kind, folder, method))
            for method in METHODS
        )
        print(comparison, end="\n\n\n")
        reports.append(root / (LAST_REPORT if position == len(CASES) else f"report-{name}.html"))
        comparison.report(reports[-1])
    print(one_line(f"All of this data is synthetic. It is in {out}, with the runs."))
    print("For your own, `vitruv describe PROTOCOL` shows the layout, and `vitruv score --help` the options.")
    print("\nOpen a report in a browser:", *(one_line(str(path)) for path in reports), sep="\n  ")
