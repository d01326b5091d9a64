import csv
import errno
import json
import os
import shutil
from pathlib import Path
from typing import Annotated

import pytest
from harness.heights import Heights, counting, write_heights
from numpy.testing import assert_array_equal

import vitruv
from vitruv.harness import OF_METHOD, Options
from vitruv.harness.storing.destination import Origin
from vitruv.harness.storing.writing import writing_run


def test_a_run_stands_alone(data, tmp_path):
    (data["pred"] / "bo_1.npz").unlink()
    run = vitruv.score(Heights, **data, out=tmp_path / "a run?#é")
    shutil.move(run.path, tmp_path / "elsewhere")
    for folder in data.values():
        shutil.rmtree(folder)

    loaded = vitruv.load(tmp_path / "elsewhere")

    assert loaded == run
    assert_array_equal(loaded.columns["height_error"].values, run.columns["height_error"].values)


def test_the_summary_is_strict_json_and_the_csv_has_a_row_per_trial(data, tmp_path):
    (data["pred"] / "bo_1.npz").unlink()
    out = vitruv.score(Heights, **data, out=tmp_path / "ours").path

    summary = json.loads((out / "summary.json").read_text("utf-8"), parse_constant=pytest.fail)
    rows = list(csv.DictReader((out / "cases.csv").read_text("utf-8").splitlines()))

    assert (summary["format"], summary["protocol"], summary["name"]) == (2, "heights", "ours")
    error = summary["metrics"]["height_error"]
    assert (error["unit"], error["direction"], error["tier"], error["n"]) == ("cm", "lower", "main", 3)
    assert {"low", "high", "method", "clusters"} <= error["interval"].keys()
    assert [row["status"] for row in rows] == ["ok", "ok", "missing", "ok"]
    assert [float(row["within_5cm"]) for row in rows] == [100, 100, 0, 0]
    assert (rows[2]["height_error"], float(rows[3]["height_error"])) == ("", pytest.approx(12))


def test_a_name_that_looks_like_a_formula_stays_text(tmp_path):
    data = {side: write_heights(tmp_path / side, {"=1+1": 1.7, "-5": 1.7}) for side in ("gt", "pred")}

    out = vitruv.score(Heights, **data, out=tmp_path / "run").path

    assert [row[0] for row in csv.reader((out / "cases.csv").read_text().splitlines())] == ["case", "-5", "'=1+1"]
    assert [trial.case for trial in vitruv.load(out).trials] == ["-5", "=1+1"]


@pytest.mark.parametrize("side", ["gt", "pred"])
def test_resume_rescores_what_changed_even_with_the_same_size_and_time(data, tmp_path, side):
    kind, scored = counting(Heights)
    vitruv.score(kind, **data, out=tmp_path / "run")
    before = (data[side] / "bo_1.npz").stat()
    write_heights(data[side], {"bo_1": 1.84})
    os.utime(data[side] / "bo_1.npz", ns=(before.st_atime_ns, before.st_mtime_ns))
    scored.clear()

    run = vitruv.score(kind, **data, out=tmp_path / "run", replace=side == "gt")

    assert (scored, run.reused) == (["bo_1"], 3)
    assert run.metrics["height_error"].value == pytest.approx(5)


def test_resume_forgets_a_prediction_that_was_removed(data, tmp_path):
    vitruv.score(Heights, **data, out=tmp_path / "run")
    (data["pred"] / "cy_1.npz").unlink()

    run = vitruv.score(Heights, **data, out=tmp_path / "run")

    assert (run.metrics["height_error"].value, run.counts["missing"]) == (pytest.approx(4), 1)


def test_a_methods_own_option_invalidates_a_resume_but_not_the_signature(data, tmp_path):
    class WithScale(Options):
        scale: Annotated[float, OF_METHOD] = 1

    class Scaled(Heights):
        options_type = WithScale

    first = vitruv.score(Scaled, **data, out=tmp_path / "run")
    second = vitruv.score(Scaled, **data, out=tmp_path / "run", scale=2)

    assert (second.reused, second.signature, second.options["scale"]) == (0, first.signature, 2)


def test_an_interrupted_run_keeps_its_work_and_never_passes_for_a_finished_one(data, tmp_path):
    class Interrupted(Heights):
        def score(self, trial):
            if trial.case.id == "bo_1":
                raise KeyboardInterrupt
            return super().score(trial)

    out = tmp_path / "run"
    vitruv.score(Heights, gt=data["gt"], pred=data["gt"], out=out)
    with pytest.raises(KeyboardInterrupt):
        vitruv.score(Interrupted, **data, out=out, jobs=1, replace=True)
    with pytest.raises(vitruv.SetupError, match="not finished"):
        vitruv.load(out)

    run = vitruv.score(Heights, **data, out=out)

    assert (run.reused, run.metrics) == (2, vitruv.score(Heights, **data).metrics)


def test_a_full_disk_is_incomplete_and_the_same_call_continues(data, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        with pytest.raises(vitruv.IncompleteError, match="No space"):
            vitruv.score(Heights, **data, out=tmp_path / "run")

    assert vitruv.score(Heights, **data, out=tmp_path / "run").reused == 4


@pytest.mark.parametrize("name", ["notes.txt", "summary.json", "store.sqlite"])
def test_a_folder_that_holds_something_else_is_left_alone(data, tmp_path, name):
    (out := tmp_path / "mine").mkdir()
    (out / name).write_text("my own work, which is not a run")

    with pytest.raises(vitruv.SetupError, match="folder"):
        vitruv.score(Heights, **data, out=out)

    assert {path.name: path.read_text() for path in out.iterdir()} == {name: "my own work, which is not a run"}


def test_a_run_of_another_protocol_is_left_alone(data, tmp_path):
    class Other(Heights):
        name = "other"

    run = vitruv.score(Heights, **data, out=tmp_path / "run")

    with pytest.raises(vitruv.SetupError, match="a run of heights"):
        vitruv.score(Other, **data, out=run.path)

    assert vitruv.load(run.path) == run


def test_a_second_writer_is_refused(data, tmp_path):
    origin = Origin("heights", "first", True, "heights|v:1", {"pred": []})
    with writing_run(tmp_path / "run", origin), pytest.raises(vitruv.SetupError, match="Another process"):
        vitruv.score(Heights, **data, out=tmp_path / "run")


@pytest.mark.parametrize(
    ("summary", "message"), [('{"format": 3}', "Upgrade"), ('{"format": 1}', "Score again"), ("[", "not valid JSON")]
)
def test_a_summary_that_cannot_be_read_says_why(data, tmp_path, summary, message):
    out = vitruv.score(Heights, **data, out=tmp_path / "run").path
    (out / "summary.json").write_text(summary)

    with pytest.raises(vitruv.SetupError, match=message):
        vitruv.load(out)


def test_the_signature_holds_the_measurement_and_nothing_else(data, tmp_path):
    def signature(**changes):
        return vitruv.score(Heights, **data | changes).signature

    def file(text):
        (tmp_path / "file").write_text(text)
        return tmp_path / "file"

    plain, copy = signature(), shutil.copytree(data["gt"], tmp_path / "copy")
    assert plain == signature(gt=copy, pred=[copy, data["pred"]], jobs=1, name="other")
    assert plain == signature(manifest=file("case\ncy_1\nbo_1\nann_2\nann_1"))

    others = [
        signature(manifest=file("case\nbo_1\nann_2\nann_1")),
        signature(manifest=file("case,cluster\ncy_1,bo\nbo_1\nann_2\nann_1")),
        signature(study=file("[margins]\nheight_error = 1")),
        signature(study=file("[margins]\nheight_error = 2")),
        signature(gt=write_heights(copy, {"bo_1": 1.8001})),
    ]
    assert len({plain, *others}) == 6


@pytest.mark.parametrize("name", ["cases.csv", "seed0"])
def test_an_input_inside_the_run_folder_is_never_replaced(data, tmp_path, name):
    out = vitruv.score(Heights, **data, out=tmp_path / "run").path
    shutil.copytree(data["pred"], out / "seed0")
    (tmp_path / "link").symlink_to(out / name)

    with pytest.raises(vitruv.SetupError, match="holds the input"):
        vitruv.score(Heights, **data | {"manifest" if "." in name else "pred": tmp_path / "link"}, out=out)


@pytest.mark.parametrize(("out", "files"), [("mine/new/..", []), ("mine", ["store.sqlite"])])
def test_a_foreign_summary_survives_a_folder_that_only_looks_free(data, tmp_path, out, files):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/summary.json").write_text("mine")
    for name in files:
        (tmp_path / "mine" / name).touch()

    with pytest.raises(vitruv.SetupError, match=r"already holds summary\.json"):
        vitruv.score(Heights, **data, out=tmp_path / out)

    assert (tmp_path / "mine/summary.json").read_text() == "mine"
