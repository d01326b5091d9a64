"""Partial predictions, skipped frames, three scales, open meshes, volume, and the usual slips."""

import numpy as np
import pytest
from interaction.scenes import at_rest, box, cabinet, joint, link, obj, robot, solid

import vitruv
from vitruv.errors import SetupError
from vitruv.geometry.meshes import BOX

NO_OBJECT = dict.fromkeys(at_rest(1))
JOINTS = np.tile(np.eye(3), (4, 1, 1))


def test_each_metric_needs_only_its_own_part(study):
    study.gt(human_joints=JOINTS, human_vertices=JOINTS)
    names = "human_mpjpe", "human_pve", "object_add", "penetration_incidence", "coverage"

    study.pred(human_vertices=None, human_joints=JOINTS + np.array([0, 0, 0.01]), **NO_OBJECT)
    assert study.values(*names) == pytest.approx([10, None, None, None, 1])
    study.pred(human_vertices=None, object_translation=np.tile([0, 0, 0.02], (4, 1)))
    assert study.values(*names) == pytest.approx([None, None, 20, None, 1])
    assert study.score().metrics["penetration_incidence"].reason == "no prediction has the human vertices"


def test_gaps_cost_coverage_and_no_derivative_spans_one(study):
    path = np.outer(np.arange(9), [0.1, 0, 0])  # 1 m/s
    true = np.zeros((9, 3))
    true[8] = np.nan
    study.gt(frames=9, fps=10, valid=np.arange(9) < 8, object_translation=true)
    kept = [1, 2, 5, 6, 7, 8]
    rotations = at_rest(6)["object_rotation"]
    rotations[4] = 0
    study.pred(frames=6, frame_ids=kept, object_translation=path[kept], object_rotation=rotations)

    names = (
        "frame_coverage",
        "penetration_incidence",
        "object_velocity_error",
        "object_accel_error",
        "object_drift_rate",
    )
    assert study.values(*names) == pytest.approx([0.5, 50, 1, None, 1000])
    assert study.score().trials == study.check().trials


def test_three_scales_stretch_a_door_before_it_turns(study):
    door = robot(link("base"), link("door", box(xyz=(0.5, 0, 0))), joint("revolute", "base", "door", (1, 0, 0)))
    study.gt(urdf=door, joints=1, contact=np.tile([[0, 1], [-1, -1]], (4, 1, 1)), left_hand=[0], right_hand=[])
    # The hinge is now at x = 2, and the door, 2 long and 1 thick, points along y.
    hand_and_foot = np.tile([[2, 2.25, 0], [2, 1, 0.1]], (4, 1, 1))
    study.pred(joint_state=np.full((4, 1), np.pi / 2), object_scale=[2, 1, 3], human_vertices=hand_and_foot)

    assert study.values("contact_gap", "penetration_depth", "object_scale_error") == pytest.approx([250, 500, 100])


def test_a_mesh_with_flipped_faces_needs_the_vote_and_an_absent_piece_is_named(study):
    pieces = solid('<mesh filename="cube.obj"/>'), solid('<mesh filename="never.obj"/>')
    study.gt(urdf=robot(link("cube", *pieces)))
    (study.folder / "gt/cube.obj").write_text(obj(BOX.vertices, [*BOX.faces[:3, ::-1], *BOX.faces[3:]]))
    study.pred(human_vertices=np.full((4, 1, 3), 0.25))
    assert study.values("penetration_audited", "penetration_depth") == [0, None]

    study.describe(settings={"inside": "vote"})
    run = study.score()

    assert run.metrics["penetration_depth"].value == 250
    assert run.details["inside"]["a.urdf"] == {"rule": "vote", "unresolved": 0, "passed": True}
    assert "never.obj" in run.warnings[0]


@pytest.mark.parametrize(("pitch", "volume"), [(0.025, 200_000), (0.5, None)])
def test_the_volume_is_given_only_if_half_the_pitch_agrees(study, pitch, volume):
    study.gt(human_faces=BOX.faces)
    study.pred(human_vertices=np.tile(BOX.vertices + np.array([0.3, -0.5, -0.5]), (4, 1, 1)))
    study.describe(settings={"volume_pitch": pitch})

    assert study.values("penetration_volume") == pytest.approx([volume])


def test_an_open_human_has_no_volume(study):
    study.gt(human_faces=BOX.faces[2:])
    study.pred(human_vertices=np.tile(BOX.vertices, (4, 1, 1)))
    study.describe(settings={"volume_pitch": 0.1})

    run = study.score()

    assert (run.metrics["penetration_volume"].value, "4 edges that are open" in run.warnings[0]) == (None, True)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interaction")
    vitruv.harness.contract.registry.find_protocol("interaction").example.write(folder, 4, {"pred": 1.0})
    return folder


HUMAN = ("human_vertices", "human_joints")


@pytest.mark.parametrize(
    ("keys", "slip", "words"),
    [
        ((), None, None),
        ((*HUMAN, "object_translation"), lambda a: a * 1000, "if it were in millimetres"),
        (HUMAN, lambda a: a[..., [0, 2, 1]] * [1, -1, 1], "if z were up"),
        (("joint_state",), np.degrees, "if it were in degrees"),
        (("object_rotation",), lambda a: a.swapaxes(1, 2), "transposed"),
        (("joint_state",), lambda a: np.r_[a[:10], a[:-10]], "frames before"),
    ],
)
def test_a_slip_is_named_and_clean_data_is_not_doubted(example, keys, slip, words):
    with vitruv.Evaluator("interaction", gt=example / "gt") as evaluator:
        for path in (example / "pred").iterdir():
            arrays = dict(np.load(path))
            evaluator.add(path.stem, **arrays | {key: slip(arrays[key]) for key in keys})
        run = evaluator.result()

    if words:
        assert any(words in doubt for doubt in run.doubts), run.warnings
    else:
        from_files = vitruv.score("interaction", gt=example / "gt", pred=example / "pred")
        assert (run.warnings, run.signature, run.scalars()) == ([], from_files.signature, from_files.scalars())


def test_millimetres_are_named_with_no_true_pose_to_compare_with(study):
    study.gt(urdf=cabinet(), **NO_OBJECT)
    study.pred(joint_state=np.full((4, 2), 45), human_vertices=1700 * JOINTS, frame_id=np.arange(4))

    run = study.score()

    assert ["millimetres" in run.doubts[0], "not degrees" in run.doubts[1]] == [True, True]
    assert any("`frame_id` is ignored" in warning for warning in run.warnings)


@pytest.mark.parametrize(
    ("factor", "words"), [(1000, "look like mm"), (100, "look like cm"), (0.001, "should be in m")]
)
def test_a_human_of_an_impossible_size_gains_nothing_and_keeps_its_error(study, factor, words):
    body = np.tile(np.linspace([1, 1, 0.3], [1, 1, 2], 48), (4, 1, 1))
    study.gt(human_vertices=body, ground=[0, 0, 1, 0], supported=np.ones((4, 2), bool))
    study.pred(human_vertices=factor * body * [1, 1, -1])

    run = study.score()

    names = "penetration_incidence", "human_float_incidence", "penetration_depth", "human_sink_depth"
    assert [run.metrics[name].value for name in names] == [100, 100, None, None]
    error = np.linalg.norm(factor * body * [1, 1, -1] - body, axis=2).mean()
    assert run.metrics["human_pve"].value == pytest.approx(1000 * error)
    assert words in run.trials[0].reason


def test_a_few_stray_vertices_leave_a_human_scored(study):
    body = np.tile(np.linspace([0, 0, 0.4], [0, 0, 2], 24), (4, 1, 1))
    body[:, -3:] = 1000
    study.gt()
    study.pred(human_vertices=body)

    assert study.values("penetration_depth") == pytest.approx([100])


def test_a_shape_that_does_not_fit_the_object_raises_at_add(study):
    study.gt(urdf=cabinet(), joints=2)

    with vitruv.Evaluator("interaction", gt=study.folder / "gt") as evaluator, pytest.raises(SetupError, match="4, 2"):
        evaluator.add("a", **at_rest(4, joints=3))


@pytest.mark.parametrize("points", [None, np.full((3, 3), np.nan)])
def test_leaving_out_a_shape_that_others_have_is_a_fault(study, points):
    for name, own in (("a", np.eye(3)), ("b", points)):
        study.gt(name, surface_points=np.eye(3))
        study.pred(name, surface_points=own)

    assert ["surface_points" in trial.reason for trial in study.score().trials] == [False, True]


def test_each_category_gets_its_own_figures(study):
    for name, shift in (("door", 0.01), ("lid", 0.03)):
        study.gt(name, entry={"category": name})
        study.pred(name, object_translation=np.tile([shift, 0, 0], (4, 1)))

    groups = study.score().metrics["object_add"].groups

    assert {name: group.value for name, group in groups.items()} == pytest.approx({"door": 10, "lid": 30})
