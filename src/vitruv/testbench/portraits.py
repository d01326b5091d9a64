"""A photograph as it enters a bench: upright, at most 1024 pixels a side, and without its camera's notes."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from vitruv.formats.images import Pixels, read_image

LONGEST_SIDE = 1024


def read_portrait(path: Path) -> Pixels:
    image = Image.fromarray(read_image(path))
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return np.array(image)


def jpeg_bytes(image: Image.Image, quality: int) -> bytes:
    image.save(stream := io.BytesIO(), "JPEG", quality=quality)
    return stream.getvalue()
