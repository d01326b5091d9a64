"""Images as generators save them, and depth images."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from vitruv.arrays import ArrayLike
from vitruv.errors import BadFileError
from vitruv.formats.files import GIB, decoding, in_memory

Pixels = NDArray[np.uint8]
"""(height, width, 3), RGB."""

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp")
UNREAD_SUFFIXES = (".tif", ".tiff", ".gif", ".avif", ".heic", ".jxl", ".jfif", ".exr", ".ppm")
"""Images all the same, which must not pass for missing ones."""
FORMATS = ("PNG", "JPEG", "WebP", "BMP")
MOST_PIXELS = 8192 * 8192
CHANNELS = (1, 3, 4)
OVERSHOOT = 0.25
"""A decoder's output leaves 0..1 a little. An image that leaves it by more is on another scale."""
TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation."""


class NotFiniteError(ValueError):
    """An image in memory holds NaN or an infinity, as that of a model that has diverged does."""


@dataclass(frozen=True)
class Photo:
    upright: Pixels
    stored: Pixels
    """As official scripts see it, which ignore EXIF. It is the same array if there is no turn."""


@contextmanager
def fixed_decoder_settings() -> Iterator[None]:
    """Pillow's settings are process-wide. In this block half an image is refused, and one with long notes is read."""
    before = ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK
    ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK = False, PngImagePlugin.MAX_TEXT_MEMORY
    try:
        yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK = before


def read_image(path: Path, *, upright: bool = True) -> Pixels:
    """Turned by its EXIF tag, and without alpha. The content decides the format, not the suffix."""
    photo = read_photo(path)
    return photo.upright if upright else photo.stored


def read_grey(path: Path) -> NDArray[np.uint8]:
    """A mask as it is stored, (height, width)."""
    with decoding(path, "a whole image"):
        image = _open(path, FORMATS)
        image.draft("L", image.size)  # a JPEG then decodes only its brightness
        return np.asarray(image.convert("L"))


def read_photo(path: Path) -> Photo:
    with decoding(path, "a whole image"):
        return _photo_of(_open(path, FORMATS))


def as_photo(given: ArrayLike) -> Photo:
    """From a PIL image, or from an array that is uint8, or floating in 0..1. Its channels may come first or last.

    A `ValueError` says what is wrong with it.
    """
    if isinstance(given, Image.Image):
        _require_few_pixels(*given.size)
        return _photo_of(given)
    if hasattr(given, "detach"):  # a torch tensor, perhaps of a type that NumPy lacks
        given = (given.float() if given.is_floating_point() else given).numpy(force=True)
    array = np.asarray(given)
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 2:
        array = array[..., None]
    elif array.ndim == 3 and array.shape[2] not in CHANNELS:
        array = np.moveaxis(array, 0, 2)
    if array.ndim != 3 or array.shape[2] not in CHANNELS or not array.size or array.dtype.kind not in "iuf":
        raise ValueError(f"its shape is {np.shape(given)}, and should be (H, W, 3) or (3, H, W)")
    _require_few_pixels(array.shape[1], array.shape[0])
    array = array[..., [0, 0, 0] if array.shape[2] == 1 else slice(3)]
    if array.dtype != np.uint8:
        low, high = array.min(), array.max()
        if not np.isfinite([low, high]).all():
            raise NotFiniteError("it is not finite")
        if array.dtype.kind != "f" or not -OVERSHOOT <= low <= high <= 1 + OVERSHOOT:
            raise ValueError(
                f"it holds {array.dtype} from {low:g} to {high:g}, and should be uint8, or floating in 0..1. "
                "For an image in -1..1, give (x / 2 + 0.5).clip(0, 1)"
            )
        array = np.rint(np.clip(array, 0, 1).astype(np.float32) * 255)
    pixels = np.array(array, np.uint8, order="C")
    return Photo(pixels, pixels)


def _photo_of(image: Image.Image) -> Photo:
    image.load()
    stored = _rgb(image)
    turn = TURNS.get(_orientation(image))
    return Photo(stored if turn is None else np.array(Image.fromarray(stored).transpose(turn)), stored)


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, OSError, UserWarning, struct.error):  # damaged notes, which viewers ignore too
        return None


def _rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's conversion would clip to white
        return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=-1)
    if image.mode == "P":  # Pillow warns if a palette with transparency goes straight to RGB
        image = image.convert("RGBA")
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _require_few_pixels(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise ValueError(f"it has {width} x {height} pixels, and the limit is {MOST_PIXELS:,}")


def png_bytes(pixels: Pixels) -> bytes:
    """The pixels alone, without whatever else their file held."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG", compress_level=1)
    return stream.getvalue()


def shrunk(pixels: Pixels, side: int, resample: Image.Resampling = Image.Resampling.BICUBIC) -> Image.Image:
    """With no side longer than `side`. Pillow's `thumbnail` would leave a thin image with no pixel at all.

    >>> shrunk(np.zeros((1, 9000, 3), np.uint8), 100).size
    (100, 1)
    """
    image = Image.fromarray(pixels)
    scale = min(side / max(image.size), 1)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return image.resize(size, resample, reducing_gap=2)


def encoded_within(pixels: Pixels, side: int, size: int) -> tuple[str, bytes]:
    """`png` or `jpeg`, and the image in at most `size` bytes and `side` pixels a side. It is lossless if that fits."""
    image = shrunk(pixels, side, Image.Resampling.LANCZOS)
    if len(lossless := png_bytes(np.asarray(image))) <= size:
        return "png", lossless
    image.save(stream := io.BytesIO(), "JPEG", quality=95)
    if stream.tell() <= size:
        return "jpeg", stream.getvalue()
    return encoded_within(pixels, max(image.size) * 3 // 4, size)


def depth_size(path: Path) -> tuple[int, int]:
    """The width and height of a depth image that is whole, as far as that shows without decoding it."""
    with decoding(path, "a whole depth image"):
        image = _open_depth(path)
        image.verify()
    return image.size


def read_depth(path: Path, scale: float) -> NDArray[np.float32]:
    with decoding(path, "a whole depth image"):
        depth = np.asarray(_open_depth(path)).astype(np.float32) * np.float32(scale)
        if not np.isfinite(depth).all():
            raise ValueError("a depth is not finite")
    return depth


def _open_depth(path: Path) -> Image.Image:
    image = _open(path, ("PNG", "TIFF"))
    if image.mode[0] not in "IF":
        raise ValueError(f"it is in mode {image.mode}, and should be 16-bit grey")
    return image


def _open(path: Path, formats: tuple[str, ...]) -> Image.Image:
    """Only the header is decoded so far."""
    try:
        image = Image.open(in_memory(path, GIB), formats=formats)
    except UnidentifiedImageError:
        raise BadFileError(path, f"not a {', '.join(formats[:-1])} or {formats[-1]} image") from None
    except Image.DecompressionBombError:
        raise BadFileError(path, f"it has far more pixels than the limit of {MOST_PIXELS:,}") from None
    if image.width * image.height > MOST_PIXELS:
        raise BadFileError(path, f"it has {image.width} x {image.height} pixels, and the limit is {MOST_PIXELS:,}")
    return image
