"""Head-shaped regions from face boxes. A face's own outline would leave out the hair."""

import numpy as np
from scipy.ndimage import maximum_filter

from vitruv.arrays import ArrayLike, Bools, as_floats
from vitruv.formats.images import Pixels
from vitruv.isolation.regions import box_masks, token_masks

TOKEN = 16


def head_tokens(boxes: ArrayLike, grid: tuple[int, int], side: int = TOKEN, dilate: int = 1) -> Bools:
    """Each face's region: (faces, 4) in pixels -> (faces, rows, columns) of tokens that are `side` pixels wide.

    The box is doubled about its centre and grows by `dilate` tokens. A token that touches face boxes belongs to those
    faces alone. Any other that several want goes to the nearest, measured in each face's own widths and heights.

    >>> head_tokens([(16, 0, 48, 16), (64, 0, 80, 16)], (1, 8)).astype(int)
    array([[[1, 1, 1, 1, 0, 0, 0, 0]],
    <BLANKLINE>
           [[0, 0, 0, 0, 1, 1, 1, 0]]])
    """
    corners = as_floats(boxes).reshape(-1, 2, 2)
    if not len(corners):
        return np.zeros((0, *grid), bool)
    centres, sizes = corners.mean(axis=1), np.maximum(corners[:, 1] - corners[:, 0], 1)
    doubled = box_masks(np.hstack([centres - sizes, centres + sizes]), grid[0] * side, grid[1] * side)
    wanted = maximum_filter(token_masks(doubled, side), 2 * dilate + 1, axes=(1, 2))

    rows, columns = np.indices(grid)
    token_centres = (np.dstack([columns, rows]) + 0.5) * side
    offsets, sizes = np.abs(token_centres - centres[:, None, None]), sizes[:, None, None]
    touching = (offsets < (sizes + side) / 2).all(axis=-1)
    distances = np.where(wanted, np.linalg.norm(offsets / sizes, axis=-1), np.inf)
    is_nearest = np.arange(len(corners))[:, None, None] == distances.argmin(axis=0)
    return np.asarray(np.where(touching.any(axis=0), touching, wanted & is_nearest))


def head_masks(pixels: Pixels, boxes: ArrayLike) -> Bools:
    """The same regions in pixels, (faces, height, width). It can stand wherever a segmenter is asked for."""
    height, width = pixels.shape[:2]
    tokens = head_tokens(boxes, (-(-height // TOKEN), -(-width // TOKEN)))
    return tokens.repeat(TOKEN, axis=1).repeat(TOKEN, axis=2)[:, :height, :width]
