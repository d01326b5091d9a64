"""The splits of HumanML3D, of its 272-feature form and of KIT-ML, in their official layouts."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vitruv.arrays import Array, all_finite
from vitruv.digest import digest
from vitruv.errors import BadFileError
from vitruv.formats.files import files_by_stem, named
from vitruv.formats.numpy_files import read_numbers
from vitruv.formats.text import read_text
from vitruv.harness import Findings, Workers
from vitruv.protocols.motion import solo_features
from vitruv.protocols.motion.clips import Caption, Clip, Crop
from vitruv.protocols.motion.id_lists import kept_cases, read_split
from vitruv.protocols.motion.pair_features import View
from vitruv.protocols.motion.shapes import require_motion
from vitruv.protocols.motion.solo_features import DATASETS

FOLDERS = ("new_joint_vecs", "motion_data")
STEP = 4
KNOWN_NAN = ("007975", "M007975")
"""Stock HumanML3D has these two test motions as NaN."""
PART = "@"
"""Between a motion's id and the number of the caption that makes a part of it a case."""


@dataclass(frozen=True)
class SoloClip(Clip):
    convention = "humanml3d"

    path: Path = field(compare=False)
    frames: range = field(compare=False)
    width: int

    joints = staticmethod(solo_features.solo_joints)
    build = staticmethod(solo_features.solo_build)

    @property
    def dataset(self) -> str:
        return DATASETS[self.width].name

    @property
    def lengths(self) -> tuple[int, ...]:
        longest = len(self.frames) // STEP * STEP
        return longest, longest - STEP

    @property
    def drawing(self) -> tuple[Sequence[tuple[int, int]], str]:
        return list(enumerate(DATASETS[self.width].parents, start=1)), DATASETS[self.width].unit

    def draw_crop(self, generator: np.random.Generator) -> Crop:
        length = self.lengths[generator.random() < 1 / 3]
        return Crop(length, View(int(generator.integers(self.latest_start(length) + 1))))

    def latest_start(self, length: int) -> int:
        return len(self.frames) - length

    def features(self, crop: Crop) -> Array:
        return read_numbers(self.path)[self.frames[crop.view.start] :][: crop.length]

    def predicted(self, path: Path, motion: Array, view: View, most: int | None) -> Array:
        require_motion(path, motion, (self.width,), STEP)
        return motion[: most or DATASETS[self.width].longest]


def read_solo_clips(
    root: Path, split: str, folder: Path, wanted: Collection[str] | None, workers: Workers, findings: Findings
) -> dict[str, Clip]:
    ids = read_split(root, split)
    motions, texts = files_by_stem(folder, [".npy"]), files_by_stem(named(root, "texts"), [".txt"])
    needed = set(ids if wanted is None else (name.partition(PART)[0] for name in wanted))

    def read(name: str) -> dict[str, SoloClip | str | BadFileError]:
        if name not in motions or name not in texts:
            return {name: f"no {'text' if name in motions else 'motion'} file"}
        return dict(_read_motion(name, motions[name], texts[name]))

    found = workers.each(read, [name for name in ids if name in needed], "Reading the ground truth", 64)
    outcomes = {name: one for own in found.values() for name, one in own.items() if wanted is None or name in wanted}
    clips = kept_cases(root, outcomes, f"Repair it, or take its id out of {split}.txt.", findings)
    if len(widths := Counter(clip.width for clip in clips.values())) > 1:
        odd = min(clips.values(), key=lambda clip: widths[clip.width])
        raise BadFileError(odd.path, f"it has {odd.width} features a frame, and other motions do not")
    return dict(clips)


def _read_motion(name: str, path: Path, text: Path) -> Iterator[tuple[str, SoloClip | str | BadFileError]]:
    """The cases of one motion: each part that has a caption of its own, and the whole."""
    try:
        motion, lines = read_numbers(path), [line.strip() for line in read_text(text).split("\n") if line.strip()]
    except BadFileError as error:
        yield name, f"its {'motion' if error.path == path else 'text'} file is unreadable"
        return
    if motion.ndim != 2 or motion.shape[1] not in DATASETS:
        yield name, BadFileError(path, f"its shape is {motion.shape}, not (T, 263), (T, 272) or, for KIT-ML, (T, 251)")
        return
    if name in KNOWN_NAN and not all_finite(motion):
        yield name, "NaN, as in every copy of HumanML3D"
        return
    dataset = DATASETS[motion.shape[1]]
    shortest, too_long = dataset.shortest, dataset.too_long
    cluster = name[1:] if re.fullmatch(r"M\d+", name) else name  # a mirrored twin is no new evidence

    def clip(frames: range, captions: list[Caption]) -> SoloClip | str | BadFileError:
        rows = motion[frames.start : frames.stop]
        if len(rows) < shortest:
            return f"under {shortest} frames"
        if not all_finite(rows):
            return BadFileError(path, "a value is not finite")
        return SoloClip(digest(rows), tuple(captions), cluster, path, frames, rows.shape[1])

    if not shortest <= len(motion) < too_long:
        yield name, f"under {shortest} frames" if len(motion) < shortest else f"{too_long} frames or more"
        return
    whole = []
    for number, line in enumerate(lines, start=1):
        try:
            caption, tokens, start, end = line.split("#")[:4]
            times = [0 if math.isnan(time) else time for time in (float(start), float(end))]
            frames = range(len(motion))[int(times[0] * dataset.fps) : int(times[1] * dataset.fps)]
        except (ValueError, OverflowError):
            # The official loader stops here too, and keeps only the parts that it has met.
            yield name, "a line of its text is not caption#tokens#start#end"
            return
        own = Caption(caption.strip(), " ".join(tokens.split()))
        if any(times):
            yield f"{name}{PART}{number}", clip(frames, [own])
        else:
            whole.append(own)
    if whole or not lines:
        yield name, clip(range(len(motion)), whole) if whole else "no caption"
