import json

import numpy as np
import pytest
from compare.tracks import Track

import vitruv

METRICS = """
[metrics.error]
kind = "error"
unit = "mm"
direction = "lower"
tier = "main"
[metrics.opened]
kind = "rate"
direction = "higher"
tier = "main"
[metrics.size]
kind = "error"
"""


class Bench:
    """A `table` study of 24 cases in 12 clusters and two unequal groups."""

    clusters, groups = np.arange(24) // 2, np.arange(24) < 6
    errors = np.random.default_rng(0).uniform(5, 15, 24).round(3)

    def __init__(self, root):
        self.root, self.count = root, 0
        (root / "gt").mkdir()
        rows = [f"c{i:02d},k{self.clusters[i]:02d},{self.groups[i]}" for i in range(24)]
        (root / "gt/manifest.csv").write_text("\n".join(["case,cluster,group", *rows]))
        self.declare()

    def declare(self, text=""):
        (self.root / "gt/study.toml").write_text(text + METRICS)

    def run(self, name, errors=None, opened=1, size=1, method="", **options):
        """A saved run. NaN among the errors is a missing case."""
        self.count += 1
        (pred := self.root / f"pred{self.count}").mkdir()
        columns = [np.broadcast_to(cells, 24) for cells in (self.errors if errors is None else errors, opened, size)]
        rows = [f"c{i:02d},{e},{o},{s}" for i, (e, o, s) in enumerate(zip(*columns, strict=True)) if not np.isnan(e)]
        (pred / "scores.csv").write_text("\n".join(["case,error,opened,size", *rows]))
        (pred / "method.toml").write_text(f"name = {json.dumps(name, ensure_ascii=False)}\n{method}", "utf-8")
        return vitruv.score("table", gt=self.root / "gt", pred=pred, out=self.root / f"run{self.count}", **options)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def track(tmp_path):
    return Track(tmp_path)


@pytest.fixture
def pair(bench):
    """The method is better by about 2 mm."""
    gain = np.random.default_rng(1).normal(2, 0.5, 24).round(3)
    return bench.run("base", opened=np.arange(24) % 2), bench.run("ours", bench.errors - gain)
