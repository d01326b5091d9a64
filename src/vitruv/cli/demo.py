"""`vitruv demo`: the whole way from predictions to a report, on synthetic data."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import vitruv
from vitruv.formats.destinations import require_empty, user_path
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import example_options, is_synthetic, label_as_synthetic, write_example
from vitruv.report.figures import number, span
from vitruv.report.grids import aligned, one_line
from vitruv.report.own_sheet import heading_of

METHODS = {"baseline": 1.8, "ours": 1.0}
METRICS = ("human_mpjpe", "human_pve", "object_add", "contact_gap", "contact_f1")


def demo(
    *,
    out: Annotated[str, Parameter(metavar="DIR", help="A new or empty folder, or an earlier demo's.")] = "vitruv-demo",
) -> None:
    root = user_path(out)
    if not is_synthetic(root):
        require_empty(root, "Give --out a new or empty folder.")
        label_as_synthetic(root)
    people, images = _compared("interaction", 24, root), _compared("multihuman", 20, root)
    people.report(root / "report.html")
    images.report(root / "report-images.html")
    published = _compared("d3d-hoi", 54, root)  # a benchmark whose papers have a table
    places = [
        [str(root / "report.html"), "these results, and each case in 3D. Open it in a browser"],
        [str(root / "report-images.html"), "the same for generated images"],
    ]
    print(_short_table(people))
    print("\nAll of this data is synthetic. Look next at:", aligned([["", *place] for place in places]), sep="\n")
    print("Or start the viewer, or print a paper's table:")
    for command, comparison in ((["view"], people), (["compare", "--paper"], published)):
        print(one_line(f"  vitruv {shlex.join([*command, *(str(run.path) for run in comparison.runs)])}"))
    print("For your own data, `vitruv list` names the benchmarks, and `vitruv describe NAME` shows their files.")


def _short_table(comparison: vitruv.Comparison) -> str:
    rows = [["A person opens a cabinet", *(f"{method} [95% interval]" for method in METHODS), "ours is"]]
    for test in comparison.tests_of(METRICS):
        row = [heading_of(test.metric, comparison.metrics[test.metric]).text]
        for figure in (run.metrics[test.metric] for run in comparison.runs):
            assert figure.value is not None
            assert figure.interval
            row.append(f"{number(figure.value)} {span(figure.interval.low, figure.interval.high, figure.value)}")
        rows.append([*row, str(test.verdict)])
    return aligned(rows)


def _compared(protocol: str, cases: int, root: Path) -> vitruv.Comparison:
    kind, folder = find_protocol(protocol), root / protocol
    if not is_synthetic(folder):
        write_example(kind, folder, cases, METHODS)
    # An earlier vitruv's demo may have left runs with another signature.
    return vitruv.compare(
        vitruv.score(kind, out=folder / "runs" / method, replace=True, **example_options(kind, folder, method))
        for method in METHODS
    )
