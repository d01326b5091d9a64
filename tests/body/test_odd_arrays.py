"""Whatever one key of a prediction holds, the case is scored or fails with a reason."""

import contextlib

import numpy as np
import pytest
from body.native import SMPLX
from body.synthetic import walk

import vitruv
from vitruv.things.parameters import PARTS

T, RNG = 5, np.random.default_rng(0)
REST = {"trans": np.zeros((T, 3)), "betas": np.zeros(10)}
SPLIT = {key: RNG.normal(0, 0.2, (T, 3 * joints)) for key, joints in PARTS["smplx"].items()}
FORMS = {
    "joints": {"joints": walk(T, 55), "vertices": walk(T, 75), "root_orient": np.zeros((T, 3)), "skeleton": "smplx"},
    "matrices": {"poses": np.tile(np.eye(3), (T, 55, 1, 1)), "expression": np.zeros((T, 2)), **REST},
    "6d": {"poses": RNG.normal(size=(T, 330)), "rotation_format": "6d-rows", "frame_ids": np.arange(T), **REST},
    "split": SPLIT | REST | {"flat_hand_mean": False, "use_pca": False, "v_template": SMPLX["v_template"]},
}
CHANGES = [
    lambda a: a[None],
    lambda a: a.T,
    lambda a: a.ravel(),
    lambda a: np.atleast_1d(a)[:0],
    lambda a: np.atleast_1d(a)[..., :0],
    lambda a: np.atleast_1d(a)[:-1],
    lambda a: np.atleast_1d(a)[..., :-1],
    lambda a: a.astype(str),
    *(lambda a, value=value: np.full(a.shape, value) for value in (0, True, np.nan, np.inf, 3e38, np.float16(6e4))),
    lambda a: np.array(1.0),
]


@pytest.mark.parametrize("form", FORMS)
def test_an_odd_array_is_scored_or_named(study, form):
    study.model(SMPLX)
    given = FORMS[form]
    cases = {
        f"{key}-{number}": given | {key: change(np.asarray(given[key]))}
        for key in given
        for number, change in enumerate(CHANGES)
    }
    cases |= {
        "no-frames": {
            key: value[:0] if np.ndim(value) > 1 and len(value) == T else value for key, value in given.items()
        }
    }
    study.gt(poses=np.zeros((T, 165)), **REST)

    with vitruv.Evaluator("body", gt=study.options["gt"], model=study.options["model"]) as evaluator:
        for name, arrays in cases.items():
            evaluator.reset()
            with contextlib.suppress(vitruv.SetupError):
                evaluator.add("a", **arrays)
                (trial,) = evaluator.result().trials
                assert trial.status == "ok" or trial.reason, name
