import pickle
import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import vitruv
from vitruv.errors import SetupError
from vitruv.protocols.behave.alignment import released_windows, windows
from vitruv.protocols.behave.example import write_behave_example
from vitruv.protocols.behave.protocol import Behave

CASES, FRAMES = ("sequence000", "sequence001"), 4
KEYS = "human_vertices", "object_vertices"


class Scenes:
    """Two sequences, and predictions that start out perfect."""

    def __init__(self, root):
        write_behave_example(root, len(CASES), {})
        self.gt, self.pred = root / "gt", root / "pred"
        self.true = {case: dict(np.load(self.gt / f"{case}.npz")) for case in CASES}
        self.own = {case: {key: arrays[key].astype(float) for key in KEYS} for case, arrays in self.true.items()}
        self.first = self.own[CASES[0]]

    def change(self, function, keys=KEYS):
        for arrays in self.own.values():
            arrays |= {key: function(arrays[key]) for key in keys}
        return self

    def run(self, **options):
        shutil.rmtree(self.pred, ignore_errors=True)
        self.pred.mkdir()
        for case in CASES:
            np.savez(self.gt / f"{case}.npz", **self.true[case])
        for case, arrays in self.own.items():
            np.savez(self.pred / f"{case}.npz", **arrays)
        return vitruv.score("behave", gt=self.gt, pred=self.pred, **{"samples": 300} | options)

    def values(self, *names, **options):
        metrics = self.run(**options).metrics
        return [metrics[name].value for name in names]


@pytest.fixture
def scenes(tmp_path):
    return Scenes(tmp_path)


@pytest.fixture
def copied(conformance, tmp_path):
    """A conformance case that may be changed, and the options that score it."""

    def copy(name):
        folder = conformance / "hoi-companions"
        shutil.copytree(folder / name, tmp_path / name, copy_function=shutil.copyfile)
        for inner in tmp_path.rglob("*"):
            inner.chmod(0o700)
        return {
            "gt": tmp_path / name / "gt",
            "pred": tmp_path / name / "pred",
            "model": folder / "models",
            "samples": 50,
        }

    return copy


def test_one_fit_undoes_a_similarity_of_the_whole_scene_and_raises_no_doubt(scenes):
    turn = Rotation.from_euler("x", 90, degrees=True).as_matrix()

    run = scenes.change(lambda points: 1.1 * points @ turn + 3).run()

    assert [run.metrics[name].value for name in ("v2v_human", "v2v_object")] == pytest.approx([0, 0], abs=1e-4)
    assert not run.warnings


def test_the_chamfer_distance_sums_both_directions(scenes):
    plate = np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]]) + np.zeros((FRAMES, 1, 1))
    for case in CASES:
        scenes.true[case] |= {"object_vertices": plate, "object_faces": [[0, 1, 2]]}
        scenes.own[case]["object_vertices"] = plate + np.array([0, 0, 0.5])

    found = scenes.values("cd_object", "v2v_object", "fscore_object", align="first")

    assert found == pytest.approx([100, 50, 0], abs=0.01)


def test_the_two_sides_are_sampled_independently_and_repeatably(scenes):
    coarse, again, fine = (scenes.values("cd_human", samples=samples)[0] for samples in (300, 300, 1200))

    assert (again, coarse / fine) == (coarse, pytest.approx(2, rel=0.15))


@pytest.mark.parametrize(("options", "expected"), [({}, 0), ({"window": 1}, 0), ({"align": "first"}, 5)])
def test_a_drift_counts_unless_each_frame_has_its_own_fit(scenes, options, expected):
    scenes.change(lambda points: points + np.array([0, 0, 0.1, 0.1])[:, None, None] * [1, 0, 0])

    assert scenes.values("v2v_human", **{"align": "window", "window": 2} | options) == pytest.approx(
        [expected], abs=1e-4
    )


def test_windows_are_counted_before_the_stride_and_vistrackers_start_a_frame_early():
    assert [span.rows.tolist() for span in windows(np.arange(0, 10, 3), 4)] == [[0, 3], [6], [9]]
    assert [(span.rows.tolist(), span.scored) for span in released_windows(np.arange(9), 4)] == [
        ([0, 1, 2, 3], 3),
        ([3, 4, 5, 6], 4),
        ([7, 8], 2),
    ]


def test_a_mirrored_person_passes_only_in_the_released_figure(scenes):
    run = scenes.change(lambda points: points * [-1, 1, 1]).run(align="first")

    assert run.metrics["v2v_human_released"].value == pytest.approx(0, abs=1e-4)
    assert run.metrics["v2v_human"].value > 5
    assert any("mirrored" in warning for warning in run.warnings)


def test_millimetres_are_named_although_the_fit_undoes_them(scenes):
    assert any("millimetres" in warning for warning in scenes.change(lambda points: 1000 * points).run().warnings)


@pytest.mark.parametrize(
    ("key", "value", "status"), [(KEYS[0], np.nan, "nan"), (KEYS[0], 0, "invalid"), (KEYS[1], 0, "invalid")]
)
def test_a_bad_frame_fails_alone_and_counts_as_zero(scenes, key, value, status):
    scenes.first[key][1] = value

    run = scenes.run()

    names = "frame_coverage", "coverage", "contact_recall", "contact_precision", "v2v_human"
    assert [run.metrics[name].value for name in names] == pytest.approx([7 / 8, 1, 87.5, 100, 0], abs=1e-4)
    assert (run.counts[status], "frame 1" in run.trials[0].reason) == (1, True)


def test_a_diverged_object_is_only_wrong(scenes):
    scenes.first["object_vertices"][0] *= 1e30

    assert scenes.values("frame_coverage") == [1]


@pytest.mark.parametrize(("touches", "expected"), [(0, 100), (1, 80)])
def test_a_missing_case_weighs_its_frames_with_true_contact(scenes, touches, expected):
    scenes.true[CASES[0]]["object_vertices"][touches:] += 3
    del scenes.own[CASES[0]]

    assert scenes.values("contact_recall", "frame_coverage", "coverage") == pytest.approx([expected, 0.5, 0.5])


def test_given_contact_labels_replace_the_rule(scenes):
    for arrays in scenes.true.values():
        arrays["contact"] = np.zeros(arrays["human_vertices"].shape[:2], bool)

    assert scenes.values("contact_precision", "contact_recall") == [0, None]


def test_frame_ids_count_unscheduled_frames_and_come_in_any_order(scenes):
    scenes.change(lambda points: points[[2, 0]])
    assert scenes.run(stride=2).counts["invalid"] == 2

    for arrays in scenes.own.values():
        arrays["frame_ids"] = [2, 0]
    assert scenes.values("frame_coverage", "v2v_human", stride=2, align="first") == pytest.approx([1, 0], abs=1e-4)


def test_an_object_with_its_own_mesh_needs_its_faces_and_has_no_v2v(scenes):
    scenes.change(lambda points: points[:, :3], keys=KEYS[1:])
    scenes.first["object_faces"] = [[0, 1, 2]]

    run = scenes.run()

    assert (run.metrics["v2v_object"].value, run.metrics["coverage"].value) == (None, 0.5)
    assert "`object_faces`" in run.trials[1].reason


@pytest.fixture
def no_scoring(monkeypatch):
    monkeypatch.setattr(Behave, "score", lambda *_: pytest.fail("a case was scored"))


@pytest.mark.parametrize("key", ["human_points", "human_vertices"])
def test_a_person_that_does_not_correspond_stops_the_run_before_any_work(scenes, key, no_scoring):
    last = scenes.own[CASES[-1]]
    last[key] = last.pop("human_vertices")[:, :50]

    with pytest.raises(SetupError, match="--align unit"):
        scenes.run()
    with vitruv.Evaluator("behave", gt=scenes.gt) as evaluator, pytest.raises(SetupError, match="--align unit"):
        evaluator.add(CASES[-1], **last)


def test_so_does_one_in_chores_folders(copied, no_scoring):
    options = copied("behave_download")
    for path in max(options["pred"].iterdir()).rglob("k1.smpl.ply"):
        shutil.copyfile(path.with_name("k1.object.ply"), path)

    with pytest.raises(SetupError, match=r"k1\.smpl\.ply.*vertices"):
        vitruv.score("behave", **options)


@pytest.mark.parametrize("key", ["vertices", "hum_pts"])
def test_so_does_one_in_a_challenge(copied, key, no_scoring):
    options = copied("behave_challenge")
    results = pickle.loads((path := options["pred"] / "results.pkl").read_bytes())
    results["000000"][key] = np.ones((5, 3))
    path.write_bytes(pickle.dumps(results))

    with pytest.raises(SetupError, match="--align unit"):
        vitruv.score("behave", **options, dataset="behave")


def test_a_misshapen_person_fails_alone(scenes):
    scenes.first["human_vertices"] = scenes.first["human_vertices"][:, 0]

    assert scenes.run().counts["invalid"] == 1


def test_the_signature_holds_what_defines_the_measurement(scenes):
    options = [{}, {"samples": 301}, {"stride": 2}, {"align": "window"}, {"align": "window", "window": 2}]

    assert len({scenes.run(**own).signature for own in options}) == len(options)


def test_a_ground_truth_in_millimetres_stops_the_run(scenes):
    scenes.true[CASES[0]]["human_vertices"] *= 1000

    with pytest.raises(SetupError, match="look like mm"):
        scenes.run()


def test_memory_gives_the_run_that_files_give(scenes):
    generator = np.random.default_rng(0)
    scenes.change(lambda points: generator.normal(points, 0.01))
    scenes.first["human_vertices"][2] = np.nan
    del scenes.own[CASES[1]]
    saved = scenes.run()

    with vitruv.Evaluator("behave", gt=scenes.gt, samples=300) as evaluator:
        for _ in range(2):
            evaluator.reset()
            evaluator.add(CASES[0], **scenes.first)
            run = evaluator.result()
            assert (run.metrics, run.signature, run.trials) == (saved.metrics, saved.signature, saved.trials)
        with pytest.raises(SetupError, match="`object_vertices`"):
            evaluator.add(CASES[1], human_vertices=scenes.first["human_vertices"])


def test_without_full_masks_every_frame_is_scheduled_with_a_warning(copied):
    options = copied("behave_download")
    before = vitruv.score("behave", **options).metrics["frame_coverage"].items
    for path in list(options["gt"].rglob("*_full.jpg")):
        path.unlink()

    run = vitruv.score("behave", **options)

    assert run.metrics["frame_coverage"].items > before
    assert "separate download" in run.warnings[0]


def test_a_damaged_mesh_file_costs_its_own_frame(copied):
    options = copied("behave_download")
    (options["pred"] / "Date03_Sub05_boxsmall/t0003.000/demo/k1.smpl.ply").write_text("ply")

    assert vitruv.score("behave", **options).metrics["frame_coverage"].value == 0.75


def test_two_methods_in_chores_folders_are_never_mixed(copied):
    options = copied("behave_download")
    frame = options["pred"] / "Date03_Sub05_boxsmall/t0003.000"
    shutil.copytree(frame / "demo", frame / "other")

    with pytest.raises(SetupError, match=r"demo, other.*--save-name"):
        vitruv.score("behave", **options)
    assert vitruv.score("behave", **options, save_name="other").metrics["frame_coverage"].value == 0.125


def test_a_challenge_with_two_datasets_needs_one_named(copied):
    with pytest.raises(SetupError, match="Choose one with --dataset"):
        vitruv.score("behave", **copied("behave_challenge"))


@pytest.mark.parametrize("change", [{"pose": np.zeros(10)}, {"trans": "none"}, {"betas": None}, {"obj_rot": [[1], []]}])
def test_a_misshapen_challenge_case_fails_alone(copied, change):
    options = copied("behave_challenge")
    results = pickle.loads((path := options["pred"] / "results.pkl").read_bytes())
    results["000000"] |= change
    path.write_bytes(pickle.dumps(results))

    run = vitruv.score("behave", **options, dataset="behave")

    assert (run.counts["invalid"], run.counts["ok"], run.warnings) == (1, run.counts["scheduled"] - 1, [])


def test_a_transposed_object_rotation_is_named(copied):
    options = copied("behave_challenge")
    results = pickle.loads((path := options["pred"] / "results.pkl").read_bytes())
    path.write_bytes(pickle.dumps({case: own | {"obj_rot": own["obj_rot"].T} for case, own in results.items()}))

    assert "transposed" in vitruv.score("behave", **options, dataset="behave").warnings[0]


def test_a_window_that_is_not_used_is_named(scenes):
    (warning,) = scenes.run(window=2).warnings

    assert "--window has no effect" in warning


def test_align_unit_names_a_prediction_that_was_left_in_metres(scenes, copied):
    (warning,) = scenes.run(align="unit").warnings

    assert "twice its largest radius" in warning
    assert not vitruv.score("behave", **copied("behave_points"), align="unit").warnings
