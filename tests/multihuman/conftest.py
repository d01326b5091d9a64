import shutil

import pytest
from loopback import scripted_server


@pytest.fixture(scope="session")
def shared(conformance):
    for module in ("torch", "onnxruntime", "open_clip", "openai"):
        pytest.importorskip(module, reason="it needs the models extra")
    return conformance / "multihuman"


@pytest.fixture
def photos(shared, tmp_path):
    """The options that score nine samples of real photographs. Image 7 is missing, and image 8 is truncated."""
    for side in ("gt", "pred"):
        shutil.copytree(shared / "photo_run" / side, tmp_path / side, copy_function=shutil.copyfile)
    for folder in (tmp_path, *tmp_path.rglob("*/")):
        folder.chmod(0o755)
    models = {"detector": "mobilenet0.25_Final.pth", "embedder": "mobilefacenet_fp16.onnx"}
    paths = {role: shared / "models" / name for role, name in models.items()}
    return {"gt": tmp_path / "gt", "pred": tmp_path / "pred", **paths, "no_hps": True, "device": "cpu"}


@pytest.fixture
def server(monkeypatch):
    with scripted_server(monkeypatch) as running:
        yield running


@pytest.fixture(scope="session")
def clip_folder(shared, tmp_path_factory):
    """The folder of a small random CLIP model, whose tokens are letters."""
    import torch

    transformers = pytest.importorskip("transformers")
    letters = [letter + end for end in ("", "</w>") for letter in "abcdefghijklmnopqrstuvwxyz."]
    vocabulary = {token: number for number, token in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {"vocab_size": 56, "bos_token_id": 54, "eos_token_id": 55, "pad_token_id": 55}
    torch.manual_seed(0)
    config = transformers.CLIPConfig(text_config=size | text, vision_config=size, projection_dim=8)
    transformers.CLIPModel(config).save_pretrained(folder := tmp_path_factory.mktemp("clip"))
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=[])
    transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer).save_pretrained(folder)
    return folder
