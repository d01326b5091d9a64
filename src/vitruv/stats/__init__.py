"""Reducers, intervals and tests over arrays. The sampling unit is the cluster; docs/statistics.md has the method."""

from vitruv.stats.clusters import Crossed, Sample, case_means, case_weights
from vitruv.stats.correlation import spearman
from vitruv.stats.intervals import (
    RESAMPLES,
    SEED,
    Interval,
    bootstrap_interval,
    bootstrap_intervals,
    crossed_interval,
    crossed_rate_interval,
    influence_interval,
    jackknife_interval,
    rate_interval,
    run_interval,
)
from vitruv.stats.paired import Pair, Paired, paired_difference, paired_differences
from vitruv.stats.tests import (
    crossed_test,
    holm,
    influence_test,
    is_meaningful,
    jackknife_test,
    sign_flip_test,
    verdict,
    welch_test,
)

__all__ = [
    "RESAMPLES",
    "SEED",
    "Crossed",
    "Interval",
    "Pair",
    "Paired",
    "Sample",
    "bootstrap_interval",
    "bootstrap_intervals",
    "case_means",
    "case_weights",
    "crossed_interval",
    "crossed_rate_interval",
    "crossed_test",
    "holm",
    "influence_interval",
    "influence_test",
    "is_meaningful",
    "jackknife_interval",
    "jackknife_test",
    "paired_difference",
    "paired_differences",
    "rate_interval",
    "run_interval",
    "sign_flip_test",
    "spearman",
    "verdict",
    "welch_test",
]
