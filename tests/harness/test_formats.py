"""Run folders as each format was first written. They are never made again: every release must open them whole."""

import csv
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import vitruv
from vitruv.harness.storing.folder import load_previews

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.zip"))
RUNS = [(archive, folder.name) for archive in ARCHIVES for folder in zipfile.Path(archive).iterdir()]


@pytest.mark.parametrize(("archive", "protocol"), RUNS, ids=lambda value: getattr(value, "stem", value))
def test_an_old_run_opens_whole_and_is_compared_and_reported(archive, protocol, tmp_path):
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(tmp_path, [name for name in packed.namelist() if name.startswith(f"{protocol}/")])
    folder = tmp_path / protocol
    summary = json.loads((folder / "summary.json").read_text("utf-8"))
    rows = list(csv.DictReader((folder / "cases.csv").read_text("utf-8").splitlines()))

    run = vitruv.load(folder)
    comparison = vitruv.compare([run, run])
    comparison.report(tmp_path / "report.html")

    assert (run.protocol, run.signature, run.counts) == (protocol, summary["signature"], summary["counts"])
    assert {n: e.value for n, e in run.metrics.items()} == {n: e["value"] for n, e in summary["metrics"].items()}
    assert [trial[:2] + trial[4:] for trial in run.trials] == [
        (r["case"], r["seed"], r["status"], r["reason"]) for r in rows
    ]
    assert [*run.columns] == [*rows[0]][6:]
    for name, column in run.columns.items():
        written = np.array([row[name] or "nan" for row in rows], float) ** (
            2 if "root" in run.metrics[name].reducer else 1
        )
        np.testing.assert_allclose(column.values, written, rtol=1e-14)
    assert {test.difference for test in comparison.tests} == {0}
    assert bool(load_previews(run)) == (protocol != "table")
