"""A bench's photos of real people. Their embeddings are personal data, so they live in the cache and not in a run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array, Floats
from vitruv.cache import Cache
from vitruv.digest import file_digest
from vitruv.errors import BadFileError, IncompleteError, SetupError, counted, listing
from vitruv.formats.files import referenced
from vitruv.formats.images import read_photo
from vitruv.harness import Context
from vitruv.protocols.multihuman.feature_files import PHOTOS, shortened

BATCH = 16

Embed = Callable[[Sequence[Path]], Sequence[Sequence[Array]]]
"""For each photo, a few matrices."""


def hash_photos(
    context: Context, cache: Cache, root: Path, names: Collection[str], advice: str, *, allow_gaps: bool = False
) -> dict[str, str]:
    """The SHA-256 of each. Those that the cache does not vouch for are decoded, so that a broken one stops the run.

    With `allow_gaps` a broken one gets an empty hash instead, unless all are broken.
    """

    def check(name: str) -> str | BadFileError:
        try:
            key = file_digest(path := referenced(root, name)) or ""
            if not key or (cache.get(key) is None and not context.only_previews):
                read_photo(path)
        except BadFileError as error:
            return error
        return key

    found = context.workers.each(check, list(dict.fromkeys(names)), "Reading the references", BATCH)
    broken = [str(outcome) for outcome in found.values() if isinstance(outcome, BadFileError)]
    if broken and (len(broken) == len(found) or not allow_gaps):
        raise SetupError(
            f"{len(broken):,} of {counted(len(found), 'reference')} cannot be read:\n  {listing(broken, 10)}\n"
            f"Their paths resolve against {root}. {advice}"
        )
    return {name: key if isinstance(key, str) else "" for name, key in found.items()}


def embed_photos(
    context: Context, cache: Cache, root: Path, hashes: Mapping[str, str], embed: Embed
) -> dict[str, list[Floats]]:
    """By name. Only those that the cache lacks are embedded."""
    paths = {key: referenced(root, name) for name, key in hashes.items()}

    def rows(keys: Sequence[str]) -> Any:
        embedded = embed([paths[key] for key in keys])
        # Otherwise the cache would hold another face under this hash, for every later run.
        if changed := [paths[key] for key in keys if file_digest(paths[key]) != key]:
            raise IncompleteError(f"{listing(changed)} changed during the run.")
        return [_packed(matrices) for matrices in embedded]

    found = context.cached_rows(cache, list(paths), rows, BATCH, "Embedding the references")
    return {name: _unpacked(found[key]) for name, key in hashes.items()}


def recall_photos(
    cache: Cache, run: Path, hashes: Mapping[str, str], names: Collection[str]
) -> dict[str, list[Floats]]:
    """The same from the cache alone, for the features that a run has exported."""
    if unknown := [name for name in names if not hashes.get(name)]:
        raise SetupError(f"{run / PHOTOS} lacks {listing(unknown)}, so that run scored other samples. Check --gt.")
    stored = {name: cache.get(hashes[name]) for name in names}
    if absent := [name for name, entry in stored.items() if entry is None]:
        raise SetupError(
            f"{run} holds no embedding of a reference, and the cache in {cache.folder} lacks those of "
            f"{listing(absent)}.\nScore any images on this machine with the same models, which fills the cache, or "
            "have the run made again with --export-references."
        )
    return {name: _unpacked(np.frombuffer(entry or b"", "<f4")) for name, entry in stored.items()}


def _packed(matrices: Sequence[Array]) -> Array:
    return np.concatenate([part for matrix in matrices for part in (matrix.shape, matrix.ravel())], dtype=np.float32)


def _unpacked(row: Array) -> list[Floats]:
    matrices = []
    while len(row):
        shape = int(row[0]), int(row[1])
        end = 2 + shape[0] * shape[1]
        matrices.append(shortened(row[2:end].reshape(shape)))
        row = row[end:]
    return matrices
