import json
import shutil

import numpy as np
import pytest
from PIL import Image

import vitruv
from vitruv.protocols.multihuman.multiid.scoring import mean_of_inliers

X, Y, Z = np.eye(3).tolist()
SAMPLES = [{"prompt": "Two.", "image_paths": ["a.jpg", "b.jpg"], "ori_img_path": f"x/00{k}.jpg"} for k in (7, 8)]
REAL = [
    {"id": "007", "references": {"A": [X, Y]}, "target": {"A": [Z, Y, X]}},
    {"id": "008", "references": {"A": [X, Y]}, "target": {"A": [[3, 0, 4], Y]}},
]
RECORDS = [{"id": 7, "faces": {"a": [[3, 4, 0]]}, "clip_i": 0.8}, {"id": "008", "faces": {"a": [X, Y]}, "clip_i": 0.6}]


@pytest.fixture
def score(tmp_path):
    def call(records=RECORDS, real=REAL, **options):
        (tmp_path / "p2.json").write_text(json.dumps(SAMPLES))
        (pred := tmp_path / "pred").mkdir(exist_ok=True)
        for name, lines in (("features", records), ("references", real)):
            (pred / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return vitruv.score("multiid", **{"gt": tmp_path, "pred": pred, "subset": "P2"} | options).scalars()

    return call


def assert_values(found, **expected):
    assert {name: found.get(name) for name in expected} == pytest.approx(expected, abs=2e-3)


def test_every_kind_of_metric_by_hand(score):
    found = score()

    assert_values(found, sim_ref=(0.4 + 1) / 2, sim_gt_a=(0.4 + 0.8) / 2, blend=0.3, count_accuracy=50, clip_i=0.7)
    assert_values(found, copy_paste=0.5, copy_paste_coverage=0.5, clip_t=None)
    assert_values(found, sim_ref_released=0.9, sim_gt_released=0.8, blend_released=0.15)


@pytest.mark.parametrize("change", [{"faces": {"b": [X]}}, {"faces": {"a": [[1, 0]]}}, {"clip_i": None}])
def test_a_failure_scores_zero_where_higher_is_better_and_has_no_value_elsewhere(score, change):
    found = score([RECORDS[0] | change, RECORDS[1]])

    assert_values(found, coverage=0.5, sim_ref=0.5, clip_i=0.3, blend=0, blend_coverage=0.5, sim_ref_released=1)


def test_a_photo_with_no_face_costs_the_method_nothing(score):
    found = score(RECORDS[1:], [REAL[0] | {"references": {"a": [X, None]}}, REAL[1]])

    assert_values(found, reference_coverage=0.5, sim_ref=1, copy_paste_coverage=1, count_accuracy=50)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"records": [*RECORDS, RECORDS[0]]}, "line 1 and .*line 3 are both"),
        ({"records": [RECORDS[0] | {"clip_i": 80}]}, "`clip_i` is 80"),
        ({"real": REAL[:1]}, "lacks 008"),
        ({"real": [REAL[0], REAL[1] | {"references": {"a": [X]}}]}, "should have 2 entries"),
        ({"real": [REAL[0], REAL[1] | {"target": {"b": [X]}}]}, "lacks an embedder"),
        ({"real": [{"id": own["id"], "references": {"ref": [X, Y]}, "target": {"ref": []}} for own in REAL]}, "Rename"),
        ({"subset": "p3"}, "p3.json"),
        ({"embedder": ["a.onnx", "b/a.onnx"]}, "two files have one name"),
    ],
)
def test_bad_input_that_is_not_the_generators_fault_stops_the_run(score, inputs, message):
    with pytest.raises(vitruv.SetupError, match=message):
        score(**inputs)


def test_the_interval_of_a_released_figure_covers_its_mean():
    generator, covered = np.random.default_rng(0), 0
    for _ in range(400):
        values = generator.standard_t(4, (100, 1)) + generator.normal(size=(100, 3)) / 2
        mean, influences = mean_of_inliers(values)
        interval = vitruv.stats.influence_interval(mean, influences, np.arange(100))
        covered += interval.low < 0 < interval.high

    assert 0.92 < covered / 400 < 0.985


@pytest.fixture
def pictured(conformance, shared, tmp_path):
    case = conformance / "identity/multiid_photos"
    for side in ("gt", "pred"):
        shutil.copytree(case / side, tmp_path / side, copy_function=shutil.copyfile)
    embedders = [shared / "models/mobilefacenet_fp16.onnx", conformance / "identity/models/tiny_raw.onnx"]
    models = {"detector": shared / "models/mobilenet0.25_Final.pth", "embedder": embedders, "device": "cpu"}
    return {"gt": tmp_path / "gt", "pred": tmp_path / "pred", "subset": "p2", **models}


def test_clips_cosines_are_transformers_own_and_a_run_scores_again_from_its_features(pictured, clip_folder, tmp_path):
    import transformers

    clip = clip_folder
    samples = json.loads((path := pictured["gt"] / "p2.json").read_text())
    samples[0]["prompt"] = "a long prompt. " * 20
    path.write_text(json.dumps(samples))
    model, processor = transformers.CLIPModel.from_pretrained(clip), transformers.CLIPProcessor.from_pretrained(clip)
    sums = np.zeros(2)
    for sample in samples:
        if (image := pictured["pred"] / sample["ori_img_path"][:4] / "out.jpg").exists():
            images = [Image.open(image), Image.open(pictured["gt"] / "p2/untar" / sample["ori_img_path"])]
            inputs = processor(
                text=sample["prompt"], images=images, truncation=True, max_length=77, return_tensors="pt"
            )
            found = model.requires_grad_(False)(**inputs)
            sums += [float(found.image_embeds[0] @ other) for other in (found.image_embeds[1], found.text_embeds[0])]

    run = vitruv.score("multiid", **pictured, clip=clip, out=tmp_path / "run")
    whole = vitruv.score("multiid", **pictured, clip=clip, out=tmp_path / "whole", export_references=True)

    assert [run.metrics[name].value for name in ("clip_i", "clip_t")] == pytest.approx(sums / 6, abs=1e-5)
    assert [(own.path / "references.jsonl").exists() for own in (run, whole)] == [False, True]
    assert "do not compare with published" in run.notes[0]
    for own in (run, whole):
        again = vitruv.score("multiid", gt=pictured["gt"], pred=own.path, subset="p2")
        assert (again.scalars(), again.signature) == (run.scalars(), run.signature)


def test_each_photo_is_detected_once_and_images_from_memory_score_as_files_do(pictured, monkeypatch):
    from vitruv.models.retinaface import RetinaFace

    sizes, find = [], RetinaFace.find
    monkeypatch.setattr(RetinaFace, "find", lambda self, *given: sizes.append(given[0].shape) or find(self, *given))
    run = vitruv.score("multiid", **pictured, no_clip=True)
    distinct = {path.read_bytes() for path in (pictured["gt"] / "p2/untar").iterdir()}
    assert len(sizes) == len(distinct) + 5

    files = sorted(pictured.pop("pred").glob("*/out.jpg"))
    with vitruv.Evaluator("multiid", **pictured, no_clip=True) as evaluator:
        for _ in range(2):
            evaluator.reset()
            evaluator.add_batch([path.parent.name for path in files], image=list(map(Image.open, files)))
            found = evaluator.result()
            assert (found.metrics, found.signature, found.trials) == (run.metrics, run.signature, run.trials)
