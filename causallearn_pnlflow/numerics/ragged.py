"""Linear algebra on a stack of problems that differ in size.

Vectors are padded to one length, so that a NumPy call serves the whole stack. Matrices are not,
since their cost grows fast with their size. LAPACK's own routines take those one at a time, in a
quarter of the time that they take behind torch's or SciPy's checks.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri
from torch import Tensor

Floats = NDArray[np.float64]


def padded(arrays: Sequence[np.ndarray], fill: float = 0.0) -> Floats:
    """Stack arrays, each filled out to the largest shape."""
    shapes = [own.shape for own in arrays]
    stacked = np.full((len(arrays), *map(max, zip(*shapes, strict=True))), fill)
    for row, own, shape in zip(stacked, arrays, shapes, strict=True):
        row[tuple(map(slice, shape))] = own
    return stacked


class Cholesky:
    """Factors L L' of symmetric matrices, each with a padded diagonal (m, p) added to its own.

    `jitter` raises that by a share. A matrix that is not positive definite gives NaN.
    """

    def __init__(self, matrices: Sequence[Floats], diagonals: Floats, jitter: float = 0.0) -> None:
        self.lowers: list[Floats] = []
        self._shape = diagonals.shape
        for matrix, diagonal in zip(matrices, diagonals, strict=True):
            total, size = matrix.copy(), len(matrix)
            own = total.ravel()[:: size + 1]
            own += diagonal[:size] + jitter * own if jitter else diagonal[:size]
            # LAPACK stores by columns, so it can work on the transpose in place.
            lower, failed = dpotrf(total.T, 1, 1, 1)
            self.lowers.append(lower * np.nan if failed else lower)

    def solve(self, vectors: Floats) -> Floats:
        """Each matrix's inverse times its padded vector."""
        solutions = np.zeros(self._shape)
        for row, lower, vector in zip(solutions, self.lowers, vectors, strict=True):
            row[: len(lower)] = dpotrs(lower, vector[: len(lower)], 1)[0]
        return solutions

    def whiten(self, matrices: Sequence[Floats]) -> list[Floats]:
        """Each L's inverse times a matrix."""
        return [dtrsm(1.0, *own, 0, 1) for own in zip(self.lowers, matrices, strict=True)]

    def variances(self) -> Floats:
        """The diagonals of the inverses, padded with ones."""
        variances = np.ones(self._shape)
        for row, lower in zip(variances, self.lowers, strict=True):
            row[: len(lower)] = inverse_diagonal(lower)
        return variances

    def pivots(self) -> Floats:
        """The diagonals of the factors, padded with ones."""
        pivots = np.ones(self._shape)
        for row, lower in zip(pivots, self.lowers, strict=True):
            row[: len(lower)] = lower.diagonal()
        return pivots


def inverse_diagonal(lower: Floats) -> Floats:
    """Of L L'."""
    inverse = dtrtri(lower, 1)[0]
    return np.square(inverse, out=inverse).sum(0)


class Functions:
    """For each problem, those at some places among its functions, which come in blocks (f, n)."""

    def __init__(self, blocks: Sequence[Sequence[Tensor]], places: Sequence[np.ndarray]) -> None:
        self._blocks, self._places = blocks, places
        self._sizes = [block.shape[0] for own in blocks for block in own]
        starts = np.cumsum([0] + [sum(block.shape[0] for block in own) for own in blocks[:-1]])
        counts = np.array(list(map(len, places)))
        self._flat = np.concatenate(places) + starts.repeat(counts)
        self._used = np.arange(counts.max()) < counts[:, None]

    def among(self, kept: np.ndarray) -> "Functions":
        """For the problems at some places."""
        return Functions([self._blocks[k] for k in kept], [self._places[k] for k in kept])

    def combine(self, weights: Floats) -> Tensor:
        """Their sums (m, n) under padded weights."""
        on_all, like = np.zeros(sum(self._sizes)), self._blocks[0][0]
        on_all[self._flat] = weights[self._used]
        each = iter(torch.as_tensor(on_all, device=like.device).split_with_sizes(self._sizes))
        sums = like.new_empty(len(weights), like.shape[1])
        for (first, *others), row in zip(self._blocks, sums.unbind(), strict=True):
            torch.mv(first.T, next(each), out=row)
            for block in others:
                row.addmv_(block.T, next(each))
        return sums

    def project(self, values: Tensor) -> Floats:
        """Their padded inner products with values (m, n)."""
        rows = zip(self._blocks, values.unbind(), strict=True)
        with_all = torch.cat([torch.mv(block, row) for own, row in rows for block in own])
        products = np.zeros(self._used.shape)
        products[self._used] = with_all.cpu().numpy()[self._flat]
        return products
