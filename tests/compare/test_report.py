import os
import shutil

import numpy as np
import pytest
from harness.heights import Heights, write_heights
from PIL import Image

import vitruv
from vitruv.digest import file_digest
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.panels import Chart, Restricted, Series
from vitruv.harness.running.examples import example_options, write_example
from vitruv.harness.storing.folder import load_previews

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-background-networking", "--disable-gpu"])


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a comparison's report offline. It must log nothing, and ask for nothing."""
    page, events = browser.new_page(offline=True), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, events.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or events.append(request.url))

    def call(comparison):
        comparison.report(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield call
    page.close()
    assert not events


def test_a_reader_sorts_opens_a_case_and_plays_it(opened, tmp_path):
    kind, data = find_protocol("body"), tmp_path / "data"
    write_example(kind, data, 12, {"base": 1.5, "ours": 1})
    runs = [vitruv.score(kind, out=tmp_path / name, **example_options(kind, data, name)) for name in ("base", "ours")]
    errors = runs[1].case_values("pa_mpjpe")
    page = opened(vitruv.compare(runs))
    first_case = page.locator("#list tbody button").first

    for position in (np.nanargmax(errors), np.nanargmin(errors), np.nanargmax(errors)):
        page.locator("#list th button", has_text="pa_mpjpe (").first.click()
        assert first_case.inner_text().endswith(runs[1].cases[position].case)
    page.locator("#list tbody button", has_text="▸").first.click()
    before = page.locator("canvas").first.evaluate("canvas => canvas.toDataURL()")
    page.locator(".play").first.click()
    page.locator(".controls span").first.filter(has_not_text="frame 0").wait_for()

    assert page.locator("canvas").first.evaluate("canvas => canvas.toDataURL()") != before
    assert page.locator("#forest .errorbar").count() > 3
    page.keyboard.press("Escape")
    page.set_viewport_size({"width": 375, "height": 700})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_the_charts_by_group_hold_each_runs_figures(opened, tmp_path):
    kind, data, names = find_protocol("multihuman"), tmp_path / "data", {"a": 1.5, "b": 1.2, "c": 1}
    write_example(kind, data, 30, names)
    runs = [vitruv.score(kind, out=tmp_path / name, **example_options(kind, data, name)) for name in names]
    page = opened(vitruv.compare(runs))

    def bars(title):
        plot = page.locator("figure", has_text=title).locator(".js-plotly-plot")
        return plot.evaluate("plot => plot.data.map(({x, y}) => x.map((place, at) => [place, y[at]]))")

    for run, by_people, by_gender in zip(runs, bars("people: count_accuracy"), bars("perceived gender"), strict=True):
        expected = {f"count_accuracy_people_{size}": height for size, height in by_people}
        expected |= {f"multi_id_gender_{label.split()[1]}": height for label, height in by_gender}
        assert {name: run.metrics[name].value for name in expected} == pytest.approx(expected, rel=1e-4)


def test_the_series_of_a_case_differ_in_colour(opened, tmp_path):
    class Shown(Heights):
        def preview(self, trial, record):
            roles = "prediction", "other", "prediction", "other"
            return [Chart("", "bars", "", "", [Series.of("", [0], [1], role) for role in roles])]

    folder = write_heights(tmp_path / "data", {"a_1": 1.5})
    page = opened(vitruv.compare(vitruv.score(Shown, gt=folder, pred=folder, out=tmp_path / "run")))
    page.locator("#list tbody button").click()
    colours = page.locator("#case .js-plotly-plot").evaluate("plot => plot.data.map((trace) => trace.marker.color)")
    assert len(set(colours)) == 4


def test_a_report_is_written_through_a_link(pair, tmp_path):
    (tmp_path / "link.html").symlink_to("page.html")
    vitruv.compare(pair).report(tmp_path / "link.html")
    assert (tmp_path / "page.html").stat().st_size


def test_names_stay_text_in_the_browser(opened, bench):
    curve = [bench.run("m", 1 + x, method=f'corruption = {{type = "{HOSTILE}", level = {x}}}') for x in range(2)]
    for runs in ([bench.run(HOSTILE), bench.run('<a href="https://localhost/">x</a>', 3)], curve):
        page = opened(vitruv.compare(runs))
        page.locator("#list tbody button").first.click()

        assert HOSTILE in page.locator("#case").inner_text()
        assert page.locator("img, svg a").count() == 0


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
