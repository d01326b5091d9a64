import json
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from documents import blocks
from motion.recipe import motion_weights, text_weights
from motion.text_data import TOKENS, solo_motion, write_project
from numpy.testing import assert_allclose

import vitruv
from vitruv.digest import short_digest
from vitruv.harness.storing.folder import load_previews
from vitruv.protocols.motion import encoder_files
from vitruv.protocols.motion.pair_features import View, pair_features
from vitruv.protocols.motion.solo_features import solo_joints

pytest.importorskip("torch", reason="it needs the models extra")


@pytest.fixture
def runtime():
    from vitruv.models.torch_runtime import Runtime

    with ExitStack() as cleanup:
        yield Runtime.start("cpu", cleanup)


def plain_run(folder, runs, **options):
    (folder / "plain").mkdir()
    np.savez(folder / "gt.npz", ids=runs[0]["ids"], text=runs[0]["text"], motion=runs[0]["reference"])
    for index, run in enumerate(runs):
        np.savez(folder / f"plain/run_{index}.npz", **run)
    return vitruv.score("text2motion", gt=folder / "gt.npz", pred=folder / "plain", **options)


def assert_equal_numbers(native, plain):
    assert native.counts == plain.counts
    for name, metric in plain.metrics.items():
        assert native.metrics[name].runs == pytest.approx(metric.runs, rel=1e-4, abs=1e-5), name
        assert metric.value is not None or metric.reason == "no run has hints"


@pytest.mark.parametrize("solo", [263, 251], indirect=True)
def test_humanml3d_and_kit_folders_score_as_their_embeddings_do(solo, runtime, tmp_path):
    from vitruv.models.guo import GuoEncoder
    from vitruv.models.motion_checkpoints import read_checkpoint

    model, generator, runs = GuoEncoder(read_checkpoint(solo.encoder), runtime), np.random.default_rng(2), []

    noise = np.where(np.arange(solo.width) < 60, 0.5, 0.05)

    def embed(motions):
        return np.concatenate([model.embed([(motion - solo.mean) / solo.std]) for motion in motions])

    def embed_text(tokens):
        words, classes = zip(("sos", 14), *(TOKENS[token] for token in tokens.split()[:20]), ("eos", 14), strict=True)
        return model.embed_words([np.array([solo.vectors[word] for word in words])], [np.array(classes)])[0]

    for run, drawn in solo.prompts.items():
        assert drawn.keys() == solo.clips.keys()
        real = {name: solo.clips[name][own["start"] :][: own["length"]] for name, own in drawn.items()}
        made = {name: generator.normal(motion, noise) for name, motion in real.items()}
        made["000003"][0, 0] = np.nan
        repeats = {name: generator.normal([real[name]] * 4, 0.05) for name, own in drawn.items() if "repeats" in own}
        for name, motion in [*made.items(), *((f"repeats/{name}", stack) for name, stack in repeats.items())]:
            np.save(run / name, motion)
        texts = [embed_text(own["tokens"]) for own in drawn.values()]
        runs.append({"ids": list(drawn), "text": texts, "reference": embed(real.values())})
        runs[-1] |= {"motion": embed(made.values()), "repeats": [*map(embed, repeats.values())]}

    native = solo.score(out=tmp_path / "run")

    assert_equal_numbers(native, plain_run(tmp_path, runs))
    name, (shown, ranks) = next(iter(load_previews(native).items()))
    assert shown.title in [drawn[name]["caption"] for drawn in solo.prompts.values()]
    assert (shown.tracks[0].shape[1], shown.unit, len(ranks.series[0].y)) == {263: (22, "m", 2), 251: (21, "mm", 2)}[
        solo.width
    ]
    assert_equal_numbers(resumed := solo.score(out=tmp_path / "run"), native)
    clusters = {trial.case: trial.cluster for trial in native.trials}
    assert (clusters["M000007"], clusters["000101@4"], len({*clusters.values()})) == ("000007", "000101", 18)
    assert ("galleries:drawn" in native.signature, resumed.reused, len(repeats)) == (True, 70, 3)
    assert not any("unlike" in warning or "length" in warning for warning in native.warnings)


def test_an_interhuman_folder_scores_as_its_embeddings_do(cli, clips, runtime, tmp_path):
    open_clip = pytest.importorskip("open_clip")
    from vitruv.models.interclip import InterClip
    from vitruv.models.motion_checkpoints import read_checkpoint

    gt, pred, encoder, generator = tmp_path / "gt", tmp_path / "pred", tmp_path / "e.npz", np.random.default_rng(0)
    raws = [clips["salsa_01"], *(clip[at : at + 15 + at // 9] for clip in clips.values() for at in range(0, 98, 14))]
    for folder in ("split", "annots", "motions_processed/person1", "motions_processed/person2"):
        (gt / folder).mkdir(parents=True)
    for name, raw in enumerate([*raws, raws[0][:14], raws[1]]):
        (gt / f"annots/{name}.txt").write_text(f"They turn {name} times.\nOne leads for {name} bars.\n")
        for person in range(2):
            np.save(
                gt / f"motions_processed/person{person + 1}/{name}", np.insert(raw[:, person], [66] * 120, 0, axis=1)
            )
    (gt / "split/test.txt").write_text("".join(f"{name}\n" for name in range(len(raws) + 2)))
    (gt / "split/ignore_list.txt").write_text(f"{len(raws) + 1}\n")
    np.savez(encoder, **motion_weights(16, 16, 2, 8), **text_weights(8, 8, 2, 8))
    assert cli("prepare", "text2motion", "--gt", gt, "--out", pred, "--runs", 1).code == 0
    drawn, model = (
        json.loads((pred / "run_00/prompts.json").read_text()),
        InterClip(read_checkpoint(encoder), 8, runtime, with_text=True),
    )
    real, made = [], []
    for (name, own), raw in zip(drawn.items(), raws, strict=True):
        assert own["length"] == min(len(raw), 300) - 1
        view = View(own["start"], own["swap_before"], own["swap_after"])
        noisy = generator.normal(window := raw[view.start :][:300], 0.02)
        real.append(pair_features(window, view)[:-1])
        made.append(pair_features(noisy, view)[:-1])
        np.save(pred / "run_00" / name, (noisy, made[-1], made[-1].reshape(-1, 524))[int(name) % 3])
    np.save(pred / "run_00/repeats/1", stack := [real[1], made[1], made[1]])
    texts = model.embed_tokens(open_clip.tokenize([own["caption"] for own in drawn.values()]).numpy())
    run = {"ids": list(drawn), "text": texts, "reference": model.embed(real), "motion": model.embed(made)}

    native = vitruv.score("text2motion", gt=gt, pred=pred, encoder=encoder, device="cpu")

    assert_equal_numbers(native, plain_run(tmp_path, [run | {"repeats": [model.embed(stack)]}], convention="intergen"))
    assert ("convention:intergen" in native.signature, "galleries:drawn" in native.signature) == (True, True)
    assert not any("unlike" in warning or "length" in warning for warning in native.warnings)


def test_prepare_draws_as_the_official_loader_does_and_is_seeded(cli, solo, tmp_path):
    cli(
        "prepare",
        "text2motion",
        "--gt",
        solo.gt,
        "--out",
        tmp_path / "many",
        "--runs",
        60,
        "--prompts",
        3,
        "--repeats",
        4,
    )
    runs = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("many/*/prompts.json"))]
    shortened = [own["length"] != len(solo.clips[name]) // 4 * 4 for run in runs for name, own in run.items()]

    assert runs[:2] == list(solo.prompts.values())
    assert np.mean(shortened) == pytest.approx(1 / 3, abs=0.04)
    crops = {(run[name]["length"], run[name]["start"]) for run in runs for name in ("000003", "M000003")}
    assert crops == {(48, 0), (48, 1), *((44, start) for start in range(6))}
    assert (len({run["000101"]["caption"] for run in runs}), len({run["000101@4"]["caption"] for run in runs})) == (
        3,
        1,
    )


def test_the_datasets_statistics_are_never_taken_silently(solo, monkeypatch):
    solo.fill()
    meta = solo.encoder.parents[2] / "Comp_v6_KLD01/meta"
    assert any("not those of the released HumanML3D evaluator" in warning for warning in solo.score().warnings)
    monkeypatch.setitem(encoder_files.RELEASED, 263, (short_digest(solo.mean), short_digest(solo.std)))
    assert not any("released" in warning for warning in solo.score().warnings)

    with pytest.raises(vitruv.SetupError, match=r"Std\.npy: it is the dataset's .* divided by 1 here, and by 25"):
        solo.score(statistics=solo.gt / "Std.npy")
    np.save(meta / "mean.npy", solo.mean + 0.02 * (np.arange(263) == 3))
    with pytest.raises(vitruv.SetupError, match="not the evaluator's mean"):
        solo.score()
    shutil.copy(solo.gt / "Std.npy", meta / "std.npy")
    with pytest.raises(vitruv.SetupError, match="not the evaluator's"):
        solo.score()
    shutil.rmtree(meta)
    with pytest.raises(vitruv.SetupError, match="--statistics is needed"):
        solo.score()


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [("dataset", None, "left normalised"), ("dataset", "evaluator", "25 times"), ("evaluator", "dataset", "25 times")],
)
def test_predictions_under_the_wrong_statistics_are_called_out(solo, before, after, message):
    stds = {"dataset": np.load(solo.gt / "Std.npy"), "evaluator": solo.std, None: 1}
    solo.fill(lambda real: (real - solo.mean) / stds[before] * stds[after] + solo.mean * bool(after))

    assert any(message in warning for warning in solo.score().warnings)


def test_joints_alone_are_refused_with_the_recipe(solo, tmp_path):
    (tmp_path / "mdm").mkdir()
    np.save(tmp_path / "mdm/results.npy", {"motion": np.zeros((2, 22, 3, 120)), "text": ["a", "b"]})
    (tmp_path / "momask/joints/0").mkdir(parents=True)
    np.save(tmp_path / "momask/joints/0/sample0_repeat0_len80.npy", np.zeros((80, 22, 3)))
    solo.fill(lambda real: np.zeros((len(real), 22, 3)))

    for pred in ("mdm", "mdm/results.npy", "momask", "momask/joints", "pred"):
        with pytest.raises(vitruv.SetupError, match=r"(?s)joints alone.*vitruv prepare.*inv_transform"):
            solo.score(pred=tmp_path / pred)


def test_a_bad_prediction_fails_alone(solo):
    solo.fill()
    run = solo.pred / "run_00"
    bad = {"000000": np.zeros((22, 3, 40)), "000001": np.zeros((40, 251)), "000002": np.zeros((3, 263))}
    for name, motion in (bad | {"000003": np.full((40, 263), 1e38), "repeats/000004": np.zeros((40, 263))}).items():
        np.save(run / name, motion)
    (run / "000005.npy").unlink()

    found = solo.score()

    assert [trial.status for trial in found.failed] == ["invalid"] * 3 + ["nan", "missing"]
    assert ("joints alone" in found.failed[0].reason, found.metrics["multimodality"].value) == (True, None)
    assert any("000004: multimodality leaves out" in warning for warning in found.warnings)


def test_repeats_that_are_not_those_asked_for_are_called_out(solo):
    solo.fill()
    run = solo.pred / "run_00"
    marked = [name for name, prompt in solo.prompts[run].items() if "repeats" in prompt]
    other = next(name for name in solo.prompts[run] if name not in marked)
    stacks = {name: np.stack([np.load(run / f"{name}.npy")] * 4) for name in (*marked, other)}
    for name in marked:
        np.save(run / "repeats" / name, stacks[name])
    before = solo.score().warnings
    assert not any("Multimodality" in warning or "its repeats" in warning for warning in before)

    (run / f"repeats/{marked[0]}.npy").unlink()
    np.save(run / "repeats" / marked[1], stacks[marked[1]][:, :-4])
    np.save(run / "repeats" / marked[2], (stacks[marked[2]] - solo.mean) / solo.std)
    np.save(run / "repeats" / other, stacks[other])

    scored = solo.score()
    assert [(t.case, t.reason) for t in scored.trials if t.reason and t.seed == scored.trials[0].seed] == [
        (marked[0], "it has no usable repeats")
    ]
    added = [warning for warning in scored.warnings if warning not in before]
    starts = [f"Multimodality leaves out run_00/{marked[0]}:", f"Multimodality includes run_00/{other},"]
    starts += [f"{marked[1]}: its repeats are shorter", f"{marked[2]}: its repeats are plainly unlike"]
    assert [sum(warning.startswith(start) for warning in added) for start in starts] == [1] * len(added) == [1] * 4


def test_a_longer_motion_is_cut_unless_the_model_chooses_its_lengths(solo, tmp_path):
    solo.fill(lambda real: np.concatenate([real, real[::-1]]))

    cut, whole = solo.score(out=tmp_path / "run"), solo.score(out=tmp_path / "run", own_length=True)

    assert (cut.metrics["fid"].value < 1e-6 < whole.metrics["fid"].value, cut.signature) == (True, whole.signature)
    assert [any("--own-length" in note for note in run.notes) for run in (cut, whole)] == [True, False]


def test_a_collapsed_generator_scores_chance(solo):
    solo.fill(lambda real: solo.clips["000000"][:36])

    run = solo.score()

    assert [run.metrics[name].value for name in ("r_precision_1_released", "diversity")] == pytest.approx([100 / 32, 0])


def test_the_signature_tells_drawn_prompts_from_others(solo):
    from vitruv.harness.contract.findings import Findings
    from vitruv.harness.contract.workers import Workers
    from vitruv.protocols.motion.text_prompts import prompt_setting, read_clips

    found, generator = read_clips(solo.gt, "test", None, Workers(), Findings()), np.random.default_rng(5)
    clips = {f"{name}.{copy}": clip for name, clip in found.items() for copy in range(20)}
    drawn = {name: clip.draw(generator) for name, clip in clips.items()}
    first = {name: prompt._replace(caption=clips[name].captions[0]) for name, prompt in drawn.items()}

    settings = [prompt_setting(runs, clips) for runs in ([{}], [drawn], [drawn, {}], [first])]

    assert [setting[:10] for setting in settings[:3]] + [settings[3][:7]] == [
        "default",
        "drawn",
        "mixed-1of2",
        "custom-",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"caption": "other"}, "has no caption 'other'"),
        ({"length": 32}, "length 40 or 36, not 32"),
        ({"start": 5}, "last start that fits"),
        ({"swap_after": True}, "one person"),
        (None, "from which caption 000000"),
    ],
)
def test_prompts_that_are_not_of_this_dataset_stop_the_run(solo, change, message):
    solo.fill()
    drawn = dict(solo.prompts[solo.pred / "run_00"])
    entry = drawn.pop("000000")
    (solo.pred / "run_00/prompts.json").write_text(json.dumps(drawn | ({"000000": entry | change} if change else {})))

    with pytest.raises(vitruv.SetupError, match=message):
        solo.score()


def test_a_wrong_evaluator_is_named(solo, encoder, tmp_path):
    solo.fill()
    (tmp_path / "other.py").write_text("POS_enumerator = make()")
    kit = write_project(tmp_path / "kit", tmp_path, {"0": solo_motion(solo.generator, 50, 251)})[0]

    for options, message in (
        ({"encoder": encoder}, "it is InterCLIP, .* It is for `interedit`"),
        ({"encoder": kit}, "reads 251 features a frame, and HumanML3D has 263. It is for `text2motion` on KIT-ML"),
        ({"encoder": tmp_path / "kit"}, "(?s)a folder, and has no last_weights.*finest.tar"),
        ({"word_lists": tmp_path / "other.py"}, "not a word_vectorizer.py"),
        ({"glove": tmp_path / "kit"}, "our_vab_data.npy"),
        ({"convention": "intergen"}, "Leave out --convention"),
    ):
        with pytest.raises(vitruv.SetupError, match=message):
            solo.score(**options)


def test_the_documented_loop_fills_every_run(solo, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    exec(
        blocks("docs/text2motion.md", "python")[0],
        {"generate": lambda _, length: solo_motion(solo.generator, length, 263)},
    )

    run = solo.score()
    assert (run.counts["ok"], run.metrics["multimodality"].value > 0) == (70, True)


def test_joints_follow_the_roots_turns_and_steps():
    features = np.zeros((3, 263))
    features[:, :7] = [np.pi / 4, 0, 1, 0.9, 0.5, 1.5, 0]

    joints = solo_joints(features)[:, 0]

    assert_allclose(joints[:, 0], [[0, 0.9, 0], [-1, 0.9, 0], [-1, 0.9, -1]], atol=1e-12)
    assert_allclose(joints[:, 1], [[0.5, 1.5, 0], [-1, 1.5, 0.5], [-1.5, 1.5, -1]], atol=1e-12)
