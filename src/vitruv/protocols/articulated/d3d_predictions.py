"""One `d3d-hoi` prediction, read into protocol units, with each component judged on its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Floats, all_finite, finite_rows
from vitruv.errors import BadFileError, listing, quoted
from vitruv.formats.files import MIB
from vitruv.formats.near_misses import near_miss_warnings
from vitruv.formats.numpy_files import Npz, as_text, read_npy
from vitruv.formats.text import read_json
from vitruv.formats.torch_files import read_torch
from vitruv.geometry import rotation_from_6d
from vitruv.geometry.rotations import is_rotation
from vitruv.harness import Status, require_no_surplus
from vitruv.protocols.articulated.dataset import Pose, Video
from vitruv.things.plausibility import collapsed

LARGEST_PREDICTION = 256 * MIB
ORTHONORMAL_WITHIN = 1e-3

PLAIN_KEYS = ("rotation", "translation", "dimensions", "state", "cad", "joint_type", "axis", "origin")
AUTHORS_KEYS = ("obj_rot_angle", "obj_offset", "obj_dim", "part_motion")
HUMAN, SMPL_VERTICES, HANDS = "human_vertices", 6890, (2005, 5466)
COMPONENTS = {"orientation": "rotation", "location": "translation", "dimension": "dimensions", "motion": "state"}
"""What makes a video count for each component of `coverage`, and what a prediction calls it."""
EXTRAS = {"axis": "axis", "origin": "origin", "hands": HUMAN}
"""What `coverage` does not ask for, and its key."""
NOT_NUMBERS = (str, bytes, bool, complex, np.bool_, np.complexfloating)


@dataclass
class Prediction:
    """A component is None where it is absent or unusable."""

    rotation: Floats | None = None
    translation: Floats | None = None
    dimensions: Floats | None = None
    state: Floats | None = None
    """One value per true frame, NaN where there is none."""
    reached: int = 0
    """The frames before its state ends."""
    hands: Floats | None = None
    """(T, 2, 3), NaN where there are none."""
    axis: Floats | None = None
    origin: Floats | None = None
    joint_type: str | None = None
    cad: str | None = None
    is_read: bool = True
    is_impossible: bool = False
    """Whether something in it is certainly wrong, which fails the video although the rest is scored."""
    faults: list[tuple[Status, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def pose(self) -> Pose | None:
        return None if self.rotation is None or self.translation is None else Pose(self.rotation, self.translation)


def plain_prediction(path: Path, content: Any, frames: int, joint_type: str, *, with_human: bool = False) -> Prediction:
    reader = _Components(path, content, PLAIN_KEYS)
    found = reader.prediction
    found.cad, found.joint_type = reader.text("cad"), (reader.text("joint_type") or "").lower() or None
    found.rotation = reader.numbers("rotation", (3, 3))
    if found.rotation is not None and not is_rotation(found.rotation, ORTHONORMAL_WITHIN):
        found.rotation = None
        reader.fault(Status.INVALID, "`rotation` is not orthonormal, or is a reflection")
    found.translation, found.dimensions = reader.numbers("translation"), reader.dimensions("dimensions")
    found.axis, found.origin = reader.numbers("axis"), reader.numbers("origin")
    if found.axis is not None and not np.linalg.norm(found.axis):
        found.axis = None
        reader.fault(Status.INVALID, "`axis` is a zero vector")
    if found.joint_type in (None, joint_type):
        found.state = reader.state("state", frames, scale=1)
    else:
        reader.fault(Status.INVALID, f"the joint is {joint_type}, not {quoted(found.joint_type)}, so no state counts")
    if with_human:
        found.hands = reader.hands(frames)
    return found


def read_authors(path: Path, video: Video, scale: float) -> Prediction:
    reader = _Components(path, read_npy(path, LARGEST_PREDICTION), AUTHORS_KEYS)
    found = reader.prediction
    if (six := reader.numbers("obj_rot_angle", (1, 6))) is not None:
        found.rotation = rotation_from_6d(six[0])
        if not all_finite(found.rotation):
            found.rotation = None
            reader.fault(Status.INVALID, "a vector of `obj_rot_angle` vanishes")
    if (offset := reader.numbers("obj_offset")) is not None:
        found.translation = offset * scale
    found.dimensions = reader.dimensions("obj_dim")
    found.state = reader.state(
        "part_motion", len(video.state), scale if video.joint_type == "prismatic" else 180 / np.pi
    )
    return found


def load_plain(path: Path, *, with_human: bool) -> Any:
    if path.suffix.lower() == ".json":
        return read_json(path, LARGEST_PREDICTION)
    if path.suffix.lower() == ".pt":
        return read_torch(path, LARGEST_PREDICTION)
    with Npz(path, LARGEST_PREDICTION) as archive:
        wanted = (*PLAIN_KEYS, HUMAN) if with_human else PLAIN_KEYS
        return {key: _npz_entry(archive, key) if key in wanted else Ellipsis for key in archive}


def _npz_entry(archive: Npz, key: str) -> Any:
    try:
        return archive.array(key)
    except BadFileError:
        # A pickled entry, such as None, spoils its own component and no other.
        if archive.header(key).dtype.hasobject:
            return Ellipsis
        raise


def _as_numbers(value: Any) -> Floats:
    # Left to choose a type, NumPy would give every item of a list the room of its longest text.
    given = value if isinstance(value, np.ndarray) else np.array(value, dtype=object)
    items = given.ravel() if given.dtype == object else ()
    if given.dtype.kind not in "iufO" or any(isinstance(item, NOT_NUMBERS) for item in items):
        raise TypeError
    with np.errstate(over="ignore", invalid="ignore"):
        return given.astype(np.float64)  # None becomes NaN


class _Components:
    def __init__(self, path: Path, content: Any, keys: tuple[str, ...]) -> None:
        if not isinstance(content, Mapping):
            raise BadFileError(
                path, f"it holds a {type(content).__name__}, and should hold a dict of {listing(keys, 8)}"
            )
        if not any(key in content for key in keys):
            found = listing((quoted(key) if isinstance(key, str) else type(key).__name__ for key in content), 12)
            raise BadFileError(path, f"it has the keys {found or '(none)'}, and none of {listing(keys, 8)}")
        warnings = near_miss_warnings("its file", "key", (key for key in content if isinstance(key, str)), keys)
        self.path, self.content, self.prediction = path, content, Prediction(warnings=warnings)

    def fault(self, status: Status, text: str) -> None:
        self.prediction.faults.append((status, text))

    def text(self, key: str) -> str | None:
        value = self.content.get(key)
        if value is None or (isinstance(value, float) and np.isnan(value)):
            return None
        text = as_text(value)
        return "(not text)" if text is None else text or None

    def numbers(self, key: str, shape: tuple[int, ...] = (3,)) -> Floats | None:
        array = self._array(key)
        if array is None:
            return None
        if array.shape != shape:
            self.fault(Status.INVALID, f"`{key}` has shape {array.shape}, not {shape}")
        elif not all_finite(array):
            self.fault(Status.NAN, f"`{key}` is not finite")
        else:
            return array
        return None

    def dimensions(self, key: str) -> Floats | None:
        """Impossible ones keep their large error, as in the official script."""
        array = self.numbers(key)
        if array is not None and array.min() <= 0:
            self.fault(Status.INVALID, f"`{key}` has an extent of {array.min():g}, and each should be positive")
            self.prediction.is_impossible = True
        return array

    def hands(self, frames: int) -> Floats | None:
        if (array := self._array(HUMAN)) is None:
            return None
        if array.shape != (frames, SMPL_VERTICES, 3):
            self.fault(Status.INVALID, f"`{HUMAN}` has shape {array.shape}, not {(frames, SMPL_VERTICES, 3)}")
            return None
        hands = array[:, HANDS]
        if (lost := ~finite_rows(array) | collapsed(array)).any():
            self.fault(Status.NAN, f"`{HUMAN}` is not finite, or is one point, in {lost.sum()} of {frames} frames")
            hands[lost] = np.nan
        return hands

    def state(self, key: str, frames: int, scale: float) -> Floats | None:
        array = self._array(key)
        if array is None:
            return None
        if array.ndim == 1 and len(array) >= max(2 * frames - 1, frames + 2):
            try:
                require_no_surplus(self.path, len(array), frames)
            except BadFileError as error:
                self.fault(Status.INVALID, f"`{key}`: {error.problem}")
            self.prediction.is_impossible = True
            return None
        if array.ndim != 1 or not 0 < len(array) <= frames:
            self.fault(Status.INVALID, f"`{key}` has shape {array.shape}, and the video has {frames} frames")
            return None
        known = finite_rows(array)
        if not known.all():
            self.fault(Status.NAN, f"`{key}` is not finite in {np.sum(~known)} of {frames} frames")
        if not known.any():
            return None
        if len(array) < frames:
            self.fault(Status.TERMINATED, f"`{key}` ends after {len(array)} of {frames} frames")
            self.prediction.warnings.append(
                "a short state is taken as an early stop. Pad a strided output with NaN instead."
            )
        self.prediction.reached = len(array)
        state = np.full(frames, np.nan)
        state[np.flatnonzero(known)] = array[known] * scale
        return state

    def _array(self, key: str) -> Floats | None:
        if key not in self.content:
            return None
        try:
            array = _as_numbers(self.content[key])
        except (TypeError, ValueError, OverflowError):
            self.fault(Status.INVALID, f"`{key}` is not an array of numbers")
            return None
        if array.ndim == 0 and np.isnan(array):
            self.fault(Status.NAN, f"`{key}` is null")
            return None
        return array
