"""Text in a file leads nowhere that it should not, and finds its file however the accents are stored."""

import json
import shutil
import unicodedata

import pytest
from PIL import Image

import vitruv
from vitruv.errors import BadFileError
from vitruv.formats.files import referenced, within
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import write_example

LEADING_OUT = ["../private.png", "..\\private.png", "data/../../private.png", "{root}/private.png"]


def nfd(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize("name", ["é/ü.png", nfd("é/ü.png"), "é\\ü.png", "./é/ü.png", "{root}/é/ü.png"])
def test_a_path_finds_its_file_as_any_system_spells_it(tmp_path, name):
    (tmp_path / "é").mkdir()
    (tmp_path / "é" / nfd("ü.png")).write_text("found")
    assert within(tmp_path, name.format(root=tmp_path)).read_text() == "found"


@pytest.mark.parametrize("name", ["a\0b", "a" * 5000, "a/" * 100_000, "\ud800"])
def test_a_name_that_no_file_can_have_is_merely_absent(tmp_path, name):
    assert referenced(tmp_path, name) == tmp_path / name


def test_a_link_may_lead_out_but_no_dots_after_it(tmp_path):
    for name in ("bench", "faces"):
        (tmp_path / name).mkdir()
    (tmp_path / "faces/a.png").write_text("found")
    (tmp_path / "bench/faces").symlink_to(tmp_path / "faces")

    assert within(tmp_path / "bench", "faces/a.png").read_text() == "found"
    with pytest.raises(BadFileError, match="outside"):
        within(tmp_path / "bench", "faces/../faces/a.png")


@pytest.mark.parametrize("name", LEADING_OUT)
@pytest.mark.parametrize(
    ("command", "key"),
    [
        ("prepare multihuman --out out", "people"),
        ("prepare multihuman --out out --task 2", "pose_image"),
        ("generate --out out --model pred", "people"),
        ("generate --out out --model pred --task 3", "people"),
    ],
)
def test_a_bench_cannot_hand_a_generator_a_picture_outside_it(cli, tmp_path, monkeypatch, command, key, name):
    if not command.startswith("prepare"):
        pytest.importorskip("diffusers")
    monkeypatch.chdir(tmp_path)
    for folder in ("bench/data", "pred"):
        (tmp_path / folder).mkdir(parents=True)
    for picture in ("private.png", "bench/data/a.png", "pred/0.png"):
        Image.new("RGB", (64, 64)).save(picture)
    name = name.format(root=tmp_path)
    sample = {"prompt": "A chat.", "people": ["data/a.png"], key: [name] if key == "people" else name}
    (tmp_path / "bench/data/multihuman_metadata.json").write_text(json.dumps([sample]))

    done = cli(*command.split(), "--gt", "bench")

    assert (done.code, "private.png" in done.err, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize("name", ["../open0000", "{root}/open0000"])
def test_a_case_id_is_matched_to_the_folders_files_and_never_joined_to_it(tmp_path, name):
    write_example(find_protocol("interaction"), tmp_path, 2, {"pred": 1.0})
    shutil.copy(tmp_path / "gt/open0000.npz", tmp_path)
    manifest = tmp_path / "gt/manifest.json"
    manifest.write_text(manifest.read_text().replace('"open0000"', json.dumps(name.format(root=tmp_path))))

    (problem,) = vitruv.check("interaction", gt=tmp_path / "gt", pred=tmp_path / "pred").problems

    assert "has no .npz file of that name" in problem
