"""Predictions as they are submitted to FreiHAND and HO3D, or from memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from vitruv.formats.files import named
from vitruv.formats.hand_lists import Sample, read_submission
from vitruv.formats.numpy_files import Loaded
from vitruv.harness import Case, FilePerCase, Files, Found, Layout, Reading, Record, Trial, require_names
from vitruv.things.hands import Hand, checked_hand, read_true_hands, sample_in


def true_hands(protocol: Any) -> dict[str, Hand]:
    hands: dict[str, Hand] = protocol.context.resource("true hands", lambda: read_true_hands(protocol.options.gt))()
    return hands


class PredJson(Layout):
    text = "PRED: pred.json             [joints, vertices], two lists in the ground truth's order"
    batch_size = 32
    settles_status = True

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        names, scheduled = true_hands(protocol), {case.id for case in cases}
        if (path := named(place, "pred.json") if place.is_dir() else place).exists():
            for name, sample in zip(names, read_submission(path, len(names)), strict=True):
                if name in scheduled and any(part is not None for part in sample):
                    yield Found(name, data=sample)

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        return _reading(trial.data)


class FileForEachHand(FilePerCase):
    text = "PRED/<case or index>.npz    or else, each sample's joints (21, 3) and optionally vertices (V, 3)"
    batch_size = 32
    settles_status = True
    takes_arrays = True

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        hands = true_hands(protocol)
        names = {str(index): name for index, name in enumerate(hands)} | {self.stem(name): name for name in hands}
        for found in super().find(protocol, place, seed, cases) if place.is_dir() else ():
            yield found._replace(case=names.get(found.case, found.case))

    def stem(self, case: str) -> str:
        return case.replace("/", "_")

    def files(self, case: str, given: Loaded) -> Files:
        require_names(given, Hand._fields)
        sample_in(given)
        return {f"{case}.npz": given.values}

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        return _reading(sample_in(trial.archive()))


def _reading(sample: Sample) -> Reading:
    if isinstance(hand := checked_hand(sample), Record):
        return Reading(None, hand)
    return Reading(hand, Record(facts={"vertices": len(hand.vertices), "z": hand.joints.item(0, 2)}))
