"""A run is never replaced by another method's, is safe to pass on, and needs no file locks."""

import errno
import fcntl
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path, PureWindowsPath
from typing import Annotated

import numpy as np
import pytest
from harness.heights import Heights

import vitruv
from vitruv.harness import OF_METHOD, Options, Record, Status
from vitruv.harness.storing import locking
from vitruv.harness.storing.destination import Origin
from vitruv.harness.storing.folder import load_options
from vitruv.harness.storing.records import decode_record, encode_record
from vitruv.harness.storing.sharing import without_paths
from vitruv.harness.storing.store import sqlite_address
from vitruv.harness.storing.writing import writing_run
from vitruv.metrics.slips import Probe


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("is_damaged", [False, True])
@pytest.mark.parametrize(("other", "said"), [("name", "the name"), ("pred", "--pred"), ("study", "`study`")])
def test_a_finished_run_of_another_name_pred_or_signature_gives_way_only_to_replace(
    data, tmp_path, other, said, is_damaged
):
    out = vitruv.score(Heights, **data, out=tmp_path / "run").path
    if is_damaged:
        (out / "store.sqlite").write_bytes(b"x" * 200)
    (tmp_path / "study.toml").write_text("")
    changes = {
        "name": "ours",
        "pred": shutil.copytree(data["pred"], tmp_path / "copy"),
        "study": tmp_path / "study.toml",
    }
    options, before = data | {other: changes[other], "out": out}, contents(out)

    with pytest.raises(vitruv.SetupError, match=f"(?s){said}.*--replace"):
        vitruv.score(Heights, **options)

    assert contents(out) == before
    assert [len(vitruv.check(Heights, **options, replace=flag).problems) for flag in (False, True)] == [1, 0]
    assert vitruv.score(Heights, **options, replace=True) == vitruv.load(out)


def test_folders_of_one_last_name_are_two_methods_and_two_spellings_of_one_are_one(data, tmp_path, monkeypatch):
    vitruv.score(Heights, **data, out=tmp_path / "run")
    other = shutil.copytree(data["pred"], tmp_path / "other" / "pred")
    (tmp_path / "link").symlink_to(data["pred"])
    monkeypatch.chdir(tmp_path / "other")

    with pytest.raises(vitruv.SetupError, match="--pred"):
        vitruv.score(Heights, gt=data["gt"], pred=other, out=tmp_path / "run")
    assert vitruv.score(Heights, gt="../gt", pred="../link", out="../run").reused == 4


def test_only_the_store_has_absolute_paths_and_gives_them_back(data, tmp_path):
    class WithFile(Options):
        weights: Annotated[Path, OF_METHOD]

    class Talkative(Heights):
        options_type = WithFile

        def score(self, trial):
            self.findings.details["read"] = {str(trial.files[0]): self.options.weights}
            self.findings.notes[:] = [f"See {self.options.weights} and {Path.home() / 'a' / 'b'}."]
            return Record(Status.INVALID, f"{trial.files[0]}: it is odd", warnings=[f"under '{self.options.gt}'"])

    home = shutil.copytree(tmp_path, tmp_path / "Ann Smith")
    (home / "pred/method.toml").write_text(f"reference = '{home}/ref'\n[settings]\ncheckpoint = '{home}/my model.pt'")
    (home / "w.pt").touch()
    options = {"gt": home / "gt", "pred": [home / "pred"], "weights": home / "w.pt"}
    run = vitruv.score(Talkative, **options, out=tmp_path / "run")
    vitruv.compare([run.path]).report(run.path / "report.html")

    texts = [(run.path / name).read_text("utf-8") for name in ("summary.json", "cases.csv", "report.html")]
    assert not [word for text in texts for word in ("Ann Smith", tmp_path.name, str(Path.home() / "a")) if word in text]
    assert run.trials[0].reason == ".../pred/ann_1.npz: it is odd"
    assert load_options(run.path) == json.loads(json.dumps(options, default=str))


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("see /home/ann/x.npz, or (/a/b/c).", "see .../x.npz, or (.../c)."),
        (r"it is \\server\share\ann\x.npz or D:/data/y", "it is .../x.npz or .../y"),
        ("/a/b.npz is in m/s, and '/my data/c d.npz' is not", ".../b.npz is in m/s, and '.../c d.npz' is not"),
        ("file:///home/ann/x and model:/opt/m/x.pt", "file://.../x and model:.../x.pt"),
        *((text, text) for text in ("m/s² and/or 1/2 / 3", "http://localhost:8000/v1/chat", "gt/a/b.npz", "../a/b")),
    ],
)
def test_a_path_is_told_from_other_text(text, shared):
    assert without_paths(text) == shared


def test_references_that_differ_only_in_their_folders_are_not_compared(data, tmp_path):
    runs = []
    for folder in ("a", "b"):
        (data["pred"] / "method.toml").write_text(f"reference = '/data/{folder}/ref'")
        runs.append(vitruv.score(Heights, **data))
    with pytest.raises(vitruv.SetupError, match="`reference`"):
        vitruv.compare(runs)


def test_a_record_survives_as_bytes():
    probe = Probe("the joints", "m", 2.0, {"it were in mm": 0.1})
    record = Record(
        Status.NAN, "a\nb", {"x": 1.5}, {"x": 3}, {"e": np.arange(3)}, extremes={"x": (1, 2)}, probes=(probe,)
    )
    record.valid = np.arange(11) % 3 > 0

    back = decode_record(encode_record(record))

    assert (back.valid.tolist(), back.arrays["e"].tolist()) == (record.valid.tolist(), [0, 1, 2])
    back.valid, back.arrays, record.valid, record.arrays = None, {}, None, {}
    assert back == record


@pytest.mark.parametrize(
    ("path", "address"),
    [(r"\\nas\share\my run\s", "file:////nas/share/my%20run/s"), (r"C:\a#?\s", "file:///C:/a%23%3F/s")],
)
def test_a_windows_path_gives_an_address_with_no_host(path, address):
    assert sqlite_address(PureWindowsPath(path)) == address


@pytest.fixture
def no_locks(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "lockf", refuse)


def test_without_locks_a_second_writer_is_still_refused(data, tmp_path, no_locks):
    origin = Origin("heights", "first", True, "heights|v:1", {"pred": []})
    with writing_run(tmp_path / "run", origin), pytest.raises(vitruv.SetupError, match="Another process"):
        vitruv.score(Heights, **data, out=tmp_path / "run")

    assert vitruv.score(Heights, **data, out=tmp_path / "run") == vitruv.load(tmp_path / "run")
    assert sorted(contents(tmp_path / "run")) == ["cases.csv", "store.sqlite", "summary.json"]


@pytest.mark.parametrize(("writer", "age"), [(f"{socket.gethostname()} {2**22 + 1}", 0), ("elsewhere 1", 1000)])
def test_without_locks_a_killed_writer_does_not_keep_the_folder(data, tmp_path, no_locks, writer, age):
    (marker := tmp_path / "run" / locking.MARKER).parent.mkdir()
    marker.write_text(writer)
    os.utime(marker, (0, marker.stat().st_mtime - age))
    assert vitruv.score(Heights, **data, out=marker.parent).metrics["height_error"].value == pytest.approx(6)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it preloads a C library")
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_run_is_saved_resumed_and_read_where_every_lock_fails(conformance, tmp_path, code):
    library = tmp_path / "no_locks.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", conformance.parent / "faults/no_locks.c", "-o", library, "-ldl"], check=True
    )
    script = (
        "import vitruv, vitruv.cli.main as cli; cli.run(['example', 'table', 'd']);"
        "runs = [vitruv.score('table', gt='d/gt', pred='d/pred', out='run') for _ in range(2)];"
        "assert runs[1].reused and vitruv.load('run') == runs[0]"
    )
    environment = os.environ | {"LD_PRELOAD": str(library), "LOCK_ERRNO": str(code)}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
