import base64
import io

import numpy as np
import pytest
from PIL import Image

from vitruv.geometry import Mesh
from vitruv.protocols.bop.preview import COLOURS
from vitruv.protocols.bop.protocol import Bop

HALF_TURN = np.diag([-1, -1, 1])
SYMMETRIC = {"symmetries_discrete": [np.diag([-1, -1, 1, 1]).ravel().tolist()]}


def test_a_sideways_shift_passes_the_thresholds_above_it(data):
    # The outlines differ in 2 x 12 of 72 columns, so VSD is 1/3.
    found = data.true().estimate(12).values("ar_mssd", "ar_mspd", "ar_vsd", "ar", "recall_add", "coverage")

    assert found == pytest.approx([80, 80, 40, 200 / 3, 0, 1])


def test_an_error_that_equals_a_threshold_fails_it(data):
    assert data.true().estimate(10).values("ar_mssd", "ar_mspd", "recall_add", "recall_adi") == pytest.approx(
        [80, 80, 0, 0]
    )


def test_mspd_is_scaled_to_an_image_640_wide(data):
    data.name, data.size, data.suffix = "ours_itodd-test.csv", (1280, 960), ".tif"

    assert data.true().estimate(12).values("ar_mspd") == pytest.approx([90])


def test_what_an_occluder_hides_is_no_discrepancy(data):
    data.depth = np.where(abs(np.arange(640) - 326) < 20, 0, 500)

    assert data.true().estimate(12).values("ar_vsd") == pytest.approx([100])


@pytest.mark.parametrize(
    ("name", "size", "suffix", "expected"), [("lmo", (640, 480), ".png", 100), ("itodd", (1280, 960), ".tif", 0)]
)
def test_a_surface_10_mm_behind_the_measured_one_is_hidden_only_in_itodd(data, name, size, suffix, expected):
    data.name, data.size, data.suffix, data.depth, data.depth_scale = f"a_{name}-test.csv", size, suffix, 9900, 0.1

    assert data.true().estimate().values("ar_vsd") == [expected]


@pytest.mark.parametrize(("info", "expected"), [({}, 0), (SYMMETRIC, 100)])
def test_only_a_declared_symmetry_is_forgiven(data, info, expected):
    data.info = info

    found = data.true().estimate(turn=HALF_TURN).values("ar_mssd", "ar_mspd", "ar_vsd", "recall_add", "recall_adi")

    assert found == [expected, expected, 100, 0, 100]


@pytest.mark.parametrize(
    ("dataset", "obj", "info", "expected"),
    [("lmo", 10, {}, 100), ("lmo", 1, SYMMETRIC, 0), ("mine", 1, SYMMETRIC, 100), ("mine", 10, {}, 0)],
)
def test_adi_is_for_bops_list_or_else_for_declared_symmetries(data, dataset, obj, info, expected):
    data.name, data.info = f"ours_{dataset}-test.csv", info

    assert data.true(obj=obj).estimate(obj=obj, turn=HALF_TURN).values("recall_ad") == [expected]


def test_recall_is_pooled_over_instances(data):
    data.true(-200).true(0).true(200).true(obj=5).estimate(obj=5)

    assert data.values("ar", "coverage") == pytest.approx([25, 0.25])


def test_matching_is_greedy_by_score(data):
    # The first takes the instance at 0, which is the only one within 10 mm of the second.
    data.true(0).true(9).estimate(-4, score=0.5).estimate(4, score=0.9)

    assert data.values("recall_add", "recall_adi") == [50, 50]


def test_an_estimate_midway_takes_the_lower_id(data):
    assert data.true(4).true(-4).estimate(0, score=2).estimate(8).values("recall_add") == [50]


@pytest.mark.parametrize(
    ("scores", "expected"), [((1, 1), 0), ((1, 2), 100), (("nan", "-inf"), 100), (("nan", "nan"), 0)]
)
def test_the_best_score_is_kept_then_the_earlier_line_and_nan_last(data, scores, expected):
    assert data.true().estimate(200, score=scores[0]).estimate(score=scores[1]).values("ar") == [expected]


@pytest.mark.parametrize(("visible", "expected"), [(0.9, 0), (0.05, 0), (0.01, 100)])
def test_only_the_most_visible_instances_can_be_matched(data, visible, expected):
    data.true(200, visible=visible, counts=False).true(visible=0.05)

    assert data.estimate().values("ar") == [expected]


def test_time_is_the_mean_over_the_files_images_targets_or_not(data):
    data.true().estimate(time=1).estimate(time=1.0005).estimate(image=9, time=4)

    assert data.values("time_per_image") == [2.5]


def test_adi_of_a_dense_plate_is_its_shift_in_depth(data):
    grid = np.stack(np.meshgrid(np.arange(-30, 31), np.arange(-40, 41), [0]), axis=-1).reshape(-1, 3)
    data.mesh = Mesh.of(grid, [[0, 60, len(grid) - 1]])
    for image, shift in enumerate((1, 9.9, 10.1, 40)):
        data.true(image=image).estimate(z=1000 + shift, image=image, turn=HALF_TURN)

    assert data.values("recall_adi", "recall_add") == [50, 0]


def test_jobs_and_the_cache_change_no_number(cli, tmp_path):
    folder = tmp_path / "example"
    cli("example", "bop", folder, "--cases", 150)
    command = "score", "bop", "--gt", folder / "gt", "--pred", folder / "pred", "--all", "--jobs"

    first, second = cli(*command, 1), cli(*command, 3)

    assert (first.code, first.out) == (0, second.out)


def test_a_changed_model_or_depth_image_is_scored_afresh(data, tmp_path):
    data.true().estimate(12)
    before = data.values("ar_vsd", out=tmp_path / "run")
    data.mesh = Mesh.of(data.mesh.vertices[:, [1, 0, 2]], data.mesh.faces)  # 2 x 12 of 92 columns
    turned = data.values("ar_vsd", out=tmp_path / "run", replace=True)
    data.depth = 500

    assert [*before, *turned, *data.values("ar_vsd", out=tmp_path / "run", replace=True)] == pytest.approx([40, 50, 0])


def test_a_preview_draws_both_poses_and_survives_any_estimate(data, tmp_path, monkeypatch):
    shown, preview = {}, Bop.preview
    monkeypatch.setattr(Bop, "preview", lambda *given: shown.setdefault(given[1].case.truth.key[1], preview(*given)))
    data.true().estimate(100).true(image=1).estimate("nan", image=1)

    data.true(5000, image=2).estimate(1e30, image=2).write().run(out=tmp_path / "run")

    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(shown[0][0].jpeg))), float)
    true, estimated = (np.nonzero(abs(pixels - colour).max(axis=2) < 50)[1].mean() for colour in COLOURS.values())
    assert (estimated - true) / pixels.shape[1] == pytest.approx(100 / 200, abs=0.03)
    assert [[track.role for track in shown[image][-1].tracks] for image in range(3)] == [
        ["truth", "prediction"],
        *[["truth"]] * 2,
    ]
