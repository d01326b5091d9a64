from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from body.synthetic import make_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from vitruv.errors import BadFileError, SetupError
from vitruv.formats.numpy_files import Loaded, Npz
from vitruv.models.smpl import ModelFolder
from vitruv.things.humans import HumanKeys, HumanReader
from vitruv.things.pieces import Stream, joints_in, pieces, survey
from vitruv.things.plausibility import doubts, proportions
from vitruv.things.skeletons import SKELETONS, SkeletonName
from vitruv.things.timelines import Timeline

T = 3
RNG = np.random.default_rng(0)
POSES = RNG.normal(0, 0.4, (T, 55, 3))
MATRICES = Rotation.from_rotvec(POSES.reshape(-1, 3)).as_matrix().reshape(T, 55, 3, 3)
REST = {"trans": RNG.normal(size=(T, 3)), "betas": RNG.normal(size=10)}
HANDS = {f"hands_mean{side}": RNG.normal(0, 0.2, 45) for side in "lr"}
HANDS |= {f"hands_components{side}": RNG.normal(0, 0.2, (45, 45)) for side in "lr"}
MODEL = make_model(55, columns=20) | HANDS


def given(**arrays):
    return Loaded(Path("a.npz"), arrays)


def split(rotations):
    names = "global_orient", "body_pose", "jaw_pose", "leye_pose", "reye_pose", "left_hand_pose", "right_hand_pose"
    return dict(zip(names, np.split(rotations, [1, 22, 23, 24, 25, 40], axis=1), strict=True))


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    np.savez(folder / "SMPLX_NEUTRAL.npz", **MODEL)
    return HumanReader(ModelFolder(folder))


def mesh(reader, **arrays):
    return next(pieces(reader.read(given(**REST | arrays)), np.arange(T))).vertices()


@pytest.mark.parametrize(
    "form",
    [
        {"poses": POSES},
        {"poses": MATRICES},
        {"poses": MATRICES.reshape(T, -1)},
        {"poses": 2 * MATRICES[:, :, :2].reshape(T, 55, 6), "rotation_format": "6d-rows"},
        {"poses": MATRICES[..., :2].swapaxes(2, 3).reshape(T, -1), "rotation_format": "6d-columns"},
        {"poses": MATRICES[..., :2].reshape(T, -1), "rotation_format": "6D-interleaved"},
        split(POSES) | {"flat_hand_mean": True},
        split(MATRICES) | {"flat_hand_mean": True},
        split(MATRICES) | {"flat_hand_mean": 1, "global_orient": MATRICES[:, 0], "jaw_pose": POSES[:, 22]},
    ],
)
def test_every_form_of_a_pose_gives_the_same_mesh(reader, form):
    assert_allclose(mesh(reader, **form), mesh(reader, poses=POSES.reshape(T, -1)), atol=1e-12)


@pytest.mark.parametrize(("width", "declared"), [(6, {}), (45, {"use_pca": True})])
def test_pca_hands_are_weighted_components_plus_the_mean(reader, width, declared):
    weights, whole = RNG.normal(size=(T, width)), POSES.copy()
    whole[:, 25:40] = (weights @ HANDS["hands_componentsl"][:width] + HANDS["hands_meanl"]).reshape(T, 15, 3)
    whole[:, 40:] += HANDS["hands_meanr"].reshape(15, 3)

    found = mesh(reader, **split(POSES) | {"left_hand_pose": weights, "flat_hand_mean": False} | declared)

    assert_allclose(found, mesh(reader, poses=whole), atol=1e-12)


def test_expression_moves_the_mesh_at_rest_by_its_own_columns(reader):
    expression, rest = RNG.normal(size=(T, 4)), np.zeros((T, 165))

    moved = mesh(reader, poses=rest, expression=expression) - mesh(reader, poses=rest)

    assert_allclose(moved, np.einsum("vie,te->tvi", MODEL["shapedirs"][..., 10:14], expression), atol=1e-12)


def test_moving_parameters_moves_their_mesh(reader):
    more = {"expression": RNG.normal(size=(T, 4)), "v_template": MODEL["v_template"] + 0.1}
    moved = reader.read(given(poses=POSES, **REST, **more)).parameters.moved(MATRICES[0, 5], np.ones(3))

    found = mesh(reader, poses=moved.poses, trans=moved.trans, **more)

    assert_allclose(found, mesh(reader, poses=POSES, **more) @ MATRICES[0, 5].T + 1, atol=1e-12)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"poses": np.ones((T, 330))}, "`rotation_format`"),
        (split(POSES), "`flat_hand_mean`"),
        (split(POSES) | {"flat_hand_mean": True, "left_hand_pose": np.ones((T, 45))}, "`use_pca`"),
        ({"global_orient": POSES[:, 0], "body_pose": POSES[:, 1:22]}, "`model_type`"),
        ({"body_pose": POSES[:, 1:24]}, "lacks `global_orient`"),
        ({"poses": POSES, "model_type": "SMPL-H"}, "55 joints, and `model_type` is smplh"),
        ({"poses": np.ones((T, 66))}, "the root and 21 body joints"),
        ({"poses": np.ones((T, 24, 4))}, "quaternions"),
        ({"poses": np.ones(72)}, "one frame"),
        ({"poses": np.ones((1, T, 72))}, "batch of one"),
        ({"joints": np.ones((22, 3, 120))}, r"MDM stores it. Use `.transpose\(2, 0, 1\)`"),
        ({"joints": np.ones((T, 263))}, "HumanML3D's motion features"),
        ({"joints": np.ones((T, 72))}, r"reshape\(-1, 24, 3\)"),
        ({"joints": np.ones((T, 17, 2))}, "2D keypoints"),
        ({"joints": np.ones((2, T, 24, 3))}, "several people"),
        ({"joints": np.ones((T, 24, 3)), "skeleton": "coco"}, "the skeleton `coco` has 17"),
        ({"Joints": np.ones((T, 24, 3))}, "Should 'Joints' be `joints`"),
    ],
)
def test_what_is_not_understood_is_named_with_its_remedy(arrays, words):
    with pytest.raises(BadFileError, match=words):
        HumanReader().read(given(**REST | arrays))


def test_an_absent_smplh_model_is_named():
    with pytest.raises(SetupError, match="SMPLH_FEMALE"):
        HumanReader(ModelFolder(None)).read(given(poses=np.ones((T, 156)), gender=b"female", **REST))


def test_a_prediction_takes_the_true_order_by_name():
    joints = RNG.normal(size=(T, 55, 3))
    truth = HumanReader().read(given(joints=np.ones((T, 52, 3))), "intermimic").outline

    found = joints_in(HumanReader().read(given(joints=joints)).like(truth), np.arange(T))

    assert_array_equal(found[:, [0, 1, 2, 5, 18]], joints[:, [0, 1, 4, 2, 25]])


@pytest.mark.parametrize(
    ("count", "name", "true_count", "words"),
    [
        (17, "coco", 14, "place their joints differently"),
        (22, None, 24, "lacks left_hand"),
        (17, None, 14, "--pred-sk"),
    ],
)
def test_joints_of_another_family_or_too_few_are_refused(count, name, true_count, words):
    truth = HumanReader().read(given(joints=np.ones((T, true_count, 3)))).outline
    with pytest.raises(BadFileError, match=words):
        HumanReader().read(given(joints=np.ones((T, count, 3))), name).like(truth)


def test_a_stream_skips_a_frame_of_zeros_and_ends_at_one_that_is_not_finite(tmp_path):
    vertices = RNG.normal(size=(100, 5, 3))
    predicted = vertices.copy()
    predicted[40], predicted[70, 2] = 0, np.nan
    np.savez(tmp_path / "a.npz", human_vertices=predicted)
    reader = HumanReader(keys=HumanKeys("human_joints", "human_vertices"))

    with Npz(tmp_path / "a.npz") as archive:
        stream = Stream(reader.read(archive), np.arange(100), reader.read(given(human_vertices=vertices)))
        steps = list(stream)

    assert np.concatenate([step.at for step in steps]).tolist() == [*range(40), *range(41, 70)]
    assert all(np.array_equal(step.pred.vertices(), step.truth.vertices()) for step in steps)
    assert (np.flatnonzero(stream.blank).tolist(), np.flatnonzero(~stream.finite).tolist()) == ([40], [70])


def test_a_true_human_that_is_a_point_is_refused_and_one_such_frame_is_skipped():
    joints = RNG.normal(0, 0.1, (T, 5, 3))
    joints[1] = 0
    assert survey(HumanReader().read(given(joints=joints))).usable.tolist() == [True, False, True]
    with pytest.raises(BadFileError, match="single point"):
        survey(HumanReader().read(given(joints=np.ones((T, 5, 3)))))


@pytest.mark.parametrize(("rows", "is_refused"), [(119, True), (120, True), (240, True), (61, False), (150, False)])
def test_a_whole_multiple_of_the_frames_is_another_frame_rate(rows, is_refused):
    truth = Timeline.read(given(fps=30), 60)
    if is_refused:
        with pytest.raises(BadFileError, match=r"probably at (60|120) fps, not 30"):
            Timeline.of_prediction(given(), rows, truth)
    assert Timeline.of_prediction(given(fps=30) if is_refused else given(), rows, truth).length == rows


@pytest.mark.parametrize(
    "clip", ["good", "order", "millimetres", "first_frame", "zero_frame", "hand_good", "hand_order"]
)
def test_limb_checks_agree_with_the_conformance_data(conformance, clip):
    data = dict(np.load(conformance / "real-files/skeleton_checks.npz"))
    joints, skeleton = data[f"{clip}_joints"], SKELETONS[str(data[f"{clip}_skeleton"])]

    found = doubts(joints, skeleton, 30)

    assert_allclose(proportions(joints, skeleton), [data[f"{clip}_order"], data[f"{clip}_size"]], 1e-4, 1e-5)
    assert (found[0].kind if found else "") == data[f"{clip}_warning"]


def test_every_skeleton_can_be_named_and_mirrored():
    assert set(get_args(SkeletonName)) == set(SKELETONS)
    for skeleton in SKELETONS.values():
        assert_array_equal(skeleton.mirror[skeleton.mirror], np.arange(skeleton.count))
    assert SKELETONS["smpl"].mirror[:3].tolist() == [0, 2, 1]
