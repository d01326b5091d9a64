import pytest

from vitruv.formats.near_misses import misnamed_files, near_misses

KNOWN = ["case", "seed", "status", "cluster", "frame_ids", "joints3d", "q", "q_ref", "human_error", "left_hand_pose"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("run_status", "status"),
        ("Status", "status"),
        ("stauts", "status"),
        ("cluster_id", "cluster"),
        ("clsuter", "cluster"),
        ("frame_id", "frame_ids"),
        ("frameIds", "frame_ids"),
        ("seeds", "seed"),
        ("joints_3d", "joints3d"),
        ("ref_q", "q_ref"),
        ("human_eror", "human_error"),
    ],
)
def test_a_slip_is_named_unless_the_right_name_is_there_too(typed, meant):
    assert near_misses([typed], KNOWN) == {typed: meant}
    assert near_misses([typed, meant], KNOWN) == {}


def test_names_of_other_things_are_left_alone():
    assert near_misses(["speed", "joints2d", "q_vel", "t", "notes", "right_hand_pose", "cause", "", "é"], KNOWN) == {}


def test_a_misnamed_file_is_named(tmp_path):
    for name in ("trial.csv", "STEPS.csv", "notes.txt"):
        (tmp_path / name).touch()
    assert misnamed_files(tmp_path, ["trials.csv", "steps.csv"]) == [
        f"{tmp_path}: the file `trial.csv` is ignored. If it is meant as `trials.csv`, rename it."
    ]
