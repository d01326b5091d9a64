import json
import shutil
from pathlib import Path

import pytest

from vitruv.errors import SetupError
from vitruv.protocols.bop.splits import split_of


@pytest.fixture
def ready(data):
    return data.true().estimate().write()


@pytest.mark.parametrize(
    ("name", "dataset", "split", "expected"),
    [
        ("my-net_lmo-test_v1.2.csv", None, None, ("lmo", "test")),
        ("a_tless-test.csv", None, None, ("tless", "test_primesense")),
        ("a_hb-val-kinect.csv", None, None, ("hb", "val_kinect")),
        ("a_hb-val-kinect.csv", "HB", "val_kinect", ("hb", "val_kinect")),
        ("a_mine-val.csv", "mine", None, ("mine", "val")),
        ("results.csv", "YCB-V", None, ("ycbv", "test")),
        ("results.csv", "hb", "val", ("hb", "val_primesense")),
        ("final_pose-estimates.csv", "lmo", None, ("lmo", "test")),
    ],
)
def test_the_split_comes_from_the_name_or_the_options(name, dataset, split, expected):
    assert split_of(Path(name), dataset, split) == expected


def test_options_give_the_run_that_the_name_would(ready, cli):
    named = ready.run()

    done = cli("score", "bop", "--gt", ready.gt, "--pred", ready.pred.rename(ready.root / "a.csv"), "--dataset", "lmo")

    assert done.code == 0
    assert named.signature in done.out


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("results.csv", {}, "(?s)--dataset.*METHOD_DATASET-SPLIT"),
        ("my_net_lmo-test.csv", {"split": "test"}, "--dataset"),
        ("a_lmo-test.csv", {"dataset": "lm"}, "says lmo-test, but the options say lm-test"),
        ("a_lmo-test.csv", {"split": "val"}, "the options say lmo-val"),
        ("a_lmo-val.csv", {}, "val does not exist, and .* has models_eval, test"),
        ("a_hot3d-test.csv", {}, "hot3d is a multi-sensor or fisheye"),
        ("a.csv", {"dataset": "XYZ-IBD"}, "xyzibd is a multi-sensor"),
        ("a.csv", {"dataset": "lmo", "split": "../test"}, "split"),
        ("a_lmo-test.json", {}, "2D tasks"),
        ("a_hope-test.csv", {}, "640 x 480, not 1920 x 1080"),
    ],
)
def test_a_name_or_option_that_cannot_be_right_stops_the_run(ready, name, options, message):
    with pytest.raises(SetupError, match=message):
        ready.run(pred=ready.pred.rename(ready.root / name), **options)


def test_another_datasets_rules_are_never_applied_silently(ready):
    run = ready.run(gt=ready.gt.rename(ready.root / "ycbv"), pred=ready.pred.rename(ready.root / "epoch_9-test.csv"))

    assert "named ycbv" in run.warnings[0]
    assert "no dataset `9`" in run.notes[0]


def test_private_ground_truth_is_explained_once(ready):
    for name in ("scene_gt.json", "scene_gt_info.json"):
        (ready.scene / name).unlink()

    with pytest.raises(SetupError, match=r"(?s)private.*validation split") as raised:
        ready.run()

    assert len(raised.value.problems) == 1


def test_detection_targets_alone_point_to_their_task(ready):
    (ready.gt / "test_targets_bop19.json").rename(ready.gt / "test_targets_bop24.json")

    with pytest.raises(SetupError, match="--task detection"):
        ready.run()


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-20])])
@pytest.mark.parametrize(
    "name", ["test_targets_bop19.json", "models_info.json", "obj_000001.ply", "scene_gt_info.json", "000000.png"]
)
def test_an_absent_or_cut_file_is_named(ready, name, damage):
    ready.run()
    damage(next(ready.gt.rglob(name)))

    with pytest.raises(SetupError, match=name):
        ready.run()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("test_targets_bop19.json", lambda targets: targets.extend(targets[:]), "twice"),
        ("test_targets_bop19.json", lambda targets: targets[0].update(inst_count=2), "its target counts 2"),
        ("models_info.json", lambda info: info["1"].update(diameter=0), "1/diameter"),
        ("scene_gt.json", lambda images: images.clear(), "no image 0"),
        ("scene_gt.json", lambda images: images["0"][0].update(cam_t_m2c=[0, 0, float("nan")]), "cam_t_m2c"),
        ("scene_gt_info.json", lambda images: images["0"].clear(), "0 entries"),
        ("scene_camera.json", lambda images: images["0"].pop("depth_scale"), "depth_scale"),
    ],
)
def test_ground_truth_that_cannot_be_right_stops_the_run(ready, name, change, message):
    path = next(ready.gt.rglob(name))
    change(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))

    with pytest.raises(SetupError, match=message):
        ready.run()


def test_a_file_with_no_pose_in_it_stops_the_run(ready):
    ready.pred.write_text("image,x,y\n1,2,3\n")

    with pytest.raises(SetupError, match="neither is any other"):
        ready.run()


def test_seeds_share_one_split(ready):
    with pytest.raises(SetupError, match="different splits"):
        ready.run(pred=[ready.pred, shutil.copy(ready.pred, ready.root / "b_lm-test.csv")])
