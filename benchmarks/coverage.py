"""How often the 95% intervals of `vitruv.stats` hold the true value, in seeded simulated studies."""

import math

import numpy as np
from scipy.special import ndtri

from benchmarks.timing import header, row
from vitruv import stats

STUDIES = 2000
MEAN_SIZE, SIZE_SIGMA = 11, 0.8
BETWEEN, WITHIN, CORRELATION = 0.5, 0.8, 0.2
MEAN_ERROR = math.exp((BETWEEN**2 + WITHIN**2) / 2)
GAIN = 0.9
GROUP_SIZES = {8: (1, 2, 2, 3), 24: (1, 1, 2, 2, 3, 4, 5, 6), 100: (4, 4, 8, 8, 13, 17, 21, 25)}
CROSSED = ((8, 8), (24, 24), (100, 24), (30, 100))

# What the method's design study measured, on as many studies but with other code and other random numbers.
DESIGNED = {
    "Mean error": (92, 92, 94),
    "Macro error, groups alike": (91, 92, 93),
    "Macro error, groups differ": (94, 96, 95),
    "Paired mean difference": (95, 95, 95),
    "Paired macro difference": (96, 96, 96),
    "Paired rate difference": (94, 95, 96),
    "Rate 50%": (96, 95, 95),
    "Rate 90%": (98, 93, 93),
}


class Study:
    """Clusters of log-normal sizes, in groups."""

    def __init__(self, generator, clusters):
        self.generator, self.count = generator, clusters
        sizes = generator.lognormal(math.log(MEAN_SIZE) - SIZE_SIGMA**2 / 2, SIZE_SIGMA, clusters)
        self.clusters = np.repeat(np.arange(clusters), np.maximum(sizes.round(), 1).astype(int))
        self.groups = np.repeat(np.arange(len(GROUP_SIZES[clusters])), GROUP_SIZES[clusters])[self.clusters]

    def log_errors(self):
        between = self.generator.normal(0, BETWEEN, self.count)[self.clusters]
        return between + self.generator.normal(0, WITHIN, len(self.clusters))

    def paired_errors(self):
        """Two equally good methods, which share half of the variance at both levels."""
        shared = self.log_errors()
        return [np.exp((shared + self.log_errors()) / math.sqrt(2)) for _ in range(2)]

    def successes(self, rate):
        total = 1 / CORRELATION - 1
        chances = self.generator.beta(rate * total, (1 - rate) * total, self.count)[self.clusters]
        return (self.generator.random(len(chances)) < chances).astype(float)

    def mean(self, values):
        return stats.Sample.of(values, self.clusters)

    def macro(self, values):
        return stats.Sample.of(values, self.clusters, groups=self.groups)


def samples_of(study):
    """Each target's sample and true value, and a paired difference whose true value is 0."""
    errors, (first, second) = np.exp(study.log_errors()), study.paired_errors()
    near, far = (np.geomspace(1, spread, study.groups.max() + 1) for spread in (2, 4))
    gaps, gain = GAIN * second - first, (GAIN - 1) * MEAN_ERROR
    half, most = study.successes(0.5), study.successes(0.9)
    return {
        "Mean error": (study.mean(errors), MEAN_ERROR),
        "Macro error, groups alike": (study.macro(errors), MEAN_ERROR),
        "Macro error, groups differ": (study.macro(errors * near[study.groups]), MEAN_ERROR * near.mean()),
        "Paired mean difference": (study.mean(gaps), gain),
        "Paired macro difference": (study.macro(gaps), gain),
        "Paired rate difference": (study.mean(study.successes(0.6) - half), 0.1),
        "Rate 50%": (study.mean(half), 0.5),
        "Rate 90%": (study.mean(most), 0.9),
        "Macro error, groups differ fourfold": (study.macro(errors * far[study.groups]), MEAN_ERROR * far.mean()),
        "Rare paired difference (5% of cases, all one way)": (study.mean(study.successes(0.05)), 0.05),
        "Mean error, ignoring clusters": (stats.Sample.of(errors), MEAN_ERROR),
        "Rate 50%, ignoring clusters": (stats.Sample.of(half), 0.5),
    }, study.mean(second - first)


def percent_covered(intervals, truth):
    """A study with no interval is a miss."""
    return 100 * np.mean([interval is not None and interval.low <= truth <= interval.high for interval in intervals])


def coverages(clusters):
    generator, found = np.random.default_rng(clusters), {}
    studies, nulls = zip(*(samples_of(Study(generator, clusters)) for _ in range(STUDIES)), strict=True)
    for target, (_, truth) in studies[0].items():
        samples = [study[target][0] for study in studies]
        if target.startswith("Rate"):
            intervals = map(stats.rate_interval, samples)
        elif target.endswith("ignoring clusters"):  # with so many units, the bootstrap is slow and differs little
            intervals = (stats.jackknife_interval(s.estimate, s.leave_one_out, s) for s in samples)
        else:
            intervals = stats.bootstrap_intervals(samples)
        found[target] = percent_covered(intervals, truth)
    rejected = [stats.sign_flip_test(null) <= 0.05 for null in nulls]
    return found | {"Sign flip rejects a true null": 100 * np.mean(rejected)}


def crossed_coverage(participants, items, rate):
    """Everyone judges every item once. A judgement is a threshold on the sum of three normal parts."""
    generator = np.random.default_rng([participants, items])
    people, things = np.divmod(np.arange(participants * items), items)
    intervals = []
    for _ in range(STUDIES):
        shared = generator.normal(0, 0.5, participants)[people] + generator.normal(0, 0.5, items)[things]
        wins = shared + generator.normal(size=len(people)) < ndtri(rate) * math.sqrt(1 + 2 * 0.5**2)
        intervals.append(stats.crossed_rate_interval(wins, people, things))
    return percent_covered(intervals, rate)


def gross_errors(generator, size):
    """One case in twenty loses track, and its error is twenty times as large."""
    return generator.lognormal(0, 0.3, size) * np.where(generator.random(size) < 0.05, 20, 1)


HARD_CASES = {
    "Normal values": (lambda generator, size: generator.normal(size=size), 0, (4, 5, 7)),
    "Log-normal values, sigma 0.5": (
        lambda generator, size: generator.lognormal(0, 0.5, size),
        math.exp(0.125),
        (4, 5, 7),
    ),
    "Log-normal values, sigma 1.5": (
        lambda generator, size: generator.lognormal(0, 1.5, size),
        math.exp(1.125),
        (24, 100),
    ),
    "5% of errors twenty times too large": (gross_errors, math.exp(0.045) * 1.95, (24, 100)),
}
"""How to draw a value for each cluster, their true mean, and the numbers of clusters."""


def hard_cases():
    header("One case in each cluster", "Clusters", "Covers", "Names a dominant cluster")
    for target, (draw, truth, sizes) in HARD_CASES.items():
        covered, warned = [], []
        for size in sizes:
            generator = np.random.default_rng(size)
            intervals = stats.bootstrap_intervals([stats.Sample.of(draw(generator, size)) for _ in range(STUDIES)])
            covered.append(f"{percent_covered(intervals, truth):.1f}")
            warned.append(f"{100 * np.mean([bool(interval.dominance) for interval in intervals]):.0f}")
        row(target, *(" / ".join(map(str, column)) for column in (sizes, covered, warned)))


def allowed_gap(percent):
    """Three standard errors of the difference of two simulations, and the design study's rounding."""
    return 3 * math.sqrt(2 * percent * (100 - percent) / STUDIES) + 0.5


def main(scratch, arguments):
    found = [coverages(clusters) for clusters in GROUP_SIZES]
    header("Target", *(f"{clusters} clusters" for clusters in GROUP_SIZES), "Design study")
    for target in found[0]:
        row(target, *(f"{column[target]:.1f}" for column in found), " / ".join(map(str, DESIGNED.get(target, ()))))

    header("Participants x items", *(f"{participants} x {items}" for participants, items in CROSSED))
    for rate in (0.5, 0.83):
        row(f"Rate {rate:.0%}", *(f"{crossed_coverage(*shape, rate):.1f}" for shape in CROSSED))

    hard_cases()

    for target, designed in DESIGNED.items():
        for column, percent in zip(found, designed, strict=True):
            assert abs(column[target] - percent) <= allowed_gap(percent), (target, column[target], percent)
