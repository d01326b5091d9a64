"""What WHAM, GVHMR and TRAM write."""

import pickle

import numpy as np
import pytest
from body.native import (
    FRAMES,
    MODELS,
    SMPLX,
    VERTEX_MAP,
    assert_same_numbers,
    cameras,
    estimate,
    geometry,
    motion,
    plain_truth,
    rows,
)
from scipy.spatial.transform import Rotation

from vitruv.errors import SetupError

NAME, VIDEO = "P0_09_outdoor_walk", "09_outdoor_walk"
ALL = np.arange(FRAMES)
PERSON, CAMERAS = motion(0), cameras()
IN_CAMERA = estimate(PERSON)
IN_WORLD = estimate(motion(7, place=(5, 1, -3)), 1) | {"betas": IN_CAMERA["betas"]}
SPLITS = pytest.mark.parametrize("split", ["emdb-1", "emdb-2"])


def write_truths(native, plain, split):
    native.emdb(NAME, PERSON, CAMERAS, split)
    plain.gt(NAME, **plain_truth(PERSON, "female", CAMERAS if split == "emdb-1" else None))
    return (IN_CAMERA, "camera") if split == "emdb-1" else (IN_WORLD, "own_world")


def as_smpl(parameters, hands):
    poses = np.concatenate([parameters["poses"][:, :66], np.tile(np.r_[np.zeros(9), hands], (FRAMES, 1))], axis=1)
    posed = geometry(parameters | {"poses": poses}, model=SMPLX)
    return {"vertices": VERTEX_MAP @ posed["vertices"], "root_orient": posed["root_orient"]}


@SPLITS
def test_wham_equals_the_plain_layout(native, plain, split):
    scored, space = write_truths(native, plain, split)
    native.wham(NAME, (ALL, IN_CAMERA, IN_WORLD))
    plain.pred(NAME, **geometry(scored), space=space)

    run = assert_same_numbers(native, plain)

    meaningless = "w_mpjpe_100" if split == "emdb-1" else "ra_mpjpe"
    assert run.metrics[meaningless].value is None
    assert ("camera space" if split == "emdb-1" else "own origin and heading") in run.metrics[meaningless].reason


@SPLITS
def test_tram_equals_the_plain_layout(native, plain, split):
    _, space = write_truths(native, plain, split)
    to_world = cameras(3)
    to_world[:, :3, :3] = Rotation.random(FRAMES, random_state=0).as_matrix()
    native.tram(VIDEO, IN_CAMERA, to_world)
    plain.pred(NAME, **geometry(IN_CAMERA, matrices=to_world if split == "emdb-2" else None), space=space)

    assert not any("unscheduled" in warning for warning in assert_same_numbers(native, plain).warnings)


@SPLITS
def test_gvhmr_on_emdb_equals_the_plain_layout_with_relaxed_hands(native, plain, split):
    scored, space = write_truths(native, plain, split)
    native.gvhmr(NAME, IN_CAMERA, IN_WORLD)
    plain.pred(NAME, **as_smpl(scored, np.r_[SMPLX["hands_meanl"], SMPLX["hands_meanr"]]), space=space)
    plain.regressor(regressor := MODELS["neutral"]["J_regressor"])
    torch = pytest.importorskip("torch")
    native.options["regressor"] = native.folder / "regressor.pt"
    torch.save(torch.from_numpy(np.asfortranarray(regressor)), native.options["regressor"])

    assert_same_numbers(native, plain)


def test_gvhmr_on_3dpw_equals_the_plain_layout_with_flat_hands(native, plain):
    native.threedpw("walk_00", [PERSON], CAMERAS)
    native.gvhmr("walk_00", IN_CAMERA, IN_WORLD)
    plain.gt("walk_00_0", **plain_truth(PERSON, "male", CAMERAS))
    plain.pred("walk_00_0", **as_smpl(IN_CAMERA, np.zeros(90)))
    plain.regressor(regressor := np.load(native.options["regressor"]))
    torch = pytest.importorskip("torch")
    native.options["regressor"] = native.folder / "regressor.pt"
    lsp = [6, 5, 4, 1, 2, 3, 16, 15, 14, 11, 12, 13, 8, 10]
    torch.save(torch.from_numpy(regressor[lsp]).to_sparse(), native.options["regressor"])

    assert_same_numbers(native, plain)


@pytest.mark.parametrize("suffix", ["npy", "pkl"])
def test_the_vertex_map_also_takes_stored_vertices_and_stays_out_of_the_signature(native, plain, suffix):
    posed = geometry(IN_CAMERA | {"poses": np.tile(IN_CAMERA["poses"], 3)[:, :165]}, model=SMPLX)
    for side, vertices in ((native, posed["vertices"]), (plain, VERTEX_MAP @ posed["vertices"])):
        side.gt(**PERSON)
        side.pred(joints=posed["joints"][:, :24], vertices=vertices)
    np.save(native.folder / "map.npy", VERTEX_MAP)
    (native.folder / "map.pkl").write_bytes(pickle.dumps({"matrix": VERTEX_MAP}))
    native.options["vertex_map"] = native.folder / f"map.{suffix}"

    assert assert_same_numbers(native, plain).signature == plain.score().signature


def test_smplx_is_never_scored_as_smpl(native):
    native.emdb(NAME, PERSON, CAMERAS)
    native.gvhmr(NAME, IN_CAMERA)
    np.save(small := native.folder / "small.npy", VERTEX_MAP[:50])
    np.save(transposed := native.folder / "transposed.npy", VERTEX_MAP.T)

    with pytest.raises(SetupError, match=r"Give --vertex-map .* and --regressor"):
        native.score()
    native.regressor(MODELS["neutral"]["J_regressor"])
    for path, message in (
        (None, "Give --vertex-map"),
        (small, r"\(50, 75\), not \(60, 75\)"),
        (transposed, "transpos"),
    ):
        with pytest.raises(SetupError, match=message):
            native.score(vertex_map=path)


@pytest.mark.parametrize("space", ["camera", "world"])
def test_a_methods_files_are_read_against_a_plain_ground_truth_too(native, plain, space):
    for side in (native, plain):
        side.gt(**PERSON, space=space)
    native.wham("a", (ALL, IN_CAMERA, IN_WORLD))
    plain.pred(**IN_CAMERA if space == "camera" else IN_WORLD | {"space": "own_world"})

    assert_same_numbers(native, plain)


def test_a_bad_file_is_a_failed_case_with_its_reason(native):
    expected = {
        "cut": "damaged or cut short",
        "list": "a dict of tracks",
        "unordered": "rising order",
        "short": "`trans_world` has shape (2, 3)",
        "empty": "0 tracks",
        "text": "not a readable pickle",
        "nocamera": "needs its camera too",
        "nan": "not finite at frame 9",
        "absent": "no prediction",
    }
    for name in expected:
        native.emdb(f"P0_{name}", PERSON, CAMERAS, "emdb-2")
    track = ALL, IN_CAMERA, IN_WORLD
    (path := native.wham("cut", track)).write_bytes(path.read_bytes()[:9000])
    native.wham("list").write_bytes(pickle.dumps([]))
    native.wham("unordered", track, frame_ids=ALL[::-1])
    native.wham("short", track, trans_world=np.zeros((2, 3)))
    native.wham("empty")
    native.place("pred", "text", "hmr4d_results.pt").write_text("version https://git-lfs")
    native.tram("nocamera", IN_CAMERA)
    native.tram("nan", IN_CAMERA, np.where(ALL[:, None, None] == 9, np.inf, CAMERAS))

    for trials in (native.score().trials, native.check().trials):
        assert {t.case[3:]: expected[t.case[3:]] in t.reason or t.reason for t in trials} == dict.fromkeys(
            expected, True
        )


def test_two_predictions_for_one_case_stop_the_run(native):
    native.emdb(NAME, PERSON, CAMERAS)
    native.tram(VIDEO, IN_CAMERA)
    native.pred(NAME, **IN_CAMERA)

    with pytest.raises(SetupError, match="are both predictions"):
        native.score()


def test_a_video_at_another_rate_fails(native):
    native.emdb(NAME, PERSON, CAMERAS)
    native.tram(VIDEO, rows(IN_CAMERA, ALL.repeat(2)))

    assert "probably at 60 fps, not 30" in native.score().failed[0].reason


def test_a_run_resumes_until_the_methods_file_changes(native):
    native.emdb(NAME, PERSON, CAMERAS)
    native.wham(NAME, (ALL, IN_CAMERA))
    first, again = (native.score(out=native.folder / "run") for _ in range(2))
    native.wham(NAME, (ALL, estimate(PERSON, noise=0.2)))
    changed = native.score(out=native.folder / "run")

    assert (first.reused, again.reused, changed.reused) == (0, 1, 0)
    assert changed.metrics["pa_mpjpe"].value != again.metrics["pa_mpjpe"].value == first.metrics["pa_mpjpe"].value


@pytest.mark.parametrize(
    ("method", "up", "is_level"), [("wham", "y", True), ("wham", "z", False), ("tram", "y", False)]
)
def test_foot_sliding_needs_the_same_axis_up(native, method, up, is_level):
    native.gt(**PERSON, foot_contact=np.ones((FRAMES, 2)), foot_joints=[10, 11], up_axis=up)
    native.wham("a", (ALL, IN_CAMERA)) if method == "wham" else native.tram("a", IN_CAMERA, CAMERAS)

    found = native.score().metrics["foot_slide"]

    assert found.value > 0 if is_level else found.value is None and "`up_axis`" in found.reason


def test_a_short_name_that_fits_two_participants_stops_the_run(native):
    for name in ("P0_walk", "P1_walk"):
        native.emdb(name, PERSON, CAMERAS)
    native.tram("walk", IN_CAMERA)

    with pytest.raises(SetupError, match="may be of P0_walk or of P1_walk"):
        native.score()
