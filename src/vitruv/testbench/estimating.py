"""Poses from the images in a folder."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from vitruv.digest import file_digest
from vitruv.errors import BadFileError, SetupError, remedy
from vitruv.formats.files import entries
from vitruv.formats.images import SUFFIXES, fixed_decoder_settings, read_image
from vitruv.formats.poses import FACE_POINTS, HAND_POINTS, JOINTS, Pose
from vitruv.harness.contract.workers import Workers
from vitruv.models import weights
from vitruv.models.extras import needing
from vitruv.testbench.journal import ERROR, Entry, Journal

POSE_MODEL = weights.Source(
    "pose model",
    "--pose-model",
    "keypointrcnn_resnet50_fpn_coco-fc266e95.pth",
    "torchvision's, trained on COCO",
    "fc266e953d2b302cdcbb9ae66f71f6b0d4649928bf02dc573961e361e4918926",
    url="https://download.pytorch.org/models/keypointrcnn_resnet50_fpn_coco-fc266e95.pth",
)


def images_in(folder: Path) -> list[Path]:
    """Not those of its subfolders, where `vitruv generate` keeps other pictures of the same names."""
    with remedy("--images names a folder of images."):
        names = sorted(entry.name for entry in entries(folder) if entry.name.lower().endswith(SUFFIXES))
    if not names:
        raise SetupError(f"--images {folder} holds no PNG, JPEG, WebP or BMP image.")
    return [folder / name for name in names]


def estimate(
    images: list[Path], model: Path | None, device: str, journal: Journal, workers: Workers
) -> dict[Path, Entry]:
    """Each image's `size` and `bodies` in pixels, or its `error`. The journal keeps them by the image's hash."""
    with needing("models", "Estimating poses"):
        from vitruv.models.pose_estimator import PoseEstimator
        from vitruv.models.torch_runtime import Runtime
    checkpoint = POSE_MODEL.get(model)
    hashes = {path: file_digest(path) or "" for path in images}
    by_hash = {key: path for path, key in hashes.items()}

    def start() -> Callable[[str], Entry]:
        estimator = PoseEstimator(checkpoint.path, Runtime.start(device, cleanup))

        def work(key: str) -> Entry:
            try:
                pixels = read_image(by_hash[key])
            except BadFileError as error:
                return {ERROR: error.problem}
            bodies = np.nan_to_num(estimator(pixels), nan=-1)
            return {"size": pixels.shape[1::-1], "bodies": bodies.round(2).tolist()}

        return work

    with ExitStack() as cleanup:
        cleanup.enter_context(fixed_decoder_settings())
        found = journal.stage("estimating poses", {"model": checkpoint.sha256}, sorted(by_hash), start, workers)
    return {path: found[key] for path, key in hashes.items()}


def on_canvas(entry: Entry, width: int, height: int) -> Pose:
    """Centred, and not stretched where the image has another shape than the canvas."""
    points, size, canvas = np.reshape(entry["bodies"], (-1, JOINTS, 2)), np.array(entry["size"]), (width, height)
    shares = (points - size / 2) * (canvas / size).min() / canvas + 0.5
    return Pose(np.where(points < 0, np.nan, shares), np.zeros((0, HAND_POINTS, 2)), np.zeros((0, FACE_POINTS, 2)))
