import pytest


@pytest.fixture(scope="session")
def models(conformance):
    folder = conformance / "multihuman" / "models"
    return {"detector": folder / "mobilenet0.25_Final.pth", "embedder": folder / "mobilefacenet_fp16.onnx"}


@pytest.fixture(scope="session")
def omnigen():
    from tiny_pipelines import tiny_omnigen

    return tiny_omnigen()


@pytest.fixture(scope="session")
def run():
    """Calls an OmniGen pipeline on a canvas of 4 x 6 tokens, with three references of unequal sizes, seeded."""
    import numpy as np
    import torch
    from PIL import Image

    def call(pipe, order=(3, 1, 2), swap=None, through=None, **more):
        sizes = [(32, 32), (16, 48), (48, 32)]
        noise = [
            np.random.default_rng(k + 9 * (k == swap)).integers(0, 256, (*size, 3)) for k, size in enumerate(sizes)
        ]
        given = {
            "prompt": " and ".join(f"a man <img><|image_{number}|></img>" for number in order),
            "input_images": [Image.fromarray(pixels.astype(np.uint8)) for pixels in noise],
            "height": 64,
            "width": 96,
            "num_inference_steps": 3,
            "output_type": "latent",
            "generator": torch.Generator().manual_seed(1),
        } | more
        if isinstance(given["prompt"], list):
            given["input_images"] = [given["input_images"]] * len(given["prompt"])
        torch.manual_seed(0)
        return through(pipe, **given) if through else pipe(**given).images

    return call


@pytest.fixture
def small_qwen_references(monkeypatch):
    for size in ("VAE_IMAGE_SIZE", "CONDITION_IMAGE_SIZE"):
        monkeypatch.setattr(f"diffusers.pipelines.qwenimage.pipeline_qwenimage_edit_plus.{size}", 64 * 64)
