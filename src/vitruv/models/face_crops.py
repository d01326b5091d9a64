"""The two ways to cut a face out for an embedder: by its box, as MultiHuman-Testbench does, or aligned."""

import numpy as np
from scipy import ndimage

from vitruv.arrays import Array, Floats
from vitruv.formats.images import Pixels

SIDE = 112
TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
"""Where ArcFace expects the eyes, the nose and the corners of the mouth."""


def crop_face(pixels: Pixels, box: Array | None) -> Pixels | None:
    """The box, or the whole image, stretched to 112 x 112 by nearest neighbour. None if the box holds no pixel."""
    if box is not None:
        x1, y1, x2, y2 = np.clip(box, 0, max(pixels.shape)).astype(int)
        pixels = pixels[y1:y2, x1:x2]
    if not pixels.size:
        return None
    # In float32, as torch resizes. Exact arithmetic picks other pixels for sizes such as 62 and 76.
    steps = np.arange(SIDE, dtype=np.float32)
    rows, columns = ((steps * (np.float32(size) / np.float32(SIDE))).astype(int) for size in pixels.shape[:2])
    return pixels.take(rows, axis=0).take(columns, axis=1)


def alignment(landmarks: Array) -> Floats:
    """The least-squares rotation, scale and shift from five landmarks to the template: (5, 2) -> (2, 3).

    >>> alignment(TEMPLATE / 2 + 10).round(6) + 0
    array([[  2.,   0., -20.],
           [  0.,   2., -20.]])
    """
    # As complex numbers, a rotation with a scale is one factor, and cannot mirror.
    source, target = np.asarray(landmarks, np.float64) @ [1, 1j], TEMPLATE @ [1, 1j]
    centred = source - source.mean()
    factor = np.vdot(centred, target) / max(np.vdot(centred, centred).real, 1e-12)
    shift = target.mean() - factor * source.mean()
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def align_face(pixels: Pixels, landmarks: Array) -> Pixels:
    """The face, turned and scaled onto the template: 112 x 112, and black outside the image."""
    to_photo = np.linalg.pinv(np.vstack([alignment(landmarks), [0, 0, 1]]))
    by_row_and_column = to_photo[np.ix_([1, 0], [1, 0, 2])]
    crop = np.empty((SIDE, SIDE, 3), np.uint8)
    for channel in range(3):
        ndimage.affine_transform(
            pixels[..., channel], by_row_and_column, output=crop[..., channel], order=1, mode="grid-constant"
        )
    return crop
