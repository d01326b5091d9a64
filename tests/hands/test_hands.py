import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import vitruv
from vitruv.errors import SetupError
from vitruv.protocols.hands.example import write_hands_example
from vitruv.things.skeletons import SKELETONS

SAMPLES = 10


class Hands:
    """A ground truth, and a prediction that starts out perfect."""

    def __init__(self, root):
        write_hands_example(root, SAMPLES, {})
        self.gt, self.pred = root / "gt", root / "pred.json"
        self.true = [np.array(json.loads((self.gt / f"evaluation_{n}.json").read_text())) for n in ("xyz", "verts")]
        self.joints, self.vertices = (list(part) for part in self.true)

    def change(self, function):
        self.joints, self.vertices = ([function(hand) for hand in part] for part in (self.joints, self.vertices))
        return self

    def run(self, **options):
        self.pred.write_text(json.dumps([self.joints, self.vertices], default=np.ndarray.tolist))
        return vitruv.score("hands", gt=self.gt, pred=self.pred, **options)

    def values(self, *names):
        metrics = self.run().metrics
        return [metrics[name].value for name in names]


@pytest.fixture
def hands(tmp_path):
    return Hands(tmp_path)


def test_a_shift_counts_until_the_hand_is_aligned(hands):
    found = hands.change(lambda hand: hand + np.array([0, 0.015, 0.02])).values(
        "mpjpe", "mpvpe", "auc_j", "st_mpjpe", "pa_mpjpe", "pa_mpvpe", "pa_fscore_5mm"
    )

    assert found == pytest.approx([25, 25, 50, 0, 0, 0, 100], abs=1e-6)


def test_the_fscore_is_the_harmonic_mean_of_both_directions(hands):
    generator = np.random.default_rng(0)
    hands.vertices = [generator.normal(mesh, 0.005) for mesh in hands.vertices]
    gaps = [cdist(*meshes) for meshes in zip(hands.vertices, hands.true[1], strict=True)]
    shares = np.array([[np.mean(table.min(axis) < 0.005) for axis in (0, 1)] for table in gaps])

    assert hands.values("fscore_5mm") == pytest.approx([np.mean(200 * shares.prod(axis=1) / shares.sum(axis=1))])


def test_a_left_hand_passes_for_a_right_one_only_in_the_released_figures(hands):
    run = hands.change(lambda hand: hand * [-1, 1, 1]).run()

    assert run.metrics["pa_mpjpe_released"].value == pytest.approx(0, abs=1e-6)
    assert run.metrics["pa_mpjpe"].value > 1
    assert any("left for right" in warning for warning in run.warnings)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda hand: 1000 * hand, "in millimetres"),
        (lambda hand: hand * [1, -1, -1], "differ in sign"),
        (lambda hand: hand @ Rotation.from_euler("x", 90, degrees=True).as_matrix(), "were up"),
        (lambda hand: hand[SKELETONS["mano"].order_in(SKELETONS["mano-openpose"])], "order of `mano`"),
    ],
)
def test_a_slip_is_named(hands, change, words):
    hands.joints = [change(hand) for hand in hands.joints]

    assert any(words in warning for warning in hands.run().warnings)


def test_clean_data_is_warned_only_of_its_size(tmp_path):
    write_hands_example(tmp_path, SAMPLES, {"pred": 3})

    (warning,) = vitruv.score("hands", gt=tmp_path / "gt", pred=tmp_path / "pred").warnings

    assert "10 samples. FreiHAND has 3,960" in warning


@pytest.mark.parametrize(
    ("part", "value", "status"),
    [
        ("joints", None, "invalid"),
        ("joints", [[0, 1]] * 21, "invalid"),
        ("joints", [["0", 1, 2]] * 21, "invalid"),
        ("joints", np.eye(3), "invalid"),
        ("joints", np.zeros((21, 3)), "invalid"),
        ("joints", np.full((21, 3), np.nan), "nan"),
        ("vertices", np.full((126, 3), -np.inf), "nan"),
        ("vertices", np.zeros((126, 3)), "invalid"),
        ("vertices", np.eye(3), "invalid"),
    ],
)
def test_a_bad_sample_fails_alone_and_counts_as_zero(hands, part, value, status):
    getattr(hands, part)[3] = value

    run = hands.run()

    assert [run.metrics[name].value for name in ("mpjpe", "auc_j", "fscore_5mm", "coverage")] == pytest.approx(
        [0, 90, 90, 0.9]
    )
    assert run.counts[status] == 1


def test_a_method_with_no_mesh_keeps_its_joints(hands):
    hands.vertices = [0 * mesh for mesh in hands.vertices]

    assert hands.values("auc_j", "coverage", "pa_mpvpe", "fscore_15mm") == [100, 1, None, None]


def test_another_mesh_has_fscores_and_no_vertex_distances(hands):
    hands.vertices = [np.vstack([mesh, mesh]) for mesh in hands.vertices]

    assert hands.values("pa_fscore_5mm", "mpvpe", "pa_auc_v") == [100, None, None]


def test_a_list_of_the_wrong_length_stops_the_run_with_both_lengths(hands):
    hands.joints.pop()

    with pytest.raises(SetupError, match=r"9 sets of joints and 10 of vertices, and the ground truth has 10"):
        hands.run()


@pytest.mark.parametrize(("factor", "words"), [(1000, "not the metre"), (0, "collapsed"), (np.nan, "not finite")])
def test_a_ground_truth_that_cannot_be_right_stops_the_run(hands, factor, words):
    (hands.gt / "evaluation_xyz.json").write_text(json.dumps((hands.true[0] * factor).tolist()))

    with pytest.raises(SetupError, match=words):
        hands.run()


def test_sequences_name_the_cases_and_are_the_clusters(hands):
    (hands.gt / "evaluation.txt").write_text("".join(f"SM{index % 2}/{index:04d}\r\n" for index in range(SAMPLES)))

    run = hands.run()

    assert (run.trials[0].case, {trial.cluster for trial in run.trials}) == ("SM0/0000", {"SM0", "SM1"})


def test_memory_gives_the_run_that_the_file_gives(hands):
    generator = np.random.default_rng(0)
    hands.change(lambda hand: generator.normal(hand, 0.004))
    hands.joints[2], hands.vertices[4] = np.full((21, 3), np.nan), np.zeros((126, 3))
    saved = hands.run()

    with vitruv.Evaluator("hands", gt=hands.gt) as evaluator:
        for _ in range(2):
            evaluator.reset()
            evaluator.add_batch(range(SAMPLES), joints=np.array(hands.joints), vertices=np.array(hands.vertices))
            run = evaluator.result()
            assert (run.metrics, run.signature, run.trials) == (saved.metrics, saved.signature, saved.trials)
        evaluator.reset()
        with pytest.raises(SetupError, match=r"\(20, 3\), not \(21, 3\)"):
            evaluator.add(0, joints=np.ones((20, 3)))


@pytest.mark.parametrize("name", ["{}", "SM1/{:04d}"])
def test_saved_samples_are_found_by_their_index_or_name(hands, tmp_path, name):
    (hands.gt / "evaluation.txt").write_text("".join(f"SM1/{index:04d}\n" for index in range(SAMPLES)))
    hands.change(lambda hand: 1.1 * hand)
    for index in range(SAMPLES):
        arrays = {"joints": hands.joints[index], "vertices": hands.vertices[index]}
        vitruv.save("hands", tmp_path / "saved", name.format(index), **arrays)

    assert vitruv.score("hands", gt=hands.gt, pred=tmp_path / "saved").metrics == hands.run().metrics


def test_a_saved_run_can_draw_its_failed_samples_too(hands, tmp_path):
    hands.joints[0] = np.full((21, 3), np.nan)

    assert not [warning for warning in hands.run(out=tmp_path / "run").warnings if "report" in warning]
