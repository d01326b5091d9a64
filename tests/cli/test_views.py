import re

import numpy as np
import pytest
from harness.heights import Heights, write_heights

import vitruv
from vitruv.harness import Metric
from vitruv.report import progress


class WithReleased(Heights):
    catalogue = (
        *Heights.catalogue,
        Metric("height_error_released", "in", "", source="height_error"),
        Metric("weight_error", "kg", "", tier="main", absent="nobody was weighed"),
    )


@pytest.fixture
def run(tmp_path):
    """Thirty cases with errors of 1 to 30 cm, of which the last twelve fail."""
    gt = write_heights(tmp_path / "gt", {f"p{index:02d}": 1 for index in range(1, 31)})
    pred = write_heights(tmp_path / "pred", {f"p{i:02d}": 1.001 + i / 100 if i < 19 else np.nan for i in range(1, 31)})
    return vitruv.score(WithReleased, gt=gt, pred=pred, name="<b>A&B</b>\x1b[2J", out=tmp_path / "run")


def row(text, name):
    return next(re.split(r"  +", line) for line in text.splitlines() if line.startswith(f"{name} "))


def test_the_short_table_has_interval_released_figure_and_coverage(run):
    interval = run.metrics["height_error"].interval

    assert row(run.table(), "height_error") == [
        *("height_error ↓", "9.600", "cm", f"[{interval.low:.3f}, {interval.high:.3f}]"),
        *("9.600 (in)", "18", "18/30 cases"),
    ]
    assert row(run.table(), "within_5cm")[-1] == "18/30 cases, the rest count as 0"
    assert row(run.table(), "weight_error") == ["weight_error ↓", "-", "kg", "unavailable: nobody was weighed"]
    assert Heights.about.released_note in run.table()
    assert run.table().endswith(run.signature)


def test_failed_cases_are_named_and_the_rest_can_be_found(run):
    assert ("p28" in run.table(), "p29" in run.table(), "p30" in run.table(everything=True)) == (True, False, True)
    assert f"2 more, listed in {run.path / 'cases.csv'}" in run.table()


def test_a_users_text_stays_text(run):
    assert "<b>A&B</b>\\x1b[2J" in run.table()
    assert "&lt;b&gt;A&amp;B&lt;/b&gt;" in run._repr_html_()
    assert re.search(r"<td[^>]*>9\.600</td>", run._repr_html_())


def test_a_log_gets_a_line_of_progress_now_and_then(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", -1)

    with progress.show_progress("Scoring", 2000) as advance:
        advance(1500)

    assert capsys.readouterr() == ("", "Scoring: 1,500 of 2,000\n")
