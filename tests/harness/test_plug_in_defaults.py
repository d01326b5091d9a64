"""What the guide's first example gets without declaring it."""

from dataclasses import replace

import numpy as np
import pytest
from documents import blocks
from harness.heights import HandPose, Heights, hands, write_hands

import vitruv
from vitruv.digest import digest
from vitruv.harness import (
    POOLED,
    Arrays,
    Case,
    Fault,
    Mask,
    Metric,
    Options,
    Points,
    Protocol,
    Record,
    Status,
    rate_metric,
    sequence_record,
)

TRUTH, PREDICTED = hands()


@pytest.fixture
def score(tmp_path):
    gt, folders = write_hands(tmp_path / "gt", TRUTH), (tmp_path / f"pred{n}" for n in range(100))
    return lambda joints, kind=HandPose, **more: vitruv.score(
        kind, gt=gt, pred=write_hands(next(folders), joints), **more
    )


def hits(predicted, threshold=0.02):
    return sum((np.linalg.norm(j - TRUTH[name][: len(j)], axis=-1) < threshold).sum() for name, j in predicted.items())


JOINTS = sum(joints[..., 0].size for joints in TRUTH.values())


def test_the_first_example_is_short():
    assert len(blocks("docs/adding-a-protocol.md", "python")[0].splitlines()) < 50


def test_an_option_is_signed(score):
    usual, typed, strict = score(PREDICTED), score(PREDICTED, threshold="20.0"), score(PREDICTED, threshold=10)

    assert strict.metrics["pck"].value == pytest.approx(100 * hits(PREDICTED, 0.01) / JOINTS)
    assert usual.signature == typed.signature
    with pytest.raises(vitruv.SetupError, match="`threshold`: 20 and 10"):
        vitruv.compare([usual, strict])


def test_missing_cases_and_frames_weigh_all_their_joints(score):
    some = {name: PREDICTED[name] for name in list(PREDICTED)[:6]}
    some["clip1"] = some["clip1"][:4]

    run = score(some)

    assert run.metrics["pck"].value == pytest.approx(100 * hits(some) / JOINTS)
    assert ("clip1", "terminated", "it has only 4 frames; 4 of 15 frames are scored") in [
        (trial.case, trial.status, trial.reason) for trial in run.failed
    ]


class OwnReader(Protocol):
    """The same benchmark, as an author who knows only `Heights` would write it."""

    name, version, title, catalogue = "own", 1, "Hands", HandPose.catalogue
    rate = "pck"

    def schedule(self):
        return [Case(name, joints) for name, joints in TRUTH.items()]

    def score(self, trial):
        errors, record = np.linalg.norm(np.load(trial.files[0])["joints"] - trial.case.truth, axis=-1), Record()
        record.add_mean("mpjpe", errors, 1000)
        record.add_mean(self.rate, errors < 0.02)
        return record


def test_a_failure_weighs_the_same_with_no_layout_and_no_size(score):
    some = {name: PREDICTED[name] for name in list(PREDICTED)[:6]}

    run = score(some | {"clip7": PREDICTED["clip7"] * np.nan}, OwnReader)

    assert run.metrics["pck"].value == pytest.approx(100 * hits(some) / JOINTS)
    assert (run.counts["nan"], run.counts["missing"]) == (1, 5)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda joints, path: path,
        lambda joints, path: joints.tolist(),
        lambda joints, path: joints.transpose(1, 0, 2),
        lambda joints, path: {"faces": np.zeros((1538, 3)), "joints": joints},
    ],
    ids=["path", "list", "joints first", "beside a longer array"],
)
@pytest.mark.parametrize("kept", [1, 6])
def test_a_failure_weighs_its_frames_in_any_form_of_ground_truth(score, tmp_path, wrap, kept):
    class Wrapped(OwnReader):
        def schedule(self):
            return [Case(name, wrap(joints, tmp_path / f"gt/{name}.npz")) for name, joints in TRUTH.items()]

        def score(self, trial):
            return super().score(replace(trial, case=Case("", TRUTH[trial.case.id])))

    some = dict(list(PREDICTED.items())[:kept])

    run = score(some, Wrapped)

    assert (run.metrics["pck"].value, run.warnings) == (pytest.approx(100 * hits(some) / JOINTS), [])


def test_a_weight_that_nothing_shows_is_called_an_estimate(score):
    class Hidden(OwnReader):
        def schedule(self):
            return [Case(name, name) for name in TRUTH]

        def score(self, trial):
            return super().score(replace(trial, case=Case("", TRUTH[trial.case.id])))

    assert score(PREDICTED, Hidden).warnings == []
    assert "Give each `Case` its `size`" in score(dict(list(PREDICTED.items())[:6]), Hidden).warnings[0]


@pytest.mark.parametrize(
    ("direction", "measure"),
    [
        ("higher", lambda errors: errors < 0.02),
        ("lower", lambda errors: errors >= 0.02),
        ("higher", lambda errors: np.where(np.isnan(errors), np.nan, errors < 0.02)),
        ("higher", lambda errors: errors[~np.isnan(errors[:, 0])] < 0.02),
    ],
)
def test_stopping_early_never_pays_however_a_rate_treats_nan(score, direction, measure):
    class Own(HandPose):
        catalogue = (rate_metric("rate", "", reducer=POOLED, direction=direction),)

        def score(self, trial):
            errors, record = np.linalg.norm(trial.prediction["joints"] - trial.case.truth["joints"], axis=-1), Record()
            record.add_mean("rate", measure(errors))
            return record

    short = {name: joints[:3] for name, joints in list(PREDICTED.items())[:6]}

    value = score(short, Own).metrics["rate"].value

    assert (value if direction == "higher" else 100 - value) == pytest.approx(100 * hits(short) / JOINTS)


def test_means_added_piece_by_piece_are_pooled():
    record = Record()

    for piece in ([1, 2, 3], [np.nan], 10, [4, np.nan]):
        record.add_mean("error", piece, 2)

    assert (record.values, record.items, record.extremes) == ({"error": 8}, {"error": 5}, {"error": (2, 20)})


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_error_that_is_not_finite_fails_its_case_with_no_layout(score, bad):
    class Plain(OwnReader):
        catalogue = OwnReader.catalogue[:1]

        def score(self, trial):
            return Record(values={"mpjpe": np.abs(np.load(trial.files[0])["joints"] - trial.case.truth).mean()})

    run = score(PREDICTED | {"clip2": np.full_like(PREDICTED["clip2"], bad)}, Plain)

    assert [(trial.case, trial.status) for trial in run.failed] == [("clip2", "nan")]


def test_score_cannot_change_the_ground_truth_for_the_next_seed(score):
    class InPlace(HandPose):
        def score(self, trial):
            trial.case.truth["joints"] *= 1000

    with pytest.raises(ValueError, match="read-only"):
        score(PREDICTED, InPlace)


@pytest.mark.parametrize("fields", [{"joints": Points(2, "T", 21)}, {"valid": Mask("T", 21)}])
def test_a_layout_whose_frames_could_not_be_followed_is_refused(fields):
    with pytest.raises(ValueError, match="frames"):
        Arrays(**fields)


def test_options_of_any_type_are_signed_by_their_value(score):
    class Many(Options):
        aligned: bool | None = None
        fingers: list[int] | None = None
        weights: dict[str, float] = {"wrist": 1}
        threshold: float = 20

    kind = type("Own", (HandPose,), {"options_type": Many})
    changes = [{}, {"aligned": False}, {"aligned": True}, {"fingers": []}, {"weights": {"wrist": 2}}]

    signatures = [score(PREDICTED, kind, **change).signature for change in changes]

    assert len(set(signatures)) == len(changes)
    assert score(PREDICTED, kind, weights={"wrist": "1.0"}).signature == signatures[0]


def test_a_mistyped_value_stops_the_run(score):
    with pytest.raises(vitruv.SetupError, match="declares the metric `pck`, but its records have `pckk`"):
        score(PREDICTED, type("Mistyped", (OwnReader,), {"rate": "pckk"}))


def test_a_rate_that_no_record_has_is_not_zero(score):
    figure = score(PREDICTED, type("Renamed", (OwnReader,), {"rate": "accuracy"})).metrics["pck"]

    assert (figure.value, figure.reason) == (None, "no record has a value `pck`, only `accuracy`")


def test_a_new_metric_is_scored_on_resuming(data, tmp_path):
    class More(Heights):
        catalogue = (*Heights.catalogue, rate_metric("within_10cm", "Under 10 cm."))

        def score(self, trial):
            record = super().score(trial)
            record.values["within_10cm"] = float(record.values["height_error"] < 10)
            return record

    vitruv.score(Heights, **data, out=tmp_path / "run")

    assert vitruv.score(More, **data, out=tmp_path / "run").metrics["within_10cm"].value == 75


def test_a_class_that_is_edited_in_a_notebook_is_scored_again(data, tmp_path):
    def resumed(error):
        cell = {"__name__": "notebook", "Heights": Heights, "Record": Record}
        exec(f"class Own(Heights):\n version = 1\n score = lambda *_: Record(values=dict(height_error={error}))", cell)
        run = vitruv.score(cell["Own"], **data, out=tmp_path / "run")
        return run.metrics["height_error"].value, bool(run.reused)

    assert [resumed(1), resumed(1), resumed(2)] == [(1, False), (1, True), (2, False)]


def test_a_failure_is_the_worst_value_of_a_rate_where_lower_is_better(score):
    class Misses(HandPose):
        catalogue = (rate_metric("pck", "Misses.", reducer=POOLED, direction="lower"), Metric("mpjpe", "mm", ""))

    one = {"clip0": PREDICTED["clip0"]}

    assert score(one, Misses).metrics["pck"].value == pytest.approx(100 * (hits(one) + JOINTS - 210) / JOINTS)


def test_save_and_check_follow_from_the_layout(tmp_path):
    gt, pred = write_hands(tmp_path / "gt", TRUTH), tmp_path / "pred"
    vitruv.save(HandPose, pred, "clip0", joints=PREDICTED["clip0"], valid=np.arange(10) != 3)
    vitruv.save(HandPose, pred, "clip1", joints=np.repeat(PREDICTED["clip1"], 2, axis=0))
    vitruv.save(HandPose, pred, "clip2", joints=PREDICTED["clip2"] * 0)
    with pytest.raises(vitruv.SetupError, match=r"has shape \(10, 20, 3\), not \(T, 21, 3\)"):
        vitruv.save(HandPose, pred, "clip3", joints=np.zeros((10, 20, 3)))

    checked = vitruv.check(HandPose, gt=gt, pred=pred).trials

    assert checked == vitruv.score(HandPose, gt=gt, pred=pred).trials
    reasons = {trial.case: trial.reason for trial in checked}
    assert "not valid at frame 3; 9 of 10" in reasons["clip0"]
    assert "twice the frame rate" in reasons["clip1"]
    assert "collapsed to a point" in reasons["clip2"]


def test_frames_that_the_ground_truth_lacks_are_left_out_of_both_sides(tmp_path):
    valid, gt = np.arange(10) % 2 == 0, tmp_path / "gt"
    gt.mkdir()
    np.savez(gt / "a.npz", joints=np.where(valid[:, None, None], TRUTH["clip0"], np.nan), valid=valid)
    predicted = TRUTH["clip0"] + np.where(valid[:, None, None], [0.003, 0, 0.004], 9)

    run = vitruv.score(HandPose, gt=gt, pred=write_hands(tmp_path / "pred", {"a": predicted}))

    assert (run.metrics["mpjpe"].value, run.metrics["pck"].value, run.failed) == (pytest.approx(5), 100, [])


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda joints: joints * 1000, "it were in millimetres"),
        (lambda joints: joints[..., [0, 2, 1]] * [1, -1, 1], "z were up"),
        (lambda joints: joints * [1, -1, -1], "the camera were OpenGL's"),
        (lambda joints: joints * [-1, 1, 1], "x were mirrored"),
        (lambda joints: np.roll(joints, 2, axis=0), "it started 2 frames before"),
    ],
)
def test_a_slip_is_named_with_both_errors(score, slip, words):
    (warning,) = score({name: slip(joints) for name, joints in PREDICTED.items()}).warnings

    # 10 mm of noise on each axis is 16 mm of distance.
    assert warning.startswith("The error would be 16 mm, not ")
    assert f", if {words}" in warning


@pytest.mark.parametrize("noise", [0, 0.001, 0.05, 0.3, 2])
def test_plain_noise_of_any_size_is_no_slip(score, noise):
    assert score(hands(noise=noise)[1]).warnings == []


def test_skipped_frames_end_no_prefix():
    frames = np.arange(6)

    record = sequence_record(7, 6, [Fault((frames == 1) | (frames == 4))], skipped=frames == 1)

    assert (record.status, record.valid.tolist()) == (Status.NAN, [True, False, True, True, False, False, False])


def test_a_folders_digest_follows_links_and_survives_a_circle(tmp_path):
    for name in ("folder", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "folder/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "folder")
    before = digest(tmp_path / "folder")

    (tmp_path / "elsewhere/file").write_text("new")

    assert digest(tmp_path / "folder") != before


def test_a_hook_that_nothing_calls_is_refused(data):
    class Own(Heights):
        def locate(self, cases):
            return []

    with pytest.raises(vitruv.SetupError, match="`locate`, which is no longer a hook"):
        vitruv.score(Own, **data)


def test_the_contract_is_small():
    members = {*vars(Protocol), *Protocol.__annotations__}

    assert len([name for name in members if not name.startswith("_")]) <= 25
