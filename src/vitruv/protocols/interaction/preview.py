"""What is shown of one sequence: the human and the object, where they touch or overlap, and the errors by frame."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vitruv import metrics
from vitruv.arrays import Bools, Floats, Ints
from vitruv.geometry.voting import INSIDE
from vitruv.harness.panels import Chart, Detail, Panel, Playback, Series, Track, error_curve, moved, thinned, up_along
from vitruv.protocols.interaction.layout import Prediction
from vitruv.protocols.interaction.manifest import Thresholds
from vitruv.protocols.interaction.measuring import measure
from vitruv.protocols.interaction.objects import CM, DEG, MM
from vitruv.protocols.interaction.truth import Reference
from vitruv.protocols.interaction.views import MASKS
from vitruv.things.drawing import MOST_DOTS, NO_FACES, Outline, human_track, mesh_outline, rigid_tracks, spread
from vitruv.things.objects import ArticulatedObject, Colliders
from vitruv.things.pieces import pieces

MOST_LINKS, MOST_JOINTS, FEWEST_VERTICES = 24, 4, 24


class Scene(NamedTuple):
    reference: Reference
    pred: Prediction | None
    valid: Ints
    """The prediction's frames that were scored."""
    colliders: Colliders
    limits: Thresholds

    def rows(self, frames: Ints) -> Ints:
        return self.pred.timeline.rows(frames) if self.pred else frames


def preview_sequence(scene: Scene, detail: Detail) -> list[Panel]:
    reference, scheduled = scene.reference, scene.reference.scheduled
    if not len(scene.valid):
        scene = scene._replace(pred=None)
    frames = scheduled[thinned(len(scheduled), detail.frames)]
    has = np.isin(frames, scene.valid)
    tracks = [*_humans(scene, frames, has, detail), *_links(scene, frames, has, detail), *_marks(scene, frames, has)]
    up = "z" if reference.ground is None else up_along(reference.ground[:3])
    title = "The human and the object, coloured by their distance from the truth"
    panels: list[Panel] = [Playback(title, frames.tolist(), tracks, up)] if tracks else []
    if detail.is_fine:
        panels += _measured_curves(scene)
    return [*panels, *_object_curves(scene, detail), *_state_charts(scene, detail)]


def _humans(scene: Scene, frames: Ints, has: Bools, detail: Detail) -> list[Track]:
    true, own, faces = scene.reference.human, scene.pred.human if scene.pred else None, _faces(scene.reference)
    sides = [(true, frames, np.ones_like(has)), (own, scene.rows(frames[has]), has)]
    tracks: list[Track] = []
    for is_predicted, (human, rows, known) in enumerate(sides):
        if human is None or not len(rows):
            continue
        outline = None
        if detail.is_fine or not human.skeleton.bones:
            is_alike = true and true.vertex_count == human.vertex_count
            humans, first_rows = ([true, human], frames) if true and is_alike else ([human], rows)
            outline = mesh_outline(humans, first_rows, detail, faces)
        if outline is None and human.vertex_count and not human.skeleton.bones:
            outline = Outline(thinned(human.vertex_count, min(detail.vertices // 4, MOST_DOTS)), NO_FACES)
        if is_predicted:
            track = human_track("predicted human", "prediction", human, rows, known, outline)
            tracks.append(track.compared(tracks[0]) if tracks else track)
        else:
            tracks.append(human_track("true human", "truth", human, rows, known, outline))
    return tracks


def _faces(reference: Reference) -> Ints | None:
    """Scoring reads and checks them only where a metric needs them."""
    if reference.human_faces is not None or "human_faces" not in reference.archive:
        return reference.human_faces
    faces = reference.archive.array("human_faces")
    is_sound = faces.dtype.kind in "iu" and faces.shape[1:] == (3,) and faces.min(initial=0) >= 0
    return faces.astype(np.intp) if is_sound else None


def _links(scene: Scene, frames: Ints, has: Bools, detail: Detail) -> Iterator[Track]:
    shape, true, own = scene.colliders.shape, scene.reference.motion, scene.pred.motion if scene.pred else None
    true_poses = true[frames].link_poses(shape) if true else None
    poses = spread(own[scene.rows(frames[has])].link_poses(shape), has) if own and has.any() else None
    sizes = {link: float(np.ptp(mesh.vertices, axis=0).sum()) for link, mesh in shape.surfaces.items()}
    largest = sorted(sizes, key=lambda link: -sizes[link])[:MOST_LINKS]
    for link in largest:
        most = max(int(detail.vertices * sizes[link] / (sum(sizes.values()) or 1)), FEWEST_VERTICES)
        sides = (None if side is None else side[:, link] for side in (true_poses, poses))
        yield from rigid_tracks(f"link {link}", shape.surfaces[link], next(sides), next(sides), most)


def _marks(scene: Scene, frames: Ints, has: Bools) -> list[Track]:
    """The prediction's own vertices that touch its own object, and those that are inside it."""
    pred = scene.pred
    if not (pred and pred.human and pred.human.vertex_count and pred.motion and has.any()):
        return []
    rows, colliders = scene.rows(frames[has]), scene.colliders.under(pred.motion)
    vertices = np.concatenate([piece.vertices() for piece in pieces(pred.human, rows)]).astype(np.float64)
    poses = pred.motion[rows].collider_poses(colliders.shape)
    touching, inside = np.zeros((2, *vertices.shape[:2]), bool)
    for link, surface in colliders.surfaces.items():
        local, scale = _into_link(vertices, poses[:, link])
        reach = scene.limits.contact_threshold / scale
        touching |= np.isfinite(surface.nearest(local, reach).distance).reshape(touching.shape)
    for link, interiors in colliders.interiors.items():
        local, scale = _into_link(vertices, poses[:, link])
        for interior in interiors:
            low, high = interior.mesh.vertices.min(axis=0), interior.mesh.vertices.max(axis=0)
            near = np.flatnonzero(((local > low) & (local < high)).all(axis=1))
            if len(near) and len(enclosed := near[interior.classify(local[near]) == INSIDE]):
                depths = interior.tree.nearest(local[enclosed]).distance * scale
                inside.flat[enclosed[depths > scene.limits.penetration_tolerance]] = True
    return [Track.marked(vertices, touching, inside).only_at(np.flatnonzero(has))]


def _into_link(vertices: Floats, poses: Floats) -> tuple[Floats, float]:
    """The vertices of all frames in the link's own frame, and the size of its unit."""
    inverse = np.linalg.inv(poses[..., :3])
    local = moved(vertices, np.concatenate([inverse, -inverse @ poses[..., 3:]], axis=-1))
    return local.reshape(-1, 3), float(np.cbrt(abs(np.linalg.det(poses[0, :, :3]))))


def _measured_curves(scene: Scene) -> Iterator[Chart]:
    if scene.pred is None:
        return
    record, found = measure(scene.pred, scene.colliders, scene.limits.model_copy(update={"volume_pitch": None}))
    frames = scene.reference.scheduled
    is_valid = np.isin(frames, scene.pred.valid_frames(record))

    def curve(title: str, unit: str, values: Floats, *names: str) -> Chart:
        return error_curve(title, unit, frames, spread(values, is_valid), *names)

    if "true_joints" in found and found["joints"].size and found["joints"].shape == found["true_joints"].shape:
        yield curve("Human MPJPE", "mm", MM * metrics.mpjpe(found["joints"], found["true_joints"]), "human_mpjpe")
    if "depths" in found:
        yield curve("Penetration depth", "mm", MM * found["depths"], "penetration")
    if "gaps" in found:
        is_active = np.isfinite(found["gaps"])
        means = np.sum(found["gaps"], axis=(1, 2), where=is_active) / is_active.sum(axis=(1, 2))
        yield curve("Gap where there should be contact", "mm", MM * means, "contact", "wrong_part_gap")
    if "pve" in found:
        yield curve("Human PVE", "mm", MM * found["pve"], "human_pve")
    for key, name in MASKS.items():
        if key in found:
            yield curve(f"IoU of the {key.replace('_', ' ')}", "IoU", found[key], name)


def _charted(scene: Scene, detail: Detail) -> tuple[Ints, Bools]:
    frames = scene.reference.scheduled[thinned(len(scene.reference.scheduled), detail.points)]
    return frames, np.isin(frames, scene.valid)


def _object_curves(scene: Scene, detail: Detail) -> Iterator[Chart]:
    shape, true, (frames, has) = scene.colliders.shape, scene.reference.motion, _charted(scene, detail)
    if not (detail.is_fine and true and scene.pred and scene.pred.motion and has.any()):
        return
    poses, true_poses = (
        scene.pred.motion[scene.rows(frames[has])].link_poses(shape),
        true[frames[has]].link_poses(shape),
    )
    points = {link: mesh.vertices for link, mesh in shape.surfaces.items()}
    errors = [metrics.link_error(poses[:, link], true_poses[:, link], own) for link, own in points.items()]
    mean = np.average(errors, axis=0, weights=[len(own) for own in points.values()])
    yield error_curve("Object ADD", "mm", frames, spread(MM * mean, has), "object", "active_link_error")


def _state_charts(scene: Scene, detail: Detail) -> Iterator[Chart]:
    """Of the joints that move most."""
    shape: ArticulatedObject = scene.colliders.shape
    true, own, (frames, has) = (
        scene.reference.motion,
        scene.pred.motion if scene.pred else None,
        _charted(scene, detail),
    )
    true_states = true.state[frames] if true else None
    states = spread(own.state[scene.rows(frames[has])], has) if own else None
    leading = states if true_states is None else true_states
    if leading is None:
        return
    for joint in sorted(np.argsort(-np.ptp(np.nan_to_num(leading), axis=0), kind="stable")[:MOST_JOINTS].tolist()):
        kind, unit, scale = ("prismatic", "cm", CM) if shape.slides[joint] else ("revolute", "deg", DEG)
        series = []
        if true_states is not None:
            series.append(Series.of("ground truth", frames, scale * true_states[:, joint], "truth"))
        if states is not None:
            series.append(Series.of("prediction", frames, scale * states[:, joint], "prediction"))
        yield Chart(
            f"Joint {joint}, {kind}", "lines", "frame", unit, series, (kind, f"active_{kind}"), is_timeline=True
        )
