import json
import shlex
import shutil
import tomllib
from contextlib import nullcontext

import numpy as np
import pytest

pytest.importorskip("diffusers", reason="it needs the generate extra")

import tokenizers
import torch
from PIL import Image
from safetensors.torch import save_file
from tiny_pipelines import tiny_omnigen, tiny_sdxl
from tiny_transformers import tiny_flux, tiny_qwen

from vitruv.formats.images import read_image
from vitruv.formats.poses import Pose
from vitruv.isolation import isolate
from vitruv.isolation.checkpoints import load_pipeline, supported_dtype
from vitruv.isolation.jobs import plan_jobs
from vitruv.isolation.methods import Generator
from vitruv.isolation.options import GenerateOptions
from vitruv.isolation.vision import Vision
from vitruv.protocols.multihuman.prompts import tag

SMALL = ("--width", 96, "--height", 64, "--steps", 2, "--device", "cpu")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipelines")
    tiny_omnigen().save_pretrained(folder / "omnigen")
    tiny_sdxl().save_pretrained(folder / "sdxl")
    tiny_flux(distilled=True).save_pretrained(folder / "klein")
    tiny_qwen().save_pretrained(folder / "qwen")
    return folder


@pytest.fixture
def bench(tmp_path):
    """Samples of 2, 1 and 2 people. The pose prompts have the official fault, and sample 1 has no pose."""
    (root := tmp_path / "bench").joinpath("data").mkdir(parents=True)
    samples = []
    for index, count in enumerate((2, 1, 2)):
        text = " and ".join(f"a man {tag(number)}" for number in range(count, 0, -1))
        people = [f"data/{index}_{person}.jpg" for person in range(count)]
        sample = {"people": people, "prompt": "people in a park", "omnigen_prompt": text, "identifier": ["man"] * count}
        pose = {"pose_image": "data/7.png", "omnigen_pose_prompt": f"{text} as in {tag(count)}"}
        samples.append(sample | (pose if count == 2 else {}))
        for person, name in enumerate([*people, "data/7.png"]):
            pixels = np.random.default_rng([index, person]).integers(0, 256, (64, 64, 3), np.uint8)
            Image.fromarray(pixels).save(root / name)
    (root / "data/multihuman_metadata.json").write_text(json.dumps(samples))
    return root


@pytest.fixture
def omnigen_cli(cli, saved):
    return lambda *more: cli("generate", "--model", saved / "omnigen", *SMALL, *more)


@pytest.fixture
def stock(omnigen_cli, bench, tmp_path):
    return lambda *more, out="out": omnigen_cli("--method", "omnigen", "--gt", bench, "--out", tmp_path / out, *more)


@pytest.fixture
def two_faces(monkeypatch):
    """Random weights draw no face, so the detector is told of two."""
    monkeypatch.setattr(Vision, "detect", staticmethod(lambda pixels: np.array([(0, 0, 32, 64), (64, 0, 96, 48)])))


def record(folder, sample):
    return json.loads((folder / f"records/{sample}.json").read_text())


def images(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.png")}


def test_ranges_share_a_folder_and_give_what_one_run_gives(stock, tmp_path):
    assert "3 images generated, 0 reused" in stock(out="whole").out
    assert "1 image generated" in stock("--samples", "2:99").out
    assert set(images(tmp_path / "out")) == {"2.png"}
    assert "1 image generated" in stock("--samples", "0").out
    assert "1 image generated, 2 reused" in stock().out

    assert images(tmp_path / "out") == images(tmp_path / "whole")
    assert len({record(tmp_path / "out", sample)["seed"] for sample in range(3)}) == 3


def test_an_image_is_reused_only_while_it_and_its_inputs_are_unchanged(stock, bench, tmp_path):
    stock()
    before = images(tmp_path / "out")
    Image.new("RGB", (32, 32)).save(bench / "data/0_1.jpg")
    (tmp_path / "out/1.png").write_bytes(before["1.png"][:50])

    assert "2 images generated, 1 reused" in stock().out
    assert [name for name, content in images(tmp_path / "out").items() if content != before[name]] == ["0.png"]
    done = stock("--seed", 1)
    assert (done.code, "--seed was 878 and is 1" in done.err) == (2, True)


def test_a_failed_sample_is_recorded_loses_its_old_image_and_is_tried_again(stock, bench, tmp_path, monkeypatch):
    stock()
    Image.new("RGB", (32, 32)).save(bench / "data/1_0.jpg")
    with monkeypatch.context() as patch:
        patch.setattr(Generator, "_omnigen", lambda self, job: 1 / 0)
        done = stock()

    assert (done.code, "sample 1 failed: ZeroDivisionError" in done.out) == (0, True)
    assert record(tmp_path / "out", 1)["status"] == "failed"
    assert set(images(tmp_path / "out")) == {"0.png", "2.png"}
    assert "1 image generated, 2 reused, 0 failed" in stock().out


def test_a_run_that_makes_nothing_is_a_fault_and_binds_no_settings(stock):
    done = stock("--guidance", 1e300)

    assert (done.code, "in 3 attempts. Sample 2: FloatingPointError" in done.err) == (2, True)
    assert stock().code == 0


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (torch.OutOfMemoryError, "--no-cache"),
        (RuntimeError("CUDA error: launch failure"), "GPU failed"),
        (OSError, "in a row"),
    ],
)
def test_a_broken_device_leaves_the_run_incomplete(stock, monkeypatch, error, message):
    def fail(self, job):
        raise error

    stock("--samples", 0)
    monkeypatch.setattr("vitruv.isolation.batch.MOST_FAILURES_IN_A_ROW", 2)
    monkeypatch.setattr(Generator, "_omnigen", fail)

    done = stock()
    assert (done.code, message in done.err) == (3, True)


def test_implicit_regions_are_recorded_and_drawn(omnigen_cli, bench, tmp_path, two_faces):
    out = tmp_path / "isolated"
    done = omnigen_cli("--gt", bench, "--out", out, "--segmenter", "none", "--save-regions", "--dtype", "bfloat16")

    assert done.code == 0
    assert (sorted(record(out, 0)["matches"]), record(out, 0)["unisolated"]) == ([0, 1], [])
    assert read_image(out / "regions/0.png").shape == (64, 2 * 96, 3)


def test_task_2_repairs_the_prompt_and_takes_regions_from_keypoints(omnigen_cli, bench, tmp_path):
    def write_pose(people):
        bodies = np.full((people, 18, 2), np.nan)
        bodies[:, [14, 15]] = np.array([[(0.1, 0.2), (0.3, 0.4)], [(0.6, 0.2), (0.8, 0.4)]])[:people]
        pose = Pose(bodies, np.zeros((0, 21, 2)), np.zeros((0, 68, 2)))
        (tmp_path / "poses.json").write_text(json.dumps({"7": pose.as_json()}))

    arguments = "--gt", bench, "--out", (out := tmp_path / "out"), "--task", 2, "--poses", tmp_path / "poses.json"
    write_pose(1)
    assert "Sample 0: its pose has 1 head for 2" in omnigen_cli(*arguments).err
    write_pose(2)
    assert "sample 1 failed: it has no `pose_image`" in omnigen_cli(*arguments).out
    assert record(out, 0)["prompt"] == f"a man {tag(2)} and a man {tag(1)} as in {tag(3)}"
    assert record(out, 0)["unisolated"] == []

    path = bench / "data/multihuman_metadata.json"
    first, second, third = json.loads(path.read_text())
    path.write_text(json.dumps([first, second | {"pose_image": "data/7.png"}, third]))
    assert "sample 1 failed: its pose has 2 heads" in omnigen_cli(*arguments).out


@pytest.mark.parametrize(
    ("keys", "lefts"),
    [({}, [0, 48]), ({"order": [1, 0]}, [48, 0]), ({"boxes": [[0.25, 0, 1, 1], [0, 0, 0.25, 1]]}, [24, 0])],
)
def test_task_2_gives_each_person_the_region_that_the_score_expects(bench, tmp_path, keys, lefts):
    bodies = np.full((2, 18, 2), np.nan)
    bodies[:, [14, 15]] = [[(0.6, 0.2), (0.8, 0.4)], [(0.1, 0.2), (0.3, 0.4)]]
    pose = Pose(bodies, np.zeros((0, 21, 2)), np.zeros((0, 68, 2)))
    (poses := tmp_path / "poses.json").write_text(json.dumps({"7": pose.as_json(), "odd": 3}))
    path = bench / "data/multihuman_metadata.json"
    path.write_text(json.dumps([json.loads(path.read_text())[0] | keys]))

    (job,) = plan_jobs(GenerateOptions(gt=bench, out=tmp_path / "out", task=2, poses=poses, width=96, height=64))

    assert ([round(box[0]) for box in job.regions[:2]], job.regions[2]) == (lefts, None)


def test_one_prompt_with_boxes_or_masks_is_what_the_api_gives(omnigen_cli, omnigen, bench, tmp_path):
    faces, out = [bench / "data/0_0.jpg", bench / "data/0_1.jpg"], tmp_path / "a.png"
    boxes, masks = [(0, 0, 48, 64), (48, 0, 96, 32)], [tmp_path / "left.png", tmp_path / "right.png"]
    for box, path in zip(boxes, masks, strict=True):
        (mask := Image.new("L", (96, 64))).paste(255 if box[0] else 1, box)  # as `astype(np.uint8)` saves one
        mask.save(path)
    torch.manual_seed(5 ^ 2**31)
    with isolate(omnigen, boxes):
        (expected,) = omnigen(
            f"a park Person 1 is {tag(1)}. Person 2 is {tag(2)}.",
            [Image.open(path).convert("RGB") for path in faces],
            *(64, 96, 2),
            img_guidance_scale=2,
            generator=torch.Generator().manual_seed(5),
        ).images

    for regions in (["--boxes", "0,0,48,64", "(48, 0, 96, 32)"], ["--masks", *masks]):
        omnigen_cli("--prompt", "a park", "--faces", *faces, "--seed", 5, "--out", out, "--save-regions", *regions)
        np.testing.assert_array_equal(read_image(out), expected)
        assert (tmp_path / "a.regions.png").is_file()
        out.unlink()


def test_the_references_are_not_sampled_with_the_images_own_noise(stock, monkeypatch):
    draws = []

    def draw(self, job):
        draws.append((torch.randn(64), torch.randn(64, generator=self._arguments(job)["generator"])))

    monkeypatch.setattr(Generator, "_omnigen", lambda self, job: draw(self, job) or 1 / 0)
    stock()

    assert [bool((ours == noise).any()) for ours, noise in draws] == [False] * 3


def test_one_image_replaces_its_own_result_and_no_other_file(omnigen_cli, bench, tmp_path, two_faces):
    out = tmp_path / "a.png"
    arguments = "--prompt", "a park", "--faces", bench / "data/0_0.jpg", "--out", out, "--segmenter", "None"
    assert "1 image generated" in omnigen_cli(*arguments).out
    assert "1 image generated" in omnigen_cli(*arguments, "--probe-step", 0).out

    out.write_bytes(b"retouched")
    assert "another name" in omnigen_cli(*arguments).err
    assert out.read_bytes() == b"retouched"


def test_a_mask_that_is_drawn_in_transparency_alone_is_refused(omnigen_cli, bench, tmp_path):
    (mask := Image.new("RGBA", (96, 64), (255, 255, 255, 0))).paste("white", (0, 0, 32, 32))
    mask.save(path := tmp_path / "mask.png")

    done = omnigen_cli("--prompt", "p", "--faces", bench / "data/7.png", "--masks", path, "--out", tmp_path / "a.png")
    assert (done.code, "white on black" in done.err) == (2, True)


@pytest.mark.parametrize("method", ["mh-ir-diffusion", "ir-diffusion"])
def test_task_3_writes_the_portraits_where_the_scorer_reads_them(
    cli, saved, bench, tmp_path, models, two_faces, monkeypatch, method
):
    monkeypatch.setattr(Vision, "find", staticmethod(lambda pixels, words: Vision.detect(pixels)[: len(words)]))
    out, own = tmp_path / "my out", ["--embedder", models["embedder"]] * (method == "mh-ir-diffusion")
    own += ["--method", method, "--model", saved / "sdxl", "--segmenter", "none"]
    done = cli("generate", "--gt", bench, "--out", out, *SMALL, *own)

    assert len(set(record(out, 0)["portrait_prompts"])) == 2
    assert read_image(out / "portraits/data/0_1.jpg").shape == (64, 96, 3)
    score = shlex.split(done.out.partition("vitruv score")[2])
    scorers = "--detector", models["detector"], "--embedder", models["embedder"], "--no-hps"
    assert cli("score", *score, *scorers, "--out", tmp_path / "run").code == 0
    assert json.loads((tmp_path / "run/summary.json").read_text())["counts"]["ok"] == 3


@pytest.mark.usefixtures("small_qwen_references", "two_faces")
@pytest.mark.parametrize(
    ("model", "more", "noun", "settings"),
    [
        ("klein", [], "image", {"steps": 4, "strict": False}),
        ("qwen", ["--steps", 2], "Picture", {"guidance": 4, "strict": True}),
        ("qwen", ["--steps", 2, "--no-strict"], "Picture", {"strict": False}),
    ],
)
def test_the_models_class_picks_the_words_and_the_defaults(cli, saved, bench, tmp_path, model, more, noun, settings):
    own = "--method", "mh-references", "--model", saved / model, "--task", 2, "--samples", 0, "--width", 96
    done = cli("generate", "--gt", bench, "--out", out := tmp_path / "out", "--height", 64, *own, *more)

    assert (done.code, "Device: " in done.err) == (0, True), done.err
    assert record(out, 0)["prompt"] == f"a man the person in {noun} 2 and a man the person in {noun} 1 as in {noun} 3"
    assert (sorted(record(out, 0)["matches"]), read_image(out / "0.png").shape) == ([0, 1], (64, 96, 3))
    assert tomllib.loads((out / "method.toml").read_text())["settings"].items() >= settings.items()


@pytest.mark.usefixtures("small_qwen_references")
def test_the_stock_method_is_the_pipelines_own_image(cli, saved, bench, tmp_path):
    face, out = bench / "data/0_0.jpg", tmp_path / "a.png"
    own = "--method", "references", "--model", saved / "qwen", "--guidance", 3, "--offload"
    cli("generate", "--prompt", "a park", "--faces", face, "--out", out, *SMALL, *own)

    call = {"height": 64, "width": 96, "num_inference_steps": 2, "generator": torch.Generator().manual_seed(878)}
    prompt = "a park Person 1 is the person in Picture 1."
    (expected,) = tiny_qwen()([Image.fromarray(read_image(face))], prompt, " ", true_cfg_scale=3, **call).images
    np.testing.assert_array_equal(read_image(out), expected)


def test_a_lora_adds_its_product_to_the_weight_and_counts_by_its_content(cli, saved, bench, tmp_path):
    face, out, lora = bench / "data/0_0.jpg", tmp_path / "a.png", tmp_path / "style.safetensors"

    def generate(layer, scale):
        weights = {"lora_A.weight": torch.eye(2, 32), "lora_B.weight": scale * torch.eye(32, 2)}
        save_file({f"{layer}.{name}": weight for name, weight in weights.items()}, lora)
        own = "--method", "mh-references", "--model", saved / "klein", "--lora", lora, "--boxes", "0,0,48,64"
        return cli("generate", "--prompt", "a park", "--faces", face, "--out", out, *SMALL, *own)

    for scale in (1, 9):
        assert "1 image generated" in generate("transformer.transformer_blocks.0.attn.to_v", scale).out
    pipe = tiny_flux(distilled=True)
    pipe.transformer.transformer_blocks[0].attn.to_v.weight.data += 9 * torch.eye(32, 2) @ torch.eye(2, 32)
    with isolate(pipe, [(0, 0, 48, 64)]):
        prompt, noise = "a park Person 1 is the person in image 1.", torch.Generator().manual_seed(878)
        (expected,) = pipe(Image.fromarray(read_image(face)), prompt, 64, 96, 2, generator=noise).images
    assert np.abs(read_image(out).astype(int) - expected).max() <= 1
    assert generate("unet.conv_in", 1).code == 2


def test_omnigens_tokenizer_keeps_the_normaliser_of_its_file(saved, tmp_path):
    shutil.copytree(saved / "omnigen", model := tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer"))
    vocabulary = {"<unk>": 0, "<s>": 1, "</s>": 2, "▁": 3, "a": 4, "▁a": 5}
    words = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [("▁", "a")], unk_token="<unk>"))
    steps = [tokenizers.normalizers.Prepend("▁"), tokenizers.normalizers.Replace(" ", "▁")]
    words.normalizer = tokenizers.normalizers.Sequence(steps)
    (model / "tokenizer").mkdir()
    words.save(str(model / "tokenizer/tokenizer.json"))
    (model / "tokenizer/tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer", "legacy": false}')
    index = json.loads((model / "model_index.json").read_text())
    (model / "model_index.json").write_text(json.dumps(index | {"tokenizer": ["transformers", "LlamaTokenizerFast"]}))

    pipe = load_pipeline(GenerateOptions(gt=model, out=model, model=str(model)), "float32")

    assert pipe.multimodal_processor.text_tokenizer(" a a").input_ids == words.encode(" a a").ids == [3, 5, 5]


@pytest.mark.parametrize(("is_native", "expected"), [(True, "bfloat16"), (False, "float16")])
def test_a_card_that_only_emulates_bfloat16_gets_float16(monkeypatch, is_native, expected):
    monkeypatch.setattr(torch.cuda, "device", lambda device: nullcontext())
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: is_native or including_emulation
    )

    assert supported_dtype(torch.device("cuda:1")) == expected


def test_task_4_is_the_pipelines_own_image(cli, saved, bench, tmp_path):
    own = "--task", 4, "--model", saved / "sdxl", "--same-noise"
    cli("generate", "--gt", bench, "--out", tmp_path / "out", *SMALL, *own)

    generator = torch.Generator().manual_seed(878)
    (expected,) = tiny_sdxl()("people in a park", height=64, width=96, num_inference_steps=2, generator=generator)[0]
    np.testing.assert_array_equal(read_image(tmp_path / "out/2.png"), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out new", "either --gt"),
        ("--gt bench --out bench", "already holds data"),
        ("--gt bench --out new/../bench", "already holds data"),
        ("--gt bench --out bench/data/7.png/new", "not a folder that can be written to"),
        ("--gt bench --out new --samples 3:", "picks nothing of the 3"),
        ("--gt bench --out new --samples 0-2", "START:STOP"),
        ("--gt bench --out new --method omnigen --task 3", "omnigen does Task 1 or 2"),
        ("--gt bench --out new --method omnigen --restart", "belongs to --method mh-omnigen"),
        ("--gt bench --out new --method omnigen --probe-step 0", "belongs to --method mh-omnigen"),
        ("--gt bench --out new --seed 4294967296", "4294967296"),
        ("--prompt p --subjects man man --out new.png", "two are the same"),
        ("--gt bench --out new --method sdxl", "mh-omnigen"),
        ("--gt bench --out new --task 4", "no default"),
        ("--gt bench --out new --width 100", "multiple of 16"),
        ("--gt bench --out new --steps 1", "needs more"),
        ("--gt bench --out new --method omnigen --model bench", "does not load"),
        ("--gt bench --out new --method omnigen --model sdxl", "needs an OmniGen pipeline"),
        ("--gt bench --out new --model klein", "Use --method mh-references"),
        ("--gt bench --out new --method references", "references has no default"),
        ("--gt bench --out new --method references --model omnigen", "Use --method mh-omnigen"),
        ("--gt bench --out new --method references --model qwen --input-size 64", "Leave --input-size out"),
        ("--gt bench --out new --method references --model klein --no-strict", "belongs to --method mh-references"),
        ("--gt bench --out new --method mh-references --model klein --probe-step 3", "needs more"),
        ("--gt bench --out new --method references --model klein --lora bench/data/7.png", "--lora"),
        ("--gt bench --out new --method omnigen --model omnigen --lora bench", "loads no LoRA"),
        ("--prompt p --faces absent.jpg --out new.png", "absent.jpg"),
        ("--prompt p --faces bench/data/0_0.jpg --out bench/data/7.png", "another name"),
        ("--prompt p --faces bench/data/7.png --out new.png --boxes 0,0,.5,.5", "in pixels"),
        ("--prompt p --faces bench/data/7.png --out new.png --masks bench/data/7.png", "(1024, 1024)"),
        ("--prompt <|image_2|> --faces bench/data/7.png --out new.png", f"no {tag(1)}"),
    ],
)
def test_a_bad_set_up_says_why_and_writes_nothing(cli, saved, bench, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for model in saved.iterdir():
        (tmp_path / model.name).symlink_to(model)
    before = set(tmp_path.rglob("*"))

    done = cli("generate", *arguments.split())

    assert done.code == 2
    assert message in done.err
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("name", ["../../face.jpg", "/face.jpg", "data/0_0.jpg"])
def test_no_portrait_is_written_outside_the_folder_or_over_another(cli, bench, tmp_path, name):
    path = bench / "data/multihuman_metadata.json"
    path.write_text(path.read_text().replace("data/1_0.jpg", name))

    done = cli("generate", "--gt", bench, "--out", tmp_path / "out", "--task", 3, "--samples", 0)
    assert (done.code, name in done.err) == (2, True)
