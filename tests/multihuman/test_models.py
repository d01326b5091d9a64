import hashlib
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vitruv
from vitruv import metrics
from vitruv.errors import BadFileError, IncompleteError
from vitruv.formats.images import read_image
from vitruv.models import weights

torch = pytest.importorskip("torch")
pytest.importorskip("open_clip")
pytest.importorskip("onnxruntime")

from vitruv.models.face_crops import align_face, alignment, crop_face  # noqa: E402
from vitruv.models.face_embedder import FaceEmbedder  # noqa: E402
from vitruv.models.hps import Hps, transform  # noqa: E402
from vitruv.models.retinaface import RetinaFace  # noqa: E402
from vitruv.models.torch_runtime import Runtime  # noqa: E402

PHOTOS = ("astronaut", "grace_hopper", "solvay_1927")


@pytest.fixture(params=["cpu", "cuda"])
def runtime(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    with ExitStack() as cleanup:
        yield Runtime.start(request.param, cleanup)


@pytest.mark.parametrize(
    ("name", "count"), [("astronaut", 1), ("grace_hopper", 1), ("solvay_1927", 29), ("edge", 1), ("no_face", 0)]
)
def test_faces_crops_and_embeddings_are_the_official_ones(shared, runtime, name, count):
    v = {key.removeprefix(f"{name}_"): array for key, array in np.load(shared / "faces.npz").items()}
    x1, y1, x2, y2 = v["window"]
    pixels = read_image(shared / "photos" / f"{name if name in PHOTOS else 'astronaut'}.jpg")[y1:y2, x1:x2]

    faces = RetinaFace(shared / "models/mobilenet0.25_Final.pth", runtime).detect(pixels)
    crops = [crop_face(pixels, box) for box in list(faces.boxes) or [None]]

    assert len(faces.boxes) == count
    assert_allclose(faces.boxes, v["boxes"], atol=0.01, rtol=0)
    assert_allclose(faces.landmarks, v["landmarks"], atol=0.01, rtol=0)
    assert_allclose(faces.scores, v["scores"], atol=1e-4, rtol=0)
    assert_array_equal(np.stack(crops[:3]).transpose(0, 3, 1, 2), v["crops"])
    embeddings = FaceEmbedder(shared / "models/mobilefacenet_fp16.onnx").embed([*crops, None])
    assert_allclose(embeddings[:-1], v["embeddings"], atol=1e-3, rtol=0)
    assert not embeddings[-1].any()


@pytest.mark.parametrize("name", PHOTOS)
def test_aligned_crops_and_embeddings_are_insightfaces(shared, name):
    v = {key.removeprefix(f"{name}_"): array for key, array in np.load(shared / "../identity/alignment.npz").items()}
    pixels = read_image(shared / "photos" / f"{name}.jpg")

    crops = [align_face(pixels, landmarks) for landmarks in v["landmarks"]]

    assert_allclose([alignment(landmarks) for landmarks in v["landmarks"]], v["matrices"], atol=1e-3, rtol=0)
    assert_allclose(np.array(crops, int), v["crops"], atol=1, rtol=0)
    models = {"embeddings": "models/mobilefacenet_fp16.onnx", "embeddings_tiny_raw": "../identity/models/tiny_raw.onnx"}
    for key, model in models.items():
        embeddings = FaceEmbedder(shared / model).embed_aligned(crops)
        assert metrics.cosine_similarity(embeddings, v[key]).diagonal().min() > 0.999


def test_the_public_call_gives_the_official_and_the_aligned_embeddings(shared):
    files = {"detector": "mobilenet0.25_Final.pth", "embedder": "mobilefacenet_fp16.onnx"}
    models = vitruv.FaceModels(**{role: shared / "models" / name for role, name in files.items()}, device="cpu")

    faces = models.embed(path := shared / "photos/grace_hopper.jpg")

    assert_allclose(faces.unaligned, np.load(shared / "faces.npz")["grace_hopper_embeddings"], atol=1e-3, rtol=0)
    expected = np.load(shared / "../identity/alignment.npz")["grace_hopper_embeddings"]
    assert metrics.cosine_similarity(faces.aligned, expected)[0, 0] > 0.999
    assert_array_equal(models.embed(torch.from_numpy(read_image(path)).permute(2, 0, 1)).aligned, faces.aligned)


def test_an_embedders_input_range_is_guessed_as_insightface_does(shared):
    expected = json.loads((folder := shared / "../identity/models").joinpath("inputs.json").read_text())

    assert {name: FaceEmbedder(folder / name).scaling for name in expected} == expected


def test_importing_vitruv_turns_off_the_telemetry_of_its_libraries():
    code = "import vitruv, os, huggingface_hub.constants as hub; "
    code += "print(os.environ['ORT_DISABLE_TELEMETRY'], hub.HF_HUB_DISABLE_TELEMETRY)"
    plain = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}

    assert subprocess.check_output([sys.executable, "-c", code], env=plain, text=True).split() == ["1", "True"]


def test_a_crop_is_resized_as_torch_does_it():
    for size in range(1, 700):
        pixels = np.broadcast_to(np.arange(size)[:, None, None], (size, 1, 3))
        expected = torch.nn.functional.interpolate(torch.arange(float(size)).view(1, 1, -1, 1), (112, 112))
        assert_array_equal(crop_face(pixels, None)[:, 0, 0], expected[0, 0, :, 0])
    assert crop_face(pixels, np.array([-9.0, 5, -1, 20])) is None


@pytest.mark.parametrize(("batch", "declared"), [("any", "any"), (3, 3), ("None", 1)])  # the last is as in glintr100
def test_an_embedder_may_have_any_batch_size(tmp_path, batch, declared):
    helper = pytest.importorskip("onnx").helper
    ends = [
        [helper.make_tensor_value_info(*end)] for end in (("x", 1, [batch, 3, 112, 112]), ("y", 1, [declared, 3, 1, 1]))
    ]
    graph = helper.make_graph([helper.make_node("GlobalAveragePool", ["x"], ["y"])], "mean colour", *ends)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    colours = np.random.default_rng(0).integers(256, size=(11, 3), dtype=np.uint8)

    crops = [np.tile(colour, (112, 112, 1)) for colour in colours]
    embedder = FaceEmbedder(tmp_path / "model.onnx", scaling="imagenet-bgr")

    assert_allclose(embedder.embed(crops), colours / 255, atol=1e-4)
    standardised = (colours / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert_allclose(embedder.embed_aligned(crops), standardised[:, ::-1], atol=1e-3)


def test_an_embedder_that_only_claims_any_batch_size_is_refused_when_it_is_loaded(tmp_path):
    helper = pytest.importorskip("onnx").helper
    ends = [[helper.make_tensor_value_info(*end)] for end in (("x", 1, ["any", 3, 112, 112]), ("y", 1, None))]
    shape = helper.make_tensor("shape", 7, [2], [1, 3 * 112 * 112])
    graph = helper.make_graph([helper.make_node("Reshape", ["x", "shape"], ["y"])], "one at a time", *ends, [shape])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())

    with pytest.raises(BadFileError, match="batch, D"):
        FaceEmbedder(tmp_path / "model.onnx")


def test_hps_is_the_official_one(shared, runtime, tmp_path):
    v = np.load(shared / "hps.npz")
    state = {key.removeprefix("tiny/"): torch.from_numpy(v[key]) for key in v if key.startswith("tiny/")}
    torch.save({"state_dict": state}, tmp_path / "tiny.pt")
    model = Hps(tmp_path / "tiny.pt", runtime)

    images = [transform(read_image(shared / "photos" / f"{name}.jpg")) for name in PHOTOS]
    texts = np.concatenate([model.embed_tokens(torch.from_numpy(row[None]).long()) for row in v["tiny_tokens"]])

    for name, image in zip(PHOTOS, images, strict=True):
        assert_allclose(image[:, ::5, ::5], v[f"pixels_{name}"], atol=1e-4, rtol=0)
    assert_array_equal(model.tokenize(v["prompts"].tolist()), v["tokens"])
    assert_allclose(metrics.hps(model.embed_images(images)[:, None], texts), v["tiny_scores"], atol=1e-4, rtol=0)
    assert_allclose(model.embed_tokens(torch.from_numpy(v["tiny_tokens"]).long()), texts, atol=1e-5)


def test_a_gpu_too_full_for_hps_is_no_bug(shared, tmp_path, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    v = np.load(shared / "hps.npz")
    torch.save({key[5:]: torch.from_numpy(v[key]) for key in v if key.startswith("tiny/")}, tmp_path / "tiny.pt")
    monkeypatch.setattr(torch.nn.Module, "to", full)

    with pytest.raises(IncompleteError, match="--device cpu"):
        Hps(tmp_path / "tiny.pt", Runtime(torch.device("cpu")))


def test_without_the_hubs_client_a_download_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)

    with pytest.raises(vitruv.SetupError, match="pip install"):
        weights.HPS.get(None)


def test_weights_are_downloaded_once_with_their_licence(server, capsys):
    server.script = lambda request: (200, {}, b"weights")
    source = replace(weights.DETECTOR, url=server.url, sha256=hashlib.sha256(b"weights").hexdigest())

    first, second = source.get(None), source.get(None)

    assert (first, len(server.requests)) == (second, 1)
    assert first.sha256 == hashlib.sha256(b"weights").hexdigest()
    assert capsys.readouterr().err.count("Licence: MIT") == 1


def test_a_download_with_another_checksum_is_refused(server):
    server.script = lambda request: (200, {}, b"other weights")

    with pytest.raises(vitruv.SetupError, match="not the official face detector"):
        replace(weights.DETECTOR, url=server.url).get(None)


def test_a_download_that_is_cut_short_is_not_kept(server, cache):
    server.script = lambda request: (200, {"Content-Length": 1000}, b"weights")

    with pytest.raises(vitruv.SetupError, match="could not be downloaded"):
        replace(weights.DETECTOR, url=server.url).get(None)

    assert not list(cache.rglob("*.pth*"))


def test_each_model_that_cannot_be_had_is_named_before_any_work(photos, server, monkeypatch, tmp_path):
    def offline(*_, revision):
        assert len(revision) == 40
        raise ConnectionError("no route")

    server.script = lambda request: (404, {}, b"")
    monkeypatch.setattr(weights, "DETECTOR", replace(weights.DETECTOR, url=server.url))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, revision: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)

    with pytest.raises(vitruv.SetupError) as caught:
        vitruv.score("multihuman", gt=photos["gt"], pred=photos["pred"], out=tmp_path / "run")

    flags = [problem.split()[-2] for problem in caught.value.problems]
    assert (flags, (tmp_path / "run").exists()) == (["--detector", "--embedder", "--hps"], False)
