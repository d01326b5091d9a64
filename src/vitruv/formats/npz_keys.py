"""An npz's keys, each checked against the shapes or words that it may have."""

from collections.abc import Collection

from vitruv.arrays import Array, Bools
from vitruv.errors import BadFileError, listing, quoted
from vitruv.formats.near_misses import must_rename, sure_misses
from vitruv.formats.numpy_files import Archive

FPS_KEYS = ("fps", "mocap_framerate", "mocap_frame_rate")
LOWEST_FPS, HIGHEST_FPS = 0.001, 10_000
FPS_TOLERANCE = 1e-3

Shape = tuple[int | str, ...]
"""A name stands for any length."""


def require_shape(archive: Archive, key: str, *shapes: Shape) -> tuple[int, ...]:
    wanted = " or ".join(f"({', '.join(map(str, shape))})" for shape in dict.fromkeys(shapes))
    if key not in archive:
        raise BadFileError(archive.path, f"it lacks `{key}`, of shape {wanted}")
    header = archive.header(key)
    if header.dtype.kind not in "biuf":
        raise BadFileError(archive.path, f"`{key}` holds {header.dtype}, not numbers")
    for shape in shapes:
        if len(shape) == len(header.shape) and all(
            isinstance(a, str) or a == b for a, b in zip(shape, header.shape, strict=True)
        ):
            return header.shape
    raise BadFileError(archive.path, f"`{key}` has shape {header.shape}, not {wanted}")


def read_array(archive: Archive, key: str, *shapes: Shape) -> Array:
    require_shape(archive, key, *shapes)
    return archive.array(key)


def read_flags(archive: Archive, key: str, shape: Shape) -> Bools:
    flags = read_array(archive, key, shape)
    if not ((flags == 0) | (flags == 1)).all():
        raise BadFileError(archive.path, f"`{key}` should hold only true and false, or 1 and 0")
    return flags.astype(bool)


def keyword(archive: Archive, key: str, choices: Collection[str]) -> str | None:
    if key not in archive:
        return None
    word = archive.text(key).lower()
    if word not in choices:
        raise BadFileError(archive.path, f"`{key}` is {quoted(word)}, not one of {listing(choices)}")
    return word


def require_spelling(archive: Archive, key: str, harmless: str = "") -> None:
    """Refuse a text under a misspelt `key`, unless it only says what is `harmless`: what holds without the key."""
    for typed in sure_misses(archive, key, (f"{key}_id", f"{key}_name")):
        header = archive.header(typed)
        is_text = header.dtype.kind in "SUiu" and header.shape in ((), (1,))
        if is_text and (word := archive.text(typed)).lower() != harmless:
            raise BadFileError(archive.path, must_rename("key", typed, key, f"says {quoted(word)}"))


def read_fps(archive: Archive) -> float | None:
    rates = {key: float(read_array(archive, key, (), (1,)).item()) for key in FPS_KEYS if key in archive}
    for key, rate in rates.items():
        if not LOWEST_FPS <= rate <= HIGHEST_FPS:
            raise BadFileError(archive.path, f"`{key}` is {rate:g}, not a frame rate up to {HIGHEST_FPS:,}")
    return next(iter(rates.values()), None)


def require_same_fps(archive: Archive, found: float | None, true: float | None) -> None:
    if found and true and abs(found - true) > FPS_TOLERANCE * true * (1 + 1e-9):
        raise BadFileError(archive.path, f"it is at {found:g} fps, and the ground truth at {true:g}")
