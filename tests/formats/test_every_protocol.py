"""Every protocol's example, in folders as users have them, and with each file damaged."""

import random
import shutil
import unicodedata
from pathlib import Path

import pytest

import vitruv
from vitruv.errors import SetupError
from vitruv.harness.contract.registry import find_protocol, protocol_names
from vitruv.harness.running.examples import example_options, write_example

APPLE_DOUBLE = b"\0\5\x16\7\0\2\0\0Mac OS X        \0\2\xff"
OF_LINES = (".csv", ".txt", ".jsonl", ".obj", ".toml")
DAMAGES = {
    "emptied": lambda data, generator: b"",
    "cut": lambda data, generator: data[: generator.randrange(len(data))],
    "noise": lambda data, generator: generator.randbytes(len(data)),
    "zeros": lambda data, generator: bytes(len(data)),
}


@pytest.fixture(scope="module", params=protocol_names())
def example(request, tmp_path_factory):
    kind, folder = find_protocol(request.param), tmp_path_factory.mktemp("example")
    write_example(kind, folder, 2, {"pred": 1.0})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VITRUV_CACHE", str(tmp_path_factory.mktemp("cache")))
        return kind, folder, scored(kind, folder)


def files_of(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def scored(kind, folder, ending=""):
    paths = example_options(kind, folder, "pred")
    return vitruv.score(kind, **{key: f"{path}{ending * Path(path).is_dir()}" for key, path in paths.items()})


def littered(source, target):
    shutil.copytree(source, target)
    for folder in [target, *(path for path in target.rglob("*") if path.is_dir())]:
        names = [f"._{path.name}" for path in folder.iterdir()]
        (folder / "__MACOSX").mkdir()
        for name in (".DS_Store", "Thumbs.db", "desktop.ini", *names, *(f"__MACOSX/{name}" for name in names)):
            (folder / name).write_bytes(APPLE_DOUBLE)


def with_linked_files(source, target):
    """As in a model hub's cache, where a link's target has neither its name nor its suffix."""
    shutil.copytree(source, target)
    for number, path in enumerate(files_of(target)):
        path.symlink_to(path.rename(target.with_name(f"blob{number}")))


def with_linked_folders(source, target):
    shutil.copytree(source, target)
    folders = [target, *(path for path in target.rglob("*") if path.is_dir())]
    for number, path in enumerate(sorted(folders, reverse=True)):
        path.symlink_to(path.rename(target.with_name(f"disk{number}")))


PLACES = {
    "composed accents": (unicodedata.normalize("NFC", "Mes données [1], 100% {é}"), shutil.copytree, ""),
    "decomposed accents": (unicodedata.normalize("NFD", "Mes données #2 'ü'"), shutil.copytree, ""),
    "trailing slashes": ("a", shutil.copytree, "/"),
    "litter": ("a", littered, ""),
    "linked files": ("a", with_linked_files, ""),
    "linked folders": ("a", with_linked_folders, "/"),
}


@pytest.mark.parametrize("place", PLACES)
def test_folders_as_users_have_them_give_the_clean_run(example, place, tmp_path):
    (kind, folder, clean), (name, copy, ending) = example, PLACES[place]
    copy(folder, tmp_path / name)

    run = scored(kind, tmp_path / name, ending)

    assert (run.metrics, run.signature, run.trials) == (clean.metrics, clean.signature, clean.trials)
    assert len(run.warnings) == len(clean.warnings)


def check_damage(example, path, damage):
    (kind, folder, clean), whole = example, path.read_bytes()
    path.write_bytes(DAMAGES[damage](whole, random.Random(path.name)))
    try:
        run = scored(kind, folder)
    except SetupError:  # exit 2 on the command line
        return
    finally:
        path.write_bytes(whole)

    has_reason = any(trial.reason for trial in run.trials) and not any(trial.reason for trial in clean.trials)
    is_unused = (run.metrics, run.signature) == (clean.metrics, clean.signature)
    # What is left of a file of lines may be a whole, shorter file.
    may_be_whole = (damage, path.suffix) == ("emptied", ".toml") or (damage == "cut" and path.suffix in OF_LINES)
    assert has_reason or is_unused or may_be_whole, path
    assert run.signature in run.table(everything=True)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_a_failed_case_or_stops_the_run(example, damage):
    for path in random.Random(damage).sample(files_of(example[1]), 2):
        check_damage(example, path, damage)


def test_a_reference_line_that_is_cut_short_is_named(tmp_path):
    write_example(kind := find_protocol("multihuman"), tmp_path, 2, {"pred": 1.0})
    path = tmp_path / "pred/references.jsonl"
    path.write_text(path.read_text().replace("}", "", 1))

    with pytest.raises(SetupError, match="line 1 is not a JSON object"):
        scored(kind, tmp_path)
