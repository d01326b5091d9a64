"""Made-up models and motions in the `body` layout."""

import numpy as np

import vitruv
from vitruv.things.skeletons import default_skeleton

BODY_PARENTS = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19]
FINGERS = [wrist if i % 3 == 0 else first + i - 1 for wrist, first in ((20, 25), (21, 40)) for i in range(15)]
PARENTS = {24: [*BODY_PARENTS, 20, 21], 55: [*BODY_PARENTS, 15, 15, 15, *FINGERS]}
FAMILY = {24: "SMPL", 55: "SMPLX"}


def make_model(joints, vertices=60, columns=10, seed=0):
    rng = np.random.default_rng(seed)
    weights, regressor = np.zeros((vertices, joints)), np.zeros((joints, vertices))
    for size in (1, 0.5, 0.3, 0.1):
        weights[np.arange(vertices), rng.integers(joints, size=vertices)] += size * rng.random(vertices)
        regressor[np.arange(joints), rng.integers(vertices, size=joints)] += size
    return {
        "v_template": rng.normal(0, 0.3, (vertices, 3)),
        "shapedirs": 0.01 * rng.standard_normal((vertices, 3, columns), np.float32),
        "posedirs": 0.002 * rng.standard_normal((vertices, 3, 9 * (joints - 1)), np.float32),
        "J_regressor": regressor / regressor.sum(axis=1, keepdims=True),
        "weights": weights / weights.sum(axis=1, keepdims=True),
        "kintree_table": np.array([PARENTS[joints], range(joints)]).astype(np.uint32),
    }


def parameters(joints, frames, seed=0, betas=10):
    rng = np.random.default_rng(seed)
    return {
        "poses": rng.normal(0, 0.4, (frames, 3 * joints)),
        "trans": rng.normal(0, 1, (frames, 3)),
        "betas": rng.normal(0, 1, betas),
    }


def walk(frames=20, joints=24):
    """A rigid figure that moves 5 cm along x in every frame."""
    figure = np.random.default_rng(0).normal(0, 0.2, (joints, 3))
    figure += figure[default_skeleton(joints).mirror] * [-1, 1, 1]  # its left and right limbs are alike
    return 0.7 * figure + np.arange(frames)[:, None, None] * [0.05, 0, 0]


class Study:
    """A ground truth, predictions and models in one folder."""

    def __init__(self, folder):
        self.folder, self.options = folder, {"gt": folder / "gt", "pred": folder / "pred"}

    def write(self, side, name, **arrays):
        (self.folder / side).mkdir(parents=True, exist_ok=True)
        path = self.folder / side / f"{name}.npz"
        np.savez(path, **{key: value for key, value in arrays.items() if value is not None})
        return path

    def gt(self, name="a", **arrays):
        return self.write("gt", name, **{"fps": 30} | arrays)

    def pred(self, name="a", **arrays):
        return self.write("pred", name, **arrays)

    def model(self, model, gender="NEUTRAL"):
        self.options["model"] = self.folder / "models"
        return self.write("models", f"{FAMILY[len(model['J_regressor'])]}_{gender}", **model)

    def regressor(self, matrix):
        self.options["regressor"] = self.folder / "regressor.npy"
        np.save(self.options["regressor"], matrix)

    @property
    def flags(self):
        return [word for name, value in self.options.items() for word in (f"--{name}", value)]

    def score(self, **more):
        return vitruv.score("body", **self.options | more)

    def check(self, **more):
        return vitruv.check("body", **self.options | more)

    def values(self, **more):
        return {name: metric.value for name, metric in self.score(**more).metrics.items()}
