"""Whether isolation helps a real model: generate a bench without and with it, score both, and compare them.

It needs a GPU and hours, so it is no suite of `python -m benchmarks`. The same command continues an interrupted run.
"""

import argparse
from pathlib import Path

import vitruv

parser = argparse.ArgumentParser(prog="python -m benchmarks.arms", description=__doc__)
parser.add_argument("--gt", required=True, help="a bench")
parser.add_argument("--model", required=True, help="a FLUX.2 or Qwen-Image-Edit pipeline")
parser.add_argument("--out", required=True, type=Path, help="a folder for the images, the runs and the report")
parser.add_argument("--offload", action="store_true", help="for a model that does not fit the card whole")
arguments = parser.parse_args()

runs = []
for method in ("references", "mh-references"):
    images = arguments.out / "images" / method
    vitruv.generate(gt=arguments.gt, out=images, method=method, model=arguments.model, offload=arguments.offload)
    runs.append(vitruv.score("multihuman", gt=arguments.gt, pred=images, out=arguments.out / "runs" / method))
comparison = vitruv.compare(runs)
comparison.report(arguments.out / "report.html")
print(comparison.table())
