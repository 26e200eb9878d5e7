"""Quick scores, which propose parent sets at a cost that does not grow with the rows.

A quick score is the log evidence of a ridge regression with Gaussian noise and a fixed prior,

    -n/2 log(unexplained share) - log det(G + A) / 2 + log det(A) / 2,

where G is the Gram matrix of the parents' units and A the prior's precision. It needs only one
Gram matrix of all columns' units, and one factorisation scores every set that differs by a parent.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..inputs.table import Floats
from ..numerics.passes import sum_over_rows
from ..numerics.sums import group_sums
from .basis import Basis, Block
from .columns import Column
from .scales import MEASURED, NORMAL_SCORES
from .stack import ParentSet

N_UNITS = 8
# Of the prior on a line, and on cosines of rising frequency.
CURVE_VARIANCES = [0.3 / max(1, k) ** 2 for k in range(N_UNITS)]
_MAX_BATCH_CELLS = 2**19
_SMALL_BATCH = 16


class Ridge:
    """Regressions of targets (d, t, n) on units (d, b, n), with prior variances (d, b).

    Each column's `t` targets are rivals, unless it has `summed` (d,) set, as classes do.
    """

    def __init__(self, units: Tensor, variances: Tensor, targets: Tensor, summed: Tensor) -> None:
        d, self._width, self._n_rows = units.shape
        gram, cross = sum_over_rows(
            lambda u, t: [u @ u.T, t @ u.T], units.flatten(0, 1), targets.flatten(0, 1)
        )
        sizes, padding = variances.sqrt().flatten(), (0, self._width)
        # One more column, of zeros, pads parent sets to one length.
        self._gram = pad(gram.mul_(sizes).mul_(sizes[:, None]), padding * 2)
        self._cross = pad(cross * sizes / math.sqrt(self._n_rows), padding).unflatten(0, (d, -1))
        blocks = self._gram.view(d + 1, self._width, d + 1, self._width)
        self._own = blocks.diagonal(0, 0, 2).permute(2, 0, 1) + units.new_ones(self._width).diag()
        self._summed, self.n_columns, self.device = summed, d, units.device

    def scores(self, effects: Tensor, parents: Tensor) -> Tensor:
        """Of effects (m,) given padded parents (m, k) with each column toggled, shape (m, d + 1).

        Toggling the padding changes nothing, so the last score is the set's own.
        """
        size = max(1, _MAX_BATCH_CELLS // (len(self._gram) * self._width * parents.shape[1]))
        return torch.cat(list(map(self._scores, effects.split(size), parents.split(size))))

    def _scores(self, effects: Tensor, parents: Tensor) -> Tensor:
        (m, k), b = parents.shape, self._width
        chosen = (b * parents[..., None] + torch.arange(b, device=parents.device)).flatten(1)
        rows, cross = self._gram.index_select(0, chosen.flatten()), self._cross[effects]
        rows = rows.view(m, k * b, -1)
        gram = rows.gather(2, chosen[:, None].expand(-1, k * b, -1))
        gram.diagonal(0, 1, 2).add_(1)
        factor = torch.linalg.cholesky_ex(gram).L
        whitener = torch.linalg.solve_triangular(factor, gram.new_ones(k * b).diag(), upper=False)
        fitted = cross.gather(2, chosen[:, None].expand(-1, cross.shape[1], -1)) @ whitener.mT
        unexplained = 1 - fitted.square().sum(-1)
        occam = factor.diagonal(0, -2, -1).log().sum(-1)

        # Adding a column regresses what is left of the targets on what is left of its units.
        shared = whitener @ rows
        left = (cross - fitted @ shared).view(m, -1, len(self._own), b).permute(0, 2, 3, 1)
        shared = shared.view(m, k * b, -1, b).transpose(1, 2)
        explained, cost = _block_terms(self._own - _block_gram(shared), left)
        # Dropping one undoes its weights, at the price that their posterior covariance sets.
        weights = (fitted @ whitener).view(m, -1, k, b).permute(0, 2, 3, 1)
        lost, saved = _block_terms(_block_gram(whitener.view(m, -1, k, b).transpose(1, 2)), weights)
        explained.scatter_(1, parents[..., None].expand_as(lost), -lost)
        occam = occam[:, None] + cost.scatter_(1, parents, saved)
        return self._evidence(effects, unexplained[:, None] - explained, occam)

    def _evidence(self, effects: Tensor, unexplained: Tensor, occam: Tensor) -> Tensor:
        each = unexplained.clamp_(min=1e-12).log_().mul_(-self._n_rows / 2).sub_(occam[..., None])
        best = each.amax(-1)
        if (summed := self._summed[effects, None]).any():
            best = torch.where(summed, each.clamp(min=0).sum(-1) + best.clamp(max=0), best)
        return best.nan_to_num_(-1e30)


def ridges(columns: Sequence[Column], groups: Tensor | None = None) -> list[Ridge]:
    """Regressions on lines in the measured values and in the scores, and one on curves.

    With each row's number among some `groups`, only the variation within those counts.
    """
    known = torch.stack([column.known for column in columns])[:, None]
    nominal = known.new_tensor([column.kind.name == "nominal" for column in columns]) > 0
    causes = torch.stack([column.causes[[MEASURED, NORMAL_SCORES]] for column in columns])
    lines = _scaled(centred(causes, known, groups))
    straight = [
        Ridge(line, torch.ones_like(line[..., 0]), line, torch.zeros_like(nominal))
        for line in lines.split(1, 1)
    ]
    (units, variances), targets = curve_units(columns, groups), lines
    if nominal.any():
        targets = lines[:, [0] + [1] * (N_UNITS - 1)]
        targets[nominal] = _scaled(units[nominal])
    return [*straight, Ridge(units, variances, targets, nominal)]


def curve_units(columns: Sequence[Column], groups: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each column's centred units (d, b, n), and their prior variances (d, b)."""
    known = torch.stack([column.known for column in columns])[:, None]
    # This is the largest array of a search, so it is filled and centred in place.
    units = known.new_empty(len(columns), N_UNITS, known.shape[-1])
    variances = units.new_tensor(CURVE_VARIANCES).repeat(len(columns), 1)
    for j, column in enumerate(columns):
        block = Block(column.kind.name == "nominal", N_UNITS)
        units[j] = Basis((block,)).units(column.causes[None, None])[0, 1:]
        if block.nominal:
            variances[j] = 1
    return centred(units, known, groups), variances


@torch.inference_mode()
def quick_scores(
    rivals: Sequence[Ridge], parent_sets: Sequence[ParentSet]
) -> tuple[Floats, Floats]:
    """The best rival's score of each set (m,), and with each column toggled (m, d)."""
    scores = np.empty((len(parent_sets), rivals[0].n_columns + 1))
    # A batch is padded to its largest set, whose cost is quadratic, so like sizes go together.
    groups = np.array(
        [len(own.parents) // 3 * (len(parent_sets) > _SMALL_BATCH) for own in parent_sets]
    )
    for places in (np.flatnonzero(groups == group).tolist() for group in np.unique(groups)):
        scores[places] = _batch_scores(rivals, [parent_sets[k] for k in places])
    return scores[:, -1], scores[:, :-1]


def _batch_scores(rivals: Sequence[Ridge], parent_sets: Sequence[ParentSet]) -> Floats:
    size, padding = max(1, *(len(s.parents) for s in parent_sets)), (rivals[0].n_columns,)
    effects = [effect for effect, _ in parent_sets]
    parents = [parents + padding * (size - len(parents)) for _, parents in parent_sets]
    tensors = [torch.tensor(rows, device=rivals[0].device) for rows in (effects, parents)]
    return torch.stack([ridge.scores(*tensors) for ridge in rivals]).amax(0).cpu().numpy()


def centred(rows: Tensor, known: Tensor, groups: Tensor | None) -> Tensor:
    """In place. A gap gets the mean, which blurs the scores but keeps one Gram matrix for all."""
    rows *= known
    if groups is None:
        return rows.sub_(rows.sum(-1, keepdim=True) / known.sum(-1, keepdim=True)).mul_(known)
    sums, counts = (group_sums(t, groups, int(groups.max()) + 1) for t in (rows, known))
    return rows.sub_((sums / counts.clamp(min=1))[..., groups]).mul_(known)


def _scaled(centred: Tensor) -> Tensor:
    return centred / centred.square().mean(-1, keepdim=True).sqrt().clamp(min=1e-12)


def _block_gram(blocks: Tensor) -> Tensor:
    return blocks.square().sum(-2, keepdim=True) if blocks.shape[-1] == 1 else blocks.mT @ blocks


def _block_terms(matrices: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
    """``v' M^-1 v`` for each of vectors (..., b, t), and half the log determinant of M."""
    if matrices.shape[-1] == 1:
        return (vectors.square() / matrices)[..., 0, :], matrices[..., 0, 0].abs().log() / 2
    factor = torch.linalg.cholesky_ex(matrices).L
    whitened = torch.linalg.solve_triangular(factor, vectors, upper=False)
    return whitened.square_().sum(-2), factor.diagonal(0, -2, -1).abs().log().sum(-1)
