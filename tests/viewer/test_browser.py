"""The page in Chromium. All share one browser, and each test covers much, since starting plotly is slow."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from compare.conftest import Bench
from multihuman.conftest import photos, shared  # noqa: F401
from PIL import Image
from viewer.conftest import NAMES

import vitruv
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import example_options, write_example

HOSTILE = "</script><img src=x onerror=alert(1)>"
FLAGS = ["--disable-background-networking", "--disable-gpu", "--enable-unsafe-swiftshader"]
OF_CHROMIUM = ("GPU stall", "willReadFrequently")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=FLAGS)


class Reader:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def open(self, comparison, address=""):
        comparison.report(path := self.folder / f"{len(list(self.folder.iterdir()))}.html")
        self.visit(f"{path.as_uri()}#{address}")

    def visit(self, url):
        self.page.goto(url)
        self.settle()

    def settle(self):
        self.page.evaluate("new Promise((done) => setTimeout(done, 30))")
        self.page.locator("body[aria-busy=false]").wait_for()

    def do(self, action, *arguments):
        getattr(self.page, action)(*arguments)
        self.settle()

    def of_all(self, selector, expression):
        return self.page.locator(selector).evaluate_all(f"found => found.map((it) => {expression})")

    def listed(self):
        return self.of_all("#list tbody a", "it.textContent")

    def saved(self, button):
        with self.page.expect_download() as download:
            self.page.locator(button).first.click()
        return download.value.path()


@pytest.fixture
def reader(browser, tmp_path):
    """The page must log nothing, and ask nothing of another machine."""
    page, events = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), []
    page.set_default_timeout(90_000)
    page.on(
        "console", lambda message: any(words in message.text for words in OF_CHROMIUM) or events.append(message.text)
    )
    page.on("pageerror", lambda error: events.append(error))
    page.on("dialog", lambda dialog: events.append(dialog))
    local = "file:", "data:", "blob:", "http://127.0.0.1:"
    page.on("request", lambda request: request.url.startswith(local) or events.append(request.url))
    (tmp_path / "pages").mkdir()
    yield Reader(page, tmp_path / "pages")
    page.close()
    assert not events


def test_the_address_holds_the_list_and_no_table_is_cut(reader, walks):
    page = reader.page
    reader.open(vitruv.compare(walks), "tab=cases")
    assert reader.listed()[:4] == ["w30", "w31", "w01", "w00"]
    assert page.locator("#list tbody tr").nth(3).inner_text().split()[-3:] == ["10", "100", "+90"]
    reader.do("fill", "#find", "not finite")
    assert reader.listed() == ["w30"]
    reader.do("fill", "#find", "")

    reader.do("select_option", "#method", NAMES[0])
    reader.do("select_option", "#metric", "root_translation_error")
    page.goto("about:blank")
    reader.do("go_back")
    boxes = page.input_value("#method"), page.input_value("#metric")
    assert (boxes, reader.listed()[0]) == ((NAMES[0], "root_translation_error"), "w39")
    reader.do("go_back")
    reader.do("go_back")
    assert (page.input_value("#method"), reader.listed()[0]) == (NAMES[1], "w30")

    reader.do("click", "[data-tab=paper]")
    for source, expected in (("#methods", vitruv.compare(walks).methods()), ("#paper table", f"\n{NAMES[0]}")):
        page.locator(".block", has=page.locator(source.removeprefix("#paper "))).locator("visible=true").first.locator(
            "button"
        ).click()
        assert expected in page.evaluate("navigator.clipboard.readText()")
    reader.do("click", "#theme")
    assert reader.of_all("body", "getComputedStyle(it).backgroundColor") == ["rgb(20, 24, 31)"]
    page.set_viewport_size({"width": 375, "height": 700})
    for tab in ("cases", "failures", "paper", "results"):
        reader.do("click", f"[data-tab={tab}]")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert all(
            reader.of_all("td:visible", "it.scrollWidth <= it.clientWidth && it.getBoundingClientRect().right < 376")
        )
    assert page.inner_text("#conclusion") == vitruv.compare(walks).conclusion()
    assert reader.of_all("#plots .plot", "it.data.map(({name}) => name.replace('<br>', ' '))")[0] == list(NAMES)


def test_one_timeline_and_one_camera_drive_every_method(reader, walks):
    page, centres = reader.page, "[1, 5].map((at) => Math.hypot(it.data[at].x[0], it.data[at].y[0], it.data[at].z[0]))"
    page.set_viewport_size({"width": 900, "height": 700})
    with vitruv.view(walks) as viewer:
        reader.visit(f"{viewer.url}#case=w01&metric=root_translation_error")
        # It opens on its worst frame, 8 m away, and the prediction and the truth are both in view.
        assert reader.of_all(".gap", "it.textContent") == ["", "8 m from the truth"]
        assert np.max(reader.of_all(".scene", centres)) < 1.1
        assert page.locator("#case .grid figcaption span").first.inner_text() == "Root error"
        assert reader.of_all("#case .plot", "it.data.length") == [2] * 3

        cursor = reader.of_all(".cursor", "it.offsetLeft")
        reader.do("fill", ".timeline input", "0")
        page.wait_for_url("**frame=0*")
        assert (reader.of_all(".gap", "it.textContent"), reader.of_all(".cursor", "it.offsetLeft") < cursor) == (
            ["", ""],
            True,
        )
        assert [len(set(colours)) for colours in reader.of_all(".scene", "it.data[1].vertexcolor")] == [1, 1]

        before, box = reader.of_all(".scene", "it.layout.scene.camera.eye"), page.locator(".scene").first.bounding_box()
        page.mouse.move(box["x"] + 100, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 200, box["y"] + 100, steps=2)
        page.mouse.up()
        page.wait_for_function(
            "(x) => document.querySelectorAll('.scene')[1].layout.scene.camera.eye.x !== x", arg=before[1]["x"]
        )

        with Image.open(reader.saved(".method .tool")) as image:
            assert (image.size, len(image.getcolors(10**6)) > 500) == ((2400, 1800), True)
        assert "Root error" in reader.saved("#case .grid .tool").read_text("utf-8")
        reader.do("click", "#next")
        assert (page.inner_text("#case-name"), page.locator(".scene canvas").count()) == ("sequence w00", 2)


def test_the_gallery_has_real_images_with_a_column_for_each_method(reader, photos, tmp_path):  # noqa: F811
    runs = [vitruv.score("multihuman", **photos, out=tmp_path / "run")] * 2
    reader.open(vitruv.compare(runs), "tab=cases&order=name")

    first = reader.page.locator(".gallery").first
    assert [column.locator("img").count() for column in first.locator(".method").all()] == [1, 1]
    assert first.locator(".box.right").first.inner_text().startswith("ref ")
    assert min(reader.of_all("#list img", "it.naturalWidth")) > 100


def test_charts_side_by_side_share_a_scale_and_hold_each_runs_figures(reader, tmp_path):
    kind, data, names = find_protocol("multihuman"), tmp_path / "data", {"a": 1.5, "b": 1}
    write_example(kind, data, 10, names)
    runs = [vitruv.score(kind, out=tmp_path / name, **example_options(kind, data, name)) for name in names]
    reader.open(vitruv.compare(runs), "case=8&charts=all")

    first, second = reader.of_all("figure:has-text('Identity:') .plot", "it.layout.yaxis.range")
    assert (first, reader.of_all("figure:has-text('answers') .plot", "it.layout.yaxis.range")) == (second, [[0, 100]])
    reader.do("click", "[data-tab=results]")
    charts = reader.of_all("figure:has-text('number of people') .plot", "[it.data[0].x, it.data[0].y]")
    for run, (sizes, heights) in zip(runs, charts, strict=True):
        assert [run.metrics[f"count_accuracy_people_{size}"].value for size in sizes] == pytest.approx(heights)


def test_names_stay_text(reader, tmp_path):
    bench = Bench(tmp_path)
    reader.open(vitruv.compare([bench.run(HOSTILE), bench.run('<a href="https://localhost/">x</a>', 3)]))
    reader.do("click", "[data-tab=cases]")
    reader.do("click", "#list tbody a")

    assert HOSTILE in reader.page.inner_text("#case")
    assert reader.page.locator("img, svg a").count() == 0


def test_a_run_of_format_1_shows_the_previews_that_it_kept(reader, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "harness/format-1.zip") as packed:
        packed.extractall(tmp_path, [name for name in packed.namelist() if name.startswith("interaction/")])
    reader.open(vitruv.compare(tmp_path / "interaction"), "tab=cases&show=drawn")
    reader.do("click", "#list tbody a")

    assert reader.of_all(".scene", "it.data[1].i.length > 100") == [True]
    assert "earlier vitruv" in reader.page.inner_text(".note")
