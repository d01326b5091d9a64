"""The arrays of `gt.npz` and of a seed's `run_XX.npz`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vitruv.arrays import Array, Bools, as_array, finite_rows
from vitruv.errors import BadFileError, SetupError, listing, quoted
from vitruv.formats.files import identifier
from vitruv.formats.near_misses import near_misses
from vitruv.formats.numpy_files import Archive, as_text

REPEATS, REPEAT_IDS = "repeats", "repeat_ids"


def read_names(archive: Archive, key: str) -> list[str]:
    given = _array(archive, key)
    values = given.tolist() if given.ndim == 1 else [""]
    names = [identifier(value if isinstance(value, str) else as_text(value) or "") for value in values]
    if "" in names:
        raise BadFileError(
            archive.path,
            f"`{key}` should be a list of names, but is {given.dtype} of shape {given.shape} or has an empty one",
        )
    return names


def read_ids(archive: Archive) -> dict[str, int]:
    """Each id's row."""
    rows: dict[str, int] = {}
    for row, name in enumerate(read_names(archive, "ids")):
        if (first := rows.setdefault(name, row)) != row:
            raise SetupError(f"{archive.path}: rows {first} and {row} of `ids` are both {quoted(name)}. Remove one.")
    return rows


def read_rows(archive: Archive, key: str, count: int, width: int | None = None) -> Array:
    rows = _array(archive, key)
    is_matrix = rows.ndim == 2 and rows.dtype.kind in "iuf" and rows.shape[1] > 0
    if not is_matrix or len(rows) != count:
        problem = f"`{key}` is {rows.dtype} of shape {rows.shape}, not numbers of shape ({count}, {width or 'D'})"
        if rows.ndim > 2 and len(rows) == count:
            problem += ". That is probably the motions themselves: embed them, or give --gt the dataset's folder"
        raise BadFileError(archive.path, problem)
    if width not in (None, rows.shape[1]):
        widths = f"{rows.shape[1]} wide, and those of --gt {width}"
        raise BadFileError(archive.path, f"the embeddings in `{key}` are {widths}. Embed both with the same encoder")
    return as_array(rows)


def read_repeats(archive: Archive, width: int) -> dict[str | int, Array]:
    """Each prompt's (n, D) samples, by its id, or by its number where the file does not say."""
    samples = archive.array(REPEATS)
    if REPEAT_IDS in archive:
        names = read_names(archive, REPEAT_IDS)
        samples, rows = read_rows(archive, REPEATS, len(names), width), dict[str, list[int]]()
        for row, name in enumerate(names):
            rows.setdefault(name, []).append(row)
        return {name: samples[own] for name, own in rows.items()}
    if samples.dtype.kind not in "iuf" or samples.ndim != 3 or samples.shape[1] < 2 or samples.shape[2] != width:
        raise BadFileError(
            archive.path,
            f"`{REPEATS}` is {samples.dtype} of shape {samples.shape}, not (prompts, 2 or more, {width}), "
            f"nor (samples, {width}) beside `{REPEAT_IDS}`",
        )
    return dict(enumerate(as_array(samples)))


def usable_rows(embeddings: Array, is_cosine: bool) -> Bools:
    if not is_cosine:
        return finite_rows(embeddings)
    # A row so short that its square underflows has no direction either.
    squares = np.einsum("ij,ij->i", embeddings, embeddings, dtype=np.float64)
    return np.asarray(finite_rows(embeddings) & (squares > 1e-300))


def require_usable(path: Path, key: str, embeddings: Array, rows: Mapping[str, int], is_cosine: bool) -> None:
    usable = usable_rows(embeddings, is_cosine).tolist()
    if broken := [name for name, row in rows.items() if not usable[row]]:
        raise BadFileError(path, f"`{key}` is {'zero or ' if is_cosine else ''}not finite for {listing(broken)}")


def taken(embeddings: Array, rows: list[int]) -> Array:
    """Without a copy where the rows are all there and in order, as large sets usually are."""
    return embeddings if rows == list(range(len(embeddings))) else embeddings[rows]


def _array(archive: Archive, key: str) -> Array:
    if key in archive:
        return archive.array(key)
    problem = f"it has no `{key}`, but {listing(map(quoted, archive), 12) or 'no array'}"
    for typed in near_misses(archive, [key]):
        problem += f". If `{typed}` is meant as that, rename it"
    raise BadFileError(archive.path, problem)
