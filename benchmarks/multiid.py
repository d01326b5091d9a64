"""A first run of `multiid` beside the shape of MultiID-Bench's loop, with a random ResNet-50 and CLIP ViT-B/16.

That loop finds and embeds a sample's faces anew for each of three comparisons, one face at a time, and gives CLIP the
generated image twice. Here it has vitruv's detector, so that only its shape differs. Both sides load their models.
"""

import json
import os
import shutil
import time
from contextlib import ExitStack

import cv2
import numpy as np
import onnxruntime
import torch
import transformers
from numpy.testing import assert_allclose
from PIL import Image, ImageOps

import vitruv
from benchmarks import face_baseline, formula_baselines
from benchmarks.faces import export, write_bench
from benchmarks.timing import header, versus
from vitruv.models.face_crops import alignment
from vitruv.models.retinaface import RetinaFace
from vitruv.models.torch_runtime import Runtime

SAMPLES = 12


def main(scratch, arguments):
    torch.manual_seed(0)
    os.environ["VITRUV_CACHE"] = str(scratch / "cache")
    models = {
        "detector": arguments.faces / "models/mobilenet0.25_Final.pth",
        "embedder": export(face_baseline.arcface(face_baseline.RESNET_50), scratch / "arcface.onnx"),
        "clip": write_clip(scratch / "clip"),
    }
    data = write_subset(scratch, arguments.faces / "photos")

    def timed(call):
        start = time.perf_counter()
        return call(), time.perf_counter() - start

    expected, theirs = timed(lambda: official_shape(**data, **models))
    header("Task", "vitruv", "Peer", "Its time", "Ratio")
    for which in ("first run", "later runs"):
        run, ours = timed(lambda: vitruv.score("multiid", **data, **models, subset="p2", device="cpu", jobs=1))
        assert_allclose([run.metrics[name].value for name in expected], list(expected.values()), atol=5e-3)
        versus(f"`multiid`, {SAMPLES} images of two people, {which}", "The official loop's shape", ours, theirs)


def write_clip(folder):
    letters = [letter + end for end in ("", "</w>") for letter in "abcdefghijklmnopqrstuvwxyz.0123456789"]
    vocabulary = {token: number for number, token in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    ends = {"bos_token_id": len(letters), "eos_token_id": len(letters) + 1, "pad_token_id": len(letters) + 1}
    config = transformers.CLIPConfig(text_config=ends, vision_config={"patch_size": 16})
    transformers.CLIPModel(config).save_pretrained(folder)
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=[])
    transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer).save_pretrained(folder)
    return folder


def write_subset(scratch, photos):
    """Twice as many pictures of two people as there are samples: one half is the targets."""
    bench = write_bench(scratch / "pictures", photos, 2 * SAMPLES, sizes=[2])
    shutil.copytree(bench["gt"] / "data/faces", root := scratch / "gt/p2/untar")
    samples = []
    for index in range(SAMPLES):
        (bench["pred"] / f"{SAMPLES + index}.png").rename(root / f"{index}.png")
        references = [f"{index}_0.jpg", f"{index}_1.jpg"]
        samples.append(
            {"prompt": f"two people in scene {index}.", "image_paths": references, "ori_img_path": f"{index}.png"}
        )
    (scratch / "gt/p2.json").write_text(json.dumps(samples))
    return {"gt": scratch / "gt", "pred": bench["pred"]}


@torch.inference_mode()
def official_shape(gt, pred, detector, embedder, clip):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session, finder = (
        onnxruntime.InferenceSession(embedder, settings),
        RetinaFace(detector, Runtime.start("cpu", ExitStack())),
    )
    model, processor = transformers.CLIPModel.from_pretrained(clip), transformers.CLIPProcessor.from_pretrained(clip)

    def faces(image, side=1024):
        pixels = np.array(image)
        crops = (
            cv2.warpAffine(pixels, alignment(points), (112, 112)) for points in finder.find(pixels, side).landmarks
        )
        blobs = (cv2.dnn.blobFromImage(crop, 1 / 127.5, mean=(127.5,) * 3) for crop in crops)
        return np.concatenate([session.run(None, {"faces": blob})[0] for blob in blobs])

    def best(images):
        return np.array([faces(image, 640)[0] for image in images])

    def clip_of(image):
        return model.visual_projection(model.vision_model(**processor(images=image, return_tensors="pt"))[1])

    rows = []
    for sample in json.loads((gt / "p2.json").read_text()):
        image, target = (Image.open(folder / sample["ori_img_path"]) for folder in (pred, gt / "p2/untar"))
        references = [ImageOps.expand(Image.open(gt / "p2/untar" / name), 128) for name in sample["image_paths"]]
        text = model.text_projection(model.text_model(**processor(text=sample["prompt"], return_tensors="pt"))[1])
        # Copy-paste is not compared: random weights give nearly one embedding to all, so its angles are noise.
        _, in_target, people = faces(image), faces(target), best(references)
        cast = formula_baselines.optimal_matching(formula_baselines.cosine_similarity(in_target, people))
        rows.append(
            {
                "sim_gt": formula_baselines.multi_id(faces(image), faces(target)[cast]),
                "sim_ref": formula_baselines.multi_id(faces(image), best(references)),
                "clip_i": torch.cosine_similarity(clip_of(target), clip_of(image)).item(),
                "clip_t": torch.cosine_similarity(clip_of(image), text).item(),
            }
        )
    return {name: np.mean([row[name] for row in rows]) for name in rows[0]}
