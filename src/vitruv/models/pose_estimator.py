"""People's keypoints from torchvision's Keypoint R-CNN, in OpenPose's order."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.models.detection import KeypointRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d

from vitruv.arrays import Array, Floats
from vitruv.formats.files import decoding
from vitruv.formats.images import Pixels
from vitruv.models.torch_runtime import Runtime, read_state_dict

SHORTER_SIDE = 800
LEAST_PERSON_SCORE = 0.9
LEAST_JOINT_LOGIT = 2.0
"""The network places every joint, hidden ones too. Only this tells them apart."""
FROM_COCO = [0, 17, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]
"""COCO's number of each OpenPose joint. 17 is the neck, which COCO lacks."""
SHOULDERS = [5, 6]


class PoseEstimator:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._runtime = runtime
        model, state = network(), read_state_dict(path)
        with decoding(path, "a checkpoint of torchvision's keypointrcnn_resnet50_fpn"):
            model.load_state_dict(state)
        with runtime.running():
            self._model = model.to(runtime.device)

    def __call__(self, pixels: Pixels) -> Floats:
        """(people, 18, 2): x and y in pixels. A joint that is not seen is NaN."""
        with self._runtime.running():
            (found,) = self._model([torch.tensor(pixels, device=self._runtime.device).permute(2, 0, 1) / 255])
            return as_openpose(found["keypoints"][..., :2].cpu().numpy(), found["keypoints_scores"].cpu().numpy())


def network() -> Any:
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
    model = KeypointRCNN(backbone, num_classes=2, min_size=SHORTER_SIDE, box_score_thresh=LEAST_PERSON_SCORE)
    for module in model.modules():
        if isinstance(module, FrozenBatchNorm2d):
            module.eps = 0.0  # as the released weights were trained
    return model.eval()


def as_openpose(points: Array, logits: Array) -> Floats:
    """COCO's joints (people, 17, 2) and their logits (people, 17) -> (people, 18, 2)."""
    seen = np.where(logits[..., None] >= LEAST_JOINT_LOGIT, points.astype(np.float64), np.nan)
    neck = seen[:, SHOULDERS].mean(axis=1, keepdims=True)
    return np.concatenate([seen, neck], axis=1)[:, FROM_COCO]
