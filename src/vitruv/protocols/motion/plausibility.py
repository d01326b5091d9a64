"""Signs that a seed's motions are not in the form that the encoder reads, whatever the people in them do."""

from collections.abc import Sequence

import numpy as np

from vitruv.arrays import Array, lengths
from vitruv.geometry.rotations import unit

Build = dict[str, float]
"""What any real motion has in common with the others. Each form of motion gives the measures that it has."""

HIPS_AND_KNEES, KNEES_AND_ANKLES, NECK = [1, 2, 4, 5], [4, 5, 7, 8], 12
NORMALISED = "their 6D rotations are far from unit vectors. Were the features left normalised? Undo mean and std first"


def of_joints(joints: Array) -> Build:
    """From (T, 22, 3): the length of a thigh or shin, and the upward share of the direction from pelvis to neck."""
    points = joints.astype(np.float64)
    spines = np.nan_to_num(unit(points[:, NECK] - points[:, 0]))
    legs = lengths(points[:, HIPS_AND_KNEES] - points[:, KNEES_AND_ANKLES])
    return {"leg": float(legs.mean()), "upright": float(spines[:, 1].mean())}


def of_rotations(rotations: Array) -> Build:
    """How far a 6D rotation's squared length is from 2, which two unit vectors have."""
    rows = rotations.reshape(-1, 6).astype(np.float64)
    return {"rotation_fault": float(np.abs(np.einsum("ij,ij->i", rows, rows) - 2).mean())}


def of_contacts(contacts: Array) -> Build:
    flags = contacts.astype(np.float64)
    return {"contact": float(flags.mean()), "contact_square": float(np.square(flags).mean())}


def of_root(steps: Array, velocities: Array) -> Build:
    """HumanML3D has the root's step on the floor twice. How the two disagree, as they are and if one is a position."""
    given, speeds = steps.astype(np.float64), lengths(velocities.astype(np.float64))[:-1]
    return {
        "gap_as_step": float(np.abs(lengths(given[:-1]) - speeds).mean()),
        "gap_as_place": float(np.abs(lengths(np.diff(given, axis=0)) - speeds).mean()),
        "speed": float(speeds.mean()),
    }


def is_normalised(predicted: Build, true: Build) -> bool:
    return predicted.get("rotation_fault", 0) > true.get("rotation_fault", 0) + 0.75


def unlikeness(predicted: Sequence[Build], true: Sequence[Build]) -> str | None:
    """How a seed's typical motion is plainly unlike the ground truth's, if it is."""
    found, wanted = _typical(predicted), _typical(true)
    if "contact" in found and _is_denormalised_twice(found, wanted):
        return (
            f"their foot contacts average {found['contact']:.2f}, against {wanted['contact']:.2f}, as if mean and std "
            "had been undone twice. Undo the normalisation once"
        )
    if is_normalised(found, wanted):
        return NORMALISED
    for measure, words in (("pelvis", "the pelvis is {:.3g} high"), ("leg", "a leg bone is {:.3g} long")):
        if measure in found and not abs(wanted[measure]) / 2.5 <= abs(found[measure]) <= abs(wanted[measure]) * 2.5:
            return f"{words.format(found[measure])}, against {wanted[measure]:.3g}. Are they in another unit?"
    if "upright" in found and found["upright"] < wanted["upright"] - 0.5:
        return (
            "the people do not stand upright. Is the up axis another? "
            "Features and joints are Y up, and a pair's raw motion is Z up"
        )
    if "speed" in found and found["gap_as_step"] > max(4 * found["gap_as_place"], wanted["speed"]):
        return (
            "columns 1 and 2 follow the root's position, and not its step. These are absolute-root features, as GMD's "
            "and CondMDI's are. Convert them to HumanML3D's, or save the joints and give --joints"
        )
    spread = wanted.get("contact_spread")
    if "pelvis" in found and spread and not spread / 5 <= found["contact_spread"] <= spread * 5:
        return (
            f"their foot contacts deviate by {found['contact_spread']:.3g}, against {spread:.3g}. The dataset's std "
            "and the evaluator's differ 25 times there: undo the normalisation once, with the pair that the model "
            "was trained with"
        )
    return None


def _is_denormalised_twice(found: Build, wanted: Build) -> bool:
    """A contact of 0 or 1 then becomes m or m + s, with the dataset's mean m and deviation s."""
    mean, spread = wanted["contact"], wanted["contact_spread"]
    is_raised = abs(found["contact"] - mean * (1 + spread)) < mean * spread / 3
    return is_raised and spread**2 / 1.5 < found["contact_spread"] < spread**2 * 1.5


def _typical(builds: Sequence[Build]) -> Build:
    typical = {measure: float(np.median([build[measure] for build in builds])) for measure in builds[0]}
    if "contact" in typical:
        mean, square = (float(np.mean([build[name] for build in builds])) for name in ("contact", "contact_square"))
        typical |= {"contact": mean, "contact_spread": max(square - mean**2, 0) ** 0.5}
    return typical
