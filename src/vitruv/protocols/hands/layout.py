"""The ground truth and the predictions, as FreiHAND and HO3D keep them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vitruv.arrays import Floats, all_finite, as_floats
from vitruv.errors import BadFileError
from vitruv.formats.files import named
from vitruv.formats.json_points import items_of, point_sets_in, read_items
from vitruv.formats.npz_keys import read_array
from vitruv.formats.tensors import host_arrays
from vitruv.harness import MEMORY, Case, Found, Layout, Reading, Record, Status, Trial, require_names
from vitruv.things.plausibility import collapsed

JOINTS = 21


class Hand(NamedTuple):
    joints: Floats
    vertices: Floats

    def fault(self) -> Record | None:
        if len(self.joints) != JOINTS:
            return Record(Status.INVALID, f"it has {len(self.joints)} joints, not {JOINTS}")
        if not (all_finite(self.joints) and all_finite(self.vertices)):
            return Record(Status.NAN, "it is not finite")
        return Record(Status.INVALID, "the hand is collapsed to a point") if collapsed(self.joints[None])[0] else None


class PredJson(Layout):
    text = "PRED: pred.json             [joints, vertices], two lists in the ground truth's order"
    batch_size, settles_status, takes_arrays = 128, True, True

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        path, names = named(place, "pred.json") if place.is_dir() else place, protocol.samples
        if len(lists := read_items(path)) != 2:
            raise BadFileError(path, f"it is a list of {len(lists):,}, not the two lists [joints, vertices]")
        joints, vertices = (items_of(path, items) for items in lists)
        if not len(joints) == len(vertices) == len(names):
            found = f"{len(joints):,} sets of joints and {len(vertices):,} of vertices"
            raise BadFileError(path, f"it has {found}, and the ground truth has {len(names):,} samples")
        scheduled = {case.id for case in cases}
        for name, *parts in zip(names, point_sets_in(joints), point_sets_in(vertices), strict=True):
            if name in scheduled and not all(part is None for part in parts):
                problems = [part or "a part is null" for part in parts if not isinstance(part, np.ndarray)]
                yield Found(name, data=problems[0] if problems else Hand(*parts))

    def hold(self, protocol: Any, trial: Trial[Any], values: Mapping[str, Any]) -> Hand:
        require_names(given := host_arrays(MEMORY, values), Hand._fields)
        vertices = read_array(given, "vertices", ("V", 3)) if "vertices" in given else np.empty((0, 3))
        return Hand(as_floats(read_array(given, "joints", (JOINTS, 3))), as_floats(vertices))

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        hand = trial.data
        if fault := Record(Status.INVALID, hand) if isinstance(hand, str) else hand.fault():
            return Reading(None, fault)
        if not hand.vertices.any() or collapsed(hand.vertices[None])[0]:  # as a method with no mesh submits it
            hand = Hand(hand.joints, np.empty((0, 3)))
        return Reading(hand, Record(facts={"vertices": len(hand.vertices), "z": hand.joints.item(0, 2)}))
