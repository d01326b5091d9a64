"""The pose, joint, motion, human and video metrics on scenes whose answers can be written down."""

import numpy as np
import pytest
from body.synthetic import make_model, parameters
from interaction.scenes import about_z, box, cabinet, link, robot
from scipy.spatial.transform import Rotation

from vitruv.geometry.meshes import BOX

FPS = 20
TIME = np.arange(9) / FPS
RATES = "velocity", "accel", "jerk"
CUBIC = np.array([np.mean(3 * TIME[:-1] * TIME[1:] + 1 / FPS**2), np.mean(6 * TIME[1:-1]), 6])
"""The mean first, second and third difference quotients of t³."""
CAMERA = np.array([[100.0, 0, 40], [0, 100, 30], [0, 0, 1]])


def test_translation_rotation_and_scale(study):
    study.gt(object_scale=2, object_rotation=about_z([0.5] * 4))
    study.pred(
        object_translation=[[0.03, 0, 0.04]] * 4, object_rotation=about_z([0.5, 0.7, 0.3, 0.9]), object_scale=1.5
    )

    found = study.values("object_translation_error", "object_rotation_error", "object_scale_error")

    assert found == pytest.approx([50, np.degrees(0.2), 25])


@pytest.mark.parametrize(
    ("stored", "within"),
    [(np.float16, 0.03), (lambda turns: turns.round(3), 0.05), (lambda turns: turns.round(2), 0.5)],
    ids=["float16", "three decimals", "two decimals"],
)
@pytest.mark.parametrize("degrees", [0, 3])
def test_a_rounded_rotation_is_valid_and_its_angle_is_off_by_only_the_rounding(study, stored, within, degrees):
    true = Rotation.random(200, 0).as_matrix()
    study.gt(frames=200, object_rotation=stored(true))
    study.pred(frames=200, object_rotation=stored(true @ about_z([np.radians(degrees)])))

    assert study.values("frame_coverage", "object_rotation_error") == [1, pytest.approx(degrees, abs=within)]


def test_a_stretched_rotation_hides_no_error(study):
    study.gt()
    study.pred(object_rotation=1.005 * about_z(np.radians([5] * 4)))

    assert study.values("object_rotation_error") == pytest.approx([5])


@pytest.mark.parametrize(("beyond", "expected"), [(0, [100, 0, 0]), (2**-20, [0, 100, 100])])
def test_a_value_at_its_threshold_touches_and_neither_penetrates_nor_floats(study, beyond, expected):
    step, ground = 0.125, {"ground": [0, 0, 1, -0.25], "supported": np.ones((4, 2), bool)}
    study.gt(contact=np.ones((4, 2, 1)), left_hand=[0], right_hand=[0], **ground)
    study.describe(settings=dict.fromkeys(["contact_threshold", "penetration_tolerance", "float_tolerance"], step))
    study.pred(human_vertices=[[[0.5 + step + beyond, 0, 0.25 + step + beyond], [0, 0, 0.5 - step - beyond]]] * 4)
    assert study.values("contact_achieved", "penetration_incidence") == expected[:2]

    study.pred(human_vertices=[[[9, 0, 0.25 + step + beyond]]] * 4)
    assert study.values("human_float_incidence") == expected[2:]


def test_joint_errors_keep_degrees_and_centimetres_apart(study):
    study.gt(urdf=cabinet(), frames=2, joints=2)
    study.pred(frames=2, joint_state=[[np.radians(10), 0.01], [np.radians(-70), 0.07]])

    assert study.values("revolute_mae", "revolute_rmse", "prismatic_mae", "prismatic_rmse") == pytest.approx(
        [40, 50, 4, 5]
    )


@pytest.mark.parametrize(("hinge", "error", "speed"), [("revolute", 180, 2 * np.pi * FPS / 3), ("continuous", 7, 0)])
def test_only_a_joint_with_no_limits_wraps(study, hinge, error, speed):
    true, wrapped = np.radians([[160, 170, 180, 190], [167, 177, -173, -163]])
    study.gt(urdf=cabinet(hinge), joint_state=np.outer(true, [1, 0]), fps=FPS)
    study.pred(joint_state=np.outer(wrapped, [1, 0]))

    found = study.values("revolute_mae", "revolute_velocity_error")

    assert found == pytest.approx([error, speed], abs=1e-9)


def test_the_active_link_is_the_one_that_truly_moves(study):
    study.gt(urdf=cabinet(), frames=2, joint_state=[[0, 0], [1, 0]])
    study.pred(frames=2, joint_state=[[0.2, 5], [1.2, 5]], object_translation=[[0, 0, 0.1]] * 2)
    chord = 2 * np.sqrt(0.5) * np.sin(0.1)

    assert study.values("active_link_error_local", "active_link_error") == pytest.approx(
        1000 * np.hypot(chord, [0, 0.1])
    )


def test_derivatives_and_drift_are_per_second(study):
    study.gt(urdf=cabinet(), frames=9, joints=2, fps=FPS)
    cube = TIME**3
    motion = {"object_translation": np.outer(cube, [0, 3, 4]), "object_rotation": about_z(2 * cube)}
    study.pred(frames=9, joint_state=np.outer(cube, [3, 4]), **motion)
    sizes = {"object": 5, "object_angular": 2, "revolute": 3, "prismatic": 4}

    for subject, size in sizes.items():
        assert study.values(*(f"{subject}_{rate}_error" for rate in RATES)) == pytest.approx(size * CUBIC), subject
    assert study.values("object_drift", "object_drift_rate") == pytest.approx([5000 * 0.4**3, 5000 * 0.4**2])


def test_a_spin_through_half_a_turn_has_no_jump(study):
    study.gt(frames=9, fps=FPS, object_rotation=about_z(np.arange(9)))
    study.pred(frames=9, object_rotation=about_z(1.1 * np.arange(9) + 2))

    found = study.values(*(f"object_angular_{rate}_error" for rate in RATES))

    assert found == pytest.approx([0.1 * FPS, 0, 0], abs=1e-6)


def test_phase_lag_is_of_the_joints_that_move(study):
    wave = np.outer(np.sin(np.arange(43) / 4), [1, 0])
    study.gt(urdf=cabinet(), frames=40, joint_state=wave[3:], fps=FPS)
    study.pred(frames=40, joint_state=wave[:-3])

    assert study.values("joint_phase_lag") == pytest.approx([150])


def test_without_a_frame_rate_nothing_is_per_second(study):
    study.gt(urdf=cabinet(), joint_state=np.eye(4, 2))
    study.pred(joints=2, fps=30)

    metrics = study.score().metrics

    timed = [name for name, metric in metrics.items() if metric.unit == "ms" or "/s" in metric.unit]
    assert len(timed) == 15
    assert all(metrics[name].value is None for name in timed)
    assert "`fps`" in metrics["revolute_jerk_error"].reason


def test_a_symmetric_twin_of_the_true_pose_has_no_error(study):
    half_turn = [[-1, 0, 0, 2], [0, -1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    urdf = robot(link("off centre", box((1, 2, 3), xyz=(1, 0, 0))))
    study.gt(urdf=urdf, entry={"symmetries_discrete": [half_turn]}, object_scale=2, fps=FPS)
    study.pred(object_rotation=about_z([0, np.pi] * 2), object_translation=[[0, 0, 0], [4, 0, 0]] * 2, object_scale=2)
    names = "mssd", "add_s", "rotation_error", "translation_error", "drift", "velocity_error"

    assert study.values(*(f"object_{name}" for name in names)) == pytest.approx([0] * 6, abs=1e-5)
    assert study.values("object_angular_velocity_error") == [None]


def test_the_humans_errors(study):
    joints = np.random.default_rng(0).normal(size=(9, 55, 3))
    shift = np.outer(TIME**2, [0, 0, 1])[:, None]
    study.gt(frames=9, fps=FPS, human_joints=joints, human_vertices=joints[:, :7])
    study.pred(frames=9, human_joints=joints + shift, human_vertices=joints[:, :7] + 0.01 * np.array([3, 4, 0]))
    names = "mpjpe", "root_translation_error", "ra_mpjpe", "pa_mpjpe", "accel_error", "pve"
    mean = 1000 * np.mean(TIME**2)

    assert study.values(*(f"human_{name}" for name in names)) == pytest.approx([mean, mean, 0, 0, 2, 50], abs=1e-9)


def test_smpl_is_aligned_on_its_hips_and_follows_its_pelvis(study):
    true = np.tile(np.random.default_rng(0).random((24, 3)), (4, 1, 1))
    moved = true + 0.024 * np.outer(np.arange(24) == 0, [1, 0, 0])
    study.gt(human_joints=true, human_vertices=true[:, :5])
    study.pred(human_joints=moved)

    assert study.values("human_ra_mpjpe", "human_root_translation_error", "human_pve") == pytest.approx([1, 24, None])
    assert "it has 2 vertices, and the ground truth has 5" in study.score().trials[0].reason


@pytest.mark.parametrize("betas", [10, (130, 4)])
def test_parameters_score_as_the_vertices_that_the_smplx_package_makes(study, betas):
    torch, lbs = pytest.importorskip("torch"), pytest.importorskip("smplx.lbs")
    model, given = make_model(55, vertices=130), parameters(55, 130, betas=betas)
    shapes = np.broadcast_to(given["betas"], (130, given["betas"].shape[-1]))
    arrays = [shapes, given["poses"], model["v_template"], model["shapedirs"][..., : shapes.shape[1]]]
    arrays += [model["posedirs"].reshape(390, -1).T, model["J_regressor"], model["kintree_table"][0], model["weights"]]
    tensors = [torch.tensor(np.array(array, float)) for array in arrays]
    vertices, joints = (
        x.numpy() + given["trans"][:, None] for x in lbs.lbs(*tensors[:6], tensors[6].long(), tensors[7])
    )
    labels = {"contact": np.ones((130, 2, 1)), "left_hand": [1, 2], "right_hand": [125]}
    study.options["model"] = study.write("models", "SMPLX_NEUTRAL", model).parent
    study.gt(frames=130, **labels, **given | {"trans": given["trans"] + [0, 0.02, 0]})
    names = "human_pve", "human_mpjpe", "contact_gap", "penetration_depth"

    study.pred(frames=130, human_vertices=vertices, human_joints=joints)
    stored = study.values(*names)
    study.pred(frames=130, human_vertices=None, **given)

    assert stored[:2] == pytest.approx([20, 20], abs=1e-4)
    assert stored[3] > 0
    assert study.values(*names) == pytest.approx(stored, abs=1e-4)


def masks(*columns, rows=slice(20, 40)):
    images = np.zeros((len(columns), 60, 80), np.uint8)
    for image, span in zip(images, columns, strict=True):
        image[rows, slice(*span)] = 255
    return images


def test_mask_iou_counts_a_lost_frame_as_zero_and_skips_an_empty_one(study):
    # The cube's near face, 5 m away, covers columns 30 to 49.
    pose = np.column_stack([np.eye(3), [0, 0, 5.5]])
    study.gt(camera=CAMERA, camera_pose=pose, object_mask=masks((30, 50), (40, 60), (0, 0), (0, 0)))
    study.pred(frames=3, object_translation=[[0, 0, 0], [0, 0, 0], [99, 0, 0]])
    assert study.values("mask_iou") == pytest.approx([(1 + 1 / 3 + 0) / 3])

    study.gt("lost", camera=CAMERA, object_mask=masks(*[(0, 0)] * 4))
    study.gt("unseen", camera=CAMERA, object_mask=masks(*[(0, 0)] * 4))
    study.pred("unseen", object_translation=[[0, 0, -9]] * 4)
    run = study.score()
    assert (run.metrics["mask_iou"].value, run.metrics["mask_iou"].n) == (pytest.approx(2 / 9), 2)
    assert any("self-consistency" in note for note in run.notes)


def test_the_human_and_the_object_hide_each_other(study):
    # A slab over columns 40 to 59, in front of the cube and then behind it.
    slab = BOX.vertices * [0.2, 0.2, 0] + [0, -0.1, 1]
    seen = {"object_mask": masks((30, 40), (30, 50)), "human_mask": masks((40, 60), (50, 70))}
    study.gt(frames=2, camera=CAMERA, human_faces=BOX.faces, **seen)
    study.pred(frames=2, object_translation=[[0, 0, 5.5]] * 2, human_vertices=[slab, 10 * slab])

    assert study.values("mask_iou", "human_mask_iou") == pytest.approx([1, (1 + 1 / 2) / 2])


def test_reprojection_skips_what_is_not_visible_and_ends_behind_the_camera(study):
    keypoints = np.tile([[40.0, 30, 1], [43, 34, 0.5]], (5, 1, 1))
    keypoints[1, 0, 2], keypoints[2] = 0, np.nan
    joints = np.tile([[0.0, 1, 0], [0, 2, 0]], (5, 1, 1))
    joints[3, 0, 1] = -3
    looking_along_y = [[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 2]]
    study.gt(frames=5, camera=CAMERA, camera_pose=looking_along_y, keypoints=keypoints)
    study.pred(frames=5, human_joints=joints)

    assert study.values("reprojection_error", "reprojection_frame_coverage", "frame_coverage") == pytest.approx(
        [3.75, 0.6, 1]
    )
