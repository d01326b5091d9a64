import numpy as np
import pytest

pytest.importorskip("diffusers", reason="it needs the generate extra")

import huggingface_hub
import torch
from PIL import Image
from transformers import (
    BertTokenizer,
    GroundingDinoConfig,
    GroundingDinoForObjectDetection,
    GroundingDinoImageProcessor,
    GroundingDinoProcessor,
)

from vitruv.formats.images import read_image
from vitruv.isolation import Vision, match_faces
from vitruv.isolation.options import SEGMENTER
from vitruv.isolation.regions import box_masks
from vitruv.models.keyword_finder import deal


@pytest.fixture(scope="module")
def photos(conformance):
    return [read_image(conformance / f"multihuman/photos/{name}.jpg") for name in ("astronaut", "grace_hopper")]


def test_sam_2_outlines_a_face_and_a_disc(photos):
    try:
        folder = huggingface_hub.snapshot_download(SEGMENTER, allow_patterns=["*.json", "*.safetensors"])
    except Exception as error:
        pytest.skip(f"{SEGMENTER} cannot be downloaded: {type(error).__name__}")
    pixels = np.pad(photos[0], [(0, 0), (0, 200), (0, 0)])
    pixels[(disc := np.hypot(*np.mgrid[-300:212, -610:102]) < 70)] = (255, 255, 0)

    face, found = Vision("cpu", segmenter=folder).segment(pixels, np.array([(175, 70, 275, 180), (540, 230, 680, 370)]))

    assert (found ^ disc).sum() < 0.03 * disc.sum()
    assert face.sum() == pytest.approx(8757, rel=0.1)  # measured on the original of this photograph
    assert (face & box_masks([(165, 60, 285, 190)], 512, 712)).sum() == face.sum()


def test_real_faces_are_matched_whatever_their_order(photos, models):
    vision, people = Vision("cpu", **models), [Image.fromarray(photo) for photo in photos]
    portraits = [np.array(person.resize((320, 320))) for person in people]
    scene = Image.new("RGB", (320, 320))
    for left, person in zip((160, 0), people, strict=True):
        scene.paste(person.resize((160, 160)), (left, 80))

    sources, targets = match_faces(vision.detect, vision.embed)(portraits, np.array(scene))

    assert sources.any(axis=(1, 2)).all()
    assert [(target[:, :160].any(), target[:, 160:].any()) for target in targets] == [(False, True), (True, False)]


def test_each_keyword_gets_its_surest_box_that_is_still_free():
    left, middle, right = ([x, 0, x + 10, 10] for x in (0, 20, 40))
    candidates = {"man": np.array([[0.5, *right], [0.6, *middle], [0.8, *left]]), "woman": np.array([[0.7, *middle]])}

    boxes = deal(["man", "woman", "man", "woman"], candidates)

    assert [box if box is None else box.tolist() for box in boxes] == [left, middle, right, None]


def test_grounding_dino_with_random_weights_gives_boxes_in_pixels(tmp_path):
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "man", "."]
    config = GroundingDinoConfig(
        backbone_config={
            "model_type": "swin",
            "embed_dim": 8,
            "depths": [1, 1],
            "num_heads": [1, 1],
            "out_indices": [1, 2],
        },
        text_config={
            "model_type": "bert",
            "hidden_size": 8,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "vocab_size": 7,
        },
        **dict.fromkeys(("d_model", "encoder_ffn_dim", "decoder_ffn_dim"), 32),
        **dict.fromkeys(("encoder_layers", "decoder_layers", "num_feature_levels"), 2),
        num_queries=8,
    )
    GroundingDinoForObjectDetection(config).save_pretrained(tmp_path)
    images = GroundingDinoImageProcessor(size={"shortest_edge": 64, "longest_edge": 256})
    GroundingDinoProcessor(images, BertTokenizer({word: i for i, word in enumerate(words)})).save_pretrained(tmp_path)

    noise = np.random.default_rng(0).integers(0, 256, (100, 400, 3), np.uint8)
    boxes = np.array(Vision("cpu", finder=str(tmp_path)).find(noise, ["man", "man"]))

    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    assert ((centres > 1) & (centres < (400, 100))).all()
    assert not np.array_equal(*boxes)
