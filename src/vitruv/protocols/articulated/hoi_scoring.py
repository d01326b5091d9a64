"""`3dhoi`'s nine errors at each scheduled frame of one video."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitruv import geometry, metrics
from vitruv.arrays import Floats
from vitruv.digest import digest
from vitruv.errors import BadFileError, listing
from vitruv.formats.mesh_files import read_obj, without_unused
from vitruv.formats.near_misses import near_miss_warnings
from vitruv.geometry.meshes import Mesh
from vitruv.harness import Record, Status, sequence_record
from vitruv.metrics.slips import Probe, points_probe, values_probe
from vitruv.protocols.articulated.hoi_files import JOINT, JOINT_KEYS, Convention, Meshes, Truth, numbers, vector

SAMPLES, DIAMETER = 10_000, 10.0
LARGEST_WITHOUT_HULL = 10_000
MESH_ERRORS = {"object": ("cd_object", "rotation_error", "translation_error", "scale_error"), "part": ("cd_part",)}
JOINT_ERRORS = ("origin_error", "axis_error", "direction_error", "state_error")
ERRORS = (*MESH_ERRORS["object"], *MESH_ERRORS["part"], *JOINT_ERRORS)


@dataclass
class VideoErrors:
    truth: Truth
    plain: dict[str, Floats] = field(init=False)
    """NaN at a frame that has no value."""
    with_hulls: dict[tuple[str, int], float] = field(default_factory=dict)
    """By error and frame, where the official code would replace the mesh."""
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    state: Floats | None = None
    """The predicted state as it is scored."""
    suggests_other_layout: bool = False
    wrapped_frames: int = 0
    reached: int = 0
    """The frames before the state ends."""
    unwrapped: Floats | None = None
    centres: list[tuple[Floats, Floats]] = field(default_factory=list)
    """Of the predicted and the true object, in each frame that has both."""

    def __post_init__(self) -> None:
        self.plain = {name: np.full(len(self.truth.state), np.nan) for name in ERRORS}

    @property
    def released(self) -> dict[str, Floats]:
        errors = {name: values.copy() for name, values in self.plain.items()}
        for (name, frame), value in self.with_hulls.items():
            errors[name][frame] = value
        return errors

    def add_meshes(self, video: str, meshes: Meshes, *, measures: bool) -> None:
        """Without `measures`, an error that exists is 0: enough for a check."""
        for (side, frame), read in sorted(meshes.items()):
            try:
                mesh = read()
            except BadFileError as error:
                self.faults.append(error.brief)
                continue
            if not measures:
                self.plain[MESH_ERRORS[side][0]][frame] = 0
                continue
            true, seed = read_obj(self.truth.meshes[side, frame]), int(digest(video, side, frame), 16)
            for name, value in zip(MESH_ERRORS[side], compare_meshes(mesh, true, seed), strict=False):
                self.plain[name][frame] = value
            if side == "object":
                self.centres.append((_centre(mesh), _centre(true)))
            if len(mesh.vertices) > LARGEST_WITHOUT_HULL:
                for name, value in zip(MESH_ERRORS[side], compare_meshes(_hull(mesh), true, seed), strict=False):
                    self.with_hulls[name, frame] = value
        if absent := len(self.truth.meshes) - len(meshes):
            self.faults.append(f"{absent} of {len(self.truth.meshes)} meshes are missing")

    def add_joint(self, content: Any, layout: Convention, step: int) -> None:
        """`content` is as JSON holds it, or the reason why it cannot be read."""
        if isinstance(content, BadFileError | None):
            self.faults.append(content.brief if content else f"{JOINT} is missing")
            return
        if not isinstance(content, dict) or not isinstance(content.get("origin"), list):
            self.faults.append("its `origin` is not a list, which means that no joint was found")
            return
        self.warnings += near_miss_warnings(JOINT, "key", content, JOINT_KEYS)
        axis, origin = vector(content.get("axis")), vector(content["origin"])
        if axis is None or not np.linalg.norm(axis):
            self.faults.append("`axis` is zero, or not three finite numbers")
        else:
            self.plain["axis_error"][:] = metrics.axis_error(axis, self.truth.axis)
            self.plain["direction_error"][:] = metrics.direction_error(axis, self.truth.axis)
        if origin is None:
            self.faults.append("`origin` is not three finite numbers")
        else:
            self.plain["origin_error"][:] = metrics.origin_error(origin, self.truth.origin, self.truth.axis)
        given = numbers(content.get("motion_state"))
        if given is not None and not layout.is_strided:
            self.suggests_other_layout = len(given[::step]) < len(given) == len(self.truth.state)
            given = given[::step]
        self._add_state(given, layout)

    def _add_state(self, given: Floats | None, layout: Convention) -> None:
        true, frames = self.truth.state, len(self.truth.state)
        if given is None:
            self.faults.append("`motion_state` is not a list of numbers")
            return
        if len(given) > frames:
            self.faults.append(f"`motion_state` has values for {len(given)} scheduled frames, and there are {frames}")
            self.suggests_other_layout = True
            return
        state = np.full(frames, np.nan)
        state[: len(given)] = given.astype(np.float32)
        state = np.degrees(state) if layout.in_radians else state
        self.unwrapped = state = metrics.reset_to_closed(state, true) if layout.resets_zero else state
        if layout.resets_zero:
            self.wrapped_frames = int(np.sum((state < 0) | (state >= 360)))
            state = state % 360
        self.state, self.plain["state_error"] = state, metrics.state_error(state, true)
        self.reached = len(given)
        if lost := int(np.isnan(state).sum()):
            self.faults.append(f"{lost} of {frames} frames have no state")

    def outcome(self) -> Record:
        """Its valid frames have every error that any frame has. Only a state that ends early ends the video."""
        known = {name: ~np.isnan(values) for name, values in self.plain.items()}
        reason, frames = listing(dict.fromkeys(self.faults)), len(self.truth.state)
        if not (given := [flags for flags in known.values() if flags.any()]):
            return Record(Status.INVALID, reason, warnings=self.warnings)
        record = sequence_record(frames, self.reached or frames)
        record.reason, record.valid, record.warnings = reason, np.all(given, axis=0), self.warnings
        record.values["coverage"] = float(len(given) == len(known))
        record.add_mean("frame_coverage", known["cd_object"] & known["cd_part"])
        record.add_mean("state_coverage", known["state_error"])
        return record

    def probes(self, layout: Convention) -> Iterator[Probe]:
        if self.centres:
            yield points_probe("the object's place", *np.swapaxes(self.centres, 0, 1), is_sequence=False)
        if self.unwrapped is not None and layout.in_radians:
            yield values_probe("`motion_state`", np.radians(self.unwrapped), np.radians(self.truth.state), "rad")
        elif self.unwrapped is not None:
            yield values_probe("`motion_state`", self.unwrapped, self.truth.state, "deg")


def _centre(mesh: Mesh) -> Floats:
    return np.asarray(mesh.vertices.mean(axis=0))


def compare_meshes(pred: Mesh, gt: Mesh, seed: int) -> tuple[float, float, float, float]:
    """Chamfer distance, rotation, translation and scale error, after each is scaled about its mean and ICP is run."""
    generator, sizes = np.random.default_rng(seed), [geometry.diameter(mesh.vertices) for mesh in (pred, gt)]

    def sample(mesh: Mesh, size: float) -> Floats:
        # The mean is added back, so the two are not centred on each other. That is the protocol.
        mean = mesh.vertices.mean(axis=0)
        return np.asarray((mesh.sample(SAMPLES, generator) - mean) * (DIAMETER / size) + mean)

    fit = geometry.icp(sample(pred, sizes[0]), sample(gt, sizes[1]))
    distance = metrics.chamfer_squared(sample(pred, sizes[0]) @ fit.rotation + fit.translation, sample(gt, sizes[1]))
    rotation = float(metrics.rotation_error(fit.rotation, np.eye(3)))
    return distance, rotation, float(np.linalg.norm(fit.translation)), 1 - min(sizes) / max(sizes)


def _hull(mesh: Mesh) -> Mesh:
    from scipy.spatial import ConvexHull, QhullError

    try:
        faces = ConvexHull(mesh.vertices).simplices
    except QhullError:  # a flat mesh, which joggling gives a thickness
        faces = ConvexHull(mesh.vertices, qhull_options="QJ").simplices
    return without_unused(mesh.vertices, faces.astype(np.intp))
