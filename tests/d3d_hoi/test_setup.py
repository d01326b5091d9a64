import shutil

import pytest


@pytest.fixture
def video(data):
    folder = data.video("b003-1", offset=(-0.03, 0.04, 2))
    data.plain("b003-1", state=[1, 11, 21, 31])
    return folder


def replace_line(path, number, text):
    lines = path.read_text().splitlines()
    lines[number - 1 : number] = [] if text is None else [text]
    path.write_text("\n".join(lines), "utf-8")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", " \t\n").replace(",", " , ").replace("label", "x2: other"),
        lambda text: text + "\nchecked twice\n\n",
        str.rstrip,
    ],
)
def test_annotations_read_the_same_however_they_were_saved(data, video, saved):
    signature = data.score().signature
    for path in video.iterdir():
        path.write_bytes(saved(path.read_text()).encode())

    assert data.values("location_error", "dimension_error", "revolute_error") == pytest.approx([5, 0, 1])
    assert data.score().signature == signature


def test_a_line_of_text_is_not_a_frame(data, video):
    (video / "jointstate.txt").write_text("angle\n0\n\n10\nreopened\n20\n30\n")

    assert data.values("revolute_error", "revolute_frame_coverage") == [1, 1]


@pytest.mark.parametrize(
    ("name", "line", "text"),
    [
        ("3d_info.txt", 4, "rot_alpha: nan"),
        ("3d_info.txt", 7, "x_offset: 0,5"),
        ("3d_info.txt", 9, "z_offset:"),
        ("3d_info.txt", 10, "obj_size: 10,20"),
        ("3d_info.txt", 11, "cad: oven"),
        ("3d_info.txt", 12, "part: -1"),
        ("jointstate.txt", 2, "nan"),
        ("jointstate.txt", 3, "-inf"),
        ("jointstate.txt", 3, "1e999"),
        ("jointstate.txt", 4, "12,5"),
    ],
)
def test_bad_ground_truth_stops_the_run_with_file_line_and_text(video, refusal, name, line, text):
    replace_line(video / name, line, text)

    assert f"{video / name}: line {line} is {text!r}" in refusal()


def test_a_lost_line_does_not_turn_the_part_index_into_the_cad_id(video, refusal):
    replace_line(video / "3d_info.txt", 11, None)

    assert f"{video / '3d_info.txt'}: it has 13 lines, and should have 14" in refusal()


@pytest.mark.parametrize("name", ["3d_info.txt", "jointstate.txt"])
@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), ("0\n".encode("utf-16"), "UTF-8"), (b"a\n", "line")])
def test_an_unreadable_annotation_is_named(video, refusal, name, content, cause):
    (video / name).write_bytes(content)

    assert cause in refusal().partition(f"{video / name}: ")[2]


def test_every_broken_video_is_reported_at_once_and_a_manifest_can_leave_them_out(data, video, refusal):
    broken = [data.video(name) / "jointstate.txt" for name in ("b003-2", "b009-1")]
    for path in broken:
        path.unlink()
    (data.root / "subset.csv").write_text("case\nb003-1\n")

    assert all(str(path) in refusal() for path in broken)
    assert data.values("coverage", manifest=data.root / "subset.csv") == [1]


def test_videos_under_a_misspelt_group_do_not_vanish_unnoticed(data, video):
    data.video("b009-1").parent.rename(data.gt / "ovens")
    (data.gt / "notes" / "old").mkdir(parents=True)

    assert data.score().warnings == [
        ".../gt/ovens is not a group, so its videos are not scheduled. Did you mean `oven`?"
    ]


def test_a_video_in_two_groups_is_refused(data, video, refusal):
    copy = shutil.copytree(video, data.gt / "oven" / "b003-1")

    assert f"{video} and {copy} are the same video" in refusal()


@pytest.mark.parametrize("second", [lambda d: d.plain("b003-1", suffix=".json"), lambda d: d.run("b003-1")])
def test_two_predictions_for_a_video_are_refused_with_both_paths(data, video, refusal, second):
    paths = [data.pred / "b003-1.npz", second(data)]

    assert all(str(path) in refusal() for path in paths)


def test_an_unscheduled_video_is_ignored_with_a_warning(data, video):
    shutil.copy(data.pred / "b003-1.npz", data.pred / "b003-9.npz")
    (data.pred / "config.json").write_text("{}")

    run = data.score()

    assert run.counts["scheduled"] == 1
    assert run.warnings == [".../pred: the predictions for 1 unscheduled video are ignored: b003-9."]


def test_finding_no_prediction_shows_the_layout(data, refusal):
    data.video("b003-1")

    assert "<video>/<cad id>/<run>/params.npy" in refusal()


@pytest.mark.parametrize(
    ("scales", "cause"),
    [
        (["0"], "positive number"),
        (["oven=nan"], "positive number"),
        (["laptops=50"], "Did you mean `laptop`?"),
        (["50", "60"], "two scales"),
    ],
)
def test_a_bad_scale_is_refused(video, refusal, scales, cause):
    assert cause in refusal(*(f"--scale={scale}" for scale in scales))
