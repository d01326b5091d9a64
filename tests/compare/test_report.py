import os

import numpy as np
import pytest
from harness.heights import Heights, write_heights
from PIL import Image

import vitruv
from vitruv.digest import file_digest
from vitruv.harness.panels import Chart, Restricted, Series
from vitruv.harness.storing.folder import load_previews


def test_a_report_is_written_through_a_link(pair, tmp_path):
    (tmp_path / "link.html").symlink_to("page.html")
    vitruv.compare(pair).report(tmp_path / "link.html")
    assert (tmp_path / "page.html").stat().st_size


@pytest.fixture
def faces(tmp_path):
    """A run of 40 cases whose errors grow, and whose previews name a picture that may not be shared."""
    Image.new("RGB", (20, 20), "red").save(face := tmp_path / "face.png")

    class Shown(Heights):
        def preview(self, trial, record):
            return [Chart("", "lines", "", "", [Series.of("", [0], [np.nan])]), Restricted("", face, file_digest(face))]

    gt = write_heights(tmp_path / "gt", {f"p{i:02d}_1": 1.5 for i in range(40)})
    pred = write_heights(tmp_path / "pred", {f"p{i:02d}_1": 1.5 + i / 100 for i in range(39)})
    return vitruv.score(Shown, gt=gt, pred=pred, out=tmp_path / "run"), face


def test_a_run_keeps_a_bounded_number_of_previews_the_worst_first(faces):
    kept = list(load_previews(faces[0]))
    assert (kept[:8], len(kept) <= 16) == ([f"p{i}_1" for i in range(38, 30, -1)], True)


def test_a_reference_face_is_embedded_only_on_request_and_while_it_is_the_same(faces, cli, tmp_path):
    def embeds(*flags):
        assert cli("report", faces[0].path, "--out", tmp_path / "page.html", *flags).code == 0
        page = (tmp_path / "page.html").read_text("utf-8")
        assert str(tmp_path) not in page
        return '"jpeg":"' in page

    assert (embeds(), embeds("--references")) == (False, True)
    Image.new("RGB", (20, 20), "blue").save(faces[1])
    assert not embeds("--references")


def test_a_fault_in_a_preview_costs_no_figure(tmp_path):
    class Broken(Heights):
        def preview(self, trial, record):
            raise IndexError("oops")

    folder = write_heights(tmp_path / "data", {"a_1": 1.5})
    run = vitruv.score(Broken, gt=folder, pred=folder, out=tmp_path / "run")
    assert (run.metrics["height_error"].value, "oops" in vitruv.load(run.path).warnings[-1]) == (0, True)


@pytest.mark.parametrize(
    "name", ["thesis.html", "run1/summary.json", "run1", "table.pdf", "pipe.html", "loop.html", "x" * 300 + ".html"]
)
def test_a_report_overwrites_nothing_but_a_report(pair, cli, tmp_path, name):
    (tmp_path / "thesis.html").write_text("mine")
    os.mkfifo(tmp_path / "pipe.html")
    (tmp_path / "loop.html").symlink_to("loop.html")
    done = cli("report", pair[0].path, "--out", tmp_path / name)
    assert (done.code, name in done.err, (tmp_path / "thesis.html").read_text()) == (2, True, "mine")
