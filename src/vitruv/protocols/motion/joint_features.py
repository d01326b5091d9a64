"""HumanML3D's 263 features from joints, as the dataset's own `process_file` makes them.

A point on the floor is the complex number z + ix, so that a turn about Y is a product. A quaternion is (w, x, y, z).
"""

import numpy as np

from vitruv.arrays import Array, Floats, lengths

PARENTS = np.array([0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19])
"""Of joints 1 to 21. Bone j leads to joint j, and has the index j - 1 here."""
BONE_LENGTHS = np.array(
    [
        *(0.103074, 0.109883, 0.131568, 0.393623, 0.390188, 0.143190, 0.432433, 0.425643, 0.057365, 0.143382),
        *(0.149419, 0.219360, 0.137487, 0.143383, 0.103039, 0.131614, 0.122984, 0.256840, 0.263092, 0.266012),
        0.269876,
    ]
)
LEG = [4, 7]
X, Y, Z = np.eye(3)
REST = np.array([X, -X, Y, -Y, -Y, Y, -Y, -Y, Y, Z, Z, Y, X, -X, Z, -Y, -Y, -Y, -Y, -Y, -Y])
RELATIVE_TO = np.where(np.isin(np.arange(1, 22), (13, 14)), 0, PARENTS)
"""The official chains start both collars from the root's heading, not from the spine."""
FEET, STILL = [7, 10, 8, 11], 0.002
SIGMA, RADIUS = 20, 80
SMOOTHING = np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1) / SIGMA) ** 2)


def joint_features(joints: Array) -> Array:
    """(T, 22, 3) in metres and Y up -> (T - 1, 263) float32. A bone with no length gives NaN."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        directions, floor, heights = _standard_skeleton(joints.astype(np.float64))
        angles = _headings(floor, heights)
        turns = np.exp(1j * angles)[:, None]
        floor_steps, height_steps = np.diff(floor, axis=0), np.diff(heights, axis=0)
        root_steps = floor_steps[:, 0] * turns[1:, 0]
        squared_steps = np.abs(floor_steps[:, FEET]) ** 2 + height_steps[:, FEET] ** 2

        features = np.empty((len(joints) - 1, 263), np.float32)
        features[:, 0] = np.arcsin(np.sin(np.diff(angles) / 2))
        features[:, 1], features[:, 2], features[:, 3] = root_steps.imag, root_steps.real, heights[:-1, 0]
        _write_points(features[:, 4:67], (floor[:-1, 1:] - floor[:-1, :1]) * turns[:-1], heights[:-1, 1:])
        _write_rotations(features[:, 67:193], directions[:, :-1], angles[:-1])
        _write_points(features[:, 193:259], floor_steps * turns[:-1], height_steps)
        features[:, 259:] = squared_steps < STILL
    return features


def _standard_skeleton(joints: Floats) -> tuple[Floats, Array, Floats]:
    """Each bone's direction (3, T, 21), and each joint's place on the floor and height (T, 22).

    The bones get their standard lengths. The motion then stands on the floor, and starts at the origin facing +Z.
    """
    bones = joints[:, 1:] - joints[:, PARENTS]
    given_lengths = lengths(bones)
    x, y, z = np.moveaxis(bones, -1, 0) / given_lengths
    roots = joints[:, :1] * (BONE_LENGTHS[LEG].sum() / given_lengths[0, LEG].sum())
    heights = roots[..., 1] + y @ _CHAINS
    floor = (roots[..., 2] - roots[0, 0, 2] + z @ _CHAINS) + 1j * (roots[..., 0] - roots[0, 0, 0] + x @ _CHAINS)
    forward = 1j * (floor[0, 2] - floor[0, 1] + floor[0, 17] - floor[0, 16])
    turn = forward.conjugate() / abs(forward)
    directions = np.array([x * turn.real + z * turn.imag, y, z * turn.real - x * turn.imag])
    return directions, floor * turn, heights - heights.min()


def _headings(floor: Array, heights: Floats) -> Floats:
    """The angle about Y that turns each frame to face +Z. The official code reverses the hips here."""
    across, tilt = (values[:, 1] - values[:, 2] + values[:, 17] - values[:, 16] for values in (floor, heights))
    forward = 1j * across / np.hypot(np.abs(across), tilt)
    repeated_edges = forward[np.clip(np.arange(-RADIUS, len(forward) + RADIUS), 0, len(forward) - 1)]
    angles = -np.angle(np.convolve(repeated_edges, SMOOTHING, "valid"))
    angles[0] = 0
    return np.asarray(angles)


def _write_points(columns: Array, floor: Array, heights: Floats) -> None:
    columns[:, 0::3], columns[:, 1::3], columns[:, 2::3] = floor.imag, heights, floor.real


def _write_rotations(columns: Array, directions: Floats, angles: Floats) -> None:
    """The first two columns of each bone's rotation, relative to its parent's."""
    (x, y, z), (rest_x, rest_y, rest_z) = directions, REST.T
    world = np.zeros((4, len(angles), 22))
    world[0, :, 0], world[2, :, 0] = np.cos(angles / 2), np.sin(angles / 2)
    # The shortest rotation from a to b is (1 + a.b, a x b), of any length.
    world[0, :, 1:] = 1 + rest_x * x + rest_y * y + rest_z * z
    world[1:, :, 1:] = rest_y * z - rest_z * y, rest_z * x - rest_x * z, rest_x * y - rest_y * x
    parent_w, parent_x, parent_y, parent_z = np.take(world, RELATIVE_TO, axis=2)
    own_w, own_x, own_y, own_z = world[..., 1:].copy()
    w = parent_w * own_w + parent_x * own_x + parent_y * own_y + parent_z * own_z
    x = parent_w * own_x - parent_x * own_w - parent_y * own_z + parent_z * own_y
    y = parent_w * own_y - parent_y * own_w - parent_z * own_x + parent_x * own_z
    z = parent_w * own_z - parent_z * own_w - parent_x * own_y + parent_y * own_x
    scale = 2 / (w * w + x * x + y * y + z * z)
    columns[:, 0::6] = 1 - scale * (y * y + z * z)
    columns[:, 1::6] = scale * (x * y + w * z)
    columns[:, 2::6] = scale * (x * z - w * y)
    columns[:, 3::6] = scale * (x * y - w * z)
    columns[:, 4::6] = 1 - scale * (x * x + z * z)
    columns[:, 5::6] = scale * (y * z + w * x)


def _chains() -> Floats:
    """(21, 22): each bone's standard length where it lies between the root and a joint, and else 0."""
    chains = np.zeros((21, 22))
    for bone, parent in enumerate(PARENTS):
        chains[:, bone + 1] = chains[:, parent]
        chains[bone, bone + 1] = BONE_LENGTHS[bone]
    return chains


_CHAINS = _chains()
