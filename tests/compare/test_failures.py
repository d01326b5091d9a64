"""A verdict, and bold, must survive what the leading run left out."""

import json

import numpy as np
import pytest
from compare.tracks import exact_sign_flip, found
from scipy import stats as scipy_stats

import vitruv
from vitruv.harness import Record
from vitruv.harness.running.slips import likely_slips
from vitruv.metrics.slips import values_probe

FORMATS = ("text", "markdown", "latex", "csv", "json")


def errors(cases, frames=1, seed=0):
    return np.random.default_rng(seed).uniform(6, 14, (cases, frames))


def without(values, lost):
    return np.where(lost, np.nan, values)


def test_a_missing_case_is_filled_with_the_worst_trial_of_either_run(track):
    base, ours = 2 * errors(14)[:, 0], errors(14, seed=1)[:, 0]
    ours[5] = 30
    filled = np.r_[30, ours[1:]] - base
    ours[0] = np.nan

    test = found(vitruv.compare([track.run("base", base), track.run("ours", ours)]), "error")

    assert test.filled_difference == pytest.approx(filled.mean())
    assert test.p_shared == pytest.approx(exact_sign_flip(filled[1:]))
    assert test.p == pytest.approx(exact_sign_flip(filled))


def test_missing_frames_are_filled_with_the_worst_frame_of_their_case_by_the_overlap_of_the_masks(track):
    base, ours = errors(10, 8), errors(10, 8, seed=1) / 4
    base[0, :2], ours[0, 1:5] = np.nan, np.nan  # of the baseline's six frames, three are shared
    ours[1, 3] = 50
    ours[1, 0] = np.nan
    filled = np.nanmean(ours, axis=1)
    filled[0] = filled[0] / 2 + np.nanmax(base[0]) / 2
    filled[1] = filled[1] * 7 / 8 + 50 / 8
    gaps = filled - np.nanmean(base, axis=1)

    comparison = vitruv.compare([track.run("base", base), track.run("ours", ours)])

    assert found(comparison, "error").filled_difference == pytest.approx(gaps.mean())
    assert found(comparison, "pooled").filled_difference == pytest.approx(np.average(gaps, weights=[6] + [8] * 9))
    assert (found(comparison, "error").verdict, comparison.best("error")) == ("better", [1])
    assert found(comparison, "near").filled_difference is None  # it has counted them as misses


@pytest.mark.parametrize("dropper", [0, 1])
@pytest.mark.parametrize("what", ["frames", "seeds"])
def test_dropping_ones_own_worst_work_wins_nothing_as_baseline_or_as_method(track, what, dropper):
    seeds = np.array([errors(20, 10, seed) for seed in range(2)])
    worst = seeds == seeds.max(axis=2, keepdims=True)
    if what == "seeds":
        worst = (seeds.mean(axis=2) == seeds.mean(axis=2).max(axis=0))[..., None]
    runs = [track.run("whole", *seeds)]
    runs.insert(dropper, track.run("picky", *without(seeds, worst)))

    comparison = vitruv.compare(runs)

    test = found(comparison, "error")
    assert (test.p_shared < 0.001, test.verdict, test.undone, comparison.best("error")) == (
        True,
        "not resolved",
        True,
        [],
    )
    whose = "its" if dropper else "the baseline's"
    lost = "20 failures" if what == "seeds" else "missing frames in 20 videos"
    assert (
        test.note
        == f"{'Lower' if dropper else 'Higher'} on the 20 videos that both scored, but {whose} {lost} could undo that."
    )
    assert all("could undo that" in comparison.table(format) for format in FORMATS)
    assert "failures could undo the lead" in comparison.table().splitlines()[0]


def test_a_value_of_the_whole_sequence_does_not_win_by_stopping_early(track):
    base = errors(12, 10)
    short = without(base, np.arange(10) >= 6)
    filled = 0.6 * np.nansum(short, axis=1) + 0.4 * base.sum(axis=1).max()

    test = found(vitruv.compare([track.run("base", base), track.run("short", short)]), "total")

    assert test.filled_difference == pytest.approx(np.mean(filled - base.sum(axis=1)))


def test_dropping_a_hand_in_the_frames_where_the_other_run_lacks_only_the_object_wins_nothing(track):
    whole = errors(20, 10)
    hardest = whole == whole.max(axis=1, keepdims=True)
    runs = [track.run("base", np.where(hardest, -whole, whole)), track.run("picky", without(whole, hardest))]

    comparison = vitruv.compare(runs)

    test = found(comparison, "hand")
    assert (test.p_shared < 0.001, test.verdict, comparison.best("hand")) == (True, "not resolved", [])
    assert test.filled_difference == pytest.approx(0, abs=1e-9)


def test_a_rate_does_not_win_by_the_questions_that_a_judge_refused(track):
    base, ours = errors(200), errors(200, seed=1)
    ours[(ours > 10) & (np.arange(200) % 4 > 0)[:, None]] = 99

    test = found(vitruv.compare([track.run("base", base), track.run("ours", ours)]), "near")

    assert (test.p_shared < 0.001, test.verdict) == (True, "not resolved")
    assert test.filled_difference == pytest.approx(100 * (np.mean(ours < 10) - np.mean(base < 10)))


def test_a_constant_error_on_a_steady_opening_is_no_slip_of_time():
    steady, swing = np.linspace(0, 90, 61), 45 * np.sin(np.arange(61) / 5)
    noise = np.random.default_rng(0).normal(0, 0.3, 61)

    assert likely_slips([Record(probes=(values_probe("the state", steady - 3 + noise, steady, "deg"),))]) == []
    (warning,) = likely_slips([Record(probes=(values_probe("the state", np.roll(swing, 2) + noise, swing, "deg"),))])
    assert "started 2 frames before" in warning


def test_the_conclusion_says_when_there_are_too_few_clusters_for_any_verdict(track):
    comparison = vitruv.compare([track.run("base", errors(5) + 20), track.run("ours", errors(5, seed=1))])
    assert "Error, where no lead on only 5 CAD models could be significant" in comparison.conclusion()


def test_fewer_seeds_and_frames_where_a_metric_is_undefined_are_no_failures(track):
    base = errors(12, 6) + 5
    ours = base - 8
    ours[0] = 1  # `large` has no value at all here

    comparison = vitruv.compare([track.run("base", base, base, base), track.run("ours", ours)])

    assert [found(comparison, name).filled_difference for name in ("error", "large")] == [None, None]
    assert (found(comparison, "large").verdict, comparison.best("large")) == ("better", [1])


def test_a_score_that_keeps_0_for_a_failure_does_not_win_by_dropping_its_negative_values(track):
    base = errors(40) + 3
    comparison = vitruv.compare([track.run("base", base), track.run("picky", without(base, base > 10))])
    assert comparison.value("cosine", 1) > comparison.value("cosine", 0)
    assert (found(comparison, "cosine").verdict, comparison.best("cosine")) == ("not resolved", [])


def test_a_mean_given_by_its_influences_has_students_interval_and_the_paired_t_test(track):
    base, ours = np.array([errors(30, seed=seed) for seed in (0, 1)]), errors(30, seed=2) - 2
    runs = [track.run("base", *base), track.run("ours", ours)]
    expected = scipy_stats.ttest_rel(ours[:, 0], base.mean(axis=0)[:, 0])

    test, interval = found(vitruv.compare(runs), "whole"), runs[0].metrics["whole"].interval

    assert [test.p, test.low, test.high] == pytest.approx([expected.pvalue, *expected.confidence_interval()])
    own = scipy_stats.ttest_1samp(base.mean(axis=0)[:, 0], 0).confidence_interval()
    assert [interval.low, interval.high] == pytest.approx(own)


@pytest.mark.parametrize(
    ("lost", "gain", "verdict"), [(2, 1, "better"), (3, 1, "not resolved"), (2, 0, "not resolved")]
)
def test_a_figure_of_a_whole_set_may_lack_1_percent_of_the_cases_if_they_do_not_make_its_lead(
    track, lost, gain, verdict
):
    base = errors(200)[:, 0]
    base[:2] = 60
    ours = without(base - gain + errors(200, seed=1)[:, 0] / 1000, np.arange(200) < lost)

    comparison = vitruv.compare([track.run("base", base), track.run("ours", ours)])

    test = found(comparison, "whole")
    assert (test.difference < 0, test.verdict, comparison.best("whole")) == (True, verdict, [1] * (verdict == "better"))
    if lost == 2:
        assert test.filled_difference == pytest.approx(np.mean((ours - base)[2:]), abs=0.01)
    else:
        assert "its 3 failures could undo that" in test.note


def test_a_run_in_doubt_gets_no_verdict_and_its_warning_stands_beside_it_everywhere(track, tmp_path):
    runs = [track.run("slip", errors(12) * 1000), track.run("ours", errors(12)), track.run("more", errors(12) + 1)]
    comparison = vitruv.compare(runs)
    comparison.report(tmp_path / "report.html")

    assert ({test.verdict for test in comparison.tests}, comparison.best("error")) == ({None}, [])
    assert "No verdict is drawn on slip" in comparison.table().splitlines()[0]
    assert found(vitruv.compare([runs[1], runs[0], runs[2]]), "error", "more").verdict == "worse"
    shown = [comparison.table(format, **more) for format in FORMATS for more in ({}, {"paper": True}, {"by": "side"})]
    shown += [comparison.methods(), comparison.methods("latex"), (tmp_path / "report.html").read_text("utf-8")]
    assert all("seems to be in micrometres" in text and str(tmp_path) not in text for text in shown)
    assert [bool(run["warnings"]) for run in json.loads(comparison.table("json"))["runs"]] == [True, False, False]


def test_one_gross_error_is_named_in_its_intervals_warning_with_the_median(track):
    values = np.r_[np.full(11, 10.0), np.full(12, 12.0), 210]
    run = track.run("ours", values)

    estimate = run.metrics["error"]

    assert (estimate.median, run.warnings) == (12, [])
    assert (
        estimate.interval.warning == f"video 23 alone moves this mean by {1 - values[:-1].mean() / values.mean():.0%}"
    )
    assert all("median" in text for text in (run.table(), *map(vitruv.compare([run]).table, FORMATS)))


def test_the_methods_paragraph_names_lost_frames_and_a_manifests_own_clusters(track, tmp_path):
    values = without(errors(12, 4), np.arange(48).reshape(12, 4) == 5)
    (manifest := tmp_path / "manifest.csv").write_text(
        "case,cluster\n" + "\n".join(f"{i},k{i // 2}" for i in range(12))
    )

    text = vitruv.compare([track.run("ours", values, manifest=manifest)]).methods()

    assert "12 videos (6 clusters)" in text
    assert "failed on 1 of 12 videos (1 nan)" in text
    assert not any(word in text for word in ("CAD", "pilot"))


def test_an_infinite_value_is_named_wherever_failures_are_counted(bench, tmp_path):
    comparison = vitruv.compare([bench.run("ours", np.where(np.arange(24) < 2, np.inf, bench.errors))])
    comparison.report(tmp_path / "report.html")
    texts = (
        comparison.methods(),
        comparison.table(),
        comparison.table(paper=True),
        (tmp_path / "report.html").read_text("utf-8"),
    )
    assert all("lacks values or frames in 2 cases (such as c00" in text for text in texts)
    assert "22/24" in comparison.table("latex")
