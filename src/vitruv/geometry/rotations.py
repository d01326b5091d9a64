"""Rotation matrices, which act on column vectors, from and to their other forms. Angles are radians; NaN passes on."""

import numpy as np

from vitruv.arrays import ArrayLike, Bools, Floats, as_floats, dots, lengths, shaped


def rotation_from_axis_angle(vectors: ArrayLike) -> Floats:
    """Rodrigues' formula: (..., 3) -> (..., 3, 3).

    >>> rotation_from_axis_angle([0, 0, np.pi / 2]).round() + 0
    array([[ 0., -1.,  0.],
           [ 1.,  0.,  0.],
           [ 0.,  0.,  1.]])
    """
    x, y, z = np.moveaxis(shaped(vectors, 3), -1, 0)
    angle = np.sqrt(x * x + y * y + z * z)
    # sin(angle / 2) / angle has no cancellation near 0, unlike 1 - cos(angle).
    half = np.divide(np.sin(angle / 2), angle, out=np.full_like(angle, 0.5), where=angle > 0)
    w, x, y, z = np.cos(angle / 2), half * x, half * y, half * z
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    return np.stack(entries, axis=-1).reshape(*angle.shape, 3, 3)


def rotation_to_axis_angle(matrices: ArrayLike) -> Floats:
    """The logarithm on SO(3): (..., 3, 3) -> (..., 3), of length at most pi. NaN for a reflection or a zero matrix."""
    rotations = shaped(matrices, 3, 3)
    flat = rotations.reshape(-1, 3, 3)
    # Most are steps between frames: under 75 degrees, and orthogonal but for rounding, which one Newton step removes.
    with np.errstate(invalid="ignore", over="ignore"):
        given = np.ascontiguousarray(flat.transpose(1, 2, 0))
        gaps = np.einsum("kin,kjn->ijn", given, given) - np.eye(3)[..., None]
        r = given - np.einsum("ikn,kjn->ijn", given, gaps) / 2
        axes, cosines = np.array([r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]]).T, r.trace() - 1
        sines = lengths(axes)  # like the cosines, doubled
        vectors = np.multiply(axes, (np.arctan2(sines, cosines) / np.where(sines, sines, 1))[:, None], order="C")
    if (others := ~((np.abs(gaps).max(axis=(0, 1)) < 5e-7) & (cosines > 0.5))).any():
        vectors[others] = _any_logarithm(flat[others])
    return np.asarray(vectors).reshape(rotations.shape[:-1])


def _any_logarithm(rotations: Floats) -> Floats:
    from scipy.spatial.transform import Rotation

    finite = np.isfinite(rotations).all(axis=(-2, -1), keepdims=True)
    known = np.linalg.det(np.where(finite, rotations, 0)) > 0
    vectors = np.full(rotations.shape[:-1], np.nan)
    if known.any():
        vectors[known] = Rotation.from_matrix(rotations[known]).as_rotvec()
    return vectors


def rotation_from_euler(angles: ArrayLike) -> Floats:
    """`Rx(a) Ry(b) Rz(c)` for angles (a, b, c): (..., 3) -> (..., 3, 3)."""
    given = shaped(angles, 3).T
    with np.errstate(invalid="ignore"):
        (ca, cb, cc), (sa, sb, sc) = np.cos(given), np.sin(given)
    columns = [
        [cb * cc, ca * sc + sa * sb * cc, sa * sc - ca * sb * cc],
        [-cb * sc, ca * cc - sa * sb * sc, sa * cc + ca * sb * sc],
        [sb, -sa * cb, ca * cb],
    ]
    return np.ascontiguousarray(np.array(columns).T)


def rotation_from_6d(numbers: ArrayLike) -> Floats:
    """Gram-Schmidt on two vectors, which become the first two rows: (..., 6) -> (..., 3, 3); NaN if one vanishes."""
    pair = shaped(numbers, 6)
    first, given = unit(pair[..., :3]), unit(pair[..., 3:])
    rest = given - np.sum(first * given, axis=-1, keepdims=True) * first
    # Parallel vectors leave rounding noise (of float32, in which they are stored), and that has no direction.
    second = unit(np.where(np.linalg.norm(rest, axis=-1, keepdims=True) > 1e-6, rest, 0))
    return np.stack([first, second, np.cross(first, second)], axis=-2)


def unit(vectors: ArrayLike) -> Floats:
    """Vectors scaled to length 1; NaN for a zero vector."""
    array = as_floats(vectors)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(array / lengths(array)[..., None])


def cosine_between(first: Floats, second: Floats) -> Floats:
    """(..., D) -> (...); not finite for a zero vector."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        return np.asarray(dots(first, second) / (lengths(first) * lengths(second)))[()]


def is_rotation(matrices: ArrayLike, within: float = 1e-3) -> Bools:
    """Whether no entry of `R R^T - I` exceeds `within`, and R does not reflect: (..., 3, 3) -> (...).

    >>> is_rotation([np.eye(3), -np.eye(3), 2 * np.eye(3)])
    array([ True, False, False])
    """
    given = shaped(matrices, 3, 3)
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.abs(given @ given.swapaxes(-1, -2) - np.eye(3)).max(axis=(-2, -1))
        return np.asarray((gaps <= within) & (np.linalg.det(given) > 0))
