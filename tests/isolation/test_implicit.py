from functools import partial

import numpy as np
import pytest

pytest.importorskip("diffusers", reason="it needs the generate extra")

import torch
from diffusers.models.embeddings import apply_rotary_emb
from torch.testing import assert_close

from vitruv.isolation import isolate, isolate_implicitly
from vitruv.isolation.regions import box_masks

BOXES = [(0, 0, 32, 32), (64, 16, 96, 64)]


def implicitly(boxes=BOXES, **settings):
    plain = {"dilate": 0, "segment": lambda pixels, boxes: box_masks(boxes, 64, 96)}
    return partial(isolate_implicitly, detect=lambda pixels: boxes, **plain | settings)


def steps_of(run, pipe, **more):
    """The latents after each of four steps, and what the call returns."""
    latents = []
    note = lambda pipe, step, time, given: latents.append(given["latents"]) or {}  # noqa: E731
    return latents, run(pipe, num_inference_steps=4, callback_on_step_end=note, **more)


def test_the_preview_and_affinity_are_those_of_the_stock_model(omnigen, run):
    calls, spans, attn = [], [], omnigen.transformer.layers[1].self_attn
    with (
        attn.register_forward_pre_hook(lambda _, __, given: calls.append(given), with_kwargs=True),
        omnigen.transformer.register_forward_pre_hook(
            lambda _, __, given: spans.append(given["input_image_sizes"][0]), with_kwargs=True
        ),
    ):
        stock, _ = steps_of(run, omnigen)
    with torch.no_grad():
        query, key = (
            apply_rotary_emb(
                project(calls[1]["hidden_states"]).unflatten(-1, (2, 16)).transpose(1, 2),
                calls[1]["image_rotary_emb"],
                use_real_unbind_dim=-2,
            )
            for project in (attn.to_q, attn.to_k)
        )
        weights = (query @ key.mT / 4 + calls[1]["attention_mask"]).softmax(-1)[0, :, -24:].mean(0).view(4, 6, -1)
        estimate = stock[0] + 0.75 * (stock[1] - stock[0]) / 0.25
        preview = omnigen.image_processor.postprocess(omnigen.vae.decode(estimate / 0.18215).sample)[0]
    maps = [weights[..., slice(*spans[0][position])].sum(-1) for position in (1, 2, 0)]  # the tags run 3, 1, 2
    means = np.array([[each[:2, :2].mean(), each[1:, 4:].mean()] for each in maps])

    ours, (_, (found,)) = steps_of(run, omnigen, through=implicitly(layers=[1], probe_step=1))

    np.testing.assert_allclose(found.affinity, means / means.sum(axis=0), atol=1e-6)
    assert np.abs(found.preview.astype(int) - np.array(preview)).max() <= 1
    assert sorted(found.matches) == [-1, 0, 1]
    assert_close(ours[:2], stock[:2], atol=1e-5, rtol=0)
    assert (ours[2] - stock[2]).abs().max() > 1e-4


@pytest.mark.parametrize("generator", [{}, {"generator": None}])
@pytest.mark.parametrize("probe_step", [0, 2])
def test_a_restart_is_explicit_isolation_from_the_same_noise(omnigen, run, probe_step, generator):
    images, (found,) = run(omnigen, through=implicitly(restart=True, probe_step=probe_step), **generator)

    with isolate(omnigen, found.regions):
        assert_close(images, run(omnigen, **generator), atol=1e-6, rtol=0)


def test_with_no_face_the_image_is_the_stock_one(omnigen, run):
    images, (found,) = run(omnigen, through=implicitly([]))

    assert_close(images, run(omnigen), atol=1e-5, rtol=0)
    assert found.matches.tolist() == [-1] * 3
    assert not found.regions.any()


def test_each_image_of_a_batch_has_its_own_regions(omnigen, run):
    boxes = iter([BOXES, []])
    through = partial(isolate_implicitly, detect=lambda pixels: next(boxes))

    images, found = run(omnigen, through=through, num_images_per_prompt=2)

    assert [len(each.proposals) for each in found] == [2, 0]
    gaps = (images - run(omnigen, num_images_per_prompt=2)).abs().amax(dim=(1, 2, 3))
    assert gaps[0] > 1e-4 > 1e-5 > gaps[1]


def test_a_segment_grows_by_a_token_and_a_pose_takes_no_part(omnigen, run):
    mask = np.zeros((1, 64, 96), bool)
    mask[0, 17:20, 50:53] = True
    through = implicitly([(0, 0, 96, 64)], segment=lambda pixels, boxes: mask, dilate=1, references=2)

    _, (found,) = run(omnigen, through=through)

    mask[0, :48, 32:80] = True
    np.testing.assert_array_equal(found.proposals, mask)
    assert found.affinity.shape == (2, 1)


@pytest.mark.parametrize("wrong", [{"probe_step": 2}, {"probe_step": -1}, {"layers": [2]}, {"references": 4}])
def test_wrong_settings_are_refused_and_the_scheduler_is_whole_again(omnigen, run, wrong):
    with pytest.raises(ValueError, match=r"step|layers|input_images"):
        run(omnigen, through=implicitly(**wrong))
    assert "step" not in vars(omnigen.scheduler)


def test_by_default_the_last_stock_step_is_the_one_at_half_time(omnigen, run):
    (stock, _), (ours, _) = steps_of(run, omnigen), steps_of(run, omnigen, through=implicitly())

    assert [torch.allclose(*pair, atol=1e-5) for pair in zip(ours, stock, strict=True)] == [True, True, True, False]
