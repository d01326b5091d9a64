"""Bad predictions, bad set-ups, resuming and previews."""

import dataclasses
import json
from contextlib import ExitStack

import numpy as np
import pytest
from interaction.scenes import CUBE, about_z, box, cabinet, joint, link, obj, robot, solid

import vitruv
from vitruv.errors import SetupError
from vitruv.geometry.meshes import BOX
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.workers import no_progress
from vitruv.harness.running.plan import make_plan, parse_options
from vitruv.harness.running.reading import having_read, score_trials
from vitruv.protocols.interaction.protocol import Interaction

LABELS = {"contact": np.ones((4, 2, 1), np.int8), "left_hand": [0], "right_hand": [1]}
GROUND = {"ground": [0, 0, 1, 9], "supported": np.ones((4, 2), bool)}
INVALID = {
    "no human vertices, as other predictions do": {"human_vertices": None},
    "with its URDF and `object_scale`, the object is 0.001 m long": {"object_scale": 1e-3},
    "a single point, such as all zeros, in every frame": {"human_vertices": np.zeros((4, 2, 3))},
    "`object_rotation` is zeros": {"object_rotation": np.zeros((4, 3, 3))},
    "lacks `object_rotation`": {"object_rotation": None},
    "5 frames, and the case only 4": {"frames": 5},
    "`object_translation` has shape (3, 3)": {"object_translation": np.zeros((3, 3))},
    "`joint_state` has shape (4, 1)": {"joints": 1},
    "names vertex 1": {"human_vertices": np.zeros((4, 1, 3))},
    "`object_scale` is 0": {"object_scale": 0},
    "`object_scale` is nan": {"object_scale": np.nan},
    "not a rotation at frame 0": {"object_rotation": 2 * about_z([0] * 4)},
    "only true and false": {"contact": np.full((4, 2, 1), 0.7)},
    "`contact` has shape": {"contact": np.ones((4, 2, 2), bool)},
    "`surface_points` has shape": {"surface_points": np.ones((4, 2))},
    "not numbers": {"human_vertices": np.array([None])},
    "at 60 fps": {"fps": 60},
}


@pytest.mark.parametrize("reason", INVALID)
def test_a_misshapen_prediction_is_a_miss_everywhere(study, reason):
    for name in "ab":
        study.gt(name, fps=30, **LABELS, **GROUND)
    study.pred("a", contact=LABELS["contact"])
    study.pred("b", **INVALID[reason])

    run = study.score()

    assert run.trials[1].status == "invalid"
    assert reason in run.trials[1].reason
    assert study.check().trials == run.trials
    names = "coverage", "contact_f1", "penetration_incidence", "human_float_incidence", "label_coverage"
    assert [run.metrics[name].value for name in names] == [0.5, 50, 50, 50, 1]


def test_claims_of_contact_that_only_some_predictions_lack_are_a_stated_fault(study):
    for name in "ab":
        study.gt(name, **LABELS)
    study.pred("a", contact=LABELS["contact"])
    study.pred("b")

    assert [trial.reason for trial in study.score().trials] == ["", "it has no `contact`, as other predictions do"]


def test_damage_after_the_valid_prefix_still_shows(study):
    vertices = np.full((70, 500, 3), 7.0)
    study.gt(frames=70)
    path = study.pred(frames=70, human_vertices=vertices, object_translation=[[0, 0, 0]] + [[np.nan] * 3] * 69)
    path.write_bytes(path.read_bytes().replace(np.float64(7).tobytes(), np.float64(6).tobytes(), 1))

    assert study.score().trials[0].status == "invalid"


@pytest.mark.parametrize("key", ["human_vertices", "object_translation", "joint_state", "human_joints"])
@pytest.mark.parametrize("scale", [1e-2, 2])
def test_huge_numbers_give_huge_errors_and_no_crash(study, key, scale):
    view = {"camera": np.eye(3), "object_mask": np.ones((4, 5, 5), bool), "keypoints": np.ones((4, 2, 2))}
    labels = LABELS | {"contact": np.tile([1, 0, 0], (4, 2, 1))}
    human = {"human_joints": np.tile(np.eye(2, 3), (4, 1, 1))}
    human["human_vertices"] = human["human_joints"]
    study.gt(urdf=cabinet(), joints=2, fps=10_000, **labels, **GROUND, **view, **human)
    shape = {"object_translation": (4, 3), "joint_state": (4, 2)}.get(key, (4, 2, 3))
    study.pred(joints=2, object_scale=scale, **human | {key: np.random.default_rng(0).uniform(-3e38, 3e38, shape)})

    assert max(study.values("human_pve", "human_mpjpe", "object_add")) > 1e30


def test_what_has_no_inputs_is_unavailable_with_a_reason(study):
    study.gt(object_rotation=None, object_translation=None, joint_state=None)
    study.pred()

    metrics = study.score().metrics

    known = {name for name, metric in metrics.items() if metric.value is not None}
    penetration = {f"penetration_{name}" for name in ("audited", "incidence", "depth", "depth_upper", "undecided")}
    assert known == {"coverage", "frame_coverage", *penetration}
    assert all(
        "ground truth" in metrics[name].reason for name in metrics.keys() - known - {"penetration_depth_conditional"}
    )


def test_a_hand_that_never_touches_needs_no_vertices(study):
    study.gt(contact=np.tile([[-1], [1]], (4, 1, 1)), left_hand=[], right_hand=[0])
    study.pred(human_vertices=[[[0, 0, 0.75]]] * 4)

    assert study.values("contact_gap", "label_coverage") == [250, 0.5]


def test_precision_needs_a_predicted_set_and_independent_labels(study):
    study.gt(**LABELS)
    study.pred()
    assert study.score().metrics["contact_f1"].reason == "no prediction has `contact`"

    study.pred(contact=LABELS["contact"])
    (study.folder / "pred/method.toml").write_text('contact_provenance = "human_reviewed"')
    assert "not a prediction" in study.score().metrics["contact_f1"].reason

    study.describe(contact_provenance="input")
    run = study.score()
    assert "independent labels" in run.metrics["contact_f1"].reason
    assert any("input consistency" in note for note in run.notes)


EMPTY_BASE = robot(link("base"), link("a", box()), joint("fixed", "base", "a"))
BROKEN = {
    "lacks `left_hand`": LABELS | {"left_hand": None},
    "should hold indices": LABELS | {"left_hand": [True, False]},
    "only 1, 0 and -1": LABELS | {"contact": np.full((4, 2, 1), 255, np.uint8)},
    "'base', which has no geometry": LABELS | {"urdf": EMPTY_BASE, "contact": np.ones((4, 2, 2))},
    "lacks `supported`": GROUND | {"supported": None},
    "has length 9.8": GROUND | {"ground": [0, 0, 9.8, 0]},
    "lacks `object_translation`": {"object_translation": None},
    "not finite at frame 0": {"object_translation": np.full((4, 3), np.nan)},
    "its human is not finite at frame 0": {"human_vertices": np.full((4, 2, 3), np.nan)},
    "a single point": {"human_vertices": np.zeros((4, 2, 3))},
    "object is 300 m long. Its lengths should be in m, and look like cm or mm": {
        "urdf": robot(link("a", box([300] * 3)))
    },
    "lacks `camera`": {"keypoints": np.ones((4, 2, 2))},
    "`camera` should be": {"keypoints": np.ones((4, 2, 2)), "camera": np.tri(3)},
    "lacks `human_faces`": {"human_mask": np.ones((4, 2, 2), bool), "camera": np.eye(3)},
    "soft or several values": {"object_mask": np.full((4, 2, 2), 0.5), "camera": np.eye(3)},
    "has movable joints": {"urdf": cabinet(), "joints": 2, "entry": {"symmetries_discrete": [np.eye(4).tolist()]}},
    "case number 1: .*a symmetry axis is zero": {
        "entry": {"symmetries_continuous": [dict.fromkeys(["axis", "offset"], (0, 0, 0))]}
    },
    "unknown key `cases.symmetries_continous`": {"entry": {"symmetries_continous": []}},
    "does not exist": {"urdf": CUBE.replace("<box", '<mesh filename="gone.obj"')},
}


@pytest.mark.parametrize("message", BROKEN)
def test_broken_ground_truth_stops_the_run(study, message):
    study.gt(**BROKEN[message])
    study.pred()

    with pytest.raises(SetupError, match=message):
        study.score()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"contact_provenance": None}, "no `contact_provenance`"),
        ({"settings": {"contact_treshold": 1}}, "Did you mean `contact_threshold`"),
        ({"contact_threshold": 1}, "unknown key `contact_threshold`"),
        ({"cases": [{"id": "a", "urdf": "a.urdf"}] * 2}, "'a' twice"),
        ({"cases": [{"id": "b", "urdf": "a.urdf"}]}, "'b' has no .npz"),
    ],
)
def test_a_broken_manifest_stops_the_run(study, keys, message):
    study.gt(**LABELS)
    study.pred()
    study.describe(**keys)

    with pytest.raises(SetupError, match=message):
        study.score()


def test_parameters_without_a_model_stop_the_run(study):
    study.gt()
    study.pred(human_vertices=None, poses=np.zeros((4, 165)), trans=np.zeros((4, 3)), betas=np.zeros(10))

    with pytest.raises(SetupError, match="SMPLX_NEUTRAL"):
        study.score()


def test_the_signature_and_resuming_follow_the_values_and_not_the_bytes(study, tmp_path):
    def rerun():
        run = study.score(out=tmp_path / "run", replace=True)
        return run.signature, run.reused, run.metrics["penetration_depth"].value

    study.gt()
    study.pred(human_vertices=np.zeros((4, 1, 3)))
    signature, _, depth = rerun()
    study.gt(urdf=f"<!-- saved again -->{CUBE}", entry={"note": "mine"}, object_translation=np.zeros((4, 3), "f4"))
    assert (depth, rerun()) == (500, (signature, 1, 500))

    study.gt(urdf=robot(link("cube", box((2, 2, 2)))))
    larger = rerun()
    study.describe(settings={"penetration_tolerance": 0.5})
    assert larger[1:] == rerun()[1:] == (0, 1000)
    assert len({signature, larger[0], rerun()[0]}) == 3


def test_a_changed_mesh_is_scored_again(study, tmp_path):
    study.gt(urdf=robot(link("cube", solid('<mesh filename="cube.obj"/>'))))
    study.pred(human_vertices=np.zeros((4, 1, 3)))
    runs = []
    for side in (1, 2):
        (study.folder / "gt/cube.obj").write_text(obj(side * (BOX.vertices - 0.5), BOX.faces))
        runs.append(study.score(out=tmp_path / "run", replace=True))

    assert [run.metrics["penetration_depth"].value for run in runs] == [500, 1000]
    assert runs[0].signature != runs[1].signature


def test_the_example_scores_alike_with_any_number_of_jobs(cli, tmp_path):
    assert cli("example", "interaction", tmp_path / "x", "--cases", 4).code == 0
    runs = [vitruv.score("interaction", gt=tmp_path / "x/gt", pred=tmp_path / "x/pred", jobs=jobs) for jobs in (1, 2)]

    assert runs[0].metrics == runs[1].metrics
    assert 0 < runs[0].metrics["contact_gap"].value < 30


def previews(study):
    with ExitStack() as cleanup:
        plan = make_plan(Interaction, parse_options(Interaction, study.options), Findings(), no_progress, cleanup)
        for trial in plan.trials:
            (record,) = score_trials(plan.protocol, [trial]) if trial.files else [vitruv.harness.Record()]
            with having_read(plan.protocol, trial):
                yield plan.protocol.preview(trial, record)


def test_a_preview_shows_the_valid_frames_and_stays_small(study):
    vertices = np.arange(200.0)[:, None, None] + np.eye(300, 3) / 2
    for name in ("early", "garbled", "lost"):
        study.gt(name, cabinet(), frames=200, joint_state=np.full((200, 2), 0.5), human_vertices=vertices)
    study.pred("early", frames=200, joints=2, human_vertices=np.where(vertices < 100, vertices, np.nan))
    study.pred("garbled", frames=3)

    (playback, revolute, prismatic), *failed = previews(study)

    drawn = playback.tracks[1].placed()[:, -1, 0]
    np.testing.assert_allclose(drawn, [frame if frame < 100 else np.nan for frame in playback.frames], atol=1e-3)
    assert [(series.y[0], series.y[-1]) for series in prismatic.series] == [(50, 50), (0, None)]
    assert len(json.dumps([dataclasses.asdict(panel) for panel in (playback, revolute, prismatic)])) < 100_000
    assert [{track.role for track in panels[0].tracks} for panels in failed] == [{"truth"}] * 2
