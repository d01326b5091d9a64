import json
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vitruv


def assert_same_run(held, saved):
    assert (held.signature, held.trials, held.notes) == (saved.signature, saved.trials, saved.notes)
    assert held.scalars() == pytest.approx(saved.scalars(), rel=1e-4, abs=1e-5)
    assert held.metrics["fid"].interval.high == pytest.approx(saved.metrics["fid"].interval.high, rel=1e-3)
    for row, figures in saved.references.items():
        assert {name: own.value for name, own in held.references[row].items()} == pytest.approx(
            {name: own.value for name, own in figures.items()}, rel=1e-4, abs=1e-5
        )


def test_text2motion_from_memory_is_the_run_of_the_saved_files(solo, monkeypatch):
    import torch

    from vitruv.models.guo import GuoEncoder

    counts, embed = [], GuoEncoder.embed
    monkeypatch.setattr(GuoEncoder, "embed", lambda *given: counts.append(len(given[1])) or embed(*given))
    states = torch.get_rng_state(), np.random.get_state()[1], random.getstate(), torch.get_num_threads()  # noqa: NPY002

    def epoch(evaluator):
        evaluator.reset()
        counts.clear()
        generator = np.random.default_rng(0)
        for batch in evaluator.batches(16, runs=2, prompts=3, repeats=4):
            motions, repeats = np.zeros((len(batch["case"]), 196, 263), np.float32), []
            for row, case in enumerate(batch["case"]):
                entry = solo.prompts[solo.pred / batch["seed"]][case]
                assert {name: batch[name][row] for name in entry} == entry
                motions[row, : entry["length"]] = generator.normal(solo.clips[case][: entry["length"]], 0.1)
                samples = [generator.normal(motions[row, : 20 + 4 * at], 0.1) for at in range(batch["repeats"][row])]
                repeats.append(samples if len(samples) > 1 else None)
                vitruv.save("text2motion", solo.pred / batch["seed"], case, motion=motions[row], repeats=repeats[-1])
            with torch.autocast("cpu"):
                tensor = torch.tensor(motions, requires_grad=True)
                evaluator.add_batch(batch["case"], seed=batch["seed"], motion=tensor, repeats=repeats)
        return evaluator.result()

    with vitruv.Evaluator("text2motion", gt=solo.gt, encoder=solo.encoder, device="cpu") as evaluator:
        first, second = epoch(evaluator), epoch(evaluator)
        assert sum(counts) == 2 * (35 + 3 * 4)

    assert_array_equal(torch.get_rng_state(), states[0])
    assert_array_equal(np.random.get_state()[1], states[1])  # noqa: NPY002
    assert (random.getstate(), torch.get_num_threads()) == states[2:]
    assert (first.scalars(), "multimodality" in first.scalars()) == (second.scalars(), True)
    assert_same_run(second, solo.score())


def test_other_draws_in_the_next_epoch_get_their_own_real_motions(solo):
    with vitruv.Evaluator("text2motion", gt=solo.gt, encoder=solo.encoder, device="cpu") as evaluator:
        for seed in (0, 1):
            evaluator.reset()
            for batch in evaluator.batches(64, seed=seed):
                crops = zip(batch["case"], batch["start"], batch["length"], strict=True)
                evaluator.add_batch(batch["case"], motion=[solo.clips[case][at:][:size] for case, at, size in crops])
            assert evaluator.result().scalars()["fid"] == pytest.approx(0, abs=1e-6)

        with pytest.raises(vitruv.SetupError, match=r"\(40, 251\), not \(T, 263\).*KIT-ML's features"):
            evaluator.add("000000", motion=np.zeros((40, 251)))


@pytest.mark.parametrize("frames", [1, 3])
def test_a_model_that_stops_at_once_fails_its_case_and_not_the_training(solo, frames):
    with vitruv.Evaluator("text2motion", gt=solo.gt) as evaluator:
        case = next(evaluator.batches(1))["case"][0]
        evaluator.add(case, motion=np.zeros((frames, 263)))

        assert evaluator.result().counts["invalid"] == 1


def test_the_val_split_has_its_own_cases_and_signature(solo, tmp_path):
    (solo.gt / "val.txt").write_text("000001\n000002\n")
    vitruv.prepare("text2motion", gt=solo.gt, out=tmp_path / "val", split="val", runs=1)
    written = json.loads((tmp_path / "val/run_00/prompts.json").read_text())

    with vitruv.Evaluator("text2motion", gt=solo.gt, split="val") as evaluator:
        (batch,) = evaluator.batches(8)
        evaluator.add("000001", motion=solo.clips["000001"][: batch["length"][0]])
        run = evaluator.result()

    assert (batch["case"], batch["caption"]) == (list(written), [entry["caption"] for entry in written.values()])
    assert ("split:val" in run.signature, run.scalars()["coverage"]) == (True, 0.5)


def test_interedit_from_memory_is_the_run_of_the_saved_files(edits, encoder, tmp_path):
    import torch

    options = {"gt": tmp_path / "gt", "encoder": encoder, "device": "cpu"}
    vitruv.prepare("interedit", gt=tmp_path / "gt", out=tmp_path / "pred", runs=1)
    instructions = json.loads((tmp_path / "pred/run_00/instructions.json").read_text())

    with vitruv.Evaluator("interedit", **options) as evaluator:
        for batch in evaluator.batches(4):
            assert batch["instruction"] == [instructions[case] for case in batch["case"]]
            for case, source in zip(batch["case"], batch["source"], strict=True):
                assert_array_equal(source, np.load(tmp_path / f"pred/run_00/source/{case}.npy"))
                vitruv.save("interedit", tmp_path / "pred/run_00", case, motion=source)
            evaluator.add_batch(batch["case"], motion=[torch.tensor(own).flatten(1) for own in batch["source"]])
        held = evaluator.result()

    assert_same_run(held, vitruv.score("interedit", pred=tmp_path / "pred", **options))
    copied = {name: figure.value for name, figure in held.references["Source"].items()}
    assert (held.scalars(), held.references["Real"]["g2t_r1"].value) == (pytest.approx(copied, abs=1e-4), 100)


@pytest.mark.parametrize("protocol", ["text2motion", "interedit", "motionfix"])
def test_embeddings_from_memory_give_the_run_of_their_file(cli, protocol, tmp_path):
    cli("example", protocol, tmp_path / "data")
    saved = dict(np.load(tmp_path / "data/pred/run_00.npz"))
    saved["motion"][3] = np.nan
    np.savez(tmp_path / "one.npz", **saved)
    repeats = [*saved.get("repeats", []), *[None] * 99][: len(saved["ids"])]

    with vitruv.Evaluator(protocol, gt=tmp_path / "data/gt.npz") as evaluator:
        evaluator.add_batch(saved["ids"], motion=saved["motion"], repeats=repeats)
        with pytest.raises(vitruv.SetupError, match=r"`motion` is \(8,\), not \(9,\)"):
            evaluator.add("000000", motion=np.zeros(9))
        held = evaluator.result()

    filed = vitruv.score(protocol, gt=tmp_path / "data/gt.npz", pred=tmp_path / "one.npz")
    assert (held.signature, held.trials, held.metrics) == (filed.signature, filed.trials, filed.metrics)


def test_the_public_encoder_gives_the_embeddings_that_are_scored(solo):
    import torch

    solo.fill()
    encoder, distances = vitruv.MotionEncoder(solo.encoder, device="cpu"), []
    for run, drawn in solo.prompts.items():
        motions = [torch.from_numpy(np.load(run / f"{case}.npy")) for case in drawn]
        padded = torch.nn.utils.rnn.pad_sequence(motions, batch_first=True, padding_value=7)
        texts = encoder.embed_text([entry["tokens"] for entry in drawn.values()])
        distances.append(np.linalg.norm(encoder.embed(padded, [*map(len, motions)]) - texts, axis=1).mean())

    assert_allclose(distances, solo.score().metrics["mm_dist"].runs, rtol=1e-5)
    with pytest.raises(vitruv.SetupError, match="tagged words"):
        encoder.embed_text(["a cat naps"])
    with pytest.raises(vitruv.SetupError, match=r"Motion 0: .* Use `\.T`"):
        encoder.embed([np.zeros((263, 40))])
