"""Everything is served from loopback, and a test fails before it can look up or reach any other host."""

import hashlib
import io
import json
import re
import socket
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from PIL import Image

from vitruv.testbench import face_sets, fetch

FACES = ["data/faces/ffhq_2.jpg", "data/faces/sfhq_17.jpg", "data/faces/celeba_hq_8.jpg", "data/faces/celeba_hq_5.jpg"]
COMMIT = "1" * 40


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    look_up = socket.getaddrinfo

    def guarded(host, *more, **options):
        if host != "127.0.0.1":
            pytest.fail(f"{host} is not this test's server")
        return look_up(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for scheme in ("http", "https", "all"):
        for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY"):
            monkeypatch.delenv(name, raising=False)


@pytest.fixture
def files(server, monkeypatch):
    """What the mirror serves, by path."""
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as poses:
        poses.writestr("poses/0.png", "a pose")
        poses.writestr("poses/unused.png", "another")
    samples = [{"people": FACES, "prompt": "Four people.", "pose_image": "data/poses/0.png"}]
    served = dict(zip(fetch.BLOBS, [b"terms", json.dumps(samples).encode(), archive.getvalue(), b"{}"], strict=True))
    for name, content in served.items():
        monkeypatch.setitem(fetch.BLOBS, name, hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest())

    def answer(request):
        content = served.get(unquote(request["path"]).removeprefix("/v1/"), (404, {}, b""))
        return content if isinstance(content, tuple) else (200, {}, content)

    server.script = answer
    return served


@pytest.fixture
def get(cli, server, files, folder):
    return lambda *more: cli("testbench", "fetch", "--out", "bench", "--mirror", server.url, *more)


def picture(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8))


@pytest.fixture
def hub(server, files, tmp_path, monkeypatch):
    """The three data sets as Parquet files behind the hub's API, for the real `datasets` to stream."""
    datasets = pytest.importorskip("datasets", reason="it needs the generate extra")
    from huggingface_hub import HfFileSystem, constants

    def parquet(column, seeds, **more):
        datasets.Dataset.from_dict({column: list(map(picture, seeds)), **more}).to_parquet(stream := io.BytesIO())
        return stream.getvalue()

    keys = [f"SFHQ_pt1_{number:08}" for number in (3, 17)]
    repositories = {
        "bitmind/ffhq-256": {
            "train-0.parquet": parquet("image", [0, 1]),
            "train-1.parquet": parquet("image", [2, 3]),
            "train-2.parquet": parquet("image", [4]),
        },
        "canva999888/SFHQ-Tiny-512-Part1": {"validation.parquet": parquet(".jpg", [3, 17], __key__=keys)},
        "FrsECM/CelebAHQ_mask": {
            "train.parquet": parquet("image", [9, 8], image_id=["00009", "00008"]),
            "test.parquet": parquet("image", [5], image_id=["00005"]),
        },
    }
    for name in ("OPEN_MAX_RETRIES", "READ_MAX_RETRIES"):  # or `datasets` would sleep for minutes by itself
        monkeypatch.setattr(datasets.config, f"STREAMING_{name}", 1)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    mirror, absent = server.script, (404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT}, b"")

    def answer(request):
        if not (
            found := re.match(r"(/api)?/datasets/([^/]+/[^/]+)/?([^/]*)/?[^/]*/?(.*)", urlsplit(request["path"]).path)
        ):
            return mirror(request)
        name, verb, path = found.groups()[1:]
        if verb == "resolve":
            if not (content := repositories[name].get(path)):
                return absent
            start, stop = next(iter(re.findall(r"(?i)range: bytes=(\d+)-(\d+)", request["headers"])), (0, 1 << 30))
            return 206 if stop != 1 << 30 else 200, {}, content[int(start) : int(stop) + 1]
        listed = [{"type": "file", "path": p, "size": len(c), "oid": COMMIT} for p, c in repositories[name].items()]
        if verb == "tree":
            return absent if path else (200, {}, json.dumps(listed).encode())
        return 200, {}, json.dumps({"id": name, "sha": COMMIT}).encode()

    server.script, endpoint = answer, server.url.removesuffix("/v1")
    settings = {"HF_ENDPOINT": endpoint, "HF_HUB_OFFLINE": False, "HF_DATASETS_CACHE": tmp_path / "hub"}
    settings |= {"HF_UPDATE_DOWNLOAD_COUNTS": False, "USE_PARQUET_EXPORT": False}  # these two go to other hosts
    for name, value in settings.items():
        monkeypatch.setattr(datasets.config, name, value)
    settings = {"ENDPOINT": endpoint, "HF_HUB_OFFLINE": False, "HF_HUB_CACHE": str(tmp_path / "hub")}
    settings |= {"HF_HUB_DISABLE_IMPLICIT_TOKEN": True, "HF_HUB_DISABLE_TELEMETRY": True}
    settings["HUGGINGFACE_CO_URL_TEMPLATE"] = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    HfFileSystem.clear_instance_cache()
    return repositories


def test_the_licence_is_shown_and_nothing_is_fetched_until_it_is_accepted(get, server):
    done = get()

    assert (done.code, server.requests, Path("bench").exists()) == (2, [], False)
    assert "No commercial use" in done.err
    assert "--accept-licence" in done.err


def test_the_files_arrive_once_and_only_named_poses_are_unpacked(get, server, files):
    assert [get("--accept-licence", "--no-faces").code for _ in range(2)] == [0, 0]

    saved = {path.relative_to("bench").as_posix(): path.read_bytes() for path in Path("bench").rglob("*.*")}
    assert (saved, len(server.requests)) == (files | {"data/poses/0.png": b"a pose"}, 4)


@pytest.mark.parametrize(
    ("fault", "code"),
    [((503, {}, b""), 3), ((200, {"Content-Length": 999}, b"[{"), 3), ((404, {}, b""), 2), ((200, {}, b"[]"), 2)],
)
def test_a_bad_download_is_never_saved_and_the_same_command_recovers(get, files, fault, code):
    sound, files[fetch.SAMPLES] = files[fetch.SAMPLES], fault

    assert (get("--accept-licence", "--no-faces").code, Path("bench", fetch.SAMPLES).exists()) == (code, False)

    files[fetch.SAMPLES] = sound
    assert get("--accept-licence", "--no-faces").code == 0


def test_an_edited_file_is_not_overwritten(get):
    get("--accept-licence", "--no-faces")
    Path("bench", fetch.SAMPLES).write_text("mine")

    assert (get("--accept-licence", "--no-faces").code, Path("bench", fetch.SAMPLES).read_text()) == (2, "mine")


def test_each_face_is_found_by_its_sets_rule_and_saved_as_the_official_script_saves_it(get, hub, server):
    done = get("--accept-licence")

    assert done.code == 0, done.err
    for path, seed in zip(FACES, (2, 17, 8, 5), strict=True):
        picture(seed).resize((512, 512)).save("expected.jpg")
        assert Path("bench", path).read_bytes() == Path("expected.jpg").read_bytes()
    server.requests.clear()
    assert (get("--accept-licence").code, server.requests) == (0, [])


def test_a_face_that_its_set_has_lost_is_named(get, hub):
    del hub["bitmind/ffhq-256"]["train-1.parquet"], hub["bitmind/ffhq-256"]["train-2.parquet"]

    done = get("--accept-licence")

    assert (done.code, "no longer has 1 face of the bench: ffhq_2.jpg" in done.err) == (2, True)


def reads_of(server, file):
    return [request for request in server.requests if "ffhq-256/resolve" in request["path"] and file in request["path"]]


def test_only_the_benchs_faces_are_decoded_and_reading_stops_after_the_last(get, hub, server, monkeypatch):
    opened, open_image = [], Image.open
    monkeypatch.setattr(Image, "open", lambda *given: opened.append(given) or open_image(*given))

    assert get("--accept-licence").code == 0
    assert (len(opened), reads_of(server, "train-2")) == (len(FACES), [])


@pytest.mark.parametrize("is_lasting", [False, True])
def test_after_a_429_reading_goes_on_at_the_same_shard(get, hub, server, monkeypatch, is_lasting):
    serve, waits = server.script, []

    def limited(request):
        if "train-1.parquet" in request["path"] and (is_lasting or not waits):
            return 429, {"Retry-After": 7}, b""
        return serve(request)

    server.script = limited
    monkeypatch.setattr(face_sets, "time", SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr(face_sets, "MOST_WAITS", 1)
    assert (get("--accept-licence").code, waits) == (3 if is_lasting else 0, [7])

    # The first shard holds no face of the bench, but the numbers of the later ones count its rows.
    Path("bench", FACES[0]).unlink(missing_ok=True)
    server.script = serve
    monkeypatch.setattr(face_sets.Picking, "_rows", counting(face_sets.Picking._rows, shards := []))
    assert (get("--accept-licence").code, len(shards)) == (0, 2 if is_lasting else 1)
    picture(2).resize((512, 512)).save("expected.jpg")
    assert Path("bench", FACES[0]).read_bytes() == Path("expected.jpg").read_bytes()


def counting(method, calls):
    return lambda self, *given: calls.append(given) or method(self, *given)
