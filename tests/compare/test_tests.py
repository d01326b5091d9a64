import math

import numpy as np
import pytest
from compare.tracks import found
from scipy import stats as scipy_stats

import vitruv
from vitruv.harness import (
    CROSSED,
    POOLED,
    Average,
    Case,
    Found,
    FromMeans,
    Layout,
    Metric,
    PerRun,
    Protocol,
    Reading,
    Record,
)
from vitruv.harness.contract.trials import Status
from vitruv.stats.tests import welch_test


def exact_sign_flip(sums):
    flips = {"permutation_type": "samples", "n_resamples": np.inf}
    return scipy_stats.permutation_test(
        [sums], lambda x, axis: np.abs(x.sum(axis)), alternative="greater", **flips
    ).pvalue


@pytest.mark.parametrize("reducer", ["mean", "macro"])
@pytest.mark.parametrize("seed", range(3))
def test_a_paired_test_flips_clusters_on_the_cases_that_both_scored(bench, reducer, seed):
    bench.declare(f'reducer = "{reducer}"')
    generator = np.random.default_rng(seed)
    first, second = generator.normal([[10], [9.5]], 1, (2, 24))
    first[generator.choice(24, 2, replace=False)] = second[generator.choice(24, 3, replace=False)] = np.nan
    both = ~np.isnan(first - second)
    sizes = np.bincount(bench.groups[both])[1 * bench.groups[both]]
    weighted = (second - first)[both] / (2 * sizes if reducer == "macro" else both.sum())

    test = found(vitruv.compare([bench.run("a", first), bench.run("b", second)]), "error")

    assert test.difference == pytest.approx(weighted.sum())
    assert test.p_shared == pytest.approx(exact_sign_flip(np.bincount(bench.clusters[both], weighted)))
    assert test.low + test.high == pytest.approx(2 * test.difference)
    assert (test.cases, test.only_baseline, test.only_method) == (both.sum(), 22 - both.sum(), 21 - both.sum())
    assert test.coverage_difference == pytest.approx(-1 / 24)


def test_failing_on_the_hard_cases_is_neither_a_gain_nor_bold(bench):
    easy = np.where(bench.errors < 10, bench.errors + 0.5, np.nan)
    comparison = vitruv.compare([bench.run("honest"), bench.run("picky", easy)])

    assert comparison.value("error", 1) < comparison.value("error", 0)
    assert found(comparison, "error").difference == pytest.approx(0.5)
    assert comparison.best("error") == []
    assert found(comparison, "opened").difference == pytest.approx(-100 * np.isnan(easy).mean())


def test_holm_takes_the_rows_and_metrics_of_a_tier_together_whatever_is_shown(bench, cli):
    runs = [bench.run("base", opened=0), bench.run("b", bench.errors - 1), bench.run("c", bench.errors + 1, size=2)]
    comparison, least = vitruv.compare(runs), 2 / 2**12
    main = [test for test in comparison.tests if test.family == "main"]

    assert {(test.p, test.p_adjusted) for test in main} == {(least, len(main) * least)}
    assert [found(comparison, "error", name).verdict for name in "bc"] == ["better", "worse"]
    assert found(comparison, "size", "c").verdict is None
    alone = cli("compare", *(run.path for run in runs), "--metric", "error", "--format", "csv").out
    assert f",{len(main) * least}," in alone


def test_the_primary_outcome_is_a_family_of_its_own_and_a_margin_says_what_is_meaningful(bench):
    bench.declare('primary = "error"\n[margins]\nerror = 1.0\n')
    noise = np.random.default_rng(0).normal(0, 0.05, 24)
    runs = [
        bench.run("base"),
        bench.run("much", bench.errors - 2 + noise),
        bench.run("little", bench.errors - 0.5 + noise),
    ]

    tests = [test for test in vitruv.compare(runs).tests if test.family == "primary"]

    assert [(t.p_adjusted, t.verdict, t.meaningful) for t in tests] == [
        (4 / 2**12, "better", flag) for flag in (True, False)
    ]


def test_huge_values_keep_their_exact_p_or_say_that_they_are_too_large(bench):
    huge = bench.run("huge", 1.7976931348623157e308, size=1.7976931348623157e308)
    comparison = vitruv.compare([huge, bench.run("plain"), bench.run("opposite", size=-1e308)])
    comparison.report(bench.root / "report.html")

    assert found(comparison, "error", "plain").p == 2 / 2**12
    assert found(comparison, "size", "opposite").note == "the values are too large"
    assert welch_test([1e200, 2e200], [4e200, 7e200]) == pytest.approx(welch_test([1, 2], [4, 7]))


def test_stopping_early_is_said_beside_the_gain_that_it_brings(tmp_path):
    files = {
        "gt/manifest.csv": "case,frames\na,4\nb,4",
        "gt/study.toml": "",
        "whole/steps.csv": "case,step,human_error\n" + "\n".join(f"{c},{t},{t}" for c in "ab" for t in range(4)),
        "early/steps.csv": "case,step,human_error\na,0,0\nb,0,0",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    runs = [vitruv.score("physics", gt=tmp_path / "gt", pred=tmp_path / name) for name in ("whole", "early")]
    comparison = vitruv.compare(runs)

    test = found(comparison, "human_error")
    assert (test.difference, test.coverage_difference, test.frame_coverage_difference) == (-150, 0, -0.75)
    assert "differs by -75 points" in comparison.table()
    assert "with the primary Success apart" in comparison.methods()


class Rows(Layout):
    def find(self, protocol, place, seed, cases):
        return [Found(case.id, data=row) for case, row in zip(cases, np.load(place), strict=True)]

    def read(self, protocol, trial):
        return Reading(trial.data)


class Given(Protocol):
    """Each --pred is a file of one number and one count for each of 12 cases."""

    name, version, title, layout = "given", 1, "", ""
    layouts = (Rows(),)
    catalogue = (
        Metric("pooled", "", "", POOLED, source="x"),
        Metric("rms", "", "", Average(by_items=True, root=True), source="x"),
        Metric("twice", "", "", FromMeans(("y",), lambda mean: 2 * mean)),
        Metric("whole", "", "", PerRun(lambda results: results[0].record.values["x"])),
        Metric("crossed", "", "", CROSSED, source="y", kind="rate", range=(0, 1)),
    )

    def schedule(self):
        return [Case(f"{i:02d}", None, cluster=f"p{i // 2}", group=f"i{i % 4}") for i in range(12)]

    def score(self, trial):
        if np.isnan(trial.data[0]):
            return Record(Status.NAN, "it is not finite")
        return Record(values={"x": trial.data[0], "y": trial.data[0]}, items={"x": trial.data[1]})


@pytest.fixture
def given(tmp_path):
    """Two methods with three seeds: their (seed, case, 2) numbers, and their comparison."""
    numbers = np.random.default_rng(2).uniform(0.1, 0.9, (2, 3, 12, 2))
    for method in range(2):
        for seed in range(3):
            np.save(tmp_path / f"{method}{seed}.npy", numbers[method, seed])
        vitruv.score(Given, gt=tmp_path, pred=sorted(tmp_path.glob(f"{method}?.npy")), out=tmp_path / f"run{method}")
    return numbers, vitruv.compare([tmp_path / "run0", tmp_path / "run1"])


def test_a_pooled_difference_weighs_a_case_by_its_smaller_count(given):
    (first, second), comparison = given[0].mean(axis=1), given[1]
    weights = np.minimum(first[:, 1], second[:, 1])
    assert found(comparison, "pooled").difference == pytest.approx(np.average((second - first)[:, 0], weights=weights))
    roots = [math.sqrt(np.average(side[:, 0], weights=weights)) for side in (first, second)]
    assert found(comparison, "rms").difference == pytest.approx(roots[1] - roots[0])


def test_the_jackknife_of_a_linear_formula_is_the_paired_t_test_of_clusters(given):
    first, second = 2 * given[0][..., 0].mean(axis=1).reshape(2, 6, 2).mean(axis=2)
    expected, test = scipy_stats.ttest_rel(second, first), found(given[1], "twice")
    assert [test.p, test.low, test.high] == pytest.approx([expected.pvalue, *expected.confidence_interval()])


def test_a_figure_of_whole_seeds_with_no_influences_gets_no_interval_and_no_verdict(given):
    test = found(given[1], "whole")
    assert test.difference == pytest.approx(np.diff(given[0][:, :, 0, 0].mean(axis=1))[0])
    assert test.p is test.low is test.verdict is given[1].metrics["whole"].interval is None


def test_a_figure_of_whole_runs_is_not_bold_if_its_run_left_out_more(tmp_path):
    def run(value, last):
        np.save(path := tmp_path / f"{value}{last}.npy", [[value, 1]] * 11 + [[last, 1]])
        return vitruv.score(Given, gt=tmp_path, pred=path)

    assert vitruv.compare([run(0.5, 0.5), run(0.2, 0.2)]).best("whole") == [1]
    assert vitruv.compare([run(0.5, 0.5), run(0.2, np.nan)]).best("whole") == []


def test_a_crossed_difference_is_at_least_as_wide_as_by_either_kind_of_cluster(given):
    gaps, test = np.diff(given[0][..., 0].mean(axis=1), axis=0)[0], found(given[1], "crossed")
    errors = scipy_stats.sem(gaps.reshape(6, 2).mean(axis=1)), scipy_stats.sem(gaps.reshape(3, 4).mean(axis=0))
    variance = max(errors[0] ** 2 + errors[1] ** 2 - scipy_stats.sem(gaps) ** 2, max(errors) ** 2)
    assert test.p == pytest.approx(2 * scipy_stats.t.sf(abs(gaps.mean()) / math.sqrt(variance), 3))
