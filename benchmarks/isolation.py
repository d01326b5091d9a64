"""Isolated attention, an OmniGen step and an IR-Diffusion layer, against stock diffusers, in float32."""

import copy

import numpy as np
import torch
from diffusers.models.attention_processor import Attention
from PIL import Image
from torch.nn.functional import scaled_dot_product_attention

from benchmarks.timing import duration, header, row, side_by_side
from tests.tiny_pipelines import tiny_omnigen
from vitruv.isolation import isolate
from vitruv.isolation.groups import LATENT, Groups
from vitruv.isolation.ir_processors import IRProcessor, Subjects
from vitruv.isolation.steering import TEXT

PEOPLE, GRID = 5, 24
CASES = {"Task 1 proportions": ((64, 64), 0.85), "large references": ((192, 192), 0.5)}
"""A reference's size, and the most that the ratio should be. At 1024 x 1024, Task 1's prefix is a sixth of a row."""


def joint_attention(references, size, most):
    """One head of 128 at 1024 x 1024, with 512 text tokens and overlapping regions of 252 tokens."""
    owners = np.repeat([TEXT, LATENT, *range(references)], [512, 4096, *[size] * references])
    regions = np.zeros((references, 64, 64), bool)
    for person in range(references):
        regions[person, 10:28, 12 * person : 12 * person + 14] = True
    query, key, value = torch.randn(3, 1, len(owners), 1, 128).transpose(2, 3)  # laid out as diffusers' are
    groups = Groups(owners, regions, strict=False)

    (ours, _), times = side_by_side(
        lambda: groups.attend(query, key, value), lambda: scaled_dot_product_attention(query, key, value), repeats=3
    )
    rows = np.random.default_rng(0).choice(len(owners), 1000, replace=False)  # a whole dense mask would take 2.5 GB
    expected = scaled_dot_product_attention(query[:, :, rows], key, value, dense_rows(owners, regions, rows))
    torch.testing.assert_close(ours[:, :, rows], expected, atol=1e-5, rtol=0)
    report(f"Joint attention, {references} references of {size:,} tokens", times, most)


def dense_rows(owners, regions, rows):
    mask = np.ones((len(rows), len(owners)), bool)
    for reference, region in enumerate(regions):
        near = np.isin(owners, (TEXT, reference))
        near[owners == LATENT] = region.ravel()
        mask[np.ix_(owners[rows] == reference, ~near)] = False
        mask[np.ix_(~near[rows], owners == reference)] = False
    return torch.from_numpy(mask)


def first_step(pipe, size):
    """The transformer's arguments, as the pipeline makes them. Isolation has seen these, and goes on from them."""
    faces = [Image.effect_noise(size, 64).convert("RGB") for _ in range(PEOPLE)]
    prompt = " ".join(f"a man <img><|image_{number + 1}|></img>" for number in range(PEOPLE))
    seen = {}
    note = pipe.transformer.register_forward_pre_hook
    with note(lambda _, __, given: seen.update(given), with_kwargs=True, prepend=True):
        pipe(prompt, faces, 16 * GRID, 16 * GRID, num_inference_steps=1, output_type="latent")
    return seen


def omnigen_step(name, size, most):
    stock = tiny_omnigen(layers=2, width=384, heads=4, mlp=1024)  # heads of 96 and an MLP of 8/3, as in OmniGen
    ours = copy.deepcopy(stock)
    tokens = np.zeros((PEOPLE, GRID, GRID), bool)
    for person in range(PEOPLE):
        tokens[person, 4:9, 4 * person + 2 : 4 * person + 6] = True

    with isolate(ours, tokens.repeat(16, axis=1).repeat(16, axis=2)):
        step = first_step(ours, size)
        answers, times = side_by_side(lambda: ours.transformer(**step), lambda: stock.transformer(**step), repeats=9)
    mask = step["attention_mask"].clone()
    for index, spans in step["input_image_sizes"].items():
        for region, (start, stop) in zip(tokens, spans, strict=True):
            mask[index, -(GRID**2) :, start:stop] *= torch.from_numpy(region.reshape(-1, 1))
    torch.testing.assert_close(answers[0], stock.transformer(**step | {"attention_mask": mask}), atol=1e-5, rtol=0)
    length = mask.shape[1]
    report(f"OmniGen step, {name}: {length:,} tokens, {1 - (GRID**2 + 1) / length:.0%} of them prefix", times, most)


def reposition_layer(height=24, width=40, people=3):
    layer, hidden = Attention(1280, heads=20, dim_head=64), torch.randn(2 * (people + 1), height * width, 1280)
    sources, targets = np.zeros((2, people, height, width), bool)
    sources[:, 2:20, 12:28] = True
    for person in range(people):
        targets[person, 3:21, 13 * person + 2 : 13 * person + 12] = True
    subjects = Subjects(sources, targets, dropout=0.5)

    def ours():
        torch.manual_seed(0)
        subjects.begin_step(height, width)  # so the planning is timed too, though 34 layers share it
        return IRProcessor(subjects, reposition=True)(layer, hidden)

    (mine, stock), times = side_by_side(ours, lambda: layer(hidden), repeats=5)
    torch.testing.assert_close(mine[:people], stock[:people], atol=1e-5, rtol=0)
    torch.manual_seed(0)
    expected = dense_scene(layer, hidden[: people + 1], sources, targets, subjects.draw(height * width))
    torch.testing.assert_close(mine[people], expected, atol=1e-5, rtol=0)
    report(f"Reposition layer: {height} x {width} tokens, {people} subjects, width 1,280", times, 1.3)


def dense_scene(layer, hidden, sources, targets, keep):
    """The scene's row under one dense mask, for sources and targets that are boxes."""
    inside = torch.from_numpy(targets).flatten(1)
    context, masks = [hidden[-1]], [~((inside.T.float() @ (inside.any(dim=0) & ~inside).float()) > 0)]
    for portrait, source, target, region, kept in zip(hidden, sources, targets, inside, keep, strict=False):
        crop = portrait[source.ravel()].T.reshape(1, -1, source.any(axis=1).sum(), source.any(axis=0).sum())
        size = int(target.any(axis=1).sum()), int(target.any(axis=0).sum())
        context.append(torch.nn.functional.interpolate(crop, size)[0].flatten(1).T)
        masks.append((region & kept)[:, None].expand(-1, len(context[-1])))
    context = torch.cat(context)
    heads = [
        x.unflatten(1, (layer.heads, -1)).transpose(0, 1)
        for x in (layer.to_q(hidden[-1]), layer.to_k(context), layer.to_v(context))
    ]
    return layer.to_out[0](scaled_dot_product_attention(*heads, torch.cat(masks, dim=1)).transpose(0, 1).flatten(1))


def report(task, times, most):
    row(task, duration(times[0]), duration(times[1]), f"{times[0] / times[1]:.2f}", str(most))


@torch.no_grad()
def main(scratch, arguments):
    header("Task", "vitruv", "Stock diffusers", "Ratio", "Target, at most")
    joint_attention(3, 1024, 0.65)
    joint_attention(5, 4096, 0.3)
    for name, (size, most) in CASES.items():
        omnigen_step(name, size, most)
    reposition_layer()
