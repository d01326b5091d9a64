import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from vitruv.metrics import symmetry_set
from vitruv.metrics.rigid_object import RigidObject

CAMERA = np.array([[570, 0, 320], [0, 580, 240], [0, 0, 1.0]])


def placed(pose, points):
    return points @ pose[:3, :3].T + pose[:3, 3]


def seen(points):
    return (points @ CAMERA.T)[:, :2] / points[:, 2:]


@pytest.mark.parametrize("rounding", [0, 1e-7, 1e-2])
@pytest.mark.parametrize("symmetries", [{}, {"discrete": np.diag([-1, -1, 1, 1])}, {"continuous": [0, 0, 1, 0, 0, 0]}])
def test_the_errors_are_their_definitions_even_if_rotations_are_not_orthonormal(rounding, symmetries):
    generator = np.random.default_rng(3)
    points, turns = generator.normal(0, [40, 20, 5], (300, 3)), symmetry_set(**symmetries)
    rotations = Rotation.from_rotvec(generator.normal(0, 1, (2, 3))).as_matrix() + generator.normal(0, rounding, (3, 3))
    pred, gt = np.dstack([rotations, generator.normal([0, 0, 900], 10, (2, 3))])
    model, estimated = RigidObject(points, turns), placed(pred, points)
    turned = [placed(gt, placed(turn, points)) for turn in turns]

    mssd = min(np.linalg.norm(estimated - true, axis=1).max() for true in turned)
    mspd = min(np.linalg.norm(seen(estimated) - seen(true), axis=1).max() for true in turned)
    assert model.add(pred, gt) == pytest.approx(np.linalg.norm(estimated - turned[0], axis=1).mean(), abs=1e-9)
    assert model.adi(pred, gt) == pytest.approx(cdist(turned[0], estimated).min(axis=1).mean(), abs=1e-9)
    assert (model.mssd(pred, gt), model.mspd(pred, gt, CAMERA)) == pytest.approx((mssd, mspd), abs=1e-9)
    assert mspd / 2 < model.mspd_at_least(pred, gt[None], CAMERA)[0] <= mspd + 1e-9
    far = pred + np.array([0, 0, 0, 200])
    assert 0.8 * model.adi(far, gt) < model.adi_at_least(far, gt) <= model.adi(far, gt)
    assert model.adi_at_least(pred, gt) <= model.adi(pred, gt)
