import argparse
import os
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

SUITES = (
    "formulas",
    "commands",
    "body",
    "faces",
    "multiid",
    "hps",
    "motion",
    "motion_companions",
    "epoch",
    "kernels",
    "objects",
    "bop",
    "lmo",
    "behave",
    "hands",
    "arctic",
    "interaction",
    "penetration",
    "physics",
    "isolation",
    "efficacy",
    "reports",
    "viewer",
    "coverage",
    "verdicts",
)

parser = argparse.ArgumentParser(
    prog="python -m benchmarks", description="Print the timings. docs/speed.md has their method."
)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; default: all")
parser.add_argument("--d3d-official", metavar="COMMAND", help="what starts your copy of D3D-HOI's evaluate.py")
parser.add_argument("--faces", type=Path, default="../shared/conformance/multihuman", help="the detector and photos")
parser.add_argument("--bop-official", metavar="COMMAND", help="what starts your copy of eval_bop19_pose.py")
parser.add_argument("--urdfs", type=Path, metavar="FILE", help="your own objects for `penetration`, one URDF a line")
parser.add_argument("--lmo", type=Path, default="../shared/conformance", help="the real LM-O, and results for it")
parser.add_argument("--bop-scripts", type=Path, metavar="DIR", help="the `scripts` of your copy of the BOP toolkit")
for benchmark in ("freihand", "ho3d"):
    parser.add_argument(
        f"--{benchmark}-official", metavar="COMMAND", help="what calls main(GT, PRED, OUT) of your copy of its eval.py"
    )
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"no suite {', '.join(unknown)}")

# Before NumPy and torch load, and inherited by every process that is timed.
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

for suite in arguments.suites or SUITES:
    with TemporaryDirectory() as scratch:
        import_module(f"benchmarks.{suite}").main(Path(scratch), arguments)
