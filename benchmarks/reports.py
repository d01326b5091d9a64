"""Comparing and reporting runs, beside the time that the command takes to start."""

import vitruv
from benchmarks.timing import duration, header, row, vitruv_process
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import example_options, write_example

# A run keeps a bounded number of previews, so a few cases of `arctic` make as heavy a page as many would.
STUDIES = [("multihuman", 5, 1800), ("d3d-hoi", 5, 1800), ("table", 5, 1800), ("arctic", 5, 24)]


def main(scratch, arguments):
    header("Runs", "Start-up", "`compare`", "As JSON, every metric", "`report`", "Its size")
    for name, count, cases in STUDIES:
        kind, data, page = find_protocol(name), scratch / f"{name}-{cases}", scratch / f"{name}.html"
        methods = {f"method{number}": 1 + number / 10 for number in range(count)}
        write_example(kind, data, cases, methods)
        runs = [vitruv.score(kind, out=data / "runs" / m, **example_options(kind, data, m)).path for m in methods]
        commands = ["describe", name], ["compare", *runs], ["compare", *runs, "--format", "json"]
        times = [vitruv_process(*command).seconds for command in (*commands, ["report", *runs, "--out", page])]
        row(f"`{name}`, {count} of {cases:,} cases", *map(duration, times), f"{page.stat().st_size / 1e6:.1f} MB")
