"""What a seed of `text2motion` may hold beside its predictions: repeats for multimodality, and hints for control."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array, all_finite
from vitruv.errors import BadFileError, listing
from vitruv.formats.files import files_by_stem, identifier, named, subfolders
from vitruv.formats.numpy_files import read_numbers
from vitruv.harness import MEMORY, Result
from vitruv.protocols.motion.text_prompts import PROMPTS, REPEATS

HINTS = "hints"
SAMPLE = f"{REPEATS}/"
"""The start of the name of one sample, among a trial's extras. `REPEATS` alone is a stack of them."""
SHORTEST_UNPADDED = 4


def find_repeats(folder: Path) -> dict[str, dict[str, Path]]:
    """By case, its stack or its samples, named as among a trial's extras."""
    if not os.path.isdir(place := named(folder, REPEATS)):
        return {}
    found = {name: {REPEATS: path} for name, path in files_by_stem(place, [".npy"]).items()}
    for own in subfolders(place):
        for stem, path in files_by_stem(own, [".npy"]).items():
            found.setdefault(identifier(own.name), {})[SAMPLE + stem] = path
    return found


def read_samples(extras: Mapping[str, Path | Array]) -> list[tuple[Path, Array]]:
    """A case's repeats, each with the path that a complaint about it names."""
    samples = [_read(source) for key, source in extras.items() if key.startswith(SAMPLE)]
    if REPEATS not in extras:
        return samples
    path, stack = _read(extras[REPEATS])
    if samples:
        raise BadFileError(path, "they are both in one file and in a folder")
    if stack.ndim < 3 or len(stack) < 2:
        raise BadFileError(path, f"`{REPEATS}` has shape {stack.shape}, not a stack of two or more motions")
    return [(path, without_padding(sample)) for sample in stack]


def without_padding(motion: Array) -> Array:
    """Motions of different lengths are stacked with rows of zeros, which no real frame is."""
    filled = np.flatnonzero(motion.any(axis=tuple(range(1, motion.ndim))))
    return motion[: filled[-1] + 1] if len(filled) >= SHORTEST_UNPADDED else motion


def has_frozen_ends(samples: Sequence[Array]) -> bool:
    """Whether some of a stack, but not all, end in copies of one row, as padding does once it is de-normalised."""
    frozen = [bool((sample[-SHORTEST_UNPADDED:] == sample[-1]).all()) for sample in samples]
    return any(frozen) and not all(frozen)


def read_hints(source: Path | Array) -> Array | None:
    """(T, 22, 3). None if every joint is free."""
    path, hints = _read(source)
    if hints.shape[1:] != (22, 3) or hints.dtype.kind not in "iuf":
        raise BadFileError(path, f"the hints have shape {hints.shape}, not (T, 22, 3)")
    if not all_finite(hints):
        x, y, z = np.moveaxis(np.isnan(hints), -1, 0)
        hints = np.where((x & y & z)[..., None], 0, hints)
        if not all_finite(hints):
            raise BadFileError(path, "a hint is infinite, or NaN in only some of its three values")
    return hints if hints.any() else None


def other_repeats(results: Sequence[Result[Any]], asked: Mapping[str, Any]) -> list[str]:
    """Warnings. A seed may have no repeats at all, but those of other cases than `asked` are no fair draw."""
    seeds = {result.seed for result in results if REPEATS in result.record.facts and asked[result.seed]}
    absent, unasked, warnings = list[str](), list[str](), []
    for result in results:
        if result.seed in seeds and (REPEATS in result.record.facts) != (result.case.id in asked[result.seed]):
            (unasked if REPEATS in result.record.facts else absent).append(f"{result.seed}/{result.case.id}")
    if absent:
        warnings.append(f"Multimodality leaves out {listing(absent)}: a valid motion or its {REPEATS} are absent.")
    if unasked:
        warnings.append(f"Multimodality includes {listing(unasked)}, for which {PROMPTS} asks for no {REPEATS}.")
    return warnings


def note_lost_repeats(results: Sequence[Result[Any]], asked: Mapping[str, Any]) -> None:
    """Without a reason, a verdict would take an absent multimodality for one that is merely undefined."""
    seeds = {result.seed for result in results if REPEATS in result.record.facts}
    for result in results:
        record = result.record
        is_due = REPEATS in record.facts or (result.seed in seeds and result.case.id in asked[result.seed])
        if is_due and not record.facts.get(REPEATS):
            record.reason = record.reason or f"it has no usable {REPEATS}"


def _read(source: Path | Array) -> tuple[Path, Array]:
    return (source, read_numbers(source)) if isinstance(source, Path) else (MEMORY, source)
