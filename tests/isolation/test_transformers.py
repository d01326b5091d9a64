"""FLUX.2 and Qwen-Image-Edit, on a canvas of 4 x 6 tokens with three references of unequal sizes."""

from functools import cache, partial

import numpy as np
import pytest

pytest.importorskip("diffusers", reason="it needs the generate extra")

import diffusers
import torch
from PIL import Image
from tiny_transformers import tiny_flux, tiny_qwen
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close

from vitruv.isolation import cache_prefix, isolate, isolate_implicitly
from vitruv.isolation.groups import LATENT, Groups
from vitruv.isolation.steering import TEXT

pytestmark = pytest.mark.usefixtures("small_qwen_references")

TOKENS = np.zeros((3, 4, 6), bool)
TOKENS[0, :2, :2] = TOKENS[1, 1:3, 1:4] = TOKENS[2, 3, 4:] = True
REGIONS = TOKENS.repeat(16, axis=1).repeat(16, axis=2)
FACES = [(4, 4, 12, 12), (84, 52, 92, 60)]
BUILDERS = {
    "flux": partial(tiny_flux, klein=False, text_layers=2),
    "klein": partial(tiny_flux, text_layers=2),
    "qwen": tiny_qwen,
    "deep klein": partial(tiny_flux, single=1, text_layers=2),
    "deep qwen": partial(tiny_qwen, layers=2),
}
ONE_BLOCK, DEEP = ["flux", "klein", "qwen"], ["deep klein", "deep qwen"]


@cache
def shared(name):
    return BUILDERS[name]()


def arguments(pipe, swap=None, steps=1, **more):
    sizes = [(64, 64), (64, 96), (128, 64)]
    noise = [np.random.default_rng(k + 9 * (k == swap)).integers(0, 256, (*size, 3)) for k, size in enumerate(sizes)]
    call = {"image": [Image.fromarray(pixels.astype(np.uint8)) for pixels in noise], "height": 64, "width": 96}
    call |= {"num_inference_steps": steps, "generator": torch.Generator().manual_seed(1), "output_type": "latent"}
    if isinstance(pipe, diffusers.QwenImageEditPlusPipeline):
        return call | {"prompt": "a man and a woman", "negative_prompt": " "} | more
    return call | {"prompt": "a man and a woman", "max_sequence_length": 8, "text_encoder_out_layers": (0, 1, 2)} | more


def draw(pipe, swap=None, steps=1, **more):
    return pipe(**arguments(pipe, swap, steps, **more)).images


def changed_tokens(pipe, references=range(3)):
    """For each reference, the tokens of the output that change when it is replaced."""
    before, changes = draw(pipe), []
    for reference in references:
        differs = draw(pipe, reference) != before
        packed = differs.ndim == 3
        changes.append(differs.any(dim=2).view(4, 6) if packed else differs.view(4, 4, 2, 6, 2).any(dim=(0, 2, 4)))
    return torch.stack(changes).numpy()


def rule(owners, regions, strict):
    """The dense mask, pair by pair."""
    latent_number = np.cumsum(owners == LATENT) - 1
    owners = [TEXT if owner >= 0 and not regions[owner].any() else owner for owner in owners]

    def reads(query, key):
        if owners[query] == LATENT and owners[key] >= 0:
            return regions[owners[key]].flat[latent_number[query]]
        if owners[query] >= 0 and owners[key] == LATENT:
            return regions[owners[query]].flat[latent_number[key]]
        if owners[key] >= 0:
            return not strict if owners[query] == TEXT else owners[query] == owners[key]
        return True

    return torch.tensor([[bool(reads(query, key)) for key in range(len(owners))] for query in range(len(owners))])


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_grouped_attention_equals_the_dense_mask(seed, strict):
    chance = np.random.default_rng(seed)
    owners = np.repeat([TEXT, 0, TEXT, 2, TEXT, LATENT, 0, 1, 2], [2, 2, 1, 3, 3, 12, 4, 5, 6])
    regions = chance.random((3, 3, 4)) < chance.permutation([0, 0.4, 0.6])[:, None, None]
    query, key, value = torch.from_numpy(chance.normal(size=(3, 1, 2, len(owners), 4)))
    padding = (torch.arange(len(owners)) != 10).view(1, 1, 1, -1)

    expected = scaled_dot_product_attention(query, key, value, rule(owners, regions, strict) & padding)
    assert_close(Groups(owners, regions, strict=strict).attend(query, key, value, padding), expected)


@pytest.mark.parametrize(("name", "dtype"), [(name, torch.float32) for name in ONE_BLOCK] + [("qwen", torch.bfloat16)])
def test_with_one_block_a_reference_changes_exactly_nothing_outside_its_region(name, dtype):
    pipe = shared(name) if dtype is torch.float32 else BUILDERS[name]().to(dtype=dtype)

    assert changed_tokens(pipe, [0])[0][~TOKENS[0]].any()
    with isolate(pipe, REGIONS):
        changes = changed_tokens(pipe)
    assert not changes[~TOKENS].any()
    assert changes.any(axis=(1, 2)).all()


def test_without_strict_only_qwens_encoder_carries_a_picture_out_of_its_region():
    pipe = tiny_qwen()
    with isolate(pipe, REGIONS, strict=False):
        assert changed_tokens(pipe, [0]).all()
        pipe.text_encoder.model.language_model.layers[0].self_attn.o_proj.weight.data.zero_()
        np.testing.assert_array_equal(changed_tokens(pipe), TOKENS)


def test_a_reference_without_a_region_is_read_everywhere_under_strict_too():
    with isolate(pipe := shared("qwen"), [None, *REGIONS[1:]]) as used:
        changes = changed_tokens(pipe, [0, 1])

    assert (changes[0].all(), used.unisolated) == (True, [0])
    np.testing.assert_array_equal(changes[1], TOKENS[1])


@pytest.mark.parametrize("strict", [False, True])
def test_every_block_pass_and_image_equals_the_stock_model_under_a_dense_mask(strict):
    pipe, owners = shared("deep klein"), np.repeat([TEXT, LATENT, 0, 1, 2], [8, 24, 16, 24, 32])
    mask = {"attention_mask": rule(owners, TOKENS, strict)[None, None]}
    expected = draw(pipe, steps=2, num_images_per_prompt=2, attention_kwargs=mask)

    with isolate(pipe, REGIONS, strict=strict):
        assert_close(draw(pipe, steps=2, num_images_per_prompt=2), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ONE_BLOCK)
def test_with_no_region_and_after_an_error_the_output_is_stock_bit_for_bit(name):
    def state():
        models = [pipe, pipe.scheduler, *pipe.transformer.modules(), *pipe.text_encoder.modules()]
        patched = [vars(model).keys() & {"forward", "step", "encode_prompt"} for model in models]
        return patched, [len(getattr(model, "_forward_pre_hooks", ())) for model in models]

    def interrupt(*_):
        raise KeyboardInterrupt

    pipe = shared(name)
    expected, before = draw(pipe), state()
    with isolate(pipe, [None] * 3):
        assert torch.equal(draw(pipe), expected)
    with pytest.raises(ValueError, match="2 regions for 3 input images"), isolate(pipe, REGIONS[:2]):
        draw(pipe)
    within_attention = pipe.transformer.transformer_blocks[0].attn.to_v
    with (
        within_attention.register_forward_pre_hook(interrupt),
        pytest.raises(KeyboardInterrupt),
        isolate(pipe, REGIONS),
    ):
        draw(pipe)

    assert state() == before
    assert torch.equal(draw(pipe), expected)


def test_embeddings_from_elsewhere_draw_a_warning_and_their_padding_stays_hidden():
    pipe, embeddings = shared("qwen"), torch.randn(1, 6, 16, generator=torch.Generator().manual_seed(0))
    mask, plain = torch.tensor([[1, 1, 1, 1, 0, 0]]), {"prompt": None, "negative_prompt": None, "true_cfg_scale": 1}

    with isolate(pipe, REGIONS), pytest.warns(UserWarning, match="prompt_embeds"):
        padded, short = (
            draw(pipe, prompt_embeds=embeddings[:, :length], prompt_embeds_mask=mask[:, :length], **plain)
            for length in (6, 4)
        )
    assert_close(padded, short, atol=1e-5, rtol=0)


def test_an_attention_backend_that_would_skip_the_rule_is_an_error(monkeypatch):
    monkeypatch.setattr("diffusers.models.transformers.transformer_flux2.dispatch_attention_fn", lambda q, *_, **__: q)

    with isolate(shared("klein"), REGIONS), pytest.raises(RuntimeError, match="set_attention_backend"):
        draw(shared("klein"))


def test_a_transformer_that_was_compiled_before_the_block_is_isolated_too():
    pipe = BUILDERS["klein"]()
    pipe.transformer.transformer_blocks[0].compile(backend="eager")
    draw(pipe, guidance_scale=1)

    with isolate(pipe, REGIONS), isolate(shared("klein"), REGIONS):
        assert_close(draw(pipe, guidance_scale=1), draw(shared("klein"), guidance_scale=1), atol=1e-5, rtol=0)


def test_offloading_keeps_the_image():
    pipe = tiny_qwen()
    pipe.enable_model_cpu_offload(device="cpu")

    with isolate(pipe, REGIONS), isolate(shared("qwen"), REGIONS):
        assert_close([draw(pipe), draw(pipe)], [draw(shared("qwen"))] * 2, atol=0, rtol=0)


@pytest.mark.parametrize(("name", "why"), [("FluxKontextPipeline", "as a batch"), ("Flux2KleinKVPipeline", "caches")])
def test_look_alike_pipelines_are_refused_with_the_reason(name, why):
    with pytest.raises(TypeError, match=why), isolate(object.__new__(getattr(diffusers, name)), REGIONS):
        pass


def test_only_omnigen_has_a_prefix_to_cache():
    with pytest.raises(TypeError, match="no prefix"), cache_prefix(shared("klein")):
        pass


@pytest.mark.parametrize("name", DEEP)
def test_the_last_preview_is_the_stock_image_and_a_restart_is_explicit_isolation(name):
    pipe = shared(name)
    call = arguments(pipe, steps=2)
    latents, (found,) = isolate_implicitly(pipe, lambda pixels: FACES, probe_step=1, restart=True, **call)

    (stock,) = draw(pipe, steps=2, output_type="pil")
    assert np.abs(found.preview.astype(int) - stock).max() <= 1
    assert sorted(found.matches) == [-1, 0, 1]
    with isolate(pipe, found.regions):
        assert torch.equal(latents, draw(pipe, steps=2))


def test_the_affinity_is_the_conditional_passes_attention_by_token(monkeypatch):
    module, pipe, calls = diffusers.models.transformers.transformer_flux2, shared("deep klein"), []
    attend = module.dispatch_attention_fn
    monkeypatch.setattr(module, "dispatch_attention_fn", lambda *qkv, **more: calls.append(qkv) or attend(*qkv, **more))

    _, (found,) = isolate_implicitly(pipe, lambda pixels: FACES, layers=[1], **arguments(pipe, steps=2))

    query, key, _ = (tensor[0].transpose(0, 1) for tensor in calls[1])
    weights = (query @ key.mT / 4).softmax(dim=-1).mean(dim=0)[8:32, 32:]
    maps = [part.mean(dim=1).view(4, 6) for part in weights.split([16, 24, 32], dim=1)]
    heads = found.proposals[:, ::16, ::16]
    means = np.array([[each[head].mean() for head in heads] for each in maps])
    np.testing.assert_allclose(found.affinity, means / means.sum(axis=0), atol=1e-6)
    assert heads.sum(axis=(1, 2)).tolist() == [4, 4]


@pytest.mark.parametrize(("sigmas", "stock_steps"), [([1, 0.9, 0.8, 0.7], 3), ([1, 0.1, 0.05, 0.02], 2)])
def test_the_probe_waits_for_a_sigma_of_three_quarters_but_leaves_a_step(sigmas, stock_steps):
    pipe, latents = shared("klein"), []
    note = lambda pipe, step, time, given: latents.append(given["latents"]) or {}  # noqa: E731

    draw(pipe, steps=4, sigmas=sigmas, callback_on_step_end=note)
    isolate_implicitly(pipe, lambda pixels: FACES, **arguments(pipe, steps=4, sigmas=sigmas, callback_on_step_end=note))

    assert sum(torch.equal(*pair) for pair in zip(latents[:4], latents[4:], strict=True)) == stock_steps


def test_in_a_batch_an_image_with_no_face_is_the_stock_one_under_strict_too():
    pipe, faces = shared("qwen"), iter([FACES, []])
    call = arguments(pipe, steps=2, num_images_per_prompt=2)

    latents, _ = isolate_implicitly(pipe, lambda pixels: next(faces), **call)

    gaps = (latents - draw(pipe, steps=2, num_images_per_prompt=2)).abs().amax(dim=(1, 2))
    assert gaps[0] > 1e-4 > 1e-5 > gaps[1]
