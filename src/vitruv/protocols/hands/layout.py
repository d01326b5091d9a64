"""Predictions as they are submitted to FreiHAND and HO3D, or from memory."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vitruv.formats.hand_lists import Sample, read_submission
from vitruv.formats.tensors import host_arrays
from vitruv.harness import MEMORY, Case, Found, Layout, Reading, Record, Trial, require_names
from vitruv.things.hands import Hand, checked_hand, read_true_hands, sample_in


def true_hands(protocol: Any) -> dict[str, Hand]:
    hands: dict[str, Hand] = protocol.context.resource("true hands", lambda: read_true_hands(protocol.options.gt))()
    return hands


class PredJson(Layout):
    text = """\
PRED: pred.json             [joints, vertices], two lists in the ground truth's order
Evaluator.add(case, ...)    joints (21, 3), and optionally vertices (V, 3)"""
    batch_size = 32
    settles_status = True
    takes_arrays = True

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        names, scheduled = true_hands(protocol), {case.id for case in cases}
        for name, sample in zip(names, read_submission(place, len(names)), strict=True):
            if name in scheduled and any(part is not None for part in sample):
                yield Found(name, data=sample)

    def hold(self, protocol: Any, trial: Trial[Any], values: Mapping[str, Any]) -> Sample:
        given = host_arrays(MEMORY, values)
        require_names(given, Hand._fields)
        return sample_in(given)

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        if isinstance(hand := checked_hand(trial.data), Record):
            return Reading(None, hand)
        return Reading(hand, Record(facts={"vertices": len(hand.vertices), "z": hand.joints.item(0, 2)}))
