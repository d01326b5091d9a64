"""A case of `text2motion`, whichever dataset it is from, and what a seed draws of it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from vitruv.arrays import Array
from vitruv.harness import Findings, Workers
from vitruv.protocols.motion import pair_features
from vitruv.protocols.motion.pair_dataset import INTERHUMAN, LONGEST, Pairs, read_pairs
from vitruv.protocols.motion.pair_features import View
from vitruv.protocols.motion.plausibility import Build
from vitruv.things.skeletons import SKELETONS


class Caption(NamedTuple):
    text: str
    tokens: str = ""
    """HumanML3D's `word/POS` field, which its encoder reads in place of the text."""


class Crop(NamedTuple):
    length: int
    view: View


class Prompt(NamedTuple):
    caption: Caption
    crop: Crop


@dataclass(frozen=True)
class Clip(ABC):
    convention: ClassVar[str]

    digest: str
    captions: tuple[Caption, ...]
    cluster: str

    @property
    def default(self) -> Prompt:
        return Prompt(self.captions[0], Crop(self.lengths[0], View()))

    def draw(self, generator: np.random.Generator) -> Prompt:
        """As the official loader does at every access."""
        return Prompt(self.captions[generator.integers(len(self.captions))], self.draw_crop(generator))

    @property
    @abstractmethod
    def dataset(self) -> str: ...

    @property
    @abstractmethod
    def lengths(self) -> tuple[int, ...]:
        """Those that a seed can draw, the longest first."""

    @property
    @abstractmethod
    def drawing(self) -> tuple[Sequence[tuple[int, int]], str]:
        """The bones and the unit of `joints`."""

    @abstractmethod
    def draw_crop(self, generator: np.random.Generator) -> Crop: ...

    @abstractmethod
    def latest_start(self, length: int) -> int: ...

    @abstractmethod
    def features(self, crop: Crop) -> Array: ...

    @abstractmethod
    def predicted(self, path: Path, motion: Array, view: View, most: int | None) -> Array:
        """A prediction's features, up to `most` rows or all that the encoder takes."""

    @staticmethod
    @abstractmethod
    def joints(features: Array) -> Array:
        """(T, people, joints, 3)."""

    @staticmethod
    @abstractmethod
    def build(features: Array) -> Build: ...


@dataclass(frozen=True)
class PairClip(Clip):
    """Unlike InterEdit's loader, InterGen's declares no row of zeros after the last frame."""

    convention = "intergen"

    pairs: Pairs = field(compare=False)

    joints = staticmethod(pair_features.pair_joints)
    build = staticmethod(pair_features.pair_build)

    @property
    def dataset(self) -> str:
        return "InterHuman"

    @property
    def lengths(self) -> tuple[int, ...]:
        return (self.pairs.length - 1,)

    @property
    def drawing(self) -> tuple[Sequence[tuple[int, int]], str]:
        return SKELETONS["humanml3d"].bones, "m"

    def draw_crop(self, generator: np.random.Generator) -> Crop:
        return Crop(self.lengths[0], self.pairs.draw_view(generator))

    def latest_start(self, length: int) -> int:
        return self.pairs.latest_start

    def features(self, crop: Crop) -> Array:
        return self.pairs.features("target", crop.view)[:-1]

    def predicted(self, path: Path, motion: Array, view: View, most: int | None) -> Array:
        is_raw = motion.shape[1:] == (2, pair_features.RAW)
        features = pair_features.predicted_features(path, motion, (most or LONGEST) + is_raw, view)
        return features[:-1] if is_raw else features


def read_pair_clips(
    root: Path, split: str, wanted: Collection[str] | None, workers: Workers, findings: Findings
) -> dict[str, Clip]:
    clips: dict[str, Clip] = {}
    for name, pairs in read_pairs(root, split, INTERHUMAN, wanted, workers, findings).items():
        with findings.gathering():
            clips[name] = PairClip(pairs.digest, tuple(map(Caption, pairs.read_texts())), name, pairs)
        if name not in clips:
            findings.broken_cases.add(name)
    return clips
