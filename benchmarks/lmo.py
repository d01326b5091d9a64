"""Both BOP tasks on the real LM-O ground truth as a whole process, against the official scripts."""

import json
import os
import sys
from functools import partial
from unittest.mock import patch

from numpy.testing import assert_allclose

import vitruv
from benchmarks.bop import remove
from benchmarks.timing import duration, header, process, row, vitruv_process

# This copy of LM-O has no depth, so VSD is taken out of the official script's list of errors.
WITHOUT_VSD = """
import sys
__file__ = sys.argv.pop(1)
source = open(__file__).read().replace('average_recalls["vsd"], ', "")
exec(source.replace("parser = argparse", 'del p["errors"][0]; parser = argparse', 1))
"""
TASKS = {
    "localization": ("eval_bop19_pose.py", "scores_bop19.json", "bop19_average_recall_mssd", "ar_mssd"),
    "detection": ("eval_bop24_pose.py", "scores_bop24.json", "bop24_mAP", "map_released"),
}


def main(scratch, arguments):
    gt, pred = arguments.lmo / "lmo/gt", (arguments.lmo / "geometry/cnos-fastsammegapose_lmo-test.csv").resolve()
    if not gt.is_dir():
        print(f"\n`lmo` is skipped: {gt} does not exist.")
        return
    (scratch / "lmo").symlink_to(gt.resolve())
    out, kernels = scratch / "run", scratch / "kernels"
    header("Real LM-O, 1,445 targets, one thread", "Process", "Peak memory")
    for task, (script, scores, key, metric) in TASKS.items():
        command = "score", "bop", "--gt", gt, "--pred", pred, "--task", task, "--out", out, "--jobs", 1
        with patch.dict(os.environ, VITRUV_CACHE=str(kernels), NUMBA_CACHE_DIR=str(kernels)):
            first = vitruv_process(*command, repeats=1, before=partial(remove, [out, kernels]))
            later = vitruv_process(*command, before=partial(remove, [out]))
        for label, timed in (("first run after installing", first), ("later runs", later)):
            row(f"vitruv, {task}, {label}", duration(timed.seconds), f"{timed.megabytes:.0f} MB")
        if task == "localization":
            timed = vitruv_process(*command, "--no-adi", before=partial(remove, [out]))
            row("vitruv, localization, `--no-adi`", duration(timed.seconds), f"{timed.megabytes:.0f} MB")
        if arguments.bop_scripts:
            path = arguments.bop_scripts / script
            start = ["-c", WITHOUT_VSD, path] if task == "localization" else [path]
            flags = ["--results_path", pred.parent, "--eval_path", scratch, "--result_filenames", pred.name]
            flags += ["--targets_filename", "test_targets_bop19.json", "--num_workers", 1]
            timed = process("env", f"BOP_PATH={scratch}", sys.executable, *start, *flags, repeats=1)
            row(f"The official scripts, {task}", duration(timed.seconds), f"{timed.megabytes:.0f} MB")
            expected = json.loads((scratch / pred.stem / scores).read_text())[key]
            assert_allclose(vitruv.load(out).metrics[metric].value, 100 * expected, atol=1e-6)
