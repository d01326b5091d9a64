import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import uniform_filter1d

from vitruv import metrics
from vitruv.protocols.motion.joint_features import joint_features


@pytest.mark.parametrize("name", ["short", "long", "spin"])
def test_joints_give_the_official_features(conformance, name):
    v = np.load(conformance / "motion-companions/joints.npz")

    found = joint_features(v[f"{name}_joints"])

    assert_allclose(found[v[f"{name}_rows"]], v[f"{name}_features"], atol=1e-4, rtol=0)
    assert_allclose(found[:, :4], v[f"{name}_root"], atol=1e-4, rtol=0)


def test_features_do_not_depend_on_where_a_motion_stands_faces_or_how_large_it_is(conformance):
    joints = np.load(conformance / "motion-companions/joints.npz")["long_joints"].astype(np.float64)

    assert_allclose(joint_features(1.3 * joints * [-1, 1, -1] + [4, 1, -2]), joint_features(joints), atol=1e-5)


@pytest.mark.parametrize("frames", [2, 4, 90])
def test_skating_needs_a_low_foot_that_is_fast_now_and_around(frames):
    generator = np.random.default_rng(frames)
    joints = np.cumsum(generator.normal(0, 0.025, (frames, 22, 3)), axis=0)
    joints[..., 1] = generator.uniform(0, 0.07, (frames, 22))
    feet = joints[:, 10:12]
    speeds = 20 * np.linalg.norm(np.diff(feet[..., ::2], axis=0), axis=-1)
    is_fast = (speeds > 0.5) & (uniform_filter1d(speeds, 5, axis=0, mode="constant") > 0.5)
    is_low = feet[..., 1] < 0.05

    assert_array_equal(metrics.skating(joints), (is_fast & is_low[1:] & is_low[:-1]).any(axis=1))


def test_the_lowest_joint_floats_or_sinks_beyond_five_millimetres():
    joints = np.ones((5, 22, 3))
    joints[:, 7, 1] = 0.025, 0.004, -0.004, -0.015, np.nan

    assert_allclose(metrics.floating(joints), [0.02, 0, 0, 0, np.nan])
    assert_allclose(metrics.ground_penetration(joints), [0, 0, 0, 0.01, np.nan])
