"""The joints that MDM's and MoMask's own scripts write. Their sample i answers entry i of `prompts.json`."""

import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array
from vitruv.errors import BadFileError, quoted, remedy
from vitruv.formats.files import decoding, files_by_stem, named, subfolders
from vitruv.formats.numpy_files import read_npy
from vitruv.protocols.motion.text_prompts import PROMPTS

MDM, MOMASK = "results.npy", "joints"
MOMASK_NAME = re.compile(r"sample(\d{1,9})_repeat(\d{1,9})_len\d+")
IN_ORDER = f"Generate the captions of {PROMPTS} in the file's order, and keep it beside the output."

Repetitions = dict[int, Path | Array]


def has_script_output(folder: Path) -> bool:
    patterns = MDM, *(f"{folders}sample*_repeat*_len*.npy" for folders in ("", "*/", f"{MOMASK}/*/"))
    return any(folder.match(pattern) or any(folder.glob(pattern)) for pattern in patterns)


def script_outputs(folder: Path, captions: Mapping[str, str], cleanup: ExitStack) -> dict[str, Repetitions]:
    """By case. It is empty for a folder that holds neither script's output."""
    results, joints = named(folder, MDM), named(folder, MOMASK)
    if not os.path.lexists(results) and not os.path.isdir(joints):
        return {}
    with remedy(IN_ORDER):
        if os.path.lexists(results) and os.path.isdir(joints):
            raise BadFileError(folder, f"it has both {MDM} and {MOMASK}/, and a run has one result")
        if not captions:
            raise BadFileError(folder, f"it has no {PROMPTS}, which says what each sample answers")
        if os.path.isdir(joints):
            return _momask(joints, list(captions))
        return _mdm(results, captions, cleanup)


def _momask(joints: Path, names: list[str]) -> dict[str, Repetitions]:
    found: dict[str, Repetitions] = {}
    for folder in subfolders(joints):
        for stem, path in files_by_stem(folder, [".npy"]).items():
            if not (match := MOMASK_NAME.fullmatch(stem)):
                continue
            sample, repetition = map(int, match.groups())
            if sample >= len(names):
                raise BadFileError(path, f"{PROMPTS} has only {len(names)} entries")
            if (first := found.setdefault(names[sample], {}).setdefault(repetition, path)) is not path:
                raise BadFileError(path, f"{first} is the same sample and repetition")
    return found


def _mdm(path: Path, captions: Mapping[str, str], cleanup: ExitStack) -> dict[str, Repetitions]:
    content: Any = read_npy(path)
    with decoding(path, "MDM's dict of `motion`, `lengths`, `text` and `num_samples`"):
        motions, samples = np.asarray(content["motion"], np.float32), int(content["num_samples"])
        lengths, texts = [int(length) for length in content["lengths"]], [str(text) for text in content["text"]]
    if motions.ndim != 4 or motions.shape[1:3] != (22, 3) or samples < 1:
        raise BadFileError(path, f"`motion` has shape {motions.shape}, not (samples, 22, 3, T)")
    if min(len(lengths), len(texts)) < len(motions) or min(lengths, default=0) < 0:
        raise BadFileError(path, f"`lengths` and `text` should have an entry for each of its {len(motions)} motions")
    if samples > len(captions):
        raise BadFileError(path, f"it has {samples} samples, and {PROMPTS} only {len(captions)} entries")

    # Twenty seeds of a whole test set take gigabytes, so they wait on disk until they are scored.
    file = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    parked = np.memmap(file, np.float32, "w+", shape=(max(len(motions), 1), max(motions.shape[3], 1), 22, 3))
    names, found = list(captions), dict[str, Repetitions]()
    for row, motion in enumerate(motions):
        repetition, sample = divmod(row, samples)
        if texts[row].strip() != (caption := captions[names[sample]]):
            raise BadFileError(
                path, f"row {row} answers {quoted(texts[row])}, and entry {sample} of {PROMPTS} is {quoted(caption)}"
            )
        frames = motion.transpose(2, 0, 1)[: lengths[row]]
        parked[row, : len(frames)] = frames
        found.setdefault(names[sample], {})[repetition] = np.asarray(parked[row, : len(frames)])
    return found
