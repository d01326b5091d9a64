import numpy as np
import pytest

from vitruv.geometry.meshes import BOX

JOINT_ERRORS = ("origin_error", "axis_error", "direction_error", "state_error")


def test_a_missing_video_fails_every_test_and_is_in_no_error(data):
    data.video("oven/a", [0], origin=[0.25, 0, -2])
    data.truth("oven/b")

    found = data.values("origin_error", "acc_rpoads", "coverage", "frame_coverage", "state_coverage")

    assert found == pytest.approx([0.25, 50, 0.5, 0.25, 0.25])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "1 of 4 meshes are missing"),
        ("", "empty"),
        ("v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3", "not finite"),
        ("v 0.1 0.2 0.3\nv 0.2 0.4 0.6\nv 0.3 0.6 0.9\nf 1 2 3", "no area"),
        ("v 0 0 0\nf 1 2 3", "index"),
    ],
)
def test_a_bad_mesh_costs_its_own_frame_and_side(data, text, reason):
    path = data.video(angles=(0, 1, 2)) / "00000_obj.obj"
    path.unlink() if text is None else path.write_text(text)

    run = data.score(out=data.root / "run")

    names = "scale_error", "acc_scale", "acc_cd_part", "acc_oads", "frame_coverage", "coverage"
    assert [run.metrics[name].value for name in names] == pytest.approx([0, 50, 100, 100, 0.5, 1])
    assert reason in (data.root / "run/cases.csv").read_text()


@pytest.mark.parametrize(
    ("joint", "lost"),
    [
        ({"origin": -1}, JOINT_ERRORS),
        ({"origin": [0, None, 0]}, ["origin_error"]),
        ({"origin": [0, 10**400, 0]}, ["origin_error"]),
        ({"axis": [0, 0, 0]}, ["axis_error", "direction_error"]),
        ({"axis": [[0, 1, 0]]}, ["axis_error", "direction_error"]),
        ({"motion_state": [0, 0]}, ["state_error"]),
        ({"motion_state": [np.inf]}, ["state_error"]),
        ({"motion_state": "0"}, ["state_error"]),
    ],
)
def test_a_bad_joint_loses_only_what_rests_on_it(data, joint, lost):
    data.video(angles=[0], **joint)

    *errors, shape, coverage = data.values(*JOINT_ERRORS, "acc_rp", "coverage")

    assert (errors, shape, coverage) == ([None if name in lost else 0 for name in JOINT_ERRORS], 100, 0)


@pytest.mark.parametrize(("state", "share"), [([None, 0, 1], 2 / 3), ([0, 0], 2 / 3), ([0, np.nan, 1], 0), ([0], 0)])
def test_a_lost_state_costs_its_frame_or_all_if_it_is_the_closed_one(data, state, share):
    data.video(motion_state=state)

    assert data.values("state_coverage") == [pytest.approx(share)]


@pytest.mark.parametrize(("written", "read"), [("ditto", "cubeopt"), ("cubeopt", "ditto")])
def test_the_two_layouts_with_the_same_file_names_are_told_apart_in_a_warning(data, written, read):
    data.video(angles=(0, 1, 2), method=written)

    assert any(f"does not suit --method {read}" in text for text in data.score(method=read).warnings)


@pytest.mark.parametrize("scale", [1e-60, 1e30])
def test_a_mesh_of_absurd_size_is_scored_like_any_other(data, scale):
    data.video(angles=[0], move=lambda slab: slab * scale)

    assert data.values("scale_error", "acc_scale") == [1, 0]


def test_a_dense_flat_mesh_has_released_figures(data):
    square = np.random.default_rng(0).random((10_002, 3)) * [1, 1, 0]
    data.mesh(data.video(angles=[0]) / "00000_obj.obj", square, np.arange(10_002).reshape(-1, 3))

    plain, released = data.values("scale_error", "scale_error_released")

    assert released == pytest.approx(plain)


@pytest.mark.parametrize("file", ["MeshCorrect/00002.obj", "PartMeshCorrect/00000_part.obj", "gt_axis_origin.json"])
@pytest.mark.parametrize("text", [None, "{}"])
def test_broken_ground_truth_stops_the_run(cli, data, file, text):
    data.video()
    path = data.gt / "oven/a" / file
    path.unlink() if text is None else path.write_text(text)

    done = cli("score", "3dhoi", "--gt", data.gt, "--pred", data.pred)

    assert (done.code, path.name in done.err) == (2, True)


def test_the_authors_list_narrows_the_schedule_and_a_typo_in_it_stops_the_run(cli, data):
    data.video("oven/a", [0])
    data.truth("oven/b", [0])
    (videos := data.root / "videos.txt").write_bytes(b"\xef\xbb\xbf oven\\a/ \r\n\r\n")
    assert data.values("coverage", videos=videos) == [1]

    videos.write_text("oven/a\noven/c\n")
    done = cli("score", "3dhoi", "--gt", data.gt, "--pred", data.pred, "--videos", videos)

    assert (done.code, "line 2" in done.err) == (2, True)


def test_a_changed_true_or_predicted_mesh_is_scored_again(data):
    folder, out = data.video(angles=[0]), data.root / "run"
    assert data.values("scale_error", out=out, replace=True) == [0]

    data.mesh(folder / "00000_obj.obj", BOX.vertices * 1.4 / 3**0.5)
    assert data.values("scale_error", out=out, replace=True) == [pytest.approx(0.5)]

    data.mesh(data.gt / "oven/a/MeshCorrect/00000.obj", BOX.vertices * 1.4 / 3**0.5)
    assert data.values("scale_error", out=out, replace=True) == [0]
