import numpy as np
import pytest

import vitruv
from vitruv.errors import SetupError
from vitruv.protocols.articulated.d3d_example import write_d3d_example


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    write_d3d_example(folder := tmp_path_factory.mktemp("d3d"), 9, {"pred": 1.0})
    return folder


@pytest.fixture(scope="module")
def evaluator(example):
    with vitruv.Evaluator("d3d-hoi", gt=example / "gt", cad=example / "cad") as evaluator:
        yield evaluator


def from_memory(evaluator, example, **slips):
    evaluator.reset()
    for path in (example / "pred").iterdir():
        arrays = dict(np.load(path))
        evaluator.add(path.stem, **arrays | {key: slip(arrays[key]) for key, slip in slips.items()})
    return evaluator.result()


def test_memory_and_files_give_one_run_with_no_warning(evaluator, example):
    saved = vitruv.score("d3d-hoi", gt=example / "gt", pred=example / "pred", cad=example / "cad")

    for run in (from_memory(evaluator, example), from_memory(evaluator, example)):
        assert (run.metrics, run.signature, run.trials, run.warnings) == (
            saved.metrics,
            saved.signature,
            saved.trials,
            [],
        )


@pytest.mark.parametrize(
    ("slips", "words"),
    [
        ({"state": np.radians}, "in radians"),
        ({"rotation": np.transpose}, "transposed"),
        ({"translation": lambda a: a / 100}, "in metres"),
        ({"translation": lambda a: a * [1, -1, -1]}, "OpenGL"),
        ({"dimensions": lambda a: a * 10}, "in millimetres"),
        ({"state": lambda a: np.r_[a[:10], a[:-10]]}, "frames before"),
    ],
)
def test_a_slip_is_named(evaluator, example, slips, words):
    assert words in from_memory(evaluator, example, **slips).doubts[0]


def test_a_state_that_is_too_long_raises_at_add(evaluator):
    with pytest.raises(SetupError, match="it has 999 frames"):
        evaluator.add("b001-0001", state=np.zeros(999))


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"dimensions": [0, 0, 0]}, "should be positive"), ({"state": np.zeros(8)}, "twice the frame rate")],
)
def test_what_is_certainly_wrong_fails_the_video(data, changes, words):
    data.plain("b001-0001", **changes)

    (trial,) = data.score().trials

    assert (trial.status, words in trial.reason) == ("invalid", True)


def test_a_misspelt_key_is_named(data):
    data.plain("b001-0001", without=["dimensions"], dimension=[1, 2, 3])

    assert "meant as `dimensions`" in data.score().warnings[0]


def test_leaving_out_an_axis_that_others_have_is_a_fault(data):
    data.plain("b001-0001", axis=[0, 0, 1])
    data.plain("b001-0002")

    assert [trial.reason for trial in data.score().trials] == ["", "it has no axis"]
