"""Every protocol on its example data, at three sizes: the whole process, and the Python call in a warm one."""

import logging
import re
import shlex
import shutil
import sys
from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import vitruv
from benchmarks.study_baseline import BASELINES
from benchmarks.timing import duration, header, per_call, process, row, vitruv_process
from vitruv.harness.contract.registry import find_protocol, protocol_names
from vitruv.harness.contract.settings import flag
from vitruv.harness.running.examples import example_options, write_example

# The small and the usual number of cases. Other suites time the heavy protocols on data of the real size.
SIZES = {
    "3dhoi": (1, 4),
    "arctic": (2, 30),
    "behave": (2, 24),
    "body": (4, 100),
    "bop": (4, 500),
    "d3d-hoi": (9, 256),
    "hands": (20, 1000),
    "interaction": (2, 30),
    "interedit": (20, 517),
    "motionfix": (40, 1013),
    "multihuman": (20, 1800),
    "multiid": (20, 435),
    "physics": (4, 256),
    "preference": (40, 2000),
    "table": (20, 2000),
    "text2motion": (40, 1000),
}


def main(scratch, arguments):
    assert list(SIZES) == protocol_names(), "every protocol needs its sizes"
    logging.getLogger("vitruv").setLevel(logging.ERROR)  # the examples hold failures on purpose
    header("Task", "Process", "Peak memory", "Resumed", "Python call", "Growth")
    started, comparisons = vitruv_process("--help", repeats=5), []
    row("`vitruv --help`", *_cells(started), "", "", "")
    for name, (small, usual) in SIZES.items():
        kind, calls = find_protocol(name), {}
        for cases in (small, usual, 10 * usual):
            task, folder = f"`{name}`, {cases:,} {kind.about.case_noun}{'s' * (cases > 1)}", scratch / f"{name}{cases}"
            write_example(kind, folder, cases, {"pred": 1.2})
            options, repeats = example_options(kind, folder, "pred"), 1 if cases > usual else 2
            (run,), (calls[cases],) = per_call(partial(vitruv.score, name, **options), is_warm=cases > small)
            fresh, resumed = time_command(name, options, folder / "run", repeats)
            assert vitruv.load(folder / "run").metrics == run.metrics
            growth = f"{calls[cases] / calls[usual]:.2g}x" if cases > usual else ""
            row(task, *_cells(fresh), duration(resumed.seconds), duration(calls[cases]), growth)
            if name in BASELINES:
                comparisons.append((task, *beside_pandas(run, options, fresh, calls[cases], repeats)))
    header("In pandas and SciPy", "Process", "Peak memory", "Ratio", "Python call", "Ratio")
    for cells in comparisons:
        row(*cells)
    if arguments.d3d_official:
        beside_official_d3d(scratch / "d3d-hoi256", shlex.split(arguments.d3d_official))


def _cells(timed):
    return duration(timed.seconds), f"{timed.megabytes:.0f} MB"


def time_command(name, options, out, repeats):
    command = ["score", name, *(word for key, path in options.items() for word in (flag(key), path)), "--out", out]
    fresh = vitruv_process(*command, repeats=repeats, before=partial(shutil.rmtree, out, ignore_errors=True))
    return fresh, vitruv_process(*command, repeats=1)


def beside_pandas(run, options, our_process, our_call, repeats):
    paths = options["gt"], options["pred"]
    (figures,), (call,) = per_call(partial(BASELINES[run.protocol], *paths), is_warm=True)
    assert figures
    for name, expected in figures.items():
        found = run.metrics[name]
        assert_allclose([found.value, found.interval.low, found.interval.high], expected, atol=1e-9, err_msg=name)
    timed = process(sys.executable, "-m", "benchmarks.study_baseline", run.protocol, *paths, repeats=repeats)
    return *_cells(timed), f"{timed.seconds / our_process.seconds:.3g}x", duration(call), f"{call / our_call:.3g}x"


def beside_official_d3d(folder, official):
    gt, results, out = folder / "gt", folder / "authors" / "results", folder / "authors" / "run"
    write_authors_format(folder, results)
    theirs = process(*official, "--data_path", gt, "--result_folder", results, "--scale", 100, repeats=5)
    command = "score", "d3d-hoi", "--gt", gt, "--pred", results, "--out", out, "--jobs", 1
    ours = vitruv_process(*command, repeats=5, before=partial(shutil.rmtree, out, ignore_errors=True))

    metrics, printed = vitruv.load(out).metrics, (results.parent / "result.txt").read_text()
    groups = re.findall(r"(\w+) model correctness.*\n" + r"\w+_mean: (.*)\n" * 4, printed)
    assert len({group for group, *_ in groups}) == 9
    for group, *means in groups:
        names = "prismatic" if group == "storage_prismatic" else "revolute", "orientation", "location", "dimension"
        assert_allclose([metrics[f"{name}_error"].groups[group].value for name in names], np.double(means), atol=1e-3)

    header("256 videos in the authors' format", "Process", "Peak memory")
    for name, timed in (("vitruv", ours), ("The official script", theirs)):
        row(name, *_cells(timed))


def write_authors_format(folder, results):
    for info in (folder / "gt").glob("*/*/3d_info.txt"):
        prismatic, lines = info.parents[1].name == "storage_prismatic", info.read_text().splitlines()
        if prismatic:  # the official script knows a drawer only by its CAD id
            lines[10] = f"cad: {45132 if lines[10].endswith('0') else 45261}"
            info.write_text("\n".join(lines) + "\n")
        if (plain := folder / "pred" / f"{info.parent.name}.npz").exists():
            found = np.load(plain)
            (run := results / info.parent.name / lines[10].split()[1] / "0_1_2").mkdir(parents=True)
            content = {
                "obj_rot_angle": np.float32(found["rotation"][:2].reshape(1, 6)),
                "obj_offset": np.float32(found["translation"] / 100),
                "obj_dim": found["dimensions"].tolist(),
                "part_motion": np.float32(found["state"] / 100 if prismatic else np.radians(found["state"])),
            }
            np.save(run / "params.npy", content)
