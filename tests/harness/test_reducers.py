import numpy as np
import pytest
from harness.heights import Heights, read_height, write_heights
from scipy import stats

import vitruv
from vitruv.harness import MACRO, POOLED, FromMeans, Metric, PerRun, Record, rate_metric


def spread(results):
    return np.ptp([result.record.arrays["embedding"][0] for result in results if result.record.arrays])


class Batched(Heights):
    """The shape of a neural protocol: batches in, embeddings stored, and metrics of the whole set."""

    catalogue = (
        Metric("macro", "cm", "", MACRO, source="error"),
        Metric("pooled", "cm", "", POOLED, source="error"),
        rate_metric("pooled_rate", "", reducer=POOLED, source="hit"),
        Metric("gated", "cm", "", source="error", needs=("calibrated",)),
        Metric("twice", "cm", "", FromMeans(("plain",), lambda mean: 2 * mean), range=(-np.inf, np.inf)),
        Metric("spread", "m", "", PerRun(spread)),
        rate_metric("tallest", "Whether the prediction is the tallest of its gallery."),
    )

    def schedule(self):
        cases = super().schedule()
        for frames, case in enumerate(cases, start=1):
            case.group, case.size = "ann" if case.cluster == "ann" else "others", frames
        return cases

    def extract(self, trials):
        assert len(trials) <= 3
        records = []
        for trial in trials:
            height = read_height(trial.files[0])
            error = 100 * abs(height - trial.case.truth)
            records.append(record := Record(values={"plain": error}, arrays={"embedding": np.array([height])}))
            record.add_mean("error", np.full(trial.case.size, error))
            record.add_mean("hit", np.ones(trial.case.size))
        return records

    def finalize(self, results):
        tallest = max(results, key=lambda result: result.record.arrays.get("embedding", [0])[0])
        tallest.record.values["tallest"] = 1


def test_each_reducer_weighs_as_it_says(data):
    (data["pred"] / "ann_2.npz").unlink()

    metrics = vitruv.score(Batched, **data).metrics

    assert metrics["macro"].value == pytest.approx((1 + (8 + 12) / 2) / 2)
    assert {name: group.value for name, group in metrics["macro"].groups.items()} == pytest.approx(
        {"ann": 1, "others": 10}
    )
    assert metrics["pooled"].value == pytest.approx((1 * 1 + 3 * 8 + 4 * 12) / 8)
    assert metrics["pooled_rate"].value == pytest.approx(80)
    assert metrics["tallest"].value == 25


def test_a_group_with_no_value_drops_out_and_is_named(data):
    for name in ("ann_1", "ann_2"):
        (data["pred"] / f"{name}.npz").unlink()

    run = vitruv.score(Batched, **data)

    assert (run.metrics["macro"].value, run.metrics["macro"].incomplete) == (pytest.approx(10), ["ann"])
    assert "group ann" in run.warnings[0]


def test_a_formula_of_a_mean_has_students_interval_when_each_case_is_a_cluster(data):
    (data["gt"] / "ann_2.npz").unlink()

    interval = vitruv.score(Batched, **data).metrics["twice"].interval

    assert (interval.low, interval.high) == pytest.approx(stats.ttest_1samp([2, 16, 24], 0).confidence_interval())
    assert interval.approximate


def test_a_set_level_metric_is_reduced_over_runs_and_survives_a_resume(data, tmp_path):
    seeds = [data["pred"], write_heights(tmp_path / "second", {"ann_1": 1.5, "bo_1": 1.91})]
    first = vitruv.score(Batched, gt=data["gt"], pred=seeds, out=tmp_path / "run")

    resumed = vitruv.score(Batched, gt=data["gt"], pred=seeds, out=tmp_path / "run")

    estimate = resumed.metrics["spread"]
    assert (estimate.runs, estimate.value) == (pytest.approx([0.31, 0.41]), pytest.approx(0.36))
    assert (estimate.run_ci95, estimate.interval) == (pytest.approx(1.96 * 0.05 / np.sqrt(2)), None)
    assert (resumed, resumed.reused) == (first, 6)


@pytest.mark.parametrize(("gates", "value"), [("", None), ("calibrated = false", None), ("calibrated = true", 6)])
def test_a_metric_needs_its_gate_open(data, tmp_path, gates, value):
    (tmp_path / "study.toml").write_text(f"[gates]\n{gates}")

    assert vitruv.score(Batched, **data, study=tmp_path / "study.toml").metrics["gated"].value == pytest.approx(value)
