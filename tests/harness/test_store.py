import json
import random
import shutil
import sqlite3

import numpy as np
import pytest
from harness.heights import Heights, write_heights

import vitruv
from vitruv.harness.storing import store


@pytest.fixture
def run(data, tmp_path):
    return vitruv.score(Heights, **data, out=tmp_path / "run")


def test_a_summary_is_never_shown_with_another_runs_trials(run, data, tmp_path):
    write_heights(data["pred"], {"bo_1": 1.7})
    other = vitruv.score(Heights, **data, out=tmp_path / "other")
    shutil.copy(other.path / "store.sqlite", run.path)

    with pytest.raises(vitruv.SetupError, match="do not agree"):
        vitruv.load(run.path)


def test_a_run_can_be_renamed_in_its_summary(run):
    path = run.path / "summary.json"
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | {"name": "Ours"}))

    assert vitruv.load(run.path).name == "Ours"


def test_a_damaged_store_gives_the_same_numbers_or_a_refusal(run, data):
    whole = {path: path.read_bytes() for path in run.path.iterdir()}
    stored, rng, refusals = run.path / "store.sqlite", random.Random(0), 0

    for position in rng.sample(np.flatnonzero(np.frombuffer(whole[stored], np.uint8)).tolist(), 60):
        damaged = bytearray(whole[stored])
        damaged[position] ^= 1 << rng.randrange(8)
        for path, content in (whole | {stored: damaged}).items():
            path.write_bytes(content)
        for reopen in (lambda: vitruv.load(run.path), lambda: vitruv.score(Heights, **data, out=run.path)):
            try:
                again = reopen()
            except vitruv.SetupError:
                refusals += 1
            else:
                assert again.metrics == run.metrics
                assert np.array_equal(again.columns["height_error"], run.columns["height_error"])

    assert refusals


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"",
        lambda old: old[:5000],
        lambda old: b"x" * 100 + old[100:],
        lambda old: old.replace(b"ann_1", b"ann_\xff"),
        lambda old: old.replace(b'"ok"', b'"no"'),
    ],
)
def test_scoring_again_replaces_a_damaged_store(run, data, damage):
    (stored := run.path / "store.sqlite").write_bytes(damage(stored.read_bytes()))

    again = vitruv.score(Heights, **data, out=run.path)

    assert (again.metrics, again.reused, "damaged" in again.warnings[0]) == (run.metrics, 0, True)
    assert vitruv.load(run.path) == again


def test_a_read_only_store_leaves_the_finished_run_whole(run, data, monkeypatch):
    connect = sqlite3.connect  # permissions do not bind root, so this does what SQLite does for anyone else
    monkeypatch.setattr(sqlite3, "connect", lambda address, **more: connect(address.replace("=rwc", "=ro"), **more))

    with pytest.raises(vitruv.SetupError, match="permissions"):
        vitruv.score(Heights, **data, out=run.path)

    assert vitruv.load(run.path) == run


def test_an_interrupt_while_the_store_is_made_can_be_continued(data, tmp_path, monkeypatch):
    def interrupted(first=store.SCHEMA[0]):
        yield first
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(store, "SCHEMA", interrupted())
        with pytest.raises(KeyboardInterrupt):
            vitruv.score(Heights, **data, out=tmp_path / "run")

    assert vitruv.score(Heights, **data, out=tmp_path / "run").metrics["height_error"].value == pytest.approx(6)


@pytest.mark.parametrize(("name", "message"), [("absent", "no such file"), ("run/summary.json", "not a directory")])
def test_loading_what_is_no_folder_says_so(run, tmp_path, name, message):
    with pytest.raises(vitruv.SetupError, match=message):
        vitruv.load(tmp_path / name)
