"""The user's matrices over vertices: a regressor that makes joints, and a map onto another mesh."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from vitruv.arrays import Array, Floats, Ints, all_finite, as_floats
from vitruv.errors import BadFileError
from vitruv.formats.numpy_files import Npz, read_npy
from vitruv.formats.pickles import read_pickle
from vitruv.formats.torch_files import read_torch
from vitruv.models.skinned import VERTICES_AT_ONCE, Vertices
from vitruv.things.skeletons import SKELETONS

H36M_TO_LSP = SKELETONS["lsp"].order_in(SKELETONS["h36m-spin"])
READERS: dict[str, Callable[[Path], Any]] = {".pt": read_torch, ".pth": read_torch, ".pkl": read_pickle}

Take = Callable[[Vertices], Array]
"""Gives some of a mesh's vertices in a few frames, (F, N, 3)."""


def _read_matrix(path: Path, key: str, what: str) -> Any:
    """A NumPy array or a SciPy sparse one. In a file of named arrays it is `key`."""
    matrix: Any
    if path.suffix.lower() == ".npz":
        with Npz(path) as archive:
            matrix = archive.array(key) if key in archive else None
    else:
        matrix = READERS.get(path.suffix.lower(), read_npy)(path)
        matrix = matrix.get(key) if isinstance(matrix, dict) else matrix
    weights = matrix.data if hasattr(matrix, "toarray") else matrix
    is_numbers = isinstance(weights, np.ndarray) and weights.dtype.kind in "iuf"
    if not (is_numbers and matrix.ndim == 2 and all_finite(weights)):
        raise BadFileError(path, f"it holds no finite matrix of {what}")
    return matrix


@dataclass(frozen=True)
class Regressor:
    """Joints as weighted sums of vertices. Only the few vertices that have a weight are skinned for it."""

    weights: Floats
    vertices: Ints
    vertex_count: int
    pelvis: "Regressor | None" = None
    """Human3.6M's own root, which is not among the 14 joints."""

    @classmethod
    def read(cls, path: Path) -> Self:
        matrix = _read_matrix(path, "J_regressor", "joints by vertices")
        rows = as_floats(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
        scored = rows[H36M_TO_LSP] if len(rows) == 17 else rows
        if not scored.any():
            raise BadFileError(path, "every weight is 0")
        return cls._of(scored, cls._of(rows[:1]) if len(rows) == 17 and rows[0].any() else None)

    @classmethod
    def _of(cls, rows: Floats, pelvis: "Regressor | None" = None) -> Self:
        used = np.flatnonzero(rows.any(axis=0))
        return cls(rows[:, used], used, rows.shape[1], pelvis)

    def applied(self, take: Take) -> Floats:
        """(F, J, 3). In blocks, since a dense regressor weighs every vertex."""
        blocks = (slice(start, start + VERTICES_AT_ONCE) for start in range(0, len(self.vertices), VERTICES_AT_ONCE))
        return np.asarray(sum(self.weights[:, block] @ as_floats(take(self.vertices[block])) for block in blocks))


@dataclass(frozen=True)
class VertexMap:
    """One mesh's vertices as weighted sums of another's, such as SMPL's from SMPL-X's."""

    matrix: Any
    """Sparse, by rows: (vertices made, vertices given)."""

    @classmethod
    def read(cls, path: Path) -> Self:
        from scipy.sparse import csr_array

        matrix = csr_array(_read_matrix(path, "matrix", "vertices by vertices")).astype(np.float64)
        if np.abs(matrix.sum(axis=1) - 1).max(initial=0) > 0.01:
            raise BadFileError(path, "the weights of a row do not add up to 1. Is it transposed?")
        return cls(matrix)

    def applied(self, take: Take, chosen: Vertices) -> Floats:
        """Only the few given vertices that the chosen ones rest on are asked for."""
        from vitruv.geometry.skinning_kernels import blend

        rows = self.matrix[chosen]
        used, columns = np.unique(rows.indices.astype(np.intp), return_inverse=True)
        return blend(np.ascontiguousarray(take(used), np.float64), rows.indptr.astype(np.intp), columns, rows.data)
