import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import vitruv
from vitruv.geometry import fit_similarity
from vitruv.geometry.alignment import mean_distances
from vitruv.geometry.skinning_kernels import skin
from vitruv.metrics import pa_mpjpe

CUBE = np.array(np.meshgrid(*[[-1.0, 1.0]] * 3)).reshape(3, 8).T

HARD = {
    "noisy": lambda x, y: (x, y),
    "equal": lambda x, y: (y, y),
    "mirrored": lambda x, y: (x * [-1, 1, 1], y),
    "inverted": lambda x, y: (-x, y),
    "planar source": lambda x, y: (x * [1, 1, 0], y),
    "planar and mirrored": lambda x, y: (x * [-1, 1, 0], y * [1, 1, 0]),
    "collinear source": lambda x, y: (x * [1, 0, 0], y),
    "collinear target": lambda x, y: (x, y * [0, 1, 0]),
    "both collinear": lambda x, y: (x * [1, 0, 0], y * [1, 0, 0]),
    "nearly collinear": lambda x, y: (x * [1, 1e-7, 1e-7], y),
    "collapsed target": lambda x, y: (x, 0 * y),
    "two points": lambda x, y: (x[:2], y[:2]),
    "three points": lambda x, y: (x[:3], y[:3]),
    "equal singular values": lambda x, y: (CUBE, 2 * CUBE),
    "tiny": lambda x, y: (1e-30 * x, 1e-30 * y),
    "tiny source": lambda x, y: (1e-30 * x, y),
    "huge": lambda x, y: (1e30 * x, 1e30 * y),
    "far away": lambda x, y: (x + 1e5, y),
}


def fitted_by_svd(source, target, with_scale=True):
    x, y = source - source.mean(axis=0), target - target.mean(axis=0)
    u, values, vt = np.linalg.svd(y.T @ x)
    signs = np.array([1, 1, np.sign(np.linalg.det(u @ vt))])
    scale = values @ signs / np.sum(x * x) if with_scale else 1
    return scale * x @ (u * signs @ vt).T + target.mean(axis=0)


def test_the_fit_agrees_with_wham(vectors):
    v = vectors("procrustes")
    assert_allclose(fit_similarity(v["pred"], v["gt"]).apply(v["pred"]), v["aligned"], rtol=0, atol=1e-4)
    assert_allclose(1000 * pa_mpjpe(v["pred"], v["gt"]), v["pa_mpjpe"], rtol=0, atol=0.01)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("kind", HARD)
def test_the_fit_is_as_good_as_an_svd_on_hard_inputs(kind, turned):
    generator = np.random.default_rng(0)
    for _ in range(25):
        truth = generator.normal(size=(14, 3))
        source, target = HARD[kind](truth + 0.2 * generator.normal(size=(14, 3)), truth)
        if turned:
            source, target = (
                side @ Rotation.from_quat(generator.normal(size=4)).as_matrix() for side in (source, target)
            )
        # Distances, since collinear points may turn about their line.
        for with_scale in (False, True):
            fit = fit_similarity(source, target, with_scale=with_scale)
            expected = np.linalg.norm(fitted_by_svd(source, target, with_scale) - target, axis=1)
            atol = 1e-9 * max(np.ptp(target), expected.max())
            assert_allclose(fit.rotation @ fit.rotation.T, np.eye(3), atol=1e-12)
            assert np.linalg.det(fit.rotation) == pytest.approx(1)
            assert_allclose(np.linalg.norm(fit.apply(source) - target, axis=1), expected, rtol=0, atol=atol)
        assert_allclose(pa_mpjpe(source, target), expected.mean(), rtol=0, atol=atol)


@pytest.mark.parametrize("point", [0.0, 0.1, 12345.678])
def test_a_collapsed_source_lands_on_the_targets_centroid(point):
    source = np.full((7, 3), point)
    target = np.random.default_rng(1).normal(size=(7, 3))
    assert fit_similarity(source, target).scale == 0
    assert pa_mpjpe(source, target) == pytest.approx(np.linalg.norm(target - target.mean(axis=0), axis=1).mean())


@given(st.integers(0, 2**32 - 1), st.integers(1, 4))
def test_a_known_similarity_is_recovered_in_a_batch_of_any_size(seed, frames):
    generator = np.random.default_rng(seed)
    source, shift = generator.normal(size=(frames, 5, 3)), generator.normal(size=(frames, 3))
    scale, rotation = (
        generator.lognormal(size=frames),
        Rotation.from_quat(generator.normal(size=(frames, 4))).as_matrix(),
    )
    fit = fit_similarity(source, scale[:, None, None] * source @ rotation + shift[:, None])
    assert_allclose(fit.scale, scale)
    assert_allclose(fit.rotation, rotation, atol=1e-10)
    assert_allclose(fit.translation, shift, atol=1e-10)


@pytest.mark.parametrize("points", [1, 7, 64, 1001])
def test_distances_by_frame_and_by_point_agree_with_numpy(points):
    generator = np.random.default_rng(2)
    (first, second), shifts = generator.normal(size=(2, 5, points, 3)), generator.normal(size=(5, 3))
    lengths = np.linalg.norm(first - second - shifts[:, None], axis=-1)
    found = mean_distances(first, second, shifts)
    assert_allclose(found.by_frame, lengths.mean(axis=1), rtol=1e-13)
    assert_allclose(found.by_point, lengths.mean(axis=0), rtol=1e-13)


def test_skinning_blends_each_vertexs_own_joints():
    generator = np.random.default_rng(3)
    points, rest, shifts = (generator.normal(size=shape) for shape in ((2, 3, 3), (3, 3), (2, 3)))
    transforms = generator.normal(size=(2, 4, 12))
    joints, weights = np.array([[3, 1], [2, 0], [0, 1]]), np.array([[0.7, 0.3], [1, 0], [0.5, 0.5]])
    maps = np.einsum("nw,fnwij->fnij", weights, transforms.reshape(2, 4, 3, 4)[:, joints])
    expected = np.einsum("fnij,fnj->fni", maps[..., :3], points + rest) + maps[..., 3] + shifts[:, None]
    offsets, moves = (np.moveaxis(array, 0, -1).copy() for array in (points, transforms.reshape(2, 4, 3, 4)))
    assert_allclose(skin(offsets, rest, moves, joints, weights, shifts), expected)


def test_kernels_run_where_no_folder_can_hold_their_cache(tmp_path):
    # Files where the folders would be, since permissions do not bind root.
    package = shutil.copytree(
        Path(vitruv.__file__).parent, tmp_path / "vitruv", ignore=shutil.ignore_patterns("__pycache__")
    )
    home = tmp_path / "home"
    for blocked in (package / "geometry" / "__pycache__", home):
        blocked.touch()
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(home))
    code = "import vitruv; print(vitruv.metrics.pve([[0, 3, 4]], [[0, 0, 0]]), vitruv.__file__)"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == f"5.0 {package.resolve() / '__init__.py'}"
    assert (done.stderr.count("\n"), "Set NUMBA_CACHE_DIR" in done.stderr) == (1, True)
