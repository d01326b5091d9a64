import json

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import sem
from scipy.stats import t as student

import vitruv
from vitruv import metrics

IDS = ["a", "b", "c"]


@pytest.fixture
def score(tmp_path):
    def call(protocol, truth, *runs, **options):
        np.savez(tmp_path / "gt.npz", **{"ids": IDS} | truth)
        (tmp_path / "pred").mkdir(exist_ok=True)
        for index, run in enumerate(runs):
            np.savez(tmp_path / f"pred/run_{index:02d}.npz", **{"ids": IDS} | run)
        return vitruv.score(protocol, gt=tmp_path / "gt.npz", pred=tmp_path / "pred", **options)

    return call


EDITS = {"source": np.eye(3)[::-1], "target": np.eye(3)}
OWN_SOURCES = {"motion": np.eye(3), "source": [[0.9, 0, 1], [0, 1, 0], [1, 0, 0.9]]}
TEXTS = {"text": np.zeros((3, 1)), "motion": [[0], [1], [2]]}


def test_each_run_and_the_published_interval_are_the_official_ones(cli, conformance, tmp_path, monkeypatch):
    paths = sorted((conformance / "motion").glob("*/runs.json"))
    for path in (path for path in paths if (path.parent / "gt.npz").exists()):
        case = json.loads((path.parent / "case.json").read_text())
        monkeypatch.chdir(path.parent)
        cli("score", case["protocol"], *case["args"], "--out", tmp_path / path.parent.name)
        found = json.loads((tmp_path / path.parent.name / "summary.json").read_text("utf-8"))["metrics"]

        for name, want in json.loads(path.read_text()).items():
            tolerance = case["expected"][name]["atol"]
            assert [*found[name]["runs"], found[name]["run_ci95"]] == pytest.approx(
                [*want["runs"], want["run_ci95"]], abs=tolerance
            )
    assert len(list(tmp_path.iterdir())) == 7


def test_runs_weigh_equally_however_many_cases_each_has(score):
    run = score("text2motion", TEXTS, {"motion": [[1], [2], [6]]}, {"ids": ["c"], "motion": [[9]]})

    distance, fid = run.metrics["mm_dist"], run.metrics["fid"]
    assert (distance.value, *distance.runs, distance.run_ci95) == pytest.approx((6, 3, 9, 1.96 * 3 / np.sqrt(2)))
    assert (fid.value, fid.run_ci95) == (pytest.approx(4 + (np.sqrt(7) - 1) ** 2), None)
    assert (distance.interval.clusters, run.metrics["coverage"].value) == (3, pytest.approx(2 / 3))
    assert (run.metrics["r_precision_1"].value, run.metrics["multimodality"].value) == (None, None)
    assert "2 runs; published numbers use 20" in run.table()
    assert "4.158" in run.table()


@pytest.mark.parametrize(("convention", "scale", "factor"), [("humanml3d", 1, 1), ("InterGen", 6, 3)])
def test_a_convention_scales_fid_and_diversity_alone(score, convention, scale, factor):
    repeats = [[[0], [3]], [[1], [np.nan]]]

    run = score("text2motion", TEXTS, {"motion": [[1], [2], [3]], "repeats": repeats}, convention=convention)

    names = "fid", "diversity", "mm_dist", "multimodality", "multimodality_released"
    assert [run.metrics[name].value for name in names] == pytest.approx([scale**2, factor * 4 / 3, 2, 3, 1.5])
    assert any("1 of 2 prompts" in warning for warning in run.warnings)
    assert f"convention:{convention.lower()}" in run.signature


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ({"motion": np.eye(3, 4)}, "4 wide"),
        ({"embeddings": np.eye(3)}, "no `motion`"),
        ({"motion": np.eye(2, 3)}, "(2, 3)"),
    ],
)
def test_an_unusable_run_stays_in_the_denominator(score, second, reason):
    run = score("interedit", EDITS, {"motion": 5 * np.eye(3)}, second)

    assert (run.metrics["g2t_r1"].runs, run.metrics["g2t_avg_rank"].value, run.metrics["fid"].runs) == (
        [100, 0],
        2,
        [0],
    )
    assert (run.counts["invalid"], reason in run.warnings[0]) == (3, True)


def test_a_manifest_narrows_the_galleries_too(score, tmp_path):
    (tmp_path / "subset.csv").write_text("case\nc\nb")

    run = score("interedit", EDITS, {"motion": [[1, 0, 0], [9, 2, 1], [9, 1, 2]]}, manifest=tmp_path / "subset.csv")

    assert run.metrics["g2t_r1"].value == 100


def test_a_resumed_run_follows_changed_embeddings(score, tmp_path):
    score("interedit", EDITS, {"motion": np.eye(3)}, out=tmp_path / "run")

    run = score("interedit", EDITS, {"motion": np.eye(3)[::-1]}, out=tmp_path / "run")

    assert (run.metrics["g2t_r1"].value, run.metrics["g2s_r1"].value) == pytest.approx((100 / 3, 100))


def test_galleries_of_a_runs_own_are_another_setting(score):
    plain, own = {"motion": np.eye(3)}, OWN_SOURCES

    runs = [score("interedit", EDITS, *given) for given in ((plain, plain), (own, own), (own, plain))]

    assert [run.details["views"] for run in runs] == ["default", "drawn", "mixed-1of2"]
    assert len({run.signature for run in runs}) == 3
    assert runs[2].metrics["g2s_avg_rank"].runs == pytest.approx([5 / 3, 2])


def test_the_signature_says_whether_texts_were_really_replaced(score):
    motion = {"motion": [[1], [2], [3]]}
    plain, copied, redrawn = (
        score("text2motion", TEXTS, motion | own).signature
        for own in ({}, {"text": TEXTS["text"]}, {"text": np.ones((3, 1))})
    )

    assert plain == copied != redrawn


@pytest.mark.parametrize("failed", [{"motion": np.eye(3, 4)}, {"ids": ["x"], "motion": np.ones((1, 3))}])
def test_a_failed_run_does_not_change_the_signature(score, failed):
    own = OWN_SOURCES

    assert score("interedit", EDITS, own, own).signature == score("interedit", EDITS, own, failed).signature


def test_a_run_with_no_valid_motion_keeps_its_own_reference(score):
    run = score("text2motion", TEXTS, {"motion": np.full((3, 1), np.nan), "reference": [[0], [3], [6]]})

    assert run.metrics["diversity_gt"].value == pytest.approx(4)


def test_a_row_too_short_to_have_a_direction_fails_alone(score):
    run = score("interedit", EDITS, {"motion": np.diag([1e-100, 1e-200, 1e30])})

    assert ([trial.case for trial in run.failed], run.metrics["diversity"].value) == (["b"], pytest.approx(3 * 2**0.5))


def test_an_entry_that_is_named_as_a_run_but_is_none_is_reported(score, tmp_path):
    (tmp_path / "pred").mkdir()
    (tmp_path / "pred/run_01.zip").touch()

    assert "run_01.zip is ignored" in score("interedit", EDITS, {"motion": np.eye(3)}).warnings[0]


@pytest.mark.parametrize(
    ("truth", "run", "message"),
    [
        ({}, {"motion": np.eye(3, 4)}, "4 wide, and those of --gt 3. Embed both with the same encoder"),
        ({}, {"ids": ["a", "b", "a"]}, "rows 0 and 2 of `ids` are both 'a'"),
        ({}, {"ids": [1, 2, 3]}, "no prediction.*are '1', '2', '3', and those of --gt 'a', 'b', 'c'"),
        ({}, {"target": np.diag([1, np.nan, 1])}, "`target` is zero or not finite for b"),
        ({"source": np.diag([1, 1, 0])}, {}, "`source` is zero or not finite for c"),
        ({"source": np.ones((3, 2))}, {}, "differ in width"),
        ({"ids": ["a", "b"]}, {}, r"not numbers of shape \(2, D\)"),
    ],
)
def test_a_fault_that_is_not_the_generators_stops_the_run(score, truth, run, message):
    with pytest.raises(vitruv.SetupError, match=message):
        score("interedit", EDITS | truth, {"motion": np.eye(3)} | run)


def test_fid_and_diversity_have_the_intervals_of_leaving_out_each_case(score):
    generator, count = np.random.default_rng(0), 300
    real = generator.normal(size=(count, 3))
    made, ids = generator.normal(1.3 * real + 0.3), [f"{index:03d}" for index in range(count)]

    run = score("text2motion", {"ids": ids, "text": real, "motion": real}, {"ids": ids, "motion": made})

    for name, figure in (("fid", metrics.frechet_distance), ("diversity", lambda rows, _: pdist(rows).mean())):
        without = [figure(np.delete(made, case, 0), np.delete(real, case, 0)) for case in range(count)]
        interval, error = run.metrics[name].interval, np.std(without) * np.sqrt(count - 1)
        assert (interval.high - interval.low) / 2 == pytest.approx(student.ppf(0.975, count - 1) * error, rel=0.03)
    assert run.metrics["diversity"].direction is None


def test_multimodality_has_the_interval_of_a_mean_over_prompts(score):
    spreads, ids = np.array([1.0, 2, 4, 5]), list("abcdefgh")
    rows, repeats = np.arange(8.0)[:, None], np.stack([0 * spreads, spreads], axis=1)[..., None]

    run = score(
        "text2motion", {"ids": ids, "text": rows, "motion": rows}, {"ids": ids, "motion": rows, "repeats": repeats}
    )

    assert run.metrics["multimodality"].interval.high == pytest.approx(3 + student.ppf(0.975, 3) * sem(spreads))
