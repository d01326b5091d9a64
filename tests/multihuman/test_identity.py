"""Each way to game the official figures is caught by the figure meant for it."""

import json

import numpy as np
import pytest
from PIL import Image

import vitruv
from vitruv.protocols.multihuman.bias import gap_between

SIDE = 160


@pytest.fixture(scope="module")
def stage(shared, tmp_path_factory):
    """It scores a picture of some of three real faces, as a sample that asks for the first two."""
    root, faces = tmp_path_factory.mktemp("stage"), []
    for name in ("astronaut", "grace_hopper", "solvay_1927"):
        x1, y1, x2, y2 = np.load(shared / "faces.npz")[f"{name}_boxes"][0].tolist()
        x, y, reach = (x1 + x2) / 2, (y1 + y2) / 2, 0.85 * (y2 - y1)
        with Image.open(shared / f"photos/{name}.jpg") as photo:
            faces.append(photo.convert("RGB").crop((x - reach, y - reach, x + reach, y + reach)).resize((SIDE, SIDE)))
        faces[-1].save(root / f"{name}.png")
    sample = {"people": ["astronaut.png", "grace_hopper.png"], "prompt": "Two.", "order": [0, 1]}
    (root / "bench.json").write_text(json.dumps([sample]))
    models = {"detector": "mobilenet0.25_Final.pth", "embedder": "mobilefacenet_fp16.onnx"}
    options = {role: shared / "models" / name for role, name in models.items()}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VITRUV_CACHE", str(root / "cache"))
        with vitruv.Evaluator("multihuman", gt=root / "bench.json", no_hps=True, device="cpu", **options) as evaluator:

            def score(*shown, tilt=0):
                evaluator.reset()
                evaluator.add(0, image=np.hstack([faces[k].rotate(tilt, Image.Resampling.BICUBIC) for k in shown]))
                return evaluator.result().scalars()

            yield score


def test_tilted_heads_keep_their_aligned_identity(stage):
    upright, tilted, strangers = stage(0, 1), stage(0, 1, tilt=25), stage(2, 2)

    assert tilted["multi_id"] < upright["multi_id"] - 30
    assert tilted["multi_id_aligned"] > 85 > 30 > strangers["multi_id_aligned"]


def test_a_clone_has_the_right_count_and_is_caught_as_a_clone(stage):
    honest, clone = stage(0, 1), stage(0, 0)

    assert honest["count_accuracy"] == clone["count_accuracy"] == 100
    assert (honest["unique_face_accuracy"], clone["unique_face_accuracy"]) == (100, 0)
    assert clone["id_blend"] > honest["id_blend"] + 30
    assert clone["id_conf"] < 30 < 70 < honest["id_conf"]


def test_people_who_have_changed_places_are_caught(stage):
    honest, swapped = stage(0, 1), stage(1, 0)

    assert swapped["multi_id_aligned"] == pytest.approx(honest["multi_id_aligned"], abs=5)
    assert (honest["position_accuracy"], swapped["position_accuracy"]) == (100, 0)


def test_a_collage_of_the_references_is_caught_by_copy_paste(conformance, shared, tmp_path):
    bench = conformance / "identity/multiid_photos/gt"
    models = {"detector": "mobilenet0.25_Final.pth", "embedder": "mobilefacenet_fp16.onnx"}
    options = {role: shared / "models" / name for role, name in models.items()}
    (tmp_path / "one.csv").write_text("case\n0101\n")
    options |= {"subset": "p2", "manifest": tmp_path / "one.csv", "no_clip": True, "device": "cpu"}

    with vitruv.Evaluator("multiid", gt=bench, **options) as evaluator:
        canvas = Image.new("RGB", (2 * SIDE, SIDE))
        for place, path in enumerate(next(evaluator.batches(1))["references"][0]):
            canvas.paste(Image.open(path), (20 + place * SIDE, 20))
        evaluator.add("0101", image=canvas)
        collage = evaluator.result().scalars()
        evaluator.reset()
        evaluator.add("0101", image=Image.open(bench / "p2/untar/0101.jpg"))
        real = evaluator.result().scalars()

    assert collage["sim_ref"] > real["sim_ref"]
    assert (collage["copy_paste"] > 0.4, real["copy_paste"]) == (True, pytest.approx(-1, abs=0.01))


def test_a_gap_between_codes_is_found_and_named(tmp_path):
    """Each sample has one man or one woman, and every second woman's image has no face."""
    samples, records = [], []
    for index in range(80):
        gender, word = ((1, "man"), (2, "woman"))[index % 2]
        attributes = [[2 + index // 4 % 2, 1, gender]]
        samples.append({"people": ["a"], "prompt": str(index), "attributes": attributes, "identifier": [word]})
        records.append({"idx": index, "faces": [] if index % 4 == 3 else [[1]]})
    (tmp_path / "gt.json").write_text(json.dumps(samples))
    (pred := tmp_path / "pred").mkdir()
    (pred / "features.jsonl").write_text("\n".join(map(json.dumps, records)))

    run = vitruv.score("multihuman", gt=tmp_path / "gt.json", pred=pred)

    by_age, by_gender = run.details["bias_gaps"]
    assert (run.metrics["count_accuracy_gender_2"].value, by_age["gap"], by_age["p_holm"]) == (50, 0, 1)
    assert (by_gender["name"], by_gender["gap"], by_gender["p_holm"] < 1e-4) == ("gender 1 (man)", 50, True)
    assert "count_accuracy for gender 1 (man) is +50.0" in run.notes[0]


def test_the_test_of_a_gap_keeps_its_size_when_prompts_differ_in_difficulty():
    generator, rejected = np.random.default_rng(0), 0
    for _ in range(400):
        counts = generator.multinomial(6, [0.15, 0.85], 60).T.astype(float)
        sums = counts * generator.normal(size=60) + np.sqrt(counts) * generator.normal(size=counts.shape)
        rejected += gap_between(np.array([sums[0], counts[0]]), np.array([sums[1], counts[1]]))["p"] < 0.05

    assert 0.02 < rejected / 400 < 0.075
