import base64
import csv
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from vitruv.testbench import screening
from vitruv.testbench.legend import DEFAULT

LABELS = "age: 35-60\nethnicity: White\ngender: woman"


@pytest.fixture
def screen(cli, conformance, face_models, folder):
    """Two people, one of them twice, and one of each kind of photograph that no model need be asked about."""
    Path("photos/more").mkdir(parents=True)
    with (
        Image.open(conformance / "multihuman/photos/astronaut.jpg") as first,
        Image.open(conformance / "multihuman/photos/grace_hopper.jpg") as second,
    ):
        a, b = first.crop((100, 0, 356, 256)).resize((160, 160)), ImageOps.fit(second, (160, 160))
    a.save("photos/a.png")
    a.resize((150, 150)).save("photos/a_small.png")
    (turned := Image.Exif())[0x0112] = 3
    b.resize((170, 170)).rotate(180).save("photos/more/b.JPG", exif=turned)
    Image.fromarray(np.hstack([a, b])).save("photos/two.png")
    Image.new("RGB", (64, 64)).save("photos/wall.png")
    shutil.copy("photos/a.png", "photos/copy.png")
    Path("photos/cut.png").write_bytes(Path("photos/a.png").read_bytes()[:500])
    Path("photos/notes.txt").write_text("no photograph")
    return lambda *more: cli("testbench", "faces", "--photos", "photos", "--out", "work", *face_models, *more)


@pytest.fixture
def judged(screen, server):
    server.script = lambda request: LABELS if "ethnicity" in question(request) else "Yes."
    return lambda *more: screen("--judge", server.url, "--judge-model", "seer", "--judge-retries", 0, *more)


def question(request):
    return request["messages"][0]["content"][1]["text"]


def width(request):
    url = request["messages"][0]["content"][0]["image_url"]["url"]
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).width


def verdicts():
    rows = csv.DictReader(Path("work/faces.csv").read_text().splitlines())
    return {Path(row["file"]).stem: row["reason"] or row["status"] for row in rows}


def test_every_photograph_ends_kept_or_with_one_reason(screen):
    done = screen()

    assert verdicts() == dict.fromkeys(("a", "a_small", "b"), "kept") | {
        "copy": "duplicate",
        "cut": "unreadable",
        "two": "multiple_faces",
        "wall": "no_face",
    }
    assert "one face     3  1 multiple_faces, 1 no_face, 1 unreadable" in done.out


def test_one_person_is_kept_once(screen):
    screen("--same-person", 0.8)

    assert (sorted([verdicts()["a"], verdicts()["a_small"]]), verdicts()["b"]) == (["kept", "same_identity"], "kept")


def test_a_tilted_head_is_still_the_same_person(screen):
    with Image.open("photos/a.png") as photo:
        photo.rotate(25, Image.Resampling.BICUBIC).save("photos/a_small.png")

    screen("--same-person", 0.8)

    assert (sorted([verdicts()["a"], verdicts()["a_small"]]), verdicts()["b"]) == (["kept", "same_identity"], "kept")


def test_only_a_kept_face_rules_out_a_later_one(monkeypatch):
    monkeypatch.setattr(screening, "BLOCK", 2)
    angles = np.radians([0, 40, 80, 200, 85])

    found = list(screening.repeated_identities(np.c_[np.cos(angles), np.sin(angles)], np.cos(np.radians(45))))

    assert found == [(1, 0, pytest.approx(np.cos(np.radians(40)))), (4, 2, pytest.approx(np.cos(np.radians(5))))]


def test_the_users_table_labels_the_faces_and_build_reads_the_result(screen, build):
    Path("labels.csv").write_text("File;Age;Gender\ncopy.png;60+;2\nmore\\b.JPG;under age;woman\ngone.png;2;1\n")

    done = screen("--attributes", "labels.csv")
    build("--draws", 1, "--most-people", 1, faces="work")

    assert [verdicts()[name] for name in ("copy", "a", "b", "a_small")] == [
        "kept",
        "duplicate",
        "under_age",
        "unlabelled",
    ]
    assert "gone.png" in done.err
    assert json.loads(Path("bench/data/multihuman_metadata.json").read_text())[0]["attributes"] == [[4, 0, 2]]
    Image.new("RGB", (9, 9)).save("photos/copy.png")
    assert "changed since it was screened" in build("--draws", 1, "--most-people", 1, faces="work", out="b").err


def test_the_judge_sees_only_single_faces_and_is_never_asked_twice(judged, server):
    answers = {160: "<think>No?</think>\nyes", 150: "No.", 170: "It might be, yes", 64: "Yes"}
    labels = f"<think>age: 60+</think>{LABELS}"
    server.script = lambda request: labels if "ethnicity" in question(request) else answers[width(request)]

    done = judged()

    assert [verdicts()[name] for name in ("a", "a_small", "b")] == ["kept", "unrecognisable", "unparsed"]
    assert sorted(map(width, server.requests)) == [64, 150, 160, 160, 170]
    assert "model-labelled, by seer" in done.out
    last = json.loads(Path("work/journal.jsonl").read_text().splitlines()[-1])
    assert (last["model"], last["prompt"], last["reply"]) == ("seer", question(server.requests[-1]), labels)

    with Path("work/journal.jsonl").open("a") as journal:
        journal.write('{"stage": "cut sh')
    Path("photos/a_small.png").rename("photos/renamed.png")
    assert (judged().out, len(server.requests)) == (done.out, 5)
    judged("--legend", "work/legend.toml")
    assert len(server.requests) == 5


def test_a_failed_request_is_no_rejection_and_is_all_that_is_asked_again(judged, server):
    sound = server.script
    server.script = lambda request: (500, {}, b"busy") if width(request) == 170 else sound(request)

    assert (judged().code, verdicts()["b"], verdicts()["a"]) == (3, "error", "kept")

    server.script, server.requests[:] = sound, []
    assert (judged().code, verdicts()["b"]) == (0, "kept")
    assert list(map(width, server.requests)) == [64, 170, 170]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Gender: Man.\r\n\r\nage: 60+\nethnicity:  east asian", (4, 2, 1)),
        (LABELS.replace("35-60", "under age").replace("White", "unsure"), "under_age"),
        (LABELS.replace("woman", "unsure"), "unlabelled"),
        (LABELS.replace("woman", "man | woman"), "unparsed"),
        (LABELS.replace("35-60", "3"), "unparsed"),
        (f"{LABELS}\nage: 60+", "unparsed"),
        (f"Probably:\n{LABELS}", "unparsed"),
        (None, "unparsed"),
    ],
)
def test_a_reply_is_never_guessed_at(reply, expected):
    assert DEFAULT.parse_reply(reply) == expected


@pytest.mark.skipif(
    "VITRUV_TEST_JUDGE" not in os.environ, reason="set VITRUV_TEST_JUDGE to 'URL MODEL' of a live judge"
)
def test_a_live_judges_replies_are_recorded(screen):
    url, model = os.environ["VITRUV_TEST_JUDGE"].split()

    assert screen("--judge", url, "--judge-model", model, "--judge-jobs", 1).code == 0

    entries = map(json.loads, filter(None, Path("work/journal.jsonl").read_text().splitlines()))
    assert sum(bool(entry.get("reply")) for entry in entries) >= 3


def test_a_face_that_the_users_table_rules_out_is_never_sent(judged, server):
    Path("labels.csv").write_text("file,age\na.png,60+\nmore/b.JPG,under age\n")

    judged("--attributes", "labels.csv")

    assert list(map(width, server.requests)) == [64, 160]
    assert [verdicts()[name] for name in ("a", "a_small", "b")] == ["kept", "unlabelled", "under_age"]


def test_neither_the_key_nor_half_a_character_in_a_reply_harms_the_journal(judged, server, monkeypatch):
    monkeypatch.setenv("VITRUV_JUDGE_KEY", "sk-made-up-key")
    server.script = lambda request: (401, {}, request["key"].encode()) if width(request) == 170 else "Well \ud83d"

    done = judged()
    server.requests.clear()
    judged()

    assert list(map(width, server.requests)) == [64, 170]
    assert "sk-made" not in done.out + done.err + "".join(path.read_text() for path in Path("work").iterdir())


@pytest.mark.parametrize(("name", "old", "new"), [("faces.csv", "kept", "rejected"), ("legend.toml", "# ", "# My ")])
def test_an_edited_file_is_not_replaced(screen, name, old, new):
    screen()
    path = Path("work", name)
    path.write_text(edited := path.read_text().replace(old, new, 1))

    assert f"{name} may hold your edits" in screen().err
    assert path.read_text() == edited
    path.rename(path.with_stem("mine"))
    assert screen().code == 0
