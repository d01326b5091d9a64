import json

import numpy as np
import pytest

import vitruv
from vitruv.errors import SetupError
from vitruv.geometry import Mesh


def detected(data, *names):
    return data.values(*names, task="detection")


def test_a_wrong_estimate_costs_precision_only_above_a_right_one(data):
    data.true().true(image=1).estimate(score=0.9).estimate(200, image=1, score=0.8).estimate(image=1, score=0.7)

    assert detected(data.estimate(200, score=0.1), "map") == pytest.approx([(51 + 50 * 2 / 3) / 1.01])


def test_each_error_has_its_own_thresholds(data):
    assert detected(data.true().estimate(12), "map_mssd", "map_mspd", "map_mssd_mm") == pytest.approx([80, 80, 40])


def test_an_invented_object_is_free_only_in_the_released_figure(data):
    data.true().true(image=1, obj=5).estimate(score=0.5).estimate(image=1, obj=5).estimate(image=1, score=0.9)

    metrics = data.write().run(task="detection").metrics

    assert (metrics["map"].value, metrics["map_released"].value) == pytest.approx((75, 100))
    assert {obj: row.value for obj, row in metrics["map"].groups.items()} == pytest.approx(
        {"000001": 50, "000005": 100}
    )
    assert not metrics["coverage"].groups


@pytest.mark.parametrize(("visible", "expected"), [(0.099, 100), (0.1, 100 * 51 / 101)])
def test_a_barely_visible_instance_need_not_be_found(data, visible, expected):
    assert detected(data.true().true(200, visible=visible).estimate(), "map") == pytest.approx([expected])


def test_finding_a_barely_visible_instance_is_no_mistake(data):
    data.true().true(200, visible=0.05).estimate(200, score=2).estimate()

    assert detected(data, "map") == pytest.approx([100])


@pytest.mark.parametrize(("others", "expected"), [(99, 100), (100, 0)])
def test_an_image_keeps_100_estimates_of_all_objects(data, others, expected):
    for _ in range(others):
        data.estimate(obj=7)

    assert detected(data.true().estimate(), "map") == pytest.approx([expected])


@pytest.mark.parametrize(("images", "expected"), [((0, 1), 51 / 1.01), ((1, 0), 51 / 2.02)])
def test_the_newer_targets_are_the_schedule_and_break_ties(data, images, expected):
    data.true().true(image=1).true(image=2).estimate("nan", image=1).estimate().write()
    targets = [{"scene_id": 2, "im_id": image} for image in images]
    (data.gt / "test_targets_bop24.json").write_text(json.dumps(targets))

    assert detected(data, "map") == pytest.approx([expected])


def test_the_tasks_are_never_compared(data):
    data.true().estimate().write()

    assert "task:detection" in data.run(task="detection").signature


def test_the_auc_is_the_mean_share_of_100_mm_that_is_left(data):
    data.true().true(image=1).true(image=2).true(obj=5).estimate(20).estimate(60, image=1).estimate(10, obj=5)

    metrics = data.estimate(100, image=2).write().run().metrics

    names = "auc_add", "auc_add_released", "auc_add_by_object", "auc_add_by_object_released", "recall_ad_by_object"
    assert [metrics[name].value for name in names] == pytest.approx([52.5, 67.5, 65, 80, 0])
    assert [row.value for row in metrics["auc_add"].groups.values()] == pytest.approx([40, 90])
    assert [row.value for row in metrics["auc_add_released"].groups.values()] == pytest.approx([60, 100])


def test_the_auc_has_no_shortcut_at_the_diameter(data):
    data.mesh, data.info = Mesh.of(data.mesh.vertices / 2, data.mesh.faces), {"diameter": 50}

    assert data.true().estimate(z=1075).values("auc_add", "auc_adi") == pytest.approx([25, 25])


@pytest.mark.parametrize(("obj", "recall", "auc"), [(1, 100, 0), (13, 100, 100), (2, 0, 0)])
def test_ycbv_has_its_own_symmetric_objects_for_the_auc(data, obj, recall, auc):
    data.name = "ours_ycbv-test.csv"

    assert data.true(obj=obj).estimate(obj=obj, turn=np.diag([-1, -1, 1])).values("recall_ad", "auc_ad") == [
        recall,
        auc,
    ]


@pytest.mark.parametrize(("diameter", "words"), [(100, "different units"), (0.1, "seem to be in metres")])
def test_models_in_metres_stop_the_run(data, diameter, words):
    data.mesh, data.info = Mesh.of(data.mesh.vertices / 1000, data.mesh.faces), {"diameter": diameter}

    with pytest.raises(SetupError, match=words):
        data.true().estimate().write().run()


def poses_in(folder):
    rows = [line.split(",") for line in next(folder.glob("*.csv")).read_text().splitlines()[1:]]
    for scene, image, obj, score, rotation, shift, _ in rows:
        pose = np.column_stack([np.array(rotation.split(), float).reshape(3, 3), np.array(shift.split(), float)])
        yield f"{int(scene):06d}/{int(image):06d}", int(obj), float(score), pose


@pytest.mark.parametrize("task", ["localization", "detection"])
def test_memory_gives_the_run_that_the_file_gives(cli, tmp_path, task):
    cli("example", "bop", folder := tmp_path / "example")
    saved = vitruv.score("bop", gt=folder / "gt", pred=folder / "pred", task=task)
    del saved.metrics["time_per_image"]

    with vitruv.Evaluator("bop", gt=folder / "gt", dataset="boxes", task=task) as evaluator:
        for _ in range(2):
            evaluator.reset()
            for image, obj, score, pose in poses_in(folder / "pred"):
                case = image if task == "detection" else f"{image}/{obj:06d}"
                evaluator.add(case, poses=[pose], scores=[score], obj_ids=[obj])
            run = evaluator.result()
            assert run.metrics.pop("time_per_image").value is None
            assert (run.metrics, run.signature, run.trials) == (saved.metrics, saved.signature, saved.trials)
            assert not run.warnings
        evaluator.reset()
        with pytest.raises(SetupError, match="`poses` has shape"):
            evaluator.add(case, poses=np.eye(3))


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda pose: np.column_stack([pose[:, :3].T, pose[:, 3]]), "transposed"),
        (lambda pose: np.diag([1, -1, -1]) @ pose, "OpenGL"),
        (lambda pose: pose * [1, 1, 1, 0.1], "centimetres"),
    ],
)
def test_a_slip_is_named(cli, tmp_path, slip, words):
    cli("example", "bop", folder := tmp_path / "example")

    with vitruv.Evaluator("bop", gt=folder / "gt", dataset="boxes") as evaluator:
        for image, obj, _, pose in poses_in(folder / "pred"):
            evaluator.add(f"{image}/{obj:06d}", poses=slip(pose))

        assert any(words in warning for warning in evaluator.result().warnings)


@pytest.mark.parametrize("pred", ["geometry/cnos-fastsammegapose_lmo-test.csv", "lmo/results_lmo-test.csv"])
def test_real_results_raise_no_warning(conformance, pred):
    assert not vitruv.score("bop", gt=conformance / "lmo/gt", pred=conformance / pred, task="detection").warnings


def test_without_adi_only_what_needs_it_is_unavailable(data):
    names = "ar_mssd", "auc_add", "recall_add", "recall_ad", "auc_adi_released", "auc_ad_by_object"

    assert data.true().estimate(12).values(*names, no_adi=True) == [80, 88, 0, None, None, None]


@pytest.mark.parametrize(
    ("task", "case", "metric"), [("localization", "2/0/1", "ar_mssd"), ("detection", "2/0", "map_mssd")]
)
def test_saved_poses_are_scored_as_lines_are(data, task, case, metric):
    lines = data.true().estimate(12).write().run(task=task)
    pose = np.column_stack([np.eye(3), [12, 0, 1000]])

    vitruv.save("bop", data.root / "saved", case, poses=pose, scores=1, obj_ids=1)
    run = data.run(pred=data.root / "saved", dataset="lmo", task=task, out=data.root / "run")

    assert run.metrics[metric].value == pytest.approx(80)  # 12 mm passes 8 of the thresholds 5, 10, ... 50 mm
    assert (run.signature, run.trials, run.warnings) == (lines.signature, lines.trials, [])
    assert run.metrics["time_per_image"].value is None


@pytest.mark.parametrize(("case", "words"), [("ape", "scene/image/object"), ("2/0", "`scores`")])
def test_a_pose_that_could_not_be_scored_is_not_saved(tmp_path, case, words):
    with pytest.raises(SetupError, match=words):
        vitruv.save("bop", tmp_path, case, poses=np.eye(4))


def test_ycbv_is_warned_that_posecnns_figures_do_not_compare(data):
    data.name = "ours_ycbv-test.csv"

    (warning,) = data.true().estimate().write().run().warnings

    assert "PoseCNN" in warning


def test_check_counts_images_in_detection(cli, data):
    data.true().true(obj=2).estimate().write()

    assert "1 image scheduled" in cli("check", "bop", "--gt", data.gt, "--pred", data.pred, "--task", "detection").out
