from contextlib import contextmanager

import numpy as np
import pytest

pytest.importorskip("diffusers", reason="it needs the generate extra")

import torch
from PIL import Image
from tiny_pipelines import tiny_omnigen
from torch.testing import assert_close

import vitruv
from vitruv.formats.poses import Pose
from vitruv.isolation import cache_prefix, isolate
from vitruv.isolation.sequence import Row

TOKENS = np.zeros((3, 4, 6), bool)
TOKENS[0, :2, :2] = TOKENS[1, 1:3, 1:4] = TOKENS[2, 3, 4:] = True
REGIONS = TOKENS.repeat(16, axis=1).repeat(16, axis=2)


def prompt(*order):
    return " ".join(f"<img><|image_{number}|></img>" for number in order)


@contextmanager
def dense_mask(pipe, orders, tokens=TOKENS):
    """The rule itself, written into the mask of the stock model."""

    def edit(_, args, given):
        mask = given["attention_mask"].clone()
        for row, spans in given["input_image_sizes"].items():
            for number, (start, stop) in zip(orders[row] if row < len(orders) else (1, 2, 3), spans, strict=True):
                if tokens[number - 1].any():
                    mask[row, -24:, start:stop] *= torch.from_numpy(tokens[number - 1].reshape(-1, 1))
        return args, given | {"attention_mask": mask}

    with pipe.transformer.register_forward_pre_hook(edit, with_kwargs=True):
        yield


@pytest.mark.parametrize("case", ["plain", "awkward"])
def test_attention_and_probe_match_the_vectors(vectors, case):
    v = {key.removeprefix(f"{case}_"): value for key, value in vectors("omnigen_mask").items()}
    latents, length = v["regions"][0].size, v["mask"].shape[1]
    for index in range(3):
        present = [k for k, span in enumerate(v["spans"][index]) if span[0] >= 0]
        row = Row(torch.from_numpy(v["base_mask"][index]), latents, v["spans"][index][present], present)
        row.isolate(v["regions"] & v["isolated"][:, None, None])
        query, key, value = (torch.from_numpy(v[name][index : index + 1]) for name in "qkv")
        tail = slice(row.prefix.stop, None)

        def attend(value, row=row, query=query, key=key, tail=tail):
            out = torch.empty_like(value[:, :, tail])
            prefix = key[:, :, row.prefix], value[:, :, row.prefix]
            row.attend(query[:, :, tail], key[:, :, tail], value[:, :, tail], prefix, out)
            return out[0].numpy()

        np.testing.assert_allclose(attend(value)[:, 1:], v["latent_out"][index], atol=1e-5, rtol=0)
        weights = attend(torch.eye(length).expand(1, 2, -1, -1))
        np.testing.assert_array_equal(weights[0] > 0, v["mask"][index, tail])
        if index == 0:
            probe = row.probe(query[:, :, tail], key[:, :, tail], key[:, :, row.prefix])
            np.testing.assert_allclose(probe.reshape(v["probe"].shape), v["probe"], atol=1e-6, rtol=0)


def test_the_probe_takes_more_references_than_a_head_has_channels():
    query, key = torch.randn(2, 1, 3, 10, 2, generator=torch.Generator().manual_seed(0))
    row = Row(torch.ones(10, 10), 4, [(k, k + 1) for k in range(5)], range(5))

    expected = (query[0, :, 6:] @ key[0].mT / 2**0.5).softmax(-1).mean(0)[:, :5].T
    assert_close(row.probe(query[:, :, 5:], key[:, :, 5:], key[:, :, :5]), expected)


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 1, 2), (2, 3, 2, 1)])
def test_with_one_layer_a_reference_changes_exactly_nothing_outside_its_region(run, order):
    pipe = tiny_omnigen(layers=1)

    def changed(reference):
        first, second = (run(pipe, order, swap, num_inference_steps=1) for swap in (None, reference))
        return (first != second).view(4, 4, 2, 6, 2).any(dim=(0, 2, 4)).numpy()

    assert changed(0).all()
    with vitruv.isolation.isolate(pipe, REGIONS):
        np.testing.assert_array_equal([changed(reference) for reference in range(3)], TOKENS)


@pytest.mark.parametrize("cache", [True, False])
def test_a_batch_equals_the_stock_model_under_a_dense_mask(omnigen, run, cache):
    batch = {"prompt": [prompt(2, 3, 1), "a man " * 40 + prompt(3, 2, 1, 3)], "num_images_per_prompt": 2}
    with dense_mask(omnigen, [(2, 3, 1)] * 2 + [(3, 2, 1, 3)] * 2):
        expected = run(omnigen, **batch)

    with isolate(omnigen, REGIONS, cache=cache):
        assert_close(run(omnigen, **batch), expected, atol=1e-5, rtol=0)
    assert (run(omnigen, **batch) - expected).abs().max() > 1e-3


@pytest.mark.parametrize("short_context", [4096, 50])
def test_the_cache_is_exact_and_belongs_to_one_call(run, short_context):
    pipe = tiny_omnigen(original_max_position_embeddings=short_context)  # beyond it, RoPE takes its other factors
    calls = [{}, {"swap": 1}, {"width": 32}, {"prompt": "a park", "input_images": None}]
    expected = [run(pipe, **call) for call in calls]
    lengths = []
    pipe.transformer.layers[0].register_forward_pre_hook(lambda _, given: lengths.append(given[0].shape[1]))

    with cache_prefix(pipe):
        assert_close([run(pipe, **call) for call in calls], expected, atol=1e-5, rtol=0)
    assert lengths[0] > 50
    assert lengths[1:3] == [25, 25]


def test_bfloat16_is_as_close_to_float32_as_the_stock_model_is(omnigen, run):
    narrow = tiny_omnigen()
    narrow.transformer.bfloat16()
    with dense_mask(omnigen, [(3, 1, 2)]), dense_mask(narrow, [(3, 1, 2)]):
        exact, stock = run(omnigen), run(narrow)
    with isolate(narrow, REGIONS):
        ours = run(narrow)

    assert ours.dtype == torch.bfloat16
    assert (ours - exact).abs().mean() < 1.5 * (stock - exact).abs().mean()


def test_a_compiled_transformer_is_isolated_too(omnigen, run):
    compiled = tiny_omnigen()
    compiled.transformer = torch.compile(compiled.transformer, backend="eager")

    with dense_mask(omnigen, [(3, 1, 2)]), isolate(compiled, REGIONS), torch.compiler.set_stance("force_eager"):
        assert_close(run(compiled), run(omnigen), atol=1e-5, rtol=0)


@pytest.mark.parametrize("offload", ["model", "group"])
def test_offloading_keeps_the_image(omnigen, run, offload):
    pytest.importorskip("accelerate")
    pipe = tiny_omnigen()
    if offload == "model":
        pipe.enable_model_cpu_offload(device="cpu")
    else:
        pipe.transformer.enable_group_offload(torch.device("cpu"), num_blocks_per_group=1)

    with dense_mask(omnigen, [(3, 1, 2)]), isolate(pipe, REGIONS):
        assert_close([run(pipe), run(pipe)], [run(omnigen)] * 2, atol=1e-5, rtol=0)


def test_a_call_that_is_interrupted_leaves_nothing_for_the_next(omnigen, run):
    def interrupt(*_):
        raise KeyboardInterrupt

    with dense_mask(omnigen, [(3, 1, 2)]):
        expected = run(omnigen)
    with isolate(omnigen, REGIONS):
        with omnigen.transformer.layers[1].register_forward_pre_hook(interrupt), pytest.raises(KeyboardInterrupt):
            run(omnigen, (1, 2, 3), swap=0)
        assert_close(run(omnigen), expected, atol=1e-5, rtol=0)


def test_masks_boxes_and_nothing_can_be_mixed(omnigen, run):
    with dense_mask(omnigen, [(3, 1, 2)], TOKENS & np.array([1, 1, 0], bool)[:, None, None]):
        expected = run(omnigen)

    for regions in (
        [torch.from_numpy(REGIONS[0]), (16, 16, 64, 48), None],
        [Image.fromarray(REGIONS[0]), 255 * REGIONS[1].astype(np.uint8), np.zeros((64, 96), bool)],
    ):
        with isolate(omnigen, regions) as used:
            assert_close(run(omnigen), expected, atol=1e-5, rtol=0)
        assert used.unisolated == [2]


def test_a_pose_gives_its_heads_from_left_to_right_and_leaves_its_picture_alone(omnigen, run):
    bodies = np.full((2, 18, 2), np.nan)
    bodies[:, [14, 15]] = np.array([[(72, 24), (88, 40)], [(8, 8), (24, 24)]]) / (96, 64)
    with isolate(omnigen, Pose(bodies, np.zeros((0, 21, 2)), np.zeros((0, 68, 2)))) as used:
        run(omnigen)

    expected = np.zeros((3, 64, 96), bool)
    expected[0, :32, :32] = expected[1, 16:48, 64:] = True
    np.testing.assert_array_equal(used.regions, expected)


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        (REGIONS[:2], "2 regions for 3 input images"),
        (REGIONS.transpose(0, 2, 1), r"shape \(96, 64\).*\(64, 96\)"),
        ([(0.1, 0.1, 0.9, 0.9), None, None], "in pixels"),
        ([(50, 0, 20, 20), None, None], "covers nothing"),
        ([(0, 0, np.nan, 20), None, None], "not finite"),
    ],
)
def test_wrong_regions_are_refused_and_the_pipeline_is_whole_again(omnigen, run, regions, message):
    def state():
        model = omnigen.transformer
        return [layer.self_attn.processor for layer in model.layers], dict(model._forward_pre_hooks), set(vars(omnigen))

    expected, before = run(omnigen), state()
    with pytest.raises(ValueError, match=message), isolate(omnigen, regions):
        run(omnigen)

    assert state() == before
    assert torch.equal(run(omnigen), expected)


def test_blocks_do_not_nest_and_other_pipelines_are_refused(omnigen):
    with cache_prefix(omnigen), pytest.raises(ValueError, match="do not nest"), isolate(omnigen, REGIONS):
        pass
    with pytest.raises(TypeError, match="OmniGenPipeline"), isolate(omnigen.transformer, REGIONS):
        pass


def test_with_no_region_the_output_is_stock_bit_for_bit(omnigen, run):
    expected = run(omnigen)
    with isolate(omnigen, [None] * 3):
        assert torch.equal(run(omnigen), expected)


def test_another_pipeline_with_the_same_transformer_is_refused_and_not_misisolated(omnigen, run):
    twin = type(omnigen)(**omnigen.components)
    with isolate(omnigen, REGIONS):
        run(omnigen, (1, 2, 3), num_inference_steps=1)
        with pytest.raises(ValueError, match="Isolate the pipeline that you call"):
            run(twin, (3, 1, 2))
