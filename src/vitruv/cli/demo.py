"""`vitruv demo`: the whole way from predictions to a report, on synthetic data."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import vitruv
from vitruv.formats.destinations import require_empty, user_path
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import example_options, is_synthetic, label_as_synthetic, write_example
from vitruv.report.grids import aligned, one_line

METHODS = {"baseline": 1.4, "ours": 1.0}
METRICS = ("human_pve", "object_add", "contact_gap", "penetration_incidence")


def demo(
    *,
    out: Annotated[str, Parameter(metavar="DIR", help="A new or empty folder, or an earlier demo's.")] = "vitruv-demo",
) -> None:
    root = user_path(out)
    if not is_synthetic(root):
        require_empty(root, "Give --out a new or empty folder.")
        label_as_synthetic(root)
    people, images = _compared("interaction", 20, root), _compared("multihuman", 24, root)
    people.report(root / "report.html")
    images.report(root / "report-images.html")
    runs = [str(root / "interaction" / "runs" / method) for method in METHODS]
    places = [
        [str(root / "report.html"), "these results, and each case in 3D. Open it in a browser"],
        [str(root / "report-images.html"), "the same for generated images"],
    ]
    print(people.table(metrics=METRICS))
    print("\nAll of this data is synthetic. Look next at:", aligned([["", *place] for place in places]), sep="\n")
    print(one_line(f"Or start the viewer: {shlex.join(['vitruv', 'view', *runs])}"))
    print("For your own data, `vitruv list` names the benchmarks, and `vitruv describe NAME` shows their files.")


def _compared(protocol: str, cases: int, root: Path) -> vitruv.Comparison:
    kind, folder = find_protocol(protocol), root / protocol
    if not is_synthetic(folder):
        write_example(kind, folder, cases, METHODS)
    # An earlier vitruv's demo may have left runs with another signature.
    return vitruv.compare(
        vitruv.score(kind, out=folder / "runs" / method, replace=True, **example_options(kind, folder, method))
        for method in METHODS
    )
