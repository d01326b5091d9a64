"""One case's values, and what its prediction lacks."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from vitruv import metrics
from vitruv.arrays import Array, Floats, Ints
from vitruv.geometry.touching import touching
from vitruv.harness import Record
from vitruv.metrics.hand_object import CONTACT, means, window_totals
from vitruv.metrics.slips import Probe, points_probe, rotations_probe, values_probe
from vitruv.protocols.arctic.assets import HANDS
from vitruv.protocols.arctic.clips import MANO, OBJECT, OBJECT_VERTICES
from vitruv.protocols.arctic.motion import Hand, Motion
from vitruv.protocols.arctic.truth import FPS
from vitruv.things.skeletons import SKELETONS

MM = 1000
SUCCESS = 0.05
"""Of the object's diameter."""
BLOCK = 32
"""Frames of the object at a time. A whole case of it would take far more memory than the hands."""
PROBED_POINTS = 8
TURNS_FAR = (
    "a finger joint turns so far that the official conversion gives an axis-angle longer than pi. "
    "The mean pose is added to that, as in the official code, so the finger may not be where you meant."
)


def score_motion(pred: Motion, gt: Motion, *, is_probed: bool) -> Record:
    record, frames = Record(), np.arange(gt.truth.frames)
    hands = {side: (pred.hand(side, frames), gt.hand(side, frames)) for side in HANDS}
    if any(hand.turns_far for hand, _ in hands.values()):
        record.warnings.append(TURNS_FAR)
    roots = {side: (own.joints[:, 0], true.joints[:, 0]) for side, (own, true) in hands.items()}
    by_hand: dict[str, dict[str, Floats]] = defaultdict(dict)
    for side, sides in hands.items():
        for name, values in _hand_errors(*sides):
            by_hand[name][side] = values

    has_object = pred.known[OBJECT].any() and OBJECT_VERTICES in pred.clip.parts
    contacts = _find_contacts(hands, gt) if has_object else {}
    own_points, true_points = _score_object(record, pred, gt, list(contacts.values()))
    roots[OBJECT] = own_points[:, 0], true_points[:, 0]
    for side, contact in contacts.items():
        by_hand["cdev"][side] = MM * contact.deviations
        record.add_mean(f"mdev_{side}", contact.motion_deviations("mdev"), MM)
    for name in ("mdev", "mdev_released") if contacts else ():
        record.add_mean(name, np.concatenate([contact.motion_deviations(name) for contact in contacts.values()]), MM)

    for name, values_by_side in by_hand.items():
        both = np.array(list(values_by_side.values()))
        record.add_mean(name if name == "cdev" else f"{name}_h", means(np.nansum(both, 0), (~np.isnan(both)).sum(0)))
        for side, values in values_by_side.items():
            record.add_mean(f"{name}_{side}", values)
    for entity, pair in roots.items():
        record.add_mean(f"root_error_{entity}", metrics.translation_error(*pair), MM)
        if entity != "r":
            record.add_mean(f"mrrpe_r{entity}", metrics.mrrpe(*pair, *roots["r"]), MM)
    angles = pred.angles(frames), gt.angles(frames)
    record.add_mean("aae", np.degrees(metrics.state_error(*angles)))
    if is_probed:
        of_object = points_probe("the object", own_points, true_points), _articulation_probe(*angles)
        record.probes = (*_hand_probes(hands, pred, gt), *of_object)
    return record


def _articulation_probe(pred: Floats, gt: Floats) -> Probe:
    """ARCTIC's lids open about the negative z axis, which is easily missed."""
    probe, negated = (values_probe("the articulation", own, gt, "rad") for own in (pred, -pred))
    return probe._replace(slips={**probe.slips, "its sign were reversed": negated.error})


def _hand_probes(hands: dict[str, tuple[Hand, Hand]], pred: Motion, gt: Motion) -> Iterator[Probe]:
    if all(own.joints.shape == true.joints.shape for own, true in hands.values()):
        own, true = (np.concatenate([pair[side].joints for pair in hands.values()], axis=1) for side in (0, 1))
        openpose = MANO.order_in(SKELETONS["mano-openpose"])
        assert openpose is not None
        orders = {
            "the left and right hands were swapped": np.roll(np.arange(2 * MANO.count), MANO.count),
            "the joints were in the order of `mano-openpose`": np.concatenate([openpose, openpose + MANO.count]),
        }
        yield points_probe("the hands", own, true, orders=orders)
    own_turns, true_turns = pred.wrist_rotations("r"), gt.wrist_rotations("r")
    if own_turns is not None and true_turns is not None:
        yield rotations_probe("the right wrist", own_turns, true_turns)


def _hand_errors(pred: Hand, gt: Hand) -> Iterator[tuple[str, Floats]]:
    if pred.joints.shape != gt.joints.shape:
        return
    yield "mpjpe", MM * metrics.ra_mpjpe(pred.joints, gt.joints, [0])
    yield "pa_mpjpe", MM * metrics.pa_mpjpe(pred.joints, gt.joints)
    if pred.vertices is None or gt.vertices is None:
        return
    blocks = [slice(start, start + BLOCK + 2) for start in range(0, len(gt.joints), BLOCK)]
    errors = [
        metrics.ra_accel_error(pred.vertices[b], gt.vertices[b], pred.joints[b, 0], gt.joints[b, 0], FPS)
        for b in blocks
    ]
    yield "acc", np.concatenate(errors)


class _Contacts:
    """One hand's true contacts, and how the prediction deviates from them as its object's frames go by."""

    def __init__(self, pred_hand: Array, distance: Floats, partners: Ints, first_object: Floats) -> None:
        self._hand, self._partners, found = pred_hand, partners, (distance, partners, first_object)
        self._windows: dict[str, Ints] = {
            "mdev": metrics.contact_windows(*found),
            "mdev_released": metrics.contact_windows(*found, released=True),
        }
        self._totals = {name: np.zeros((2, len(windows))) for name, windows in self._windows.items()}
        self.deviations = np.empty(len(pred_hand))

    def add(self, start: int, pred_object: Floats) -> None:
        """The frames from `start`, with the next block's first one."""
        block = slice(start, start + len(pred_object))
        self.deviations[block] = metrics.contact_deviation(self._hand[block], pred_object, self._partners[block])
        for name, windows in self._windows.items():
            self._totals[name] += window_totals(self._hand[block], pred_object, windows, start)

    def motion_deviations(self, name: str) -> Floats:
        return means(*self._totals[name])


def _find_contacts(hands: dict[str, tuple[Hand, Hand]], gt: Motion) -> dict[str, _Contacts]:
    """Both hands search each frame's object together, which halves the trees that are built."""
    meshes = {
        side: (own.vertices, true.vertices)
        for side, (own, true) in hands.items()
        if own.vertices is not None and true.vertices is not None
    }
    if not meshes:
        return {}
    frames, ends = np.arange(gt.truth.frames), np.cumsum([gt.truth.counts[side] for side in meshes])
    distance, partners = np.empty((len(frames), ends[-1])), np.empty((len(frames), ends[-1]), np.intp)
    for start in range(0, len(frames), BLOCK):
        block = slice(start, start + BLOCK)
        points = np.concatenate([true[block] for _, true in meshes.values()], axis=1)
        distance[block], partners[block] = touching(points, gt.object(frames[block]), CONTACT)
    first_object = gt.object(frames[:1])[0]
    by_side = zip(meshes, np.hsplit(distance, ends[:-1]), np.hsplit(partners, ends[:-1]), strict=True)
    return {side: _Contacts(meshes[side][0], gaps, nearest, first_object) for side, gaps, nearest in by_side}


def _score_object(record: Record, pred: Motion, gt: Motion, contacts: list[_Contacts]) -> tuple[Floats, Floats]:
    """Add the object's own metrics, and show its frames to `contacts`.

    It returns each side's root and then a few vertices, (T, N, 3).
    """
    truth, frames = gt.truth, np.arange(gt.truth.frames)
    weights = truth.is_bottom / truth.is_bottom.sum()
    few = np.linspace(0, len(weights) - 1, PROBED_POINTS).astype(np.intp)
    points, success, accelerations = np.empty((2, truth.frames, 1 + len(few), 3)), np.empty(truth.frames), []
    for start in range(0, truth.frames, BLOCK):
        block = slice(start, start + BLOCK + 2)  # an acceleration needs the two frames that follow
        own, true = pred.object(frames[block]), gt.object(frames[block])
        own_root, true_root = points[:, block, 0] = weights @ own, weights @ true
        points[:, block, 1:] = own[:, few], true[:, few]
        success[block] = metrics.ra_share_within(own, true, own_root, true_root, SUCCESS * truth.diameter)
        accelerations.append(metrics.ra_accel_error(own, true, own_root, true_root, FPS))
        for contact in contacts:
            contact.add(start, own[: BLOCK + 1])
    record.add_mean("success_rate", np.nan_to_num(success[truth.valid[OBJECT]]))
    record.add_mean("acc_o", np.concatenate(accelerations))
    return points[0], points[1]
