import numpy as np
import pytest
from motion.text_data import write_solo_dataset

import vitruv
from vitruv.protocols.motion.joint_features import joint_features
from vitruv.protocols.motion.solo_features import solo_joints


@pytest.fixture
def dances(clips, tmp_path):
    """Real motion as a HumanML3D folder, and a function that scores a changed copy of it."""
    people = [clip[::3, person, :66].reshape(-1, 22, 3) for clip in clips.values() for person in range(2)]
    slowed = [np.repeat(own, 2, axis=0)[:-1] / 2 + np.repeat(own, 2, axis=0)[1:] / 2 for own in people]
    motions = {f"{at:06d}": joint_features(own[..., [0, 2, 1]] * [1, 1, -1])[:76] for at, own in enumerate(slowed)}
    write_solo_dataset(tmp_path / "gt", motions, {name: ["spins#spins/VERB#0.0#0.0"] for name in motions})
    frames = np.concatenate(list(motions.values()))

    def score(change, **options):
        for name, motion in motions.items():
            changed = change(motion, frames.mean(axis=0), frames.std(axis=0) + 1e-6)
            vitruv.save("text2motion", tmp_path / "pred", name, motion=changed, overwrite=True)
        return vitruv.score("text2motion", gt=tmp_path / "gt", pred=tmp_path / "pred", **options)

    return score


def with_absolute_root(motion, *_):
    changed = motion.copy()
    changed[:, 0], changed[:, 1:3] = np.cumsum(motion[:, 0]), solo_joints(motion)[:, 0, 0, ::2]
    return changed


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (with_absolute_root, {}, "absolute-root"),
        (lambda motion, mean, std: motion * std + mean, {}, "undone twice"),
        (lambda motion, mean, std: (motion - mean) / std, {}, "left normalised"),
        (lambda motion, *_: 1000 * solo_joints(motion)[:, 0], {"joints": True}, "another unit"),
        (lambda motion, *_: solo_joints(motion)[:, 0][..., [0, 2, 1]], {"joints": True}, "up axis"),
    ],
)
def test_a_likely_slip_is_named_and_blocks_verdicts(dances, change, options, message):
    assert [message in doubt for doubt in dances(change, **options).doubts] == [True]


@pytest.mark.parametrize("noise", [0, 0.1, 0.5])
def test_a_merely_poor_model_raises_no_doubt(dances, noise):
    generator = np.random.default_rng(0)

    assert dances(lambda motion, _, std: generator.normal(motion, noise * std)).doubts == []
    assert dances(lambda motion, *_: generator.normal(solo_joints(motion)[:, 0], noise / 10), joints=True).doubts == []


@pytest.mark.parametrize(("point", "options"), [(np.zeros(263), {}), (np.ones((22, 3)), {"joints": True})])
def test_a_motion_that_is_a_single_point_fails_and_does_not_lower_skating(dances, point, options):
    run = dances(lambda motion, *_: np.stack([point] * len(motion)), **options)

    assert [run.metrics[name].value for name in ("coverage", "skating_ratio", "floating")] == [0, None, None]
    assert "single point" in run.failed[0].reason


def test_a_misnamed_file_of_prompts_is_named(dances, tmp_path):
    (tmp_path / "pred/repeat").mkdir(parents=True)
    (tmp_path / "pred/prompt.json").write_text("{}")

    warnings = dances(lambda motion, *_: motion).warnings

    assert ["`prompts.json`" in warnings[0], "`repeats`" in warnings[1], len(warnings)] == [True, True, 2]


@pytest.fixture
def example(cli, tmp_path):
    def score(protocol, change_run=dict, change_truth=dict):
        cli("example", protocol, tmp_path / protocol, "--cases", 120)
        for path, change in (("gt.npz", change_truth), ("pred/run_00.npz", change_run)):
            np.savez(tmp_path / protocol / path, **change(dict(np.load(tmp_path / protocol / path))))
        return vitruv.score(protocol, gt=tmp_path / protocol / "gt.npz", pred=tmp_path / protocol / "pred")

    return score


@pytest.mark.parametrize("protocol", ["text2motion", "interedit", "motionfix"])
def test_the_example_is_clean(example, protocol):
    assert example(protocol).warnings == []


@pytest.mark.parametrize("protocol", ["text2motion", "motionfix"])
def test_retrieval_at_chance_is_remarked_on(example, protocol):
    (warning,) = example(protocol, lambda run: run | {"motion": run["motion"][::-1]}).warnings

    assert warning.startswith("In a run, retrieval is no better than chance")


@pytest.mark.parametrize(("protocol", "key"), [("text2motion", "motion"), ("interedit", "source")])
def test_real_motions_at_chance_blame_the_evaluator(example, protocol, key):
    (warning,) = example(protocol, change_truth=lambda truth: truth | {key: truth[key][::-1]}).warnings

    assert warning.startswith("The real motions themselves are retrieved no better than by chance")


@pytest.mark.parametrize(
    ("protocol", "key"), [("interedit", "target"), ("motionfix", "source"), ("text2motion", "reference")]
)
def test_generated_motions_cannot_replace_the_ground_truth(example, protocol, key):
    with pytest.raises(vitruv.SetupError, match=f"`{key}` is nearer the run's own `motion`"):
        example(protocol, lambda run: run | {key: run["motion"] + 0.01})


def test_embeddings_of_zeros_are_scored_but_win_no_verdict(example):
    run = example(
        "text2motion", lambda run: run | {"motion": run["motion"] * (np.arange(len(run["ids"])) > 2)[:, None]}
    )

    assert (run.failed, ["all zeros" in doubt for doubt in run.doubts]) == ([], [True])


def test_a_key_that_nearly_matches_is_named(example):
    (warning,) = example("text2motion", lambda run: run | {"references": run["motion"]}).warnings

    assert "If it is meant as `reference`, rename it" in warning
