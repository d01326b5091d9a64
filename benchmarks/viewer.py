"""How long a reader waits in Chromium: for a large report, and for a case of a 3DPW-sized run in the viewer."""

import pickle
import shutil
import time
import urllib.request
from typing import NamedTuple

import numpy as np
from playwright.sync_api import sync_playwright

import vitruv
from benchmarks.body import write_3dpw, write_model
from benchmarks.timing import duration, header, row
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import example_options, write_example

# With no GPU, Chromium draws 3D on the processor, which is the slowest that a reader will meet.
FLAGS = ["--disable-background-networking", "--disable-gpu", "--enable-unsafe-swiftshader"]
RINGS, SIDES = 106, 65  # SMPL's 6,890 vertices


def main(scratch, arguments):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        header("What opens", "Size", "Wait", "Processor time of the browser and the server")
        viewer(browser.new_page(), scratch)
        report(browser.new_page(), scratch)


class Wait(NamedTuple):
    seconds: float
    processor: float

    def cells(self):
        return map(duration, self)


def processor_time(page):
    session = page.context.browser.new_browser_cdp_session()
    return time.process_time() + sum(own["cpuTime"] for own in session.send("SystemInfo.getProcessInfo")["processInfo"])


def waited(page, action):
    spent, start = processor_time(page), time.perf_counter()
    action()
    page.wait_for_function("() => document.body?.ariaBusy === 'false'", polling=50, timeout=120_000)
    return Wait(time.perf_counter() - start, processor_time(page) - spent)


def visit(page, address):
    script = "address => { document.body.ariaBusy = true; location.hash = address }"
    return waited(page, lambda: page.evaluate(script, address))


def report(page, scratch):
    kind, data, out = find_protocol("multihuman"), scratch / "five", scratch / "five.html"
    methods = {f"method{number}": 1 + number / 10 for number in range(5)}
    write_example(kind, data, 1800, methods)
    vitruv.compare(vitruv.score(kind, out=data / "runs" / m, **example_options(kind, data, m)) for m in methods).report(
        out
    )
    size = f"{out.stat().st_size / 1e6:.1f} MB"
    usable = waited(page, lambda: page.goto(f"{out.as_uri()}#tab=cases&show=table", wait_until="commit"))
    row("A report of five `multihuman` runs of 1,800 cases, until it can be read and used", size, *usable.cells())
    row("Then every plot of its results, with the start of plotly", "", *visit(page, "tab=results").cells())


def viewer(page, scratch):
    generator = np.random.default_rng(7)
    write_model(scratch, "SMPL", generator)
    give_a_surface(scratch / "SMPL_NEUTRAL.pkl")
    options = write_3dpw(scratch, generator) | {"pred": scratch / "wham"}
    runs = [vitruv.score("body", **options, out=scratch / name) for name in ("baseline", "ours")]
    names = [case.case for case in runs[0].cases]
    start = time.perf_counter()
    with vitruv.view(runs) as served:
        row(
            "The viewer on two runs of 3DPW's size, until it has an address",
            "",
            duration(time.perf_counter() - start),
            "",
        )
        visit_first = waited(page, lambda: page.goto(f"{served.url}#case={names[0]}"))
        row("A link to a case in a new tab, with the start of plotly and WebGL", "", *visit_first.cells())
        waits = [visit(page, f"case={name}") for name in names[5::8]]
        row("Any other case, with two meshes and three curves: the slowest of four", "", *max(waits).cells())
        start = time.perf_counter()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{served.url}case/3") as reply:
            size = f"{len(reply.read()) / 1e6:.1f} MB"
        row("The server's part of one case", size, duration(time.perf_counter() - start), "")


def give_a_surface(path):
    """The model's random triangles would each fill the view. These lie on a spindle whose rings follow the joints."""
    model, ring, side = pickle.loads(path.read_bytes()), *np.divmod(np.arange(RINGS * SIDES), SIDES)
    height, angle = np.pi * ring / (RINGS - 1), 2 * np.pi * side / SIDES
    width = 0.2 * np.sin(height)
    model["v_template"] = np.column_stack([width * np.cos(angle), 0.9 * np.cos(height), width * np.sin(angle)])
    model["weights"] = np.eye(24)[(ring[:, None] // 5 + np.arange(4)) % 24].mean(axis=1)
    own = np.arange((RINGS - 1) * SIDES)
    beside = own - side[own] + (side[own] + 1) % SIDES
    model["f"] = np.concatenate([[own, beside, own + SIDES], [beside, beside + SIDES, own + SIDES]], axis=1).T
    path.write_bytes(pickle.dumps(model))
