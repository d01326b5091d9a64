"""Run folders as each format was first written. They are never made again: every release must open them whole."""

import csv
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import vitruv
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.storing.folder import load_options, load_previews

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
    kind = find_protocol(protocol)
    assert all(
        run.metrics[m.name].label == m.label for m in kind.catalogue if m.tier == "main" and m.name in run.metrics
    )
    assert ("these are its main metrics" in comparison.table(paper=True)) == (not kind.about.paper)


def unpacked(archive, folder):
    with zipfile.ZipFile(Path(__file__).with_name(archive)) as packed:
        packed.extractall(folder)
    return folder


def test_an_old_fid_has_its_spread_but_no_interval_or_verdict_and_noise_has_no_direction(tmp_path):
    run, study = (vitruv.load(unpacked("format-1.zip", tmp_path) / name) for name in ("text2motion", "preference"))
    old = json.loads((run.path / "summary.json").read_text("utf-8"))["metrics"]["fid"]

    (test,) = vitruv.compare([run, run]).tests_of(["fid"])

    assert (run.metrics["fid"].interval, run.metrics["fid"].run_ci95) == (None, old["run_ci95"])
    assert (test.p, test.verdict, "score the runs again" in test.note) == (None, None, True)
    assert run.metrics["diversity"].direction is study.metrics["loss_rate__realism"].direction is None


def test_an_old_run_shows_no_absolute_path_and_gets_rows_by_group(tmp_path):
    path = unpacked("format-1.zip", tmp_path) / "bop/summary.json"
    old = json.loads(path.read_text("utf-8"))
    old["options"]["gt"], old["warnings"] = "/home/Ann Smith/gt", ["/home/Ann Smith/gt/a.json: it is odd"]
    path.write_text(json.dumps(old))

    run = vitruv.load(path.parent)

    assert (run.options["gt"], run.warnings) == (".../gt", [".../gt/a.json: it is odd"])
    assert load_options(run.path)["gt"] == "/home/Ann Smith/gt"
    groups = run.metrics["ar"].groups
    assert set(groups) == {case.cluster for case in run.cases}
    assert min(g.value for g in groups.values()) <= run.metrics["ar"].value <= max(g.value for g in groups.values())


def test_an_old_user_study_shows_none_of_its_participants(tmp_path):
    folder = unpacked("format-1.zip", tmp_path) / "preference"
    people = {row["cluster"] for row in csv.DictReader((folder / "cases.csv").read_text("utf-8").splitlines())}
    old = json.loads((folder / "summary.json").read_text("utf-8"))
    old["study"]["excluded"] = ["ann@uni.example"]
    old["warnings"] = [
        "`excluded` names ann@uni.example, but gt/manifest.csv has no such participant.",
        "responses.csv: the predictions for 1 unscheduled trial are ignored: bo@uni.example-7.",
    ]
    (folder / "summary.json").write_text(json.dumps(old))

    run = vitruv.load(folder)
    vitruv.compare([run]).report(tmp_path / "report.html")

    shown = (tmp_path / "report.html").read_text("utf-8") + repr([run.trials, run.study, run.warnings])
    assert not [name for name in (*people, "uni.example") if re.search(rf"\b{name}", shown)]
    assert len({trial.cluster for trial in run.trials}) == len(people) > 1


def test_old_runs_get_todays_verdicts_and_are_scored_into_again(tmp_path, monkeypatch):
    monkeypatch.chdir(unpacked("inputs-of-format-1.zip", tmp_path))
    names = ["base", "better", "picky"]
    old = [vitruv.load(f"runs/{name}") for name in names]

    with pytest.raises(vitruv.SetupError, match="--pred"):
        vitruv.score("table", gt="gt", pred="better", out="runs/base")
    assert vitruv.load("runs/base") == old[0]
    # Should the protocol's version rise, its signature differs, and only `replace` lets the old run go.
    replace = f"|v:{find_protocol('table').version}|" not in old[0].signature
    new = [vitruv.score("table", gt="gt", pred=name, out=f"runs/{name}", replace=replace) for name in names]

    assert [(run.format, run.reused) for run in map(vitruv.load, (run.path for run in new))] == [(2, 0)] * 3
    assert [run.metrics["err"].value for run in new] == [run.metrics["err"].value for run in old]
    for runs in (old, new) if replace else (old, new, [new[0], *old[1:]]):
        assert [(t.verdict, t.undone) for t in vitruv.compare(runs).tests_of(["err"])] == [
            ("better", False),
            ("not resolved", True),
        ]
    assert vitruv.score("table", gt="gt", pred="base", out="runs/base").reused == 30
