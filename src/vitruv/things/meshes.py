"""A mesh: one reader for every format, which knows the unit and refuses what no object can be."""

from pathlib import Path
from typing import Literal

import numpy as np

from vitruv.arrays import Array
from vitruv.errors import BadFileError
from vitruv.formats.mesh_files import read_any_mesh
from vitruv.geometry.meshes import Mesh

LengthUnit = Literal["m", "cm", "mm"]
METRES: dict[LengthUnit, float] = {"m": 1.0, "cm": 0.01, "mm": 0.001}
SMALLEST, LARGEST = 0.003, 20.0
"""The longest side in metres of anything that a person handles. Between a key and a car, a factor of 1000 leaves it."""


def read_mesh(path: Path, unit: LengthUnit | None) -> Mesh:
    """In the file's own `unit`, with its vertices in their stored order. With None, any size is plausible."""
    mesh = read_any_mesh(path)
    require_surface(path, mesh)
    if unit:
        require_plausible_size(path, mesh.vertices, unit)
    return mesh


def require_surface(path: Path, mesh: Mesh) -> None:
    # Collinear vertices leave an area of rounding noise, and a mesh far enough from the origin is nothing else.
    extent, reach = longest_side(mesh.vertices), np.abs(mesh.vertices).max()
    if not mesh.running_areas[-1] > 1e-12 * extent * max(extent, reach):
        raise BadFileError(path, "it has no area")


def require_plausible_size(path: Path, vertices: Array, unit: LengthUnit, what: str = "it") -> None:
    if problem := implausible_size(longest_side(vertices), unit):
        raise BadFileError(path, f"{what} is {problem}")


def longest_side(vertices: Array) -> float:
    """Of the box around (N, 3) points."""
    return max(float(np.ptp(coordinates)) for coordinates in vertices.T)


def implausible_size(side: float, unit: LengthUnit) -> str | None:
    """Why no object has such a longest side, as the end of a sentence.

    >>> implausible_size(0.12, "mm")
    '0.12 mm long. Its lengths should be in mm, and look like m'
    >>> implausible_size(0.12, "m")
    """
    if SMALLEST <= side * METRES[unit] <= LARGEST:
        return None
    if side == 0:
        return "collapsed to a point"
    likely = [name for name, metres in METRES.items() if 0.03 <= side * metres <= 3]
    hint = f", and look like {' or '.join(likely)}" if likely else ""
    return f"{side:.3g} {unit} long. Its lengths should be in {unit}{hint}"
