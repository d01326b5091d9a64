"""The viewer's server, and which cases a report draws from what."""

import json
import re
import shutil
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from body.synthetic import walk
from multihuman.conftest import photos, server, shared  # noqa: F401
from viewer.conftest import write_walks

import vitruv


def get(url, path="", host=None):
    address = urlsplit(url)
    connection = HTTPConnection(address.hostname, address.port)
    connection.request(
        "GET", path if path.startswith("/") else address.path + path, headers=(host and {"Host": host}) or {}
    )
    reply = connection.getresponse()
    status, body = reply.status, reply.read()
    connection.close()
    return status, body


def case(viewer, position):
    return json.loads(get(viewer.url, f"case/{position}")[1])["runs"]


def previews_in(path):
    found = re.findall(r'id="preview-(\d+)" type="application/json">(.*?)</script>', path.read_text("utf-8"))
    return {int(position): json.loads(text)["runs"] for position, text in found}


def test_only_the_token_and_a_loopback_name_get_an_answer(walks, caplog):
    with vitruv.view(walks) as viewer:
        token = urlsplit(viewer.url).path.strip("/")
        assert (viewer.url.startswith("http://127.0.0.1:"), len(token)) == (True, 32)
        assert [get(viewer.url, host=host)[0] for host in (None, "localhost:9000", "[::1]:1")] == [200] * 3
        assert [get(viewer.url, host=host)[0] for host in ("example.org", "127.0.0.1.example.org:80")] == [403] * 2
        others = "/", f"/{token[:-1]}/", "//case/0", "/%C3%A9/", "case/40", "case/-1", "../run-ours/summary.json"
        assert [get(viewer.url, path)[0] for path in others] == [404] * len(others)
        with pytest.raises(vitruv.SetupError, match="--port"):
            vitruv.view(walks, port=viewer.port)
    with pytest.raises(ConnectionRefusedError):
        get(viewer.url)
    assert token not in caplog.text


def test_any_case_is_drawn_for_every_method_until_its_inputs_change(own_walks, tmp_path):
    shutil.move(tmp_path / "here", there := tmp_path / "there")
    runs, places = [there / "run-base", there / "run-ours"], [there / "base", there / "ours"]
    with vitruv.view(runs) as viewer:
        assert [(own["panels"], "--gt and --pred" in own["note"]) for own in case(viewer, 20)] == [([], True)] * 2
        assert str(tmp_path) not in case(viewer, 20)[0]["note"]
    with pytest.raises(vitruv.SetupError, match="one --pred for each"):
        vitruv.view(runs, pred=places[0])

    shutil.copy(there / "base/w22.npz", there / "ours/w21.npz")
    with vitruv.view(runs, gt=there / "gt", pred=places) as viewer:
        curves = [own["panels"][1]["series"][0]["y"] for own in case(viewer, 20)]
        base, ours = case(viewer, 21)

    np.testing.assert_allclose(curves, [[30] * 12, [60] * 12])
    assert (bool(base["panels"]), ours["panels"], "has changed" in ours["note"]) == (True, [], True)


def test_a_report_draws_the_same_cases_for_all_methods(walks, cli, tmp_path):
    done = cli("report", *(run.path for run in walks), "--out", tmp_path / "a.html", "--case", "w23")
    unknown = cli("report", walks[0].path, "--out", tmp_path / "a.html", "--case", "w99")

    previews = previews_in(tmp_path / "a.html")
    assert (done.code, unknown.code, "w99" in unknown.err) == (0, 2, True)
    assert {23, 1, 0, 39, 30} <= previews.keys() and len(previews) < 40  # noqa: PT018
    assert all(own["panels"] for position, both in previews.items() if position != 31 for own in both)
    assert str(walks[0].path.parent) not in (tmp_path / "a.html").read_text("utf-8")


def test_without_its_inputs_a_report_has_what_each_run_kept(own_walks, cli, tmp_path):
    shutil.rmtree(tmp_path / "here/base")

    done = cli("report", *(run.path for run in own_walks), "--out", tmp_path / "a.html")

    base, ours = previews_in(tmp_path / "a.html")[39]
    assert ("only the previews that it kept" in done.err, "kept" in base["note"], ours["note"]) == (True, True, "")
    assert len(ours["panels"]) > len(base["panels"]) > 1


def test_a_note_on_moved_inputs_names_no_folder_above_them(tmp_path):
    (root := tmp_path / "My Work/private project").mkdir(parents=True)
    (empty := tmp_path / "Other Work/private copy/empty").mkdir(parents=True)
    comparison = vitruv.compare(write_walks(root))
    shutil.rmtree(root / "base")

    for places, said in [({}, "--pred .../base."), ({"pred": [empty, empty]}, "--pred .../empty holds")]:
        comparison.report(tmp_path / "a.html", **places)

        notes = [own["note"] for both in previews_in(tmp_path / "a.html").values() for own in both]
        assert (said in notes[0], "private" in "".join(notes)) == (True, False)


def test_the_page_can_subtract_values_that_are_close(tmp_path):
    for name, shift in [("gt", 0), ("base", 1.00012), ("ours", 1.00016)]:
        (tmp_path / name).mkdir()
        np.savez(tmp_path / name / "a", joints=np.add(walk(4), [shift, 0, 0]), fps=30)
    runs = [vitruv.score("body", gt=tmp_path / "gt", pred=tmp_path / name) for name in ("base", "ours")]

    vitruv.compare(runs).report(tmp_path / "a.html")

    text = re.search(r'id="data" type="application/json">(.*?)</script>', (tmp_path / "a.html").read_text("utf-8"))[1]
    base, ours = (run["values"]["world_mpjpe"][1][0] for run in json.loads(text)["runs"])
    assert ours - base == pytest.approx(0.04, abs=0.001)


def test_a_report_of_images_asks_no_judge_and_loads_no_network(photos, server, tmp_path, monkeypatch):  # noqa: F811
    run = vitruv.score("multihuman", **photos, judge=server.url, judge_model="m", out=tmp_path / "run")
    server.requests.clear()
    monkeypatch.setenv("VITRUV_CACHE", str(tmp_path / "no replies"))
    monkeypatch.setattr("vitruv.protocols.multihuman.looking.Looking", None)

    vitruv.compare(run).report(tmp_path / "a.html")

    (own,) = previews_in(tmp_path / "a.html")[0]
    assert (server.requests, own["note"]) == ([], "")
    assert [panel["kind"] for panel in own["panels"][:2]] == ["picture", "restricted"]


def test_the_command_prints_its_address_and_ends_quietly(walks):
    command = [sys.executable, "-m", "vitruv", "view", walks[0].path]
    start = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "text": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **start) as process:
        status, page = get(process.stdout.readline().strip())
        process.send_signal(signal.SIGINT)
        _, said = process.communicate()
    assert (status, b"contact loss" in page, process.returncode, "ssh -N -L" in said) == (200, True, 0, True)
