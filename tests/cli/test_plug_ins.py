import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from documents import blocks
from harness.heights import write_heights

import vitruv
from vitruv.harness.contract import registry

GUIDE = "docs/adding-a-protocol.md"
SOURCE = blocks(GUIDE, "python")[1]
ENTRY_POINT = re.sub("hand.pose", "heights", blocks(GUIDE, "toml")[0]).replace("HandPose", "Heights")
PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "my-package"
version = "1"

"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts the guide's protocol on the path as an installed package, with the given entry point."""

    def write(entry_point):
        (tmp_path / "my_heights.py").write_text(SOURCE)
        (info := tmp_path / "my_package-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: my-package\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[vitruv.protocols]\n{entry_point}\n")
        monkeypatch.syspath_prepend(tmp_path)
        registry._entry_points.cache_clear()

    yield write
    registry._entry_points.cache_clear()
    sys.modules.pop("my_heights", None)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Builds the guide's package, installs it in a folder, and returns a command line that sees that folder."""
    monkeypatch.chdir(tmp_path)
    Path("project/my_package").mkdir(parents=True)
    Path("project/my_package/__init__.py").touch()
    Path("project/my_package/heights.py").write_text(SOURCE)
    Path("project/pyproject.toml").write_text(PROJECT + ENTRY_POINT)
    pytest.importorskip("hatchling")
    if not importlib.util.find_spec("pip"):
        pytest.skip("this environment has no pip")
    offline = "--no-index", "--no-build-isolation", "--disable-pip-version-check"
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", "site", "./project"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)

    def call(line):
        done = subprocess.run([sys.executable, "-m", "vitruv", *line.split()], capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done

    return call


def test_the_guides_package_gets_intervals_resume_comparison_and_the_report(installed):
    truth = {f"person{subject}_{photo}": 1.5 + subject / 50 for subject in range(12) for photo in range(2)}
    write_heights(Path("gt"), truth)
    for method, step in (("old", 0.02), ("new", 0.01)):
        write_heights(Path(method), {case: truth[case] + step * (1 + place // 2) for place, case in enumerate(truth)})
    last = Path("new/person11_1.npz").rename("late.npz")

    installed("score heights --gt gt --pred old --out runs/old")
    partial = installed("score heights --gt gt --pred new --out runs/new")
    last.rename("new/person11_1.npz")
    resumed = installed("score heights --gt gt --pred new --out runs/new")
    table = installed("compare runs/old runs/new --format latex").stdout
    installed("report runs/old runs/new --out report.html")

    assert len(SOURCE.splitlines() + ENTRY_POINT.splitlines()) < 60
    assert ("23/24" in partial.stdout, "Reused 23 " in resumed.stderr) == (True, True)
    # The subjects' errors are 1 to 12 cm. Student's t gives 6.5 ± 2.29 over them, and 6.5 ± 1.49 over the photographs.
    error = vitruv.load("runs/new").metrics["height_error"]
    assert (error.value, error.interval.low, error.interval.high) == pytest.approx((6.5, 4.21, 8.79), abs=0.15)
    # All 12 subjects improve, which 2 of the 4,096 ways to flip their signs equal.
    test = next(test for test in vitruv.compare(["runs/old", "runs/new"]).tests if test.metric == "height_error")
    assert (test.difference, test.p) == pytest.approx((-6.5, 2 / 4096))
    assert "13.0" in table
    assert all(text in Path("report.html").read_text("utf-8") for text in ("height_error", "person11_1", "Body height"))


def test_an_entry_point_gives_a_protocol_the_commands(cli, install, tmp_path):
    install("heights = my_heights:Heights")
    gt, pred = write_heights(tmp_path / "gt", {"ann_1": 1.5}), write_heights(tmp_path / "pred", {"ann_1": 1.75})

    assert "25.00  cm" in cli("score", "heights", "--gt", gt, "--pred", pred).out
    assert "heights" in cli("completion", "bash").out


OPTIONS = """
from enum import Enum

Side = Enum("Side", {"LEFT": "left", "RIGHT": "right"})

class Own(Options):
    aligned: bool = True
    limits: tuple[float, ...] = (5,)
    fingers: list[int] | None = None
    side: Side = Side.LEFT

Heights.options_type = Own
"""


def test_options_of_any_usual_type_are_flags(cli, install, tmp_path):
    install("heights = my_heights:Heights")
    (tmp_path / "my_heights.py").write_text(SOURCE + OPTIONS)
    gt, pred = write_heights(tmp_path / "gt", {"ann_1": 1.5}), write_heights(tmp_path / "pred", {"ann_1": 1.75})
    flags = ["--no-aligned", "--limits", 5, 10, "--fingers", 1, "--side", "right"]

    done = cli("score", "heights", "--gt", gt, "--pred", pred, *flags, "--out", tmp_path / "run")

    assert done.code == 0, done.err
    wanted = {"aligned": False, "limits": [5, 10], "fingers": [1], "side": "right"}
    assert wanted.items() <= vitruv.load(tmp_path / "run").options.items()


@pytest.mark.parametrize(
    ("name", "target", "message"),
    [
        ("heights", "not_installed:Heights", "No module named 'not_installed'"),
        ("heights", "my_heights:read_case", "not a subclass"),
        ("tallness", "my_heights:Heights", "has the `name` 'heights'"),
        ("body", "my_heights:Heights", "my-package and vitruv each have"),
    ],
)
def test_a_broken_plug_in_is_named_and_spoils_no_other_protocol(cli, install, name, target, message):
    install(f"{name} = {target}")

    used, listed = cli("describe", name), cli("list")

    assert (used.code, message in used.err, "my-package" in used.err) == (2, True, True)
    assert (listed.code, "d3d-hoi" in listed.out, message in listed.err) == (0, True, True)


def test_a_broken_plug_in_spoils_no_completion(cli, install):
    install("heights = not_installed:Heights")

    done = cli("completion", "bash")

    assert (done.code, "d3d-hoi" in done.out, "my-package" in done.err) == (0, True, True)
