"""One pass over a prediction's human, which gives everything that needs its vertices or joints, frame by frame."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from vitruv import metrics
from vitruv.arrays import Array, Floats, Ints, as_floats
from vitruv.geometry import Mesh
from vitruv.geometry.interiors import Interior
from vitruv.geometry.linkages import Part
from vitruv.geometry.overlaps import GridTooLargeError, shared_volume
from vitruv.harness import Record
from vitruv.metrics.contact import penetration_bounds
from vitruv.protocols.interaction.layout import Prediction, note_loss
from vitruv.protocols.interaction.manifest import Thresholds
from vitruv.protocols.interaction.views import Silhouettes
from vitruv.things.objects import Colliders, Enclosure
from vitruv.things.pieces import Piece, frames_at_once

MOST_FRAMES_AT_ONCE, SKETCHED_VERTICES = 128, 24

Measured = dict[str, Floats]
"""Values by valid frame."""


def measure(pred: Prediction, colliders: Colliders, limits: Thresholds) -> tuple[Record, Measured]:
    """With the prediction's outcome, which is known only at the end of the pass."""
    reference, view, shape = pred.reference, pred.reference.view, colliders.shape
    has_vertices = bool(pred.human and pred.human.vertex_count)
    stream = pred.stream(reference.human, min(frames_at_once(pred.human, reference.human), MOST_FRAMES_AT_ONCE))
    steps = stream or [(np.arange(len(pred.sound_frames)), None, None)]
    silhouettes = volumes = None
    if pred.motion:
        colliders = colliders.under(pred.motion)
        if view and view.masks and (has_vertices or reference.human_faces is None):
            silhouettes = Silhouettes(reference.archive, view, colliders.meshes, reference.human_faces)
        if has_vertices and colliders.interiors and limits.volume_pitch and reference.human_faces is not None:
            volumes = _Volumes(colliders, reference.human_faces, limits, limits.volume_pitch)

    found: dict[str, list[Floats]] = defaultdict(list)
    for at, piece, true in steps:
        frames = pred.sound_frames[at]
        vertices = piece.vertices() if piece else np.empty((len(at), 0, 3))
        own = _of_human(piece, vertices, true) if piece else {}
        if has_vertices and reference.ground is not None:
            own["human_height"] = metrics.lowest_height(vertices, reference.ground)
        if pred.motion and len(frames):
            poses = pred.motion[pred.timeline.rows(frames)].collider_poses(shape)
            own |= _of_object(pred, frames, vertices, poses, colliders)
            if volumes:
                own["volumes"] = volumes.in_frames(vertices, poses)
            if silhouettes:
                own |= silhouettes.ious(frames, poses, vertices)
        for name, values in own.items():
            found[name].append(values)

    record = pred.outcome(stream)
    if volumes and volumes.fault:
        note_loss(record, f"no `penetration_volume`: {volumes.fault}")
        del found["volumes"]
    return record, {name: np.concatenate(values) for name, values in found.items()}


def _of_human(piece: Piece, vertices: Array, true: Piece | None) -> Measured:
    """A sketch is a few of the vertices, which is enough to try the usual slips on."""
    sketched = slice(None, None, max(vertices.shape[1] // SKETCHED_VERTICES, 1))
    found = {"joints": piece.joints, "sketch": np.array(vertices[:, sketched], np.float64)}
    if true:
        found["true_joints"] = true.joints
        if piece.human.vertex_count == true.human.vertex_count > 0:
            true_vertices = true.vertices()
            found["pve"] = metrics.pve(vertices, true_vertices)
            found["true_sketch"] = np.array(true_vertices[:, sketched], np.float64)
    return found


def _of_object(pred: Prediction, frames: Ints, vertices: Array, poses: Floats, colliders: Colliders) -> Measured:
    reference, found = pred.reference, {}
    if (ground := reference.ground) is not None:
        heights = [metrics.lowest_height(mesh.vertices, ground, poses[:, at]) for at, mesh in colliders.meshes.items()]
        found["object_height"] = np.min(heights, axis=0)
    if vertices.size and reference.contact is not None:
        found |= _gaps([vertices[:, hand] for hand in reference.hands], poses, reference.contact[frames], colliders)
    if vertices.size and colliders.interiors:
        bodies = ((poses[:, link], interiors) for link, interiors in colliders.interiors.items())
        found["depths"], found["upper_depths"] = penetration_bounds(vertices, bodies)
    return found


def _gaps(hands: list[Array], poses: Floats, labels: Array, colliders: Colliders) -> Measured:
    """The gap of each active label, (F, 2, L), and the least to a link labelled 0 beside it, (F, 2). Else infinite."""
    gaps, wrong = np.full(labels.shape, np.inf), np.full(labels.shape[:2], np.inf)
    for hand, points in enumerate(hands):
        is_touching = (labels[:, hand] == 1).any(axis=1)
        if not is_touching.any():
            continue
        for link, tree in colliders.surfaces.items():
            if (chosen := labels[:, hand, link] == 1).any():
                gaps[chosen, hand, link] = metrics.surface_gap(points[chosen], poses[chosen, link], tree)
            if (chosen := is_touching & (labels[:, hand, link] == 0)).any():
                so_far = wrong[chosen, hand]
                wrong[chosen, hand] = metrics.surface_gap(points[chosen], poses[chosen, link], tree, so_far)
    return {"gaps": gaps, "wrong_gaps": wrong}


@dataclass
class _Volumes:
    """The volume that the human shares with the object. The human is audited in the first frame that comes."""

    colliders: Colliders
    faces: Ints
    limits: Thresholds
    pitch: float
    fault: str | None = None
    _body: Interior | None = None

    def in_frames(self, vertices: Array, poses: Floats) -> Floats:
        """(F, 2): at the pitch, and at half of it."""
        try:
            return np.array(list(self._each(vertices, poses))).reshape(-1, 2)
        except GridTooLargeError as error:
            self.fault = f"{error}. Set a coarser `volume_pitch`"
            return np.empty((0, 2))

    def _each(self, vertices: Array, poses: Floats) -> Iterator[list[float]]:
        if self._body is None:
            links = [[Part("the human", Mesh.of(vertices[0], self.faces))]]
            enclosure = Enclosure.of(links, self.limits.inside, self.limits.max_unresolved)
            self._body, self.fault = enclosure.interiors(links)[0][0], enclosure.fault
        if self.fault:
            return
        for points, own_poses in zip(vertices, poses, strict=True):
            body = replace(self._body, mesh=Mesh(np.array(as_floats(points), order="C"), self._body.mesh.faces))
            links_placed = [(own_poses[link], one) for link, own in self.colliders.interiors.items() for one in own]
            yield [shared_volume(body, links_placed, pitch) for pitch in (self.pitch, self.pitch / 2)]
