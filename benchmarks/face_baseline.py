"""Detection and identity in the shape of MultiHuman-Testbench's loop: batch 1, anchors rebuilt, nothing cached."""

import json
from itertools import product
from math import ceil

import numpy as np
import torch
from PIL import Image
from scipy.optimize import linear_sum_assignment
from torch import nn
from torch.nn import functional

from vitruv.models.retinaface import ANCHOR_SIDES, MEANS, STAGES, suppress_overlaps

RESNET_50, RESNET_100 = (3, 4, 14, 3), (3, 13, 30, 3)


class Block(nn.Module):
    def __init__(self, before, after, stride):
        super().__init__()
        layers = nn.Conv2d(before, after, 3, 1, 1), nn.PReLU(after), nn.Conv2d(after, after, 3, stride, 1)
        self.path = nn.Sequential(nn.BatchNorm2d(before), *layers)
        self.shortcut = nn.Conv2d(before, after, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return self.path(x) + self.shortcut(x)


def arcface(depths=RESNET_100):
    """InsightFace's ResNet with random weights. A batch norm after a convolution is folded in, as on export."""
    layers, before = [nn.Conv2d(3, 64, 3, 1, 1), nn.PReLU(64)], 64
    for width, blocks in zip((64, 128, 256, 512), depths, strict=True):
        layers += [Block(before, width, 2), *(Block(width, width, 1) for _ in range(blocks - 1))]
        before = width
    return nn.Sequential(*layers, nn.BatchNorm2d(512), nn.Flatten(), nn.Linear(512 * 49, 512)).eval()


def detect(state, image):
    def layer(x, prefix, at=0, stride=1, leaky=True):
        weight = state[f"{prefix}.{at}.weight"]
        x = functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2, groups=x.shape[1] // weight.shape[1])
        norm = (state[f"{prefix}.{at + 1}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        x = functional.batch_norm(x, *norm)
        return functional.leaky_relu_(x, 0.1) if leaky else x

    x, levels = image.float() - torch.tensor(MEANS)[:, None, None], []
    for level, (stage, strides) in enumerate(STAGES.items(), start=1):
        for block, stride in enumerate(strides):
            x = layer(x, f"body.{stage}.{block}", stride=stride)
            x = layer(x, f"body.{stage}.{block}", at=3) if level + block > 1 else x
        levels.append(layer(x, f"fpn.output{level}"))
    for level in (1, 0):
        merged = levels[level] + functional.interpolate(levels[level + 1], levels[level].shape[2:])
        levels[level] = layer(merged, f"fpn.merge{level + 1}")
    outputs = {"Class": [], "Bbox": [], "Landmark": []}
    for level, x in enumerate(levels):
        ssh = f"ssh{level + 1}.conv"
        y = layer(x, f"{ssh}5X5_1")
        branches = (x, "3X3"), (y, "5X5_2"), (layer(y, f"{ssh}7X7_2"), "7x7_3")
        x = torch.cat([layer(source, ssh + name, leaky=False) for source, name in branches], 1).relu()
        for kind, found in outputs.items():
            head = functional.conv2d(x, *(state[f"{kind}Head.{level}.conv1x1.{part}"] for part in ("weight", "bias")))
            found.append(head.permute(0, 2, 3, 1).reshape(-1, head.shape[1] // 2))

    anchors = []
    for stride, sides in ANCHOR_SIDES.items():
        for row, column in product(*(range(ceil(size / stride)) for size in image.shape[2:])):
            for side in sides:
                anchors += [(column + 0.5) * stride, (row + 0.5) * stride, side, side]
    anchors, offsets = torch.tensor(anchors).view(-1, 4), torch.cat(outputs["Bbox"])
    centres, sizes = (
        anchors[:, :2] + 0.1 * anchors[:, 2:] * offsets[:, :2],
        anchors[:, 2:] * (0.2 * offsets[:, 2:]).exp(),
    )
    scores = torch.cat(outputs["Class"]).softmax(1)[:, 1]
    order = scores[scores > 0.8].argsort(descending=True)
    boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], 1)[scores > 0.8][order].numpy()
    return boxes[suppress_overlaps(boxes)]


@torch.inference_mode()
def score(state, embedder, gt, pred):
    def embeddings(path, most=None):
        image = torch.from_numpy(np.array(Image.open(path).convert("RGB"))).permute(2, 0, 1)[None]
        for x1, y1, x2, y2 in detect(state, image)[:most].clip(0).astype(int):
            yield embedder(functional.interpolate(image[:, :, y1:y2, x1:x2] / 255, (112, 112)))[0]

    counts, identities = [], []
    for index, sample in enumerate(json.loads((gt / "data/multihuman_metadata.json").read_text())):
        faces = torch.stack(list(embeddings(pred / f"{index}.png")))
        people = torch.stack([next(embeddings(gt / path, most=1)) for path in sample["people"]])
        cosines = functional.cosine_similarity(people[:, None], faces, dim=2).numpy()
        counts.append(len(faces) == len(people))
        identities.append(cosines[linear_sum_assignment(cosines, maximize=True)].sum() / len(people))
    return {"count_accuracy": 100 * np.mean(counts), "multi_id": 100 * np.mean(identities)}
