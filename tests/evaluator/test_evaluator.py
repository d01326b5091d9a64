import gc
import random
import weakref

import numpy as np
import pytest
from harness.heights import HandPose, hands, write_hands
from threadpoolctl import threadpool_info

import vitruv
from vitruv.harness import Metric, PerRun, Record

TRUTH, PREDICTED = hands()


@pytest.fixture
def gt(tmp_path):
    return write_hands(tmp_path / "gt", TRUTH)


@pytest.fixture
def evaluator(gt):
    with vitruv.Evaluator(HandPose, gt=gt) as evaluator:
        yield evaluator


def add_all(evaluator, predicted=PREDICTED, **more):
    evaluator.add_batch(list(predicted), joints=list(predicted.values()), **more)


def test_the_result_is_that_of_the_same_predictions_as_files(evaluator, gt, tmp_path):
    given = PREDICTED | {"clip3": PREDICTED["clip3"][:5], "clip4": PREDICTED["clip4"] * np.nan}
    del given["clip9"]
    add_all(evaluator, dict(reversed(given.items())))

    run, from_files = evaluator.result(), vitruv.score(HandPose, gt=gt, pred=write_hands(tmp_path / "pred", given))

    assert run.scalars() == {name: figure.value for name, figure in from_files.metrics.items()}
    assert (run.metrics, run.signature, run.trials) == (from_files.metrics, from_files.signature, from_files.trials)


def test_a_result_stays_whole_after_a_reset_and_after_closing(evaluator, gt, tmp_path):
    add_all(evaluator)
    first = evaluator.result()
    evaluator.reset()
    add_all(evaluator, TRUTH)
    second = evaluator.result()
    evaluator.close()

    assert first.metrics == vitruv.score(HandPose, gt=gt, pred=write_hands(tmp_path / "pred", PREDICTED)).metrics
    assert second.scalars() == {"mpjpe": 0, "pck": 100}
    with pytest.raises(vitruv.SetupError, match="closed"):
        evaluator.reset()


def test_a_saved_result_can_be_compared_and_reported(evaluator, gt, tmp_path):
    add_all(evaluator, TRUTH)
    evaluator.result(tmp_path / "ours")
    evaluator.result(tmp_path / "ours")
    baseline = vitruv.score(HandPose, gt=gt, pred=write_hands(tmp_path / "pred", PREDICTED))

    comparison = vitruv.compare([baseline, tmp_path / "ours"])
    comparison.report(tmp_path / "report.html")

    assert [(test.method, test.verdict) for test in comparison.tests] == [("ours", "better")] * 2


def test_another_evaluators_run_is_not_replaced_unasked(evaluator, gt, tmp_path):
    add_all(evaluator)
    saved = evaluator.result(tmp_path / "run")
    with vitruv.Evaluator(HandPose, gt=gt) as other:
        add_all(other, TRUTH)
        with pytest.raises(vitruv.SetupError, match="replace"):
            other.result(tmp_path / "run")
        assert vitruv.load(tmp_path / "run").metrics == saved.metrics

        other.result(tmp_path / "run", replace=True)

    assert vitruv.load(tmp_path / "run").metrics["pck"].value == 100


def test_seeds_are_as_several_folders(evaluator, gt, tmp_path):
    add_all(evaluator, seed=0)
    evaluator.add("clip0", joints=TRUTH["clip0"], seed=1)
    pred = [write_hands(tmp_path / "a", PREDICTED), write_hands(tmp_path / "b", {"clip0": TRUTH["clip0"]})]

    assert evaluator.result().metrics == vitruv.score(HandPose, gt=gt, pred=pred).metrics


@pytest.mark.parametrize(
    ("cases", "arrays", "words"),
    [
        (["clip0", "clip1"], {"joint": [TRUTH["clip0"]] * 2}, "Did you mean `joints`"),
        (["clip0", "clip1"], {"joints": [TRUTH["clip0"], TRUTH["clip1"][:, :20]]}, "case clip1 .* has shape"),
        (["clip1", "clip0"], {"joints": [TRUTH["clip1"]] * 2}, "case clip0 .* 15 frames, and the case only 10"),
        (["clip0", "clip_1"], {"joints": [TRUTH["clip0"]] * 2}, "no case 'clip_1'. Did you mean `clip1`"),
        (["clip0", "clip1"], {"joints": TRUTH["clip0"]}, "`joints` has 10 rows, and the batch has 2 cases"),
        ("clip0", {"joints": TRUTH["clip0"]}, "Use `add` for one"),
    ],
)
def test_a_wrong_name_or_shape_raises_and_adds_nothing(evaluator, cases, arrays, words):
    with pytest.raises(vitruv.SetupError, match=words):
        evaluator.add_batch(cases, **arrays)

    assert evaluator.result().counts["missing"] == len(TRUTH)


def test_a_forgotten_reset_is_named_but_the_same_prediction_counts_once(evaluator):
    add_all(evaluator)
    once = evaluator.result().scalars()
    evaluator.add("clip0", joints=PREDICTED["clip0"])

    with pytest.raises(vitruv.SetupError, match=r"Call `reset\(\)`"):
        evaluator.add("clip0", joints=TRUTH["clip0"])

    assert evaluator.result().scalars() == once


def test_cases_outside_a_manifest_are_ignored_with_a_warning(gt, tmp_path):
    (tmp_path / "some.csv").write_text("case\nclip0\nclip1\n")
    with vitruv.Evaluator(HandPose, gt=gt, manifest=tmp_path / "some.csv") as evaluator:
        add_all(evaluator)
        runs = evaluator.result(), evaluator.result()

    for run in runs:
        assert (run.counts["ok"], len(run.warnings)) == (2, 1)
        assert "10 unscheduled cases" in run.warnings[0]


def test_it_keeps_no_prediction_and_changes_no_global_state(gt):
    def state():
        threads = [library["num_threads"] for library in threadpool_info()]
        return random.getstate(), np.random.get_state()[1].tolist(), threads, gc.get_threshold()  # noqa: NPY002

    before, joints = state(), PREDICTED["clip0"].copy()
    with vitruv.Evaluator(HandPose, gt=gt) as evaluator:
        evaluator.add("clip0", joints=joints)
        watched = weakref.ref(joints)
        del joints
        assert watched() is None
        evaluator.result().table()

        assert state() == before


def test_arrays_that_a_record_keeps_do_not_follow_the_trainers_buffer(gt):
    class Keeping(HandPose):
        catalogue = (Metric("mean", "", "", PerRun(lambda results: results[0].record.arrays["kept"].mean())),)

        def score(self, trial):
            return Record(arrays={"kept": trial.archive().array("joints")})

    buffer = PREDICTED["clip0"].copy()
    with vitruv.Evaluator(Keeping, gt=gt) as evaluator:
        evaluator.add("clip0", joints=buffer)
        buffer.fill(7)

        assert evaluator.result().scalars() == {"mean": PREDICTED["clip0"].mean()}


def test_the_trainer_may_change_its_working_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("example", "body", "data", "--cases", 1)
    with vitruv.Evaluator("body", gt="data/gt") as evaluator:
        monkeypatch.chdir("data/pred")
        evaluator.add("walk0000", **np.load("walk0000.npz"))

        assert evaluator.result().counts["ok"] == 1


def test_a_protocol_that_reads_no_arrays_says_so(cli, tmp_path):
    cli("example", "preference", tmp_path / "data")

    with pytest.raises(vitruv.SetupError, match="cannot take predictions from memory"):
        vitruv.Evaluator("preference", gt=tmp_path / "data/gt")
