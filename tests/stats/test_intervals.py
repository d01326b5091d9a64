import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats as scipy_stats

from vitruv import stats
from vitruv.stats import Crossed, Sample

seeds = st.integers(0, 2**32 - 1)


def example(vectors, name):
    return {key.removeprefix(f"{name}_"): value for key, value in vectors.items() if key.startswith(f"{name}_")}


def sample_of(v):
    return Sample.of(v["y"], v["cluster"], groups=v["group"] if v["macro"] else None)


def bounds(interval):
    return np.array([interval.low, interval.high])


def study(seed):
    generator = np.random.default_rng(seed)
    clusters = np.repeat(np.arange(12), generator.integers(1, 6, 12))
    return generator.lognormal(size=len(clusters)), clusters, generator.integers(3, size=len(clusters))


@pytest.mark.parametrize("name", ["mean8", "macro24", "crossed24", "mean100", "singletons", "sparse8"])
def test_the_bootstrap_agrees_with_the_vectors(vectors, name):
    v = example(vectors("cluster_mean"), name)
    sample = sample_of(v)
    found = [sample.estimate, sample.standard_error, sample.jackknife_error**2, sample.effective_clusters]
    assert_allclose(found, [v["estimate"], v["se"], v["var_jackknife"], v["effective_clusters"]], rtol=0, atol=1e-9)
    interval = stats.bootstrap_interval(sample, v["counts"])
    assert_allclose(bounds(interval), v["interval"], rtol=0, atol=1e-7)
    assert interval.approximate == np.isinf(v["critical"])


@pytest.mark.parametrize("name", ["half24", "macro24", "seeds8", "none8", "all24", "singletons"])
def test_the_rate_interval_agrees_with_the_vectors(vectors, name):
    v = example(vectors("cluster_rate"), name)
    sample = sample_of(v)
    assert_allclose([sample.estimate, sample.degrees_of_freedom], [v["estimate"], v["df"]], rtol=0, atol=1e-9)
    assert_allclose(bounds(stats.rate_interval(sample)), v["interval"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["dense", "sparse", "independent"])
def test_crossed_clusters_agree_with_the_vectors(vectors, name):
    v = example(vectors("two_way"), name)
    answers = v["y"], v["participant"], v["item"]
    crossed = Crossed.of(*answers)
    found = [crossed.estimate, crossed.variance, crossed.clusters - 1, stats.crossed_test(*answers, null=0.5)]
    assert_allclose(found, [v["estimate"], v["var"], v["df"], v["p_value"]], rtol=0, atol=1e-9)
    assert_allclose(crossed.variances, v["var_parts"], rtol=0, atol=1e-9)
    assert_allclose(bounds(stats.crossed_rate_interval(*answers)), v["interval"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("size", [7, 301])
def test_the_seeded_interval_equals_a_plain_resampling_of_the_values(size):
    values = np.random.default_rng(1).lognormal(size=size)
    resamples = values[np.random.default_rng(0).integers(size, size=(9999, size))]
    with np.errstate(divide="ignore"):
        pivots = np.abs(resamples.mean(axis=1) - values.mean()) / (resamples.std(axis=1, ddof=1) / size**0.5)
    half = np.sort(pivots)[9499] * scipy_stats.sem(values)
    assert_allclose(bounds(stats.bootstrap_interval(Sample.of(values))), values.mean() + np.array([-half, half]))


def test_many_samples_at_once_equal_each_alone_in_bounded_memory():
    generator = np.random.default_rng(2)
    samples = [Sample.of(generator.normal(size=9 if index % 50 else 13)) for index in range(400)]
    samples[3] = Sample.of([1, 1, 1])
    tracemalloc.start()
    try:
        together = stats.bootstrap_intervals(samples)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6
    assert together[3] is None
    for index in range(0, 400, 25):
        assert_allclose(bounds(together[index]), bounds(stats.bootstrap_interval(samples[index])))


@given(seeds)
def test_row_order_does_not_matter(seed):
    values, clusters, groups = study(seed)
    order = np.random.default_rng(seed).permutation(len(values))
    for interval_of, y in ((stats.bootstrap_interval, values), (stats.rate_interval, values > 1)):
        shuffled = interval_of(Sample.of(y[order], clusters[order], groups=groups[order]))
        assert_allclose(bounds(shuffled), bounds(interval_of(Sample.of(y, clusters, groups=groups))))


@given(seeds, st.integers(2, 9))
def test_repeating_every_seed_does_not_narrow_the_interval(seed, repeats):
    values, clusters, _ = study(seed)
    means = stats.case_means(np.tile(values, repeats), np.tile(np.arange(len(values)), repeats), len(values))
    assert stats.bootstrap_interval(Sample.of(means, clusters)) == stats.bootstrap_interval(Sample.of(values, clusters))


@given(seeds, st.sampled_from([1e-200, 1e-3, -1, 1e3, 1e200]), st.floats(-100, 100))
def test_the_interval_follows_a_change_of_unit(seed, scale, shift):
    values, clusters, _ = study(seed)
    expected = scale * (bounds(stats.bootstrap_interval(Sample.of(values, clusters))) + shift)
    assert_allclose(bounds(stats.bootstrap_interval(Sample.of(scale * (values + shift), clusters))), np.sort(expected))


def test_one_cluster_gives_no_interval():
    sample = Sample.of([0, 1, 1], ["a", "a", "a"])
    assert stats.bootstrap_interval(sample) is stats.rate_interval(sample) is None
    assert stats.jackknife_interval(1, [2], sample) is None
    assert stats.crossed_rate_interval([0, 1], ["p", "p"], ["x", "y"]) is None


def test_rounding_noise_is_not_spread():
    assert stats.bootstrap_interval(Sample.of(np.full(23, 0.1), np.arange(23) % 7)) is None


def test_two_clusters_fall_back_to_students_interval():
    interval = stats.bootstrap_interval(Sample.of([1, 3]))
    assert interval.approximate
    assert_allclose(bounds(interval), scipy_stats.t.interval(0.95, 1, loc=2))


def test_the_jackknife_of_a_plain_mean_is_students_interval():
    values = np.random.default_rng(3).normal(size=15)
    interval = stats.jackknife_interval(values.mean(), (values.sum() - values) / 14, Sample.of(values))
    assert_allclose(bounds(interval), scipy_stats.ttest_1samp(values, 0).confidence_interval())


def test_a_rate_has_width_at_both_ends():
    squared = scipy_stats.t.ppf(0.975, 11) ** 2
    assert_allclose(bounds(stats.rate_interval(Sample.of(np.zeros(12)))), [0, squared / (12 + squared)])
    assert_allclose(bounds(stats.rate_interval(Sample.of(np.ones(12)))), [12 / (12 + squared), 1])


def test_percentages_are_not_taken_for_a_rate():
    with pytest.raises(ValueError, match=r"0\.\.1"):
        stats.rate_interval(Sample.of([0, 100, 100]))


@pytest.mark.parametrize(("items", "warns"), [([1] * 9, True), ([1] * 10, False), ([50] + [1] * 29, True)])
def test_fewer_than_ten_effective_clusters_are_flagged(items, warns):
    assert bool(stats.bootstrap_interval(Sample.of(np.arange(len(items)), items=items)).warning) == warns


def test_clipping_keeps_an_interval_in_the_metrics_range():
    assert_allclose(bounds(stats.bootstrap_interval(Sample.of([1, 3])).clipped(0, 5)), [0, 5])


def test_the_run_interval_is_the_published_plus_or_minus():
    assert_allclose(bounds(stats.run_interval([1, 1, 3, 3])), [2 - 0.98, 2 + 0.98])
    assert stats.run_interval([1]) is None


def test_below_eight_clusters_the_critical_value_is_at_most_one_and_a_half_times_students():
    values = [158.0, 158.2, 158.4, 168.0]
    half = 1.5 * scipy_stats.t.ppf(0.975, 3) * scipy_stats.sem(values)
    assert_allclose(bounds(stats.bootstrap_interval(Sample.of(values))), np.mean(values) + np.array([-half, half]))


def test_a_cluster_with_over_half_of_the_variance_is_named_with_what_it_does_to_the_mean():
    names = [f"walk{index:02d}" for index in range(12)]
    assert stats.bootstrap_interval(Sample.of(np.arange(12), names)).warning is None
    values = np.where(np.arange(12) == 7, 70, 10)
    assert stats.bootstrap_interval(Sample.of(values, names)).warning == "walk07 alone moves this mean by 33%"


def test_the_influences_of_a_mean_give_students_interval_over_the_clusters():
    values, clusters = np.random.default_rng(4).normal(size=24), np.arange(24) // 2
    expected = scipy_stats.ttest_1samp(values.reshape(12, 2).mean(axis=1), 0)
    arguments = values.mean(), (values - values.mean()) / 24, clusters
    assert_allclose(bounds(stats.influence_interval(*arguments)), expected.confidence_interval())
    assert stats.influence_test(*arguments) == pytest.approx(expected.pvalue)
    assert stats.influence_interval(1, np.zeros(24), clusters) is stats.influence_test(1, [1, -1], [0, 0]) is None
