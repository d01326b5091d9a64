"""4D-Humans, WHAM without a model, SAM-Body4D, and ARCTIC's full body."""

import json
import shutil

import numpy as np
import pytest
from body.native import (
    FRAMES,
    H36M,
    SMPLX,
    assert_same_numbers,
    cameras,
    estimate,
    geometry,
    motion,
    plain_truth,
)
from scipy.spatial.transform import Rotation

from vitruv.errors import SetupError
from vitruv.things.parameters import PARTS

PEOPLE, CAMERAS = [motion(0, (-1, 0, 4)), motion(1, (1, 0, 5))], cameras()


def write_4d_humans(native, estimates, hidden):
    frames = {}
    for time in range(FRAMES):
        frame = frames[f"img/{time + 1:06d}.jpg"] = {
            "time": time,
            "tid": [],
            "tracked_time": [],
            "smpl": [],
            "camera": [],
        }
        for number, person in reversed(list(enumerate(estimates))):
            turns = Rotation.from_rotvec(person["poses"][time].reshape(24, 3)).as_matrix()
            frame["tid"].append(7 - number)
            frame["tracked_time"].append(int((number, time) == hidden))
            frame["smpl"].append({"global_orient": turns[:1], "body_pose": turns[1:], "betas": person["betas"][time]})
            frame["camera"].append(person["trans"][time] * [1, 1, 19])
    pytest.importorskip("joblib").dump(frames, native.place("pred", "results", "demo_park.pkl"), compress=3)


def test_4d_humans_follows_each_person_and_gives_only_aligned_errors(native, plain):
    native.threedpw("park", PEOPLE, CAMERAS)
    plain.regressor(H36M)
    estimates = [estimate(person, noise=0.02) for person in PEOPLE]
    write_4d_humans(native, estimates, hidden=(1, 9))
    for number, gender in enumerate(("male", "female")):
        seen = np.delete(np.arange(FRAMES), [9] if number else [])
        plain.gt(f"park_{number}", **plain_truth(PEOPLE[number], gender, CAMERAS))
        plain.pred(f"park_{number}", vertices=geometry(estimates[number])["vertices"][seen], frame_ids=seen)

    run, expected = native.score(), plain.score().scalars()

    for name in ("ra_mpjpe", "pa_mpjpe", "ra_pve", "ra_accel_error", "frame_coverage"):
        assert run.scalars()[name] == pytest.approx(expected[name], rel=1e-4)
    assert [track["ids"] for track in run.details["tracks"]] == [["7"], ["6"]]
    for name in ("camera_mpjpe", "camera_pve", "root_translation_error", "camera_accel_error"):
        assert "fixed focal length" in run.metrics[name].reason


@pytest.mark.parametrize(
    "content",
    [[1], {"a": {"time": 0}}, {"a": {"time": 0, "tid": [1], "tracked_time": [0], "smpl": [{}], "camera": [0]}}],
)
def test_another_pickle_named_like_4d_humans_is_invalid(native, content):
    native.threedpw("park", PEOPLE[:1], CAMERAS)
    pytest.importorskip("joblib").dump(content, native.place("pred", "demo_park.pkl"))

    assert native.score().trials[0].status == "invalid"


def test_whams_own_vertices_need_no_model(native, plain):
    predicted = geometry(estimate(PEOPLE[0]))
    for study in (native, plain):
        study.gt("park", **plain_truth(PEOPLE[0], "male", CAMERAS))
        del study.options["model"]
    native.wham("park", (np.arange(FRAMES), estimate(PEOPLE[0])), verts=predicted["vertices"])
    plain.pred("park", **predicted)

    with pytest.raises(SetupError, match="or give --regressor"):
        native.score()
    for study in (native, plain):
        study.regressor(H36M)
    assert_same_numbers(native, plain)


def test_sam_body4ds_meshes_are_refused_with_the_remedy(study):
    study.gt(**plain_truth(PEOPLE[0], "male", CAMERAS))
    (folder := study.options["pred"] / "a" / "1").mkdir(parents=True)
    (folder / "00000.ply").write_text("ply")

    with pytest.raises(SetupError, match="pred_keypoints_3d"):
        study.score()


def write_arctic(native, offset=2):
    """Returns the world poses of the case's frames, and the model with the subject's template."""
    rng, length = np.random.default_rng(0), 26
    poses, trans = rng.normal(0, 0.3, (length, 165)), rng.normal(0, 0.02, (length, 3))
    parts = np.split(poses, 3 * np.cumsum(list(PARTS["smplx"].values()))[:-1], axis=1)
    np.save(
        native.place("gt/raw_seqs/s05/box_use_01.smplx.npy"),
        dict(zip(PARTS["smplx"], parts, strict=True), transl=trans),
    )
    ego = cameras(1, length)
    np.save(
        native.place("gt/raw_seqs/s05/box_use_01.egocam.dist.npy"),
        {"R_k_cam_np": ego[:, :3, :3], "T_k_cam_np": ego[:, :3, 3:]},
    )
    template = SMPLX["v_template"] * 1.1 + 0.2
    native.place("gt/meta/subject_vtemplates/s05.obj").write_text("".join(f"v {x} {y} {z}\n" for x, y, z in template))
    misc = {"s05": {"gender": "neutral", "ioi_offset": offset, "world2cam": cameras(2, 8).tolist()}}
    native.place("gt/meta/misc.json").write_text(json.dumps(misc))
    for setup in ("p1", "p2"):
        native.place(f"gt/splits_json/protocol_{setup}.json").write_text('{"val": ["s05/box_use_01"]}')
    given = {"poses": poses[8:14], "trans": trans[8:14], "betas": np.zeros(10)}
    return given, SMPLX | {"v_template": template}, ego[8:14]


@pytest.mark.parametrize(("split", "suffix", "cases"), [("p1", "_3", 8), ("p2", "_0", 1), ("world", "", 1)])
def test_arctics_body_is_the_posed_template_seen_from_the_view(native, split, suffix, cases):
    given, model, ego = write_arctic(native)
    view = {"p1": np.tile(cameras(2, 8)[2], (6, 1, 1)), "p2": ego, "world": None}[split]
    native.pred(f"s05_box_use_01{suffix}", **geometry(given, matrices=view, model=model))

    run = native.score(split=f"arctic-{split}-val")

    space = "world" if split == "world" else "camera"
    errors = [run.scalars()[name] for name in (f"{space}_mpjpe", f"{space}_pve", "root_orientation_error")]
    assert errors == pytest.approx([0, 0, 0], abs=1e-3)
    assert (run.scalars()["coverage"], run.trials[0].cluster) == (1 / cases, "box")


@pytest.mark.parametrize(
    ("lost", "words"), [("splits_json", "arctic_data/data"), ("meta", "misc.json"), ("raw_seqs", "smplx.npy")]
)
def test_a_part_of_arctic_that_is_absent_is_named(native, lost, words):
    write_arctic(native)
    native.pred(joints=np.ones((6, 55, 3)))
    shutil.rmtree(native.folder / "gt" / lost)

    with pytest.raises(SetupError, match=words):
        native.score(split="arctic-p2-val")
