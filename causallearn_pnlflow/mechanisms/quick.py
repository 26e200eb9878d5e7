"""Quick scores, which propose parent sets at a cost that does not grow with the rows.

A quick score is the log evidence of a ridge regression with Gaussian noise and a fixed prior,

    -n/2 log(unexplained share) - log det(G + A) / 2 + log det(A) / 2,

where G is the Gram matrix of the parents' units and A the prior's precision. It needs only one
Gram matrix of all columns' units, and one factorisation scores every set that differs by a parent.
Only that matrix sees the rows. The rest is many small products, for which NumPy's calls cost less.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg.lapack import dtrtri
from torch import Tensor

from ..inputs.table import Floats
from ..numerics.passes import sum_over_rows
from ..numerics.sums import group_sums
from .basis import Basis, Block
from .columns import Column
from .parent_sets import ParentSet
from .scales import MEASURED

N_UNITS = 8
# Of the prior on a line, and on cosines of rising frequency.
CURVE_VARIANCES = [0.3 / max(1, k) ** 2 for k in range(N_UNITS)]
_MAX_BATCH_CELLS = 2**17
# A batch is padded to its largest set, whose cost is quadratic, so its sets differ by fewer units.
_MAX_PADDING = 24

Indices = NDArray[np.int64]


class Ridge:
    """Regressions on some of the centred functions whose `gram` matrix is given.

    Each column has `units` (d, b) with prior `variances` (d, b), and `targets` (d, t). Those are
    rivals, unless the column has `summed` (d,) set, as classes do.
    """

    def __init__(
        self,
        gram: Floats,
        units: Indices,
        variances: Floats,
        targets: Indices,
        summed: NDArray[np.bool_],
        n_rows: int,
    ) -> None:
        (d, b), used, sizes = units.shape, units.ravel(), np.sqrt(variances).ravel()
        # One more column, of zeros, pads parent sets to one length.
        self._gram = np.zeros(((d + 1) * b,) * 2)
        np.multiply(gram[np.ix_(used, used)], sizes, out=self._gram[:-b, :-b])
        self._gram[:-b, :-b] *= sizes[:, None]
        self._cross = np.zeros((*targets.shape, len(self._gram)))
        self._cross[..., :-b] = gram[targets[..., None], used] * sizes
        self._cross /= np.sqrt(gram.diagonal().clip(min=1e-24))[targets, None]
        blocks = self._gram.reshape(d + 1, b, d + 1, b)
        self._own = blocks.diagonal(0, 0, 2).transpose(2, 0, 1) + np.eye(b)
        self._summed, self._n_rows, self._width, self.n_columns = summed, n_rows, b, d

    def scores(self, effects: Indices, parents: Indices, sizes: Indices) -> Floats:
        """Of effects (m,) given padded parents (m, k) with each column toggled, shape (m, d + 1).

        The sets' `sizes` must rise. Toggling the padding changes nothing, so the last score is the
        set's own.
        """
        scores, end = np.empty((len(effects), self.n_columns + 1)), len(effects)
        while end:
            k = max(1, int(sizes[end - 1]))
            alike = int(sizes.searchsorted(k - _MAX_PADDING // self._width))
            most = max(1, _MAX_BATCH_CELLS // (len(self._gram) * self._width * k))
            batch = slice(max(alike, end - most), end)
            scores[batch], end = self._scores(effects[batch], parents[batch, :k]), batch.start
        return scores

    def _scores(self, effects: Indices, parents: Indices) -> Floats:
        (m, k), (d, b, _) = parents.shape, self._own.shape
        held = np.arange(m)[:, None], parents
        rows = self._gram.reshape(d, b, -1).take(parents, 0).reshape(m, k * b, -1)
        cross = self._cross.take(effects, 0)
        factors = np.linalg.cholesky(_of_parents(rows, parents, b) + np.eye(k * b))
        whitener = np.array([dtrtri(factor.T)[0].T for factor in factors])
        fitted = _of_parents(cross, parents, b) @ whitener.swapaxes(1, 2)

        # Adding a column regresses what is left of the targets on what is left of its units.
        shared = whitener @ rows
        matrices = self._own - _block_gram(_by_column(shared, b))
        vectors = _by_column(cross - fitted @ shared, b)
        # Dropping one undoes its weights, at the price that their posterior covariance sets.
        matrices[held] = _block_gram(_by_column(whitener, b))
        vectors[held] = _by_column(fitted @ whitener, b)
        explained, occam = _block_terms(matrices, vectors)
        explained[held] *= -1

        unexplained = 1 - np.square(fitted).sum(2)[:, None] - explained
        occam += np.log(factors.diagonal(0, 1, 2)).sum(1, keepdims=True)
        each = np.log(np.maximum(unexplained, 1e-12)) * (-self._n_rows / 2) - occam[..., None]
        best = each.max(-1)
        if (summed := self._summed[effects]).any():
            best[summed] = np.maximum(each[summed], 0).sum(-1) + np.minimum(best[summed], 0)
        return best


def ridges(columns: Sequence[Column], groups: Tensor | None = None) -> list[Ridge]:
    """Regressions on lines in the measured values and in the scores, and one on curves.

    With each row's number among some `groups`, only the variation within those counts.
    """
    nominal = np.array([column.kind.name == "nominal" for column in columns])
    gram, n_rows = _centred_gram(columns, groups), len(columns[0].known)
    functions = np.arange(len(gram)).reshape(len(columns), -1)
    # A nominal column has the same numbers on both scales, and its first unit is an indicator.
    lines = np.where(nominal[:, None], functions[:, :1], functions[:, :2])
    standardising = n_rows / gram.diagonal().clip(min=1e-24 * n_rows)
    straight = [
        Ridge(gram, line, standardising[line], line, np.zeros_like(nominal), n_rows)
        for line in np.hsplit(lines, 2)
    ]
    units, targets = functions[:, 1:], lines
    if nominal.any():
        targets = np.where(nominal[:, None], units, lines[:, [0] + [1] * (N_UNITS - 1)])
    return [*straight, Ridge(gram, units, _variances(columns), targets, nominal, n_rows)]


def curve_units(columns: Sequence[Column], groups: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each column's centred units (d, b, n), and their prior variances (d, b)."""
    units = columns[0].known.new_empty(len(columns), N_UNITS, len(columns[0].known))
    for own, column in zip(units, columns, strict=True):
        own[:] = centred(_units([column], column.causes[None])[0], column.known, groups)
    return units, units.new_tensor(_variances(columns))


def quick_scores(
    rivals: Sequence[Ridge], parent_sets: Sequence[ParentSet]
) -> tuple[Floats, Floats]:
    """The best rival's score of each set (m,), and with each column toggled (m, d)."""
    sizes = np.array([len(parents) for _, parents in parent_sets], dtype=np.int64)
    effects = np.array([effect for effect, _ in parent_sets], dtype=np.int64)
    parents, rising = padded_parents(parent_sets, rivals[0].n_columns), sizes.argsort()
    batch = effects[rising], parents[rising], sizes[rising]
    scores = np.max([ridge.scores(*batch) for ridge in rivals], 0)[rising.argsort()]
    return scores[:, -1], scores[:, :-1]


def padded_parents(parent_sets: Sequence[ParentSet], padding: int) -> Indices:
    """A row for each set, at least one wide."""
    sizes = np.array([len(parents) for _, parents in parent_sets], dtype=np.int64)
    padded = np.full((len(sizes), sizes.max(initial=1)), padding)
    padded[np.arange(padded.shape[1]) < sizes[:, None]] = [
        j for _, parents in parent_sets for j in parents
    ]
    return padded


def centred(rows: Tensor, known: Tensor, groups: Tensor | None) -> Tensor:
    """In place. A gap gets the mean, which blurs the scores but keeps one Gram matrix for all."""
    rows *= known
    if groups is None:
        return rows.sub_(rows.sum(-1, keepdim=True) / known.sum(-1, keepdim=True)).mul_(known)
    sums, counts = (group_sums(t, groups, int(groups.max()) + 1) for t in (rows, known))
    return rows.sub_((sums / counts.clamp(min=1))[..., groups]).mul_(known)


def _centred_gram(columns: Sequence[Column], groups: Tensor | None) -> Floats:
    """Of each column's measured value and its units, as if `centred`.

    All rows' units would be the largest array of a search, so each of two passes builds its own.
    """
    causes = torch.stack([column.causes for column in columns])
    known = torch.stack([column.known for column in columns])[:, None]
    labels = torch.zeros_like(columns[0].levels) if groups is None else groups
    n_groups = int(labels.max()) + 1

    def functions(causes: Tensor) -> Tensor:
        return torch.cat([causes[:, MEASURED, None], _units(columns, causes)], 1)

    def sums(causes: Tensor, known: Tensor, labels: Tensor) -> list[Tensor]:
        each = functions(causes).mul_(known), known
        return [group_sums(t, labels, n_groups) if n_groups > 1 else t.sum(2, True) for t in each]

    def products(causes: Tensor, known: Tensor, labels: Tensor) -> list[Tensor]:
        own = functions(causes).sub_(means[..., labels] if n_groups > 1 else means)
        own = own.mul_(known).flatten(0, 1)
        return [own @ own.T]

    totals, counts = sum_over_rows(sums, causes, known, labels)
    means = totals / counts.clamp(min=1)
    return sum_over_rows(products, causes, known, labels)[0].cpu().numpy()


def _units(columns: Sequence[Column], causes: Tensor) -> Tensor:
    """Shape (d, b, n), from the columns' `causes` (d, 3, n) at some rows."""
    basis = Basis(tuple(Block(column.kind.name == "nominal", N_UNITS) for column in columns))
    return basis.units(causes[None])[0, 1:].unflatten(0, (len(columns), N_UNITS))


def _variances(columns: Sequence[Column]) -> Floats:
    return np.where([[column.kind.name == "nominal"] for column in columns], 1, CURVE_VARIANCES)


def _by_column(matrices: Floats, width: int) -> Floats:
    """A view (m, d, p, b) of matrices (m, p, d b)."""
    return matrices.reshape(*matrices.shape[:2], -1, width).swapaxes(1, 2)


def _of_parents(matrices: Floats, parents: Indices, width: int) -> Floats:
    """The parts (m, p, k b) of matrices (m, p, d b) that belong to some parents (m, k)."""
    blocks = _by_column(matrices, width)[np.arange(len(parents))[:, None], parents]
    return blocks.swapaxes(1, 2).reshape(*matrices.shape[:2], -1)


def _block_gram(blocks: Floats) -> Floats:
    if blocks.shape[-1] == 1:
        return np.square(blocks).sum(-2, keepdims=True)
    return blocks.swapaxes(-1, -2) @ blocks


def _block_terms(matrices: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """``v' M^-1 v`` for each of vectors (..., t, b), and half the log determinant of M."""
    t, b = vectors.shape[-2:]
    if b == 1:
        return np.square(vectors[..., 0]) / matrices[..., 0], np.log(matrices[..., 0, 0]) / 2
    # The factor of M bordered by the vectors has them whitened in its last rows. Each result is a
    # share of a variance, so a corner of t + 1 keeps the whole positive definite.
    bordered = np.zeros((*matrices.shape[:-2], b + t, b + t))
    bordered[..., :b, :b], bordered[..., b:, :b] = matrices, vectors
    bordered[..., b:, b:] = (t + 1) * np.eye(t)
    factors = np.linalg.cholesky(bordered)
    whitened = factors[..., b:, :b]
    return np.einsum("...b,...b", whitened, whitened), np.log(
        factors.diagonal(0, -2, -1)[..., :b].prod(-1)
    )
