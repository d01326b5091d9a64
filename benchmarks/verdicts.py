"""How often a verdict is drawn, and how often it is false, in seeded simulated studies."""

from contextlib import ExitStack

import numpy as np

import vitruv
from benchmarks.timing import header, row
from vitruv import stats
from vitruv.harness import (
    Case,
    Fault,
    Found,
    Layout,
    Metric,
    Protocol,
    Reading,
    Record,
    Result,
    Status,
    sequence_record,
)
from vitruv.harness.contract.findings import Findings
from vitruv.harness.running.plan import make_plan, parse_options
from vitruv.harness.running.summarising import summarise_values
from vitruv.metrics.influences import frechet_with_influences
from vitruv.report.progress import show_progress

STUDIES = 200
CASES, SEQUENCES, FRAMES = 200, 24, 100
GAIN = 0.7
SETS = ((1100, 48, 10, 200), (100, 96, 10, 200), (516, 512, 2, 50))
"""Motions, width, seeds and studies."""


class Everything(Layout):
    def find(self, protocol, place, seed, cases):
        return [Found(case.id, data=True) for case in cases]

    def read(self, protocol, trial):
        return Reading(None)


def protocol_of(cases):
    class Simulated(Protocol):
        """Its records are made up below, and reduced and compared as any protocol's are."""

        name, version, title, layout = "simulated", 1, "", ""
        layouts = (Everything(),)
        catalogue = (Metric("error", "mm", "", tier="main"),)

        def schedule(self):
            return [Case(str(case), None) for case in range(cases)]

        def score(self, trial):
            raise NotImplementedError

    return Simulated


def run_of(plan, errors):
    """`errors` is (cases, frames), and NaN where the method gave nothing."""
    results = []
    for case, frames in zip(plan.cases, errors, strict=True):
        lost = np.isnan(frames)
        record = Record(Status.CRASH, "it crashed")
        if not lost.all():
            record = sequence_record(len(frames), len(frames), [Fault(lost)], prefix_only=False)
            record.add_mean("error", frames)
        results.append(Result(case, "0", record))
    return summarise_values(plan, results, None)[0]


def two_methods(generator, cases, frames):
    """Equally good ones. They share each case's difficulty, and have noise of their own by case and by frame."""
    difficulty = generator.lognormal(3.5, 0.4, (cases, 1))
    if frames == 1:
        return difficulty * generator.lognormal(0, 0.5, (2, cases, 1))
    return difficulty * generator.lognormal(0, 0.1, (2, cases, 1)) * generator.lognormal(0, 0.5, (2, cases, frames))


def percent_called_better(plan, frames, scale, share, *, is_worst):
    """On the shared cases alone, and with the rule."""
    generator, calls = np.random.default_rng([frames, round(100 * share)]), []
    axis = 0 if frames == 1 else 1
    for _ in range(STUDIES):
        base, ours = two_methods(generator, len(plan.cases), frames)
        badness = ours if is_worst else generator.random(ours.shape)
        lost = badness > np.quantile(badness, 1 - share, axis=axis, keepdims=True)
        runs = run_of(plan, base), run_of(plan, np.where(lost, np.nan, scale * ours))
        (test,) = vitruv.compare(runs).tests
        calls.append([test.difference < 0 and test.p_shared <= 0.05, test.verdict == "better"])
    return 100 * np.mean(calls, axis=0)


def failures(scratch):
    header("Simulated method", "Better on the shared cases", "Better with the rule")
    for what, cases, frames, worst, at_random in (
        (f"of {CASES} cases", CASES, 1, (0, 0.05, 0.1, 0.3), (0.01, 0.03, 0.1)),
        ("of frames", SEQUENCES, FRAMES, (0, 0.02, 0.1, 0.3), (0.02, 0.05, 0.1)),
    ):
        with ExitStack() as cleanup:
            kind = protocol_of(cases)
            options = parse_options(kind, {"gt": scratch, "pred": scratch, "jobs": 1})
            plan = make_plan(kind, options, Findings(), show_progress, cleanup)
            for text, scale, shares in (
                ("Equal; drops its worst", 1, worst),
                ("30% lower; loses at random", GAIN, at_random),
            ):
                found = [percent_called_better(plan, frames, scale, share, is_worst=scale == 1) for share in shares]
                columns = (", ".join(f"{percent:.0f}%" for percent in column) for column in zip(*found, strict=True))
                row(f"{text} {', '.join(f'{share:.0%}' for share in shares)} {what}", *columns)


def generator_on(generator, prompts, real, seeds):
    """Its FID in each seed, and each case's influence. Half of its variance is its own habit for each prompt."""
    habit = generator.normal(prompts, 0.35)
    found = [frechet_with_influences(generator.normal(habit, 0.35), real) for _ in range(seeds)]
    return np.array([fid for fid, _, _ in found]), np.mean([own + of_real for _, own, of_real in found], axis=0)


def frechet_studies(motions, width, seeds, studies):
    generator, cases, outcomes = np.random.default_rng(width), np.arange(motions), []
    spectrum = np.arange(1, width + 1) ** -0.5
    for _ in range(studies):
        prompts = generator.normal(size=(motions, width)) * spectrum * 3
        real = generator.normal(prompts, 0.6)
        (first, on_first), (second, on_second) = (generator_on(generator, prompts, real, seeds) for _ in range(2))
        intervals = stats.influence_interval(first.mean(), on_first, cases), stats.run_interval(first)
        p = stats.influence_test(second.mean() - first.mean(), on_second - on_first, cases)
        outcomes.append((first.mean(), *intervals, p, stats.welch_test(first, second)))
    values, ours, between_seeds, p_values, welchs = zip(*outcomes, strict=True)
    truth = np.mean(values)  # FID at this number of motions, over all test sets
    covered = [np.mean([one.low <= truth <= one.high for one in intervals]) for intervals in (ours, between_seeds)]
    return *covered, *(np.mean(np.array(p) <= 0.05) for p in (p_values, welchs))


def main(scratch, arguments):
    failures(scratch)
    header("Motions x width, seeds", "Studies", "Interval covers", "± covers", "False verdicts", "With Welch's test")
    for motions, width, seeds, studies in SETS:
        shares = frechet_studies(motions, width, seeds, studies)
        row(f"{motions:,} x {width}, {seeds}", str(studies), *(f"{share:.0%}" for share in shares))
