"""Whether isolation helps a trained OmniGen, in a world small enough to train one on a CPU. It times nothing.

A canvas is 3 x 3 cells of 2 x 2 tokens. A face fills a cell: channel 0 marks it, and the others hold its identity.
The model only ever sees the stock mask. It is then run in a real `OmniGenPipeline`, through `vitruv.isolation`.
"""

from types import SimpleNamespace

import numpy as np
import torch
from diffusers import FlowMatchEulerDiscreteScheduler, ModelMixin, OmniGenPipeline
from diffusers.pipelines.omnigen.processor_omnigen import OmniGenMultiModalProcessor
from PIL import Image
from scipy.stats import ttest_1samp
from torch.nn import functional

from benchmarks.timing import header, row
from tests.tiny_pipelines import omnigen_transformer
from vitruv import isolation, metrics
from vitruv.isolation.regions import box_masks

TRAINING_STEPS, BATCH, SCENES, STEPS, TIME_SCALE = 4500, 24, 256, 16, 10
TRAINING_SEED, SCENE_SEED = 8101, 8200
"""Held out. Tune the recipe on other seeds, or the result confirms nothing."""
START, SEPARATOR = 1, 3
CELL, RANGE = 32, 5
"""A cell's side in pixels, and the latent value that is white."""


def identities(*shape):
    return functional.normalize(torch.randn(*shape, 12), dim=-1) * 12**0.5


def faces(people):
    """(..., 12) -> (..., 4, 4, 4)."""
    patch = people.unflatten(-1, (3, 2, 2)).tile(2, 2)
    return torch.cat([torch.full_like(patch[..., :1, :, :], 2), patch], dim=-3)


def references(people):
    return (clean := faces(people)) + 0.1 * torch.randn_like(clean)


def canvases(people):
    cells = torch.zeros(len(people), 9, 4, 4, 4)
    places = torch.rand(len(people), 9).argsort()[:, : people.shape[1]]
    cells[torch.arange(len(people))[:, None], places] = faces(people)
    return cells.view(-1, 3, 3, 4, 4, 4).permute(0, 3, 1, 4, 2, 5).reshape(-1, 4, 12, 12)


def cells_of(latent):
    """Which of the nine cells are faces, and the identity in each."""
    cells = latent.view(4, 3, 4, 3, 4).permute(1, 3, 0, 2, 4).reshape(9, 4, 4, 4)
    return cells[:, 0].mean((1, 2)) > 1, cells[:, 1:].reshape(9, 3, 2, 2, 2, 2).mean((2, 4)).flatten(1)


def tokenizer(text):
    """Every prompt comes to a start token, and a separator after each reference. Nothing says who goes where."""
    return SimpleNamespace(input_ids=[START, SEPARATOR] if text.startswith("</img>") else [START])


tokenizer.model_max_length = 100


class PlainVae(ModelMixin):
    """It learns nothing: a latent's four channels are the quarters of a grey square."""

    config = SimpleNamespace(block_out_channels=[0] * 4, scaling_factor=1)
    dtype, device = torch.float32, torch.device("cpu")

    def encode(self, images):
        latents = RANGE * functional.pixel_unshuffle(images[:, :1, ::4, ::4], 2)
        return SimpleNamespace(latent_dist=SimpleNamespace(sample=lambda: latents))

    def decode(self, latents, return_dict=False):
        grey = functional.interpolate(functional.pixel_shuffle(latents / RANGE, 2), scale_factor=4)
        return (grey.expand(-1, 3, -1, -1),)


def picture(latent):
    pixels = (PlainVae().decode(latent[None])[0][0].permute(1, 2, 0).clamp(-1, 1) + 1) * 127.5
    return Image.fromarray(pixels.round().byte().numpy())


def detect(pixels):
    marks = (pixels[::8, ::8, 0] / 127.5 - 1) * RANGE
    corners = CELL * np.argwhere(marks.reshape(3, 4, 3, 4).mean(axis=(1, 3)) > 1)[:, ::-1]
    return np.hstack([corners, corners + CELL])


def prompt(count):
    return " ".join(f"<img><|image_{number + 1}|></img>" for number in range(count))


def train(seed):
    torch.manual_seed(seed)
    model = omnigen_transformer(3, 64, 4, 128, pos_embed_max_size=8, vocab_size=4)
    layouts = {}
    for count in range(1, 5):
        given = [[Image.new("RGB", (CELL, CELL))] * count]
        layouts[count] = OmniGenMultiModalProcessor(tokenizer)([prompt(count)], given, 3 * CELL, 3 * CELL)

    def embed_at_once(ids, latents, _):
        """As the model's own loop over the references does, several times more slowly."""
        tokens = model.embed_tokens(ids)
        tokens[ids == 0] = model.patch_embedding(latents.flatten(0, 1), is_input_image=True).flatten(0, 1)
        return tokens

    model._get_multimodal_embeddings = embed_at_once
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, TRAINING_STEPS, pct_start=0.1, cycle_momentum=False)
    for step in range(TRAINING_STEPS):
        people = identities(BATCH, count := step % 4 + 1)
        clean, time, layout = canvases(people), torch.rand(BATCH) ** 1.5, layouts[count]
        noise = torch.randn_like(clean)
        velocity = model(
            noise.lerp(clean, time.view(-1, 1, 1, 1)),
            TIME_SCALE * time,
            layout["input_ids"][:1].expand(BATCH, -1),
            references(people),
            None,
            layout["attention_mask"][:1],
            layout["position_ids"][:1],
        ).sample
        optimiser.zero_grad()
        functional.mse_loss(velocity, clean - noise).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1, foreach=True)
        optimiser.step()
        schedule.step()
    del model._get_multimodal_embeddings
    return model.eval()


def scores(latents, people):
    """Identity, duplicates and count of each scene, in percent."""
    found = []
    for latent, wanted in zip(latents, people, strict=True):
        is_face, drawn = cells_of(latent)
        nearest = metrics.cosine_similarity(drawn[is_face], wanted).argmax(axis=0)
        duplicates = 1 - len(set(nearest)) / len(nearest) if len(nearest) else 0
        found.append([metrics.multi_id(drawn[is_face], wanted), duplicates, len(nearest) == len(wanted)])
    return 100 * np.array(found)


def arms(model, count):
    scheduler = FlowMatchEulerDiscreteScheduler(invert_sigmas=True, num_train_timesteps=TIME_SCALE)
    pipe = OmniGenPipeline(model, scheduler, PlainVae(), tokenizer)
    pipe.set_progress_bar_config(disable=True)
    torch.manual_seed(SCENE_SEED + count)
    chance, people = np.random.default_rng(SCENE_SEED + count), identities(SCENES, count)
    call = {
        "prompt": [prompt(count)] * SCENES,
        "input_images": [[picture(face) for face in scene] for scene in references(people)],
        "latents": torch.randn(SCENES, 4, 12, 12),
        "height": 3 * CELL,
        "width": 3 * CELL,
        "num_inference_steps": STEPS,
        "guidance_scale": 1,
        "img_guidance_scale": 1,
        "output_type": "latent",
    }

    def cells(pixels, boxes):
        return box_masks(boxes, *pixels.shape[:2])

    def isolated(**how):
        # Cells touch and have no hair, so a region is its cell alone.
        return isolation.isolate_implicitly(pipe, detect, cells, dilate=0, **how, **call).images

    yield "stock", scores(pipe(**call).images, people)
    yield "continue", scores(isolated(), people)
    yield "restart", scores(isolated(restart=True), people)
    yield "random", scores(isolated(match=lambda shares: metrics.optimal_matching(chance.random(shares.shape))), people)


def report(model):
    header("People", "Arm", "Identity", "Change from stock, 95% interval", "Duplicates", "Right count")
    unmet = []
    for count in (3, 5):
        results, changes = dict(arms(model, count)), {}
        for arm, values in results.items():
            change = ""
            if arm != "stock":
                gains = values[:, 0] - results["stock"][:, 0]
                low, high = changes[arm] = ttest_1samp(gains, 0).confidence_interval()
                change = f"{gains.mean():+.1f} [{low:+.1f}, {high:+.1f}]"
            identity, duplicates, right = (f"{mean:.1f}" for mean in values.mean(axis=0))
            row(str(count), arm, identity, change, duplicates, right)
        if not (changes["continue"].low > 0 > changes["random"].high and results["continue"][:, 1].mean() < 2):
            unmet.append(count)
    assert not unmet, f"with {unmet} people, isolation does not do what docs/isolation.md says"


def main(scratch, arguments):
    report(train(TRAINING_SEED))
