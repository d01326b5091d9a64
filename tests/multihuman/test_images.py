import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageFile, PngImagePlugin

import vitruv
from vitruv.errors import IncompleteError
from vitruv.formats.images import read_image


def score(options, **more):
    return vitruv.score("multihuman", **options | more)


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.fixture
def clip(torch, tmp_path):
    """A small random model with CLIP's vocabulary, saved as `hps.pt`."""
    import open_clip

    torch.manual_seed(0)
    vision, text = {"layers": 1, "width": 16, "head_width": 8, "patch_size": 14}, {"layers": 1, "width": 16, "heads": 2}
    model = open_clip.CLIP(8, vision, text).half().eval()
    torch.save({"state_dict": model.state_dict()}, tmp_path / "hps.pt")
    return model.float().requires_grad_(False)


@pytest.fixture
def torch(shared):
    """Its number of threads is put back, or every later test would run with more threads than it has cores."""
    import torch

    threads = torch.get_num_threads()
    yield torch
    torch.set_num_threads(threads)


@pytest.fixture
def detections(shared, monkeypatch):
    """The size of each image that the detector is given."""
    from vitruv.models.retinaface import RetinaFace

    sizes, detect = [], RetinaFace.detect

    def counted(self, pixels):
        sizes.extend([pixels.shape] * (pixels.shape != (32, 32, 3)))
        return detect(self, pixels)

    monkeypatch.setattr(RetinaFace, "detect", counted)
    return sizes


def test_each_reference_gets_the_official_cosine_and_its_face_is_kept(photos, shared, tmp_path):
    expected = json.loads((shared / "photo_run/case.json").read_text())["matched_similarity"]

    run = score(photos, out=tmp_path / "run")

    kept = lines(run.path / "matches.jsonl")
    assert [str(line["idx"]) for line in kept] == list(expected)
    for line, cosines in zip(kept, expected.values(), strict=True):
        assert_allclose(line["similarity"], cosines, atol=3e-3)
        assert max(line["matches"]) < len(line["boxes"])
    assert [(trial.case, trial.status) for trial in run.failed] == [("7", "missing"), ("8", "invalid")]
    assert run.details["detector"] == "2979b33ffafda5d74b6948cd7a5b9a7a62f62b949cef24e95fd15d2883a65220"


def test_hps_is_open_clips_cosine_and_a_run_scores_again_from_its_features(photos, clip, tmp_path):
    import open_clip

    from vitruv.models.hps import transform

    samples = json.loads((photos["gt"] / "data/multihuman_metadata.json").read_text())
    images = [transform(np.array(Image.open(photos["pred"] / f"{index}.png").convert("RGB"))) for index in range(7)]
    texts = clip.encode_text(open_clip.SimpleTokenizer()([sample["prompt"] for sample in samples]), normalize=True)
    cosines = [float(clip.encode_image(image[None], normalize=True) @ texts[i]) for i, image in enumerate(images)]

    run = score(photos, no_hps=False, hps=tmp_path / "hps.pt", out=tmp_path / "run")
    again = vitruv.score("multihuman", gt=photos["gt"], pred=run.path)

    assert run.metrics["hps"].value == pytest.approx(100 * sum(cosines) / 9, abs=1e-4)
    assert "not a ViT-H-14" in run.warnings[0]
    assert again.signature == run.signature
    assert [(m.value, m.interval) for m in again.metrics.values()] == [
        (m.value, m.interval) for m in run.metrics.values()
    ]
    with pytest.raises(vitruv.SetupError, match="inputs are only ever read"):
        vitruv.score("multihuman", gt=photos["gt"], pred=run.path, out=run.path)


def test_names_and_formats_as_generators_save_them_change_nothing(photos):
    before, pred = score(photos, jobs=1), photos["pred"]
    (pred / "0.png").rename(pred / "0000.png")
    (pred / "1.png").rename(pred / "1.PNG")
    Image.open(pred / "2.png").save(pred / "2.webp", lossless=True)
    (pred / "2.png").unlink()
    Image.open(pred / "3.png").convert("RGBA").save(pred / "3.png")
    shutil.copy(pred / "3.png", pred / "grid.png")

    after = score(photos, jobs=3)

    assert (after.metrics, after.signature) == (before.metrics, before.signature)
    assert "grid.png" in after.warnings[0]


def test_two_files_for_one_id_stop_the_run(photos):
    shutil.copy(photos["pred"] / "3.png", photos["pred"] / "03.jpg")

    with pytest.raises(vitruv.SetupError, match="both sample 3"):
        score(photos)


def test_an_image_in_a_format_that_is_not_read_does_not_pass_for_a_missing_one(photos):
    Image.open(photos["pred"] / "3.png").save(photos["pred"] / "3.tiff")
    assert len(score(photos).failed) == 2

    (photos["pred"] / "3.png").unlink()
    with pytest.raises(vitruv.SetupError, match=r"3\.tiff is not read"):
        score(photos)


def test_exported_features_are_signed_by_the_references_that_are_scored(photos, tmp_path):
    run, path = score(photos, out=tmp_path / "run"), photos["gt"] / "data/multihuman_metadata.json"
    (manifest := tmp_path / "some.csv").write_text("case\n0\n2\n")

    def from_features(**options):
        return vitruv.score("multihuman", gt=photos["gt"], pred=run.path, **options).signature

    assert from_features(manifest=manifest) == score(photos, manifest=manifest).signature
    path.write_text(path.read_text().replace("p0.jpg", "p1.jpg"))
    assert from_features() == score(photos).signature != run.signature


def test_a_reference_is_opened_by_its_name_as_written(photos, tmp_path):
    before, path = score(photos), photos["gt"] / "data/multihuman_metadata.json"
    (photos["gt"] / "data/faces/p0.jpg").rename(photos["gt"] / "data/faces/Rene\u0301e.jpg")  # as macOS spells it
    path.write_text(path.read_text().replace("p0.jpg", "Rene\\u0301e.jpg"))

    run = score(photos, out=tmp_path / "run")

    again = vitruv.score("multihuman", gt=photos["gt"], pred=run.path)
    assert run.metrics["multi_id"] == again.metrics["multi_id"] == before.metrics["multi_id"]


def test_a_reference_that_is_replaced_during_the_run_is_not_cached(photos, monkeypatch):
    from vitruv.protocols.multihuman.looking import Looking

    embed, face = Looking.embed_references, photos["gt"] / "data/faces/p0.jpg"
    original = face.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(Looking, "embed_references", lambda *args: Image.new("RGB", (9, 9)).save(face) or embed(*args))
        with pytest.raises(IncompleteError, match=r"p0\.jpg changed"):
            score(photos)
    face.write_bytes(original)

    assert score(photos).metrics["multi_id"].value == pytest.approx(32.493959, abs=0.01)


def test_references_are_embedded_once_for_all_runs_and_images_once_for_a_run(photos, detections, tmp_path):
    def counted_run(folder):
        detections.clear()
        return score(photos, out=tmp_path / folder, replace=True).metrics, len(detections)

    first, count = counted_run("first")
    assert (count, counted_run("second"), counted_run("second")) == (7 + 7, (first, 7), (first, 0))

    faces = photos["gt"] / "data/faces"
    Image.open(faces / "p1.jpg").save(faces / "p0.jpg")
    changed, count = counted_run("second")
    assert (count, changed["multi_id"].value == first["multi_id"].value) == (1 + 7, False)


def test_a_broken_reference_stops_the_run_before_any_work(photos, detections):
    (photos["gt"] / "data/faces/p5.jpg").write_bytes(b"<html>")
    (photos["gt"] / "data/faces/p6.jpg").unlink()

    with pytest.raises(vitruv.SetupError, match=r"(?s)2 of 7 references.*p5\.jpg.*p6\.jpg.*--task 4"):
        score(photos)

    assert not detections


def test_task_3_reads_the_methods_portraits_and_task_4_reads_none(photos, tmp_path):
    plain = score(photos, task=3, out=tmp_path / "run")
    (faces := tmp_path / "mine/data/faces").parent.mkdir(parents=True)
    (photos["gt"] / "data/faces").rename(faces)
    shutil.copy(faces / "p1.jpg", faces / "p0.jpg")

    own = score(photos, portraits=tmp_path / "mine", out=tmp_path / "run")
    text_only = score(photos, task=4, embedder=None, out=tmp_path / "run", replace=True)

    assert own.signature == plain.signature
    assert own.metrics["multi_id"].value != plain.metrics["multi_id"].value
    assert text_only.metrics["count_accuracy"] == plain.metrics["count_accuracy"]
    assert (text_only.metrics["multi_id"].value, (tmp_path / "run/photos.json").exists()) == (None, False)


def test_a_run_holds_no_embedding_of_a_reference_unless_it_is_asked_to(photos, tmp_path, monkeypatch):
    run, whole = score(photos, out=tmp_path / "run"), score(photos, out=tmp_path / "whole", export_references=True)

    content = b"".join(path.read_bytes() for path in run.path.iterdir())
    for line in lines(whole.path / "references.jsonl"):
        for vector in (line["embedding"], line.get("aligned", line["embedding"])):
            forms = [repr(vector[0]).encode(), *(np.array(vector[:4], kind).tobytes() for kind in ("f4", "f8"))]
            assert not any(form in content for form in forms)
    monkeypatch.setenv("VITRUV_CACHE", str(tmp_path / "another machine"))
    assert vitruv.score("multihuman", gt=photos["gt"], pred=whole.path).scalars() == run.scalars()
    with pytest.raises(vitruv.SetupError, match="--export-references"):
        vitruv.score("multihuman", gt=photos["gt"], pred=run.path)


def test_without_aligned_faces_the_official_figures_are_the_same(photos, tmp_path):
    quick = score(photos, no_aligned=True, export_references=True, out=tmp_path / "run").scalars()

    whole = score(photos).scalars()

    assert (quick.items() < whole.items(), "multi_id" in quick, "multi_id_aligned" in quick) == (True, True, False)
    assert vitruv.score("multihuman", gt=photos["gt"], pred=tmp_path / "run").scalars() == quick


def test_the_task_comes_from_method_toml_and_task_3_never_takes_the_benchs_faces(photos):
    (photos["pred"] / "method.toml").write_text("[settings]\ntask = 3\n")
    for task, advice in ((None, "--portraits"), (3, "--portraits"), (1, "Leave --task out")):
        with pytest.raises(vitruv.SetupError, match=advice):
            score(photos, task=task)

    (photos["pred"] / "portraits").mkdir()
    (photos["gt"] / "data/faces").rename(photos["gt"] / "faces")
    shutil.copytree(photos["gt"] / "faces", photos["pred"] / "portraits/data/faces")
    run = score(photos)

    # The method drew the portrait that has no face, so its sample is a failure and stays in the mean.
    assert ("task:3" in run.signature, run.metrics["multi_id"].n) == (True, 9)


def test_in_task_3_a_sample_without_its_portraits_fails_and_the_others_are_scored(photos, tmp_path):
    samples = [{"people": [f"{index}.jpg"], "prompt": str(index)} for index in range(4)]
    (bench := tmp_path / "bench.json").write_text(json.dumps(samples))
    (portraits := tmp_path / "drawn/portraits").mkdir(parents=True)
    face = photos["gt"] / "data/faces/p0.jpg"
    for path in (portraits / "0.jpg", *(portraits.parent / f"{index}.jpg" for index in range(3))):
        shutil.copy(face, path)
    (portraits / "2.jpg").write_bytes(b"")
    options = photos | {"gt": bench, "pred": portraits.parent, "task": 3}

    run = score(options, out=tmp_path / "run")

    assert [trial.status for trial in run.trials] == ["ok", "invalid", "invalid", "missing"]
    for own in (run, vitruv.score("multihuman", gt=bench, pred=run.path)):
        values = [own.metrics[name].value for name in ("multi_id", "multi_id_aligned", "reference_coverage")]
        assert values == pytest.approx([25, 25, 0.25], abs=1e-3)
    bench.write_text(json.dumps([{"people": [str(face)], "prompt": "The bench's own face."}]))
    with pytest.raises(vitruv.SetupError, match="leads out of their folder"):
        score(options)


def test_images_from_memory_score_as_files_do_and_leave_the_trainer_its_settings(photos, torch):
    (photos["pred"] / "8.png").unlink()
    run, options = score(photos), {name: value for name, value in photos.items() if name != "pred"}
    forms = (Image.fromarray, np.asarray, lambda pixels: torch.from_numpy(pixels).permute(2, 0, 1) / 255)
    torch.set_num_threads(2)

    with vitruv.Evaluator("multihuman", **options) as evaluator:
        for _ in range(2):
            evaluator.reset()
            (batch,) = evaluator.batches(9)
            pixels = [read_image(photos["pred"] / name) for name in batch["output"][:7]]
            with torch.autocast("cpu", torch.bfloat16):
                evaluator.add_batch(batch["case"][:7], image=[forms[k % 3](own) for k, own in enumerate(pixels)])
            found = evaluator.result()
            assert (found.metrics, found.signature, found.trials) == (run.metrics, run.signature, run.trials)
            assert torch.get_num_threads() == 2
        evaluator.add(7, image=torch.full((3, 8, 8), torch.nan))
        assert evaluator.result().trials[7].status == "nan"
        for wrong in ({"image": torch.full((3, 8, 8), -1.0)}, {"picture": pixels[0]}):
            with pytest.raises(vitruv.SetupError, match="`image`"):
                evaluator.add(8, **wrong)


def test_each_seed_gets_its_own_features(photos, tmp_path):
    (second := tmp_path / "second").mkdir()
    shutil.copy(photos["pred"] / "0.png", second)

    run = score(photos, pred=[photos["pred"], second], out=tmp_path / "run")
    again = vitruv.score("multihuman", gt=photos["gt"], pred=[run.path / "seed0", run.path / "seed1"])

    assert run.metrics["coverage"].value == pytest.approx(8 / 18)
    assert again.metrics["multi_id"] == run.metrics["multi_id"]


def test_check_names_bad_images_and_wrong_model_files_without_scoring(photos, detections):
    swapped = {"detector": photos["embedder"], "embedder": photos["detector"], "hps": photos["detector"]}

    found = vitruv.check("multihuman", **photos | swapped | {"no_hps": False})

    assert [problem.splitlines()[-1].split()[0] for problem in found.problems] == ["--detector", "--embedder", "--hps"]
    assert ([trial.status for trial in found.trials][6:], detections) == (["ok", "missing", "invalid"], [])


def test_the_callers_torch_settings_survive_and_play_no_part(photos, torch):
    torch.set_num_threads(3)
    with torch.autocast("cpu", torch.bfloat16):
        run = score(photos, jobs=1)

    assert (run.metrics["multi_id"].value, torch.get_num_threads()) == (pytest.approx(32.493959, abs=0.01), 3)


def test_pillows_settings_decide_no_images_fate(photos, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as training scripts set it
    (notes := PngImagePlugin.PngInfo()).add_text("workflow", "x" * 3_000_000, zip=True)
    Image.open(photos["pred"] / "0.png").save(photos["pred"] / "0.png", pnginfo=notes)

    assert ([trial.case for trial in score(photos).failed], ImageFile.LOAD_TRUNCATED_IMAGES) == (["7", "8"], True)


def test_an_absent_gpu_is_a_fault_in_the_set_up(photos):
    with pytest.raises(vitruv.SetupError, match="--device cuda:99"):
        score(photos, device="cuda:99")


def test_without_the_extra_features_score_and_images_name_the_install_command(cli, tmp_path):
    def without_torch(pred):
        code = "import sys; sys.modules.update(torch=None, onnxruntime=None); from vitruv.cli.main import main; main()"
        arguments = "score", "multihuman", "--gt", tmp_path / "gt", "--pred", pred
        return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, encoding="utf-8")

    cli("example", "multihuman", tmp_path)
    Image.new("RGB", (8, 8)).save(tmp_path / "0.png")

    from_features, from_images = without_torch(tmp_path / "pred"), without_torch(tmp_path)

    assert (from_features.returncode, from_images.returncode) == (0, 2)
    assert "pip install '.[models]'" in from_images.stderr
