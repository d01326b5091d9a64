import numpy as np
import pytest

pytest.importorskip("diffusers", reason="it needs the generate extra")

import torch
from diffusers import DDPMScheduler
from diffusers.models.attention_processor import Attention
from tiny_pipelines import tiny_sdxl

from vitruv.isolation import ir_attention, ir_diffusion
from vitruv.isolation.ir_processors import IRProcessor, Subjects
from vitruv.isolation.regions import box_masks
from vitruv.isolation.subjects import Masks

SIZE = {"height": 80, "width": 112, "num_inference_steps": 2}  # grids of 5 x 7 and 3 x 4
MASKS = Masks(box_masks([(20, 0, 90, 60)] * 2, 80, 112), box_masks([(0, 0, 50, 80), (60, 20, 112, 80)], 80, 112))
PORTRAITS = ["a man", "a woman"]


@pytest.fixture(scope="module")
def sdxl():
    return tiny_sdxl()


def gap(first, second):
    return np.abs(np.array(first, int) - np.array(second, int)).max()


@pytest.mark.parametrize("case", ["a", "b"])
@pytest.mark.parametrize("output", ["isolate", "mutual", "mutual_dropout", "cross"])
def test_a_layer_matches_the_official_processor(vectors, case, output):
    v = {key.removeprefix(f"{case}_"): torch.from_numpy(value) for key, value in vectors("ir_attention").items()}
    kind = "cross" if output == "cross" else "self"
    subjects = Subjects(v["source"], v["target"])
    subjects.begin_step(48, 64)
    if output == "mutual_dropout":
        subjects.draw = lambda tokens: v["keep"]
    layer = Attention(16, 12 if kind == "cross" else None, heads=2, dim_head=8)
    names = {
        "to_q.weight": "wq",
        "to_k.weight": "wk",
        "to_v.weight": "wv",
        "to_out.0.weight": "wo",
        "to_out.0.bias": "bo",
    }
    layer.load_state_dict({name: v[f"{kind}_{key}"] for name, key in names.items()})
    layer.set_processor(IRProcessor(subjects, reposition="mutual" in output))

    found = layer(v["hidden"], v["text"] if kind == "cross" else None)

    torch.testing.assert_close(found, v[f"out_{output}"], atol=1e-5, rtol=0)


def test_of_sdxls_layers_the_last_34_to_run_reposition():
    pipe, ran = tiny_sdxl(depths=(1, 2, 10)), []
    for name, module in pipe.unet.named_modules():
        if name.endswith("attn1"):
            module.register_forward_pre_hook(lambda module, _: ran.append(module.processor.reposition))

    with ir_attention(pipe, *MASKS):
        pipe([*PORTRAITS, "a park"], **SIZE | {"num_inference_steps": 1}, guidance_scale=1, output_type="latent")

    assert ran == [False] * 36 + [True] * 34


def test_dropout_is_drawn_once_for_each_step_and_grid(sdxl, monkeypatch):
    draws, draw = [], Subjects.draw
    monkeypatch.setattr(Subjects, "draw", lambda self, tokens: draws.append(draw(self, tokens)) or draws[-1])

    with ir_attention(sdxl, *MASKS, dropout=0.25, generator=torch.Generator().manual_seed(0)):
        sdxl([*PORTRAITS, "a park"], **SIZE, output_type="latent")

    assert [each.shape[1] for each in draws] == [12, 35, 12, 35]
    assert not torch.equal(draws[1], draws[3])
    assert torch.cat(draws, dim=1).float().mean() == pytest.approx(0.75, abs=0.1)


@pytest.mark.parametrize("ancestral", [False, True])
def test_the_final_pass_repeats_the_portraits_and_changes_the_scene(ancestral):
    pipe, seen = tiny_sdxl(), []
    if ancestral:
        pipe.scheduler = DDPMScheduler()

    story = ir_diffusion(pipe, "a park", PORTRAITS, lambda people, scene: seen.append(people) or MASKS, **SIZE)

    assert gap(story.portraits, seen[0]) <= 1 < gap(story.scene, story.rehearsal)
    assert gap(story.scene, ir_diffusion(pipe, "a park", PORTRAITS, lambda *_: MASKS, **SIZE).scene) == 0


def test_the_scene_is_redrawn_until_all_are_found_and_its_noise_is_kept(sdxl):
    scenes, speck = [], box_masks([(0, 0, 1, 1), (2, 2, 3, 3)], 80, 112)  # too small for any grid, so all stays stock

    def match(people, scene):
        scenes.append(scene)
        return Masks(MASKS.sources, speck & (len(scenes) == 3))

    story = ir_diffusion(sdxl, "a park", PORTRAITS, match, tries=9, **SIZE)

    assert story.tries == 3
    assert gap(story.scene, scenes[2]) <= 1 < gap(scenes[1], scenes[2])


def test_it_runs_in_bfloat16():
    story = ir_diffusion(tiny_sdxl().to(torch.bfloat16), "a park", PORTRAITS, lambda *_: MASKS, **SIZE)

    assert gap(story.scene, story.rehearsal) > 1


def test_a_wrong_batch_or_overlap_is_refused_and_the_unet_is_whole_again(sdxl):
    before = sdxl.unet.attn_processors
    with pytest.raises(ValueError, match="3 prompts"), ir_attention(sdxl, *MASKS):
        sdxl(PORTRAITS, **SIZE)
    with pytest.raises(ValueError, match="overlap"), ir_attention(sdxl, MASKS.sources, MASKS.sources):
        pass

    assert sdxl.unet.attn_processors == before
    assert not sdxl.unet._forward_pre_hooks
