"""The errors of each estimate against each instance, with the shortcuts that belong to BOP's rules."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vitruv.arrays import Array, Bools, Floats, lengths
from vitruv.protocols.bop.dataset import Model, Truth

PIXEL_THRESHOLDS = 5.0 * np.arange(1, 11)
STANDARD_WIDTH = 640


@dataclass(frozen=True)
class Scene:
    """The instances of one object in one image."""

    model: Model
    truth: Truth
    size: tuple[int, int]
    """Width and height."""
    depth: Array | None
    delta: float


def table(
    error: Callable[[Floats, Floats], float], estimates: Floats, truths: Floats, wanted: Bools | None = None
) -> Floats:
    """(estimates, instances). A pair that is not `wanted` is infinitely wrong."""
    errors = np.full((len(estimates), len(truths)), np.inf)
    for row, pred in enumerate(estimates):
        for column, gt in enumerate(truths):
            if wanted is None or wanted[row, column]:
                errors[row, column] = error(pred, gt)
    return errors


def are_near(model: Model, estimates: Floats, truths: Floats) -> Bools:
    """Only poses that are less than a diameter apart have an MSSD, and match under ADD or ADI."""
    return lengths(estimates[:, None, :, 3] - truths[:, :, 3]) < model.diameter


def mspd_table(scene: Scene, estimates: Floats) -> Floats:
    """In pixels of an image 640 wide. An error that can pass no threshold may be given as infinite."""
    errors, truths, camera = scene.model.errors, scene.truth.poses, scene.truth.camera
    scale, wanted = STANDARD_WIDTH / scene.size[0], None
    if len(estimates) * len(truths) > 1:
        bounds = np.array([errors.mspd_at_least(pred, truths, camera) for pred in estimates])
        wanted = ~(bounds * scale > PIXEL_THRESHOLDS[-1] + 1e-6)
    return table(lambda pred, gt: errors.mspd(pred, gt, camera), estimates, truths, wanted) * scale
