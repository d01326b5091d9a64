"""Loops over the frames of one motion. A motion is so short that NumPy would spend its time on calls."""

import math

import numpy as np

from vitruv.arrays import Array, Floats
from vitruv.geometry.compiled import kernel

SMOOTHED_STEPS = 5


@kernel
def skating_steps(joints: Floats, feet: tuple[int, int], fps: float, highest: float, fastest: float) -> Floats:
    steps, reach = max(len(joints) - 1, 0), SMOOTHED_STEPS // 2
    skates, speeds = np.zeros(steps), np.zeros(steps + 2 * reach)
    for foot in feet:
        for step in range(steps):
            along_x = joints[step + 1, foot, 0] - joints[step, foot, 0]
            along_z = joints[step + 1, foot, 2] - joints[step, foot, 2]
            speeds[step + reach] = fps * math.sqrt(along_x * along_x + along_z * along_z)
        for step in range(steps):
            smoothed = 0.0
            for other in range(SMOOTHED_STEPS):
                smoothed += speeds[step + other] / SMOOTHED_STEPS
            before, after = joints[step, foot, 1], joints[step + 1, foot, 1]
            if not math.isfinite(smoothed + before + after):
                skates[step] = np.nan
            elif max(before, after) < highest and min(speeds[step + reach], smoothed) > fastest and skates[step] == 0:
                skates[step] = 1
    return skates


@kernel
def gaps_from_floor(joints: Floats, tolerance: float) -> tuple[Floats, Floats]:
    above, below = np.full(len(joints), np.nan), np.full(len(joints), np.nan)
    for frame in range(len(joints)):
        least, total = np.inf, 0.0
        for joint in range(joints.shape[1]):
            least = min(least, joints[frame, joint, 1])
            total += joints[frame, joint, 1]
        if math.isfinite(total):
            above[frame], below[frame] = max(least - tolerance, 0.0), max(-least - tolerance, 0.0)
    return above, below


@kernel
def hint_distances(joints: Floats, hints: Array) -> Floats:
    distances, found = np.empty(hints.shape[0] * hints.shape[1]), 0
    for frame in range(len(hints)):
        for joint in range(hints.shape[1]):
            x, y, z = hints[frame, joint, 0], hints[frame, joint, 1], hints[frame, joint, 2]
            if (x == 0 and y == 0 and z == 0) or (math.isnan(x) and math.isnan(y) and math.isnan(z)):
                continue
            distances[found] = np.nan
            if frame < len(joints):
                place = joints[frame, joint]
                distances[found] = math.sqrt((x - place[0]) ** 2 + (y - place[1]) ** 2 + (z - place[2]) ** 2)
            found += 1
    return distances[:found]


@kernel
def recovered_joints(features: Array, count: int) -> Floats:
    """(T, count, 3) from HumanML3D's features, which hold the root's turn and step, and joints relative to it."""
    joints = np.empty((len(features), count, 3))
    heading, root_x, root_z = 0.0, 0.0, 0.0
    for frame in range(len(features)):
        row, step_x, step_z = features[frame], 0.0, 0.0
        if frame > 0:
            heading += 2.0 * features[frame - 1, 0]  # a turn is stored as half its angle
            step_x, step_z = features[frame - 1, 1], features[frame - 1, 2]
        cosine, sine = math.cos(heading), math.sin(heading)
        root_x += cosine * step_x - sine * step_z
        root_z += sine * step_x + cosine * step_z
        joints[frame, 0, 0], joints[frame, 0, 1], joints[frame, 0, 2] = root_x, row[3], root_z
        for joint in range(1, count):
            x, y, z = row[3 * joint + 1], row[3 * joint + 2], row[3 * joint + 3]
            joints[frame, joint, 0] = root_x + cosine * x - sine * z
            joints[frame, joint, 1] = y
            joints[frame, joint, 2] = root_z + sine * x + cosine * z
    return joints
