"""Short cuts for comparing parent sets whose complete rows differ."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from ..inputs.table import Floats
from ..mechanisms.columns import Column
from ..mechanisms.parameters import Fit
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.quick import N_UNITS, curve_units
from ..mechanisms.scales import MEASURED, NORMAL_SCORES
from ..numerics.passes import sum_over_rows

# A column's units are a line in its measured values, and then those of the quick score's curves.
_WIDTH = 1 + N_UNITS
_MAX_BATCH_UNITS = 256
# A variance this small is single precision's rounding, as for a class that the complete rows lack.
_ROUNDING = 1e-5
# A fit stands in for one to fewer rows only if their likeness leaves a refit under this many nats.
_MOST_GAIN = 0.75
# A fit's complexity, less its optimism on its own rows, grows as about this power of their number.
_GROWTH = 0.5
# The allowances for having fewer rows are rough, so a fit that needs this many nats is made anew.
_MOST_ALLOWANCE = 2.5


class GappyRidge:
    """Ridge regressions on curves, each on the rows that are complete in its own columns."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._known = torch.stack([column.known for column in columns])[:, None].float()
        self._units = self._known.new_empty(len(columns), _WIDTH, self._known.shape[-1])
        # One column at a time, since all the units in double precision would be large.
        for own, column in zip(self._units, columns, strict=True):
            (curves,), (variances,) = curve_units([column], None)
            own[0], own[1:] = column.causes[MEASURED] * variances[0].sqrt(), curves
            own[1:] *= variances.sqrt()[:, None]
        self._nominal = np.array([column.kind.name == "nominal" for column in columns])

    @torch.inference_mode()
    def weakest_parents(self, parent_sets: Sequence[ParentSet]) -> dict[ParentSet, int]:
        """For each set, the parent whose loss would cost least."""
        weakest: dict[ParentSet, int] = {}
        for n_parents, alike in groupby(sorted(parent_sets, key=_n_parents), _n_parents):
            sets, size = list(alike), max(1, _MAX_BATCH_UNITS // (_WIDTH * (1 + n_parents)))
            for start in range(0, len(sets), size):
                batch = sets[start : start + size]
                places = self._without_each(batch).argmax(1)
                weakest |= {own: own.parents[k] for own, k in zip(batch, places, strict=True)}
        return weakest

    def _without_each(self, sets: Sequence[ParentSet]) -> Floats:
        """The evidence (sets, parents) with each parent dropped, up to a constant for each set."""
        gram, n_rows = self._centred_grams(sets)
        m, k = len(sets), len(sets[0].parents)
        cross, totals = gram[:, _WIDTH:, :_WIDTH], gram.diagonal(0, 1, 2)[:, None, :_WIDTH]
        varies = totals > _ROUNDING * n_rows
        totals = np.where(varies, totals, n_rows)
        covariance = np.linalg.inv(gram[:, _WIDTH:, _WIDTH:] + np.eye(k * _WIDTH))
        weights = covariance @ cross
        unexplained = (totals - (weights * cross).sum(1, keepdims=True)).clip(min=1e-6 * totals)
        # Dropping a parent undoes its weights, at the price that their posterior covariance sets.
        blocks = np.einsum("mkakb->mkab", covariance.reshape(m, k, _WIDTH, k, _WIDTH))
        weights = weights.reshape(m, k, _WIDTH, _WIDTH)
        lost = (weights * np.linalg.solve(blocks, weights)).sum(2).clip(min=0)
        each = -n_rows * np.log((unexplained + lost) / totals) / 2
        # A number is predicted on the better of its two scales, and classes one by one.
        nominal = self._nominal[[own.effect for own in sets], None]
        evidence = np.where(nominal, each[..., 1:].sum(2), each[..., :2].max(2))
        n_targets = np.where(nominal, varies[..., 1:].sum(2), 1)
        return evidence - n_targets * np.linalg.slogdet(blocks)[1] / 2

    def _centred_grams(self, sets: Sequence[ParentSet]) -> tuple[Floats, Floats]:
        """Of each set's units, the effect's first, and the numbers of complete rows (m, 1, 1)."""
        places = torch.tensor([(j, *parents) for j, parents in sets], device=self._units.device)

        def sums(units: Tensor, known: Tensor) -> list[Tensor]:
            complete = known[places].prod(1)
            own = units.index_select(0, places.flatten()).view(len(sets), -1, units.shape[-1])
            own *= complete
            parts = own @ own.mT, own.sum(-1, keepdim=True), complete.sum(-1, keepdim=True)
            return [part.double() for part in parts]

        products, totals, n_rows = (
            part.cpu().numpy() for part in sum_over_rows(sums, self._units, self._known)
        )
        return products - totals * totals.swapaxes(1, 2) / n_rows, n_rows


def _n_parents(parent_set: ParentSet) -> int:
    return len(parent_set.parents)


def on_fewer_rows(fit: Fit, effect: Column, weights: Tensor, fewer: Tensor) -> float | None:
    """The evidence that a refit to `fewer` of the rows would have, or None if only that can tell.

    Gaps that depend on the effect change its mechanism on the rows that are left. So the rows that
    go must be like the others in their values, their noise and their likelihood.
    """
    noise = fit.noise.clamp(-4, 4)
    rows = torch.stack([fit.gains, effect.effects[NORMAL_SCORES], noise, noise.abs()])
    sums = torch.cat([rows, rows.square(), torch.ones_like(rows[:1])])
    whole, kept = (torch.stack([weights, fewer]).to(sums) @ sums.T).cpu().numpy()
    means, squares = whole[:-1].reshape(2, -1) / whole[-1]
    shifts = kept[: len(rows)] / kept[-1] - means
    gain = kept[-1] * (shifts**2 / (squares - means**2 + 1e-12)).sum() / 2
    shrinkage = (kept[-1] / whole[-1]) ** _GROWTH
    # A refit's refund for ranking grows, and its credit for an odd effect does not shrink with the
    # rest of its complexity. Without both, any parent with gaps would seem to help.
    refund = _further_refund(effect, fewer, means[0], whole[-1], kept[-1])
    credit = (1 - shrinkage) * effect.complexity * -np.expm1(-2 * max(0.0, means[0]))
    if not (gain < _MOST_GAIN and refund + credit < _MOST_ALLOWANCE):
        return None
    on_ranks = fit.parameters.scale == NORMAL_SCORES
    return float(kept[0] - shrinkage * fit.complexity + credit + on_ranks * refund)


def _further_refund(
    effect: Column, fewer: Tensor, mean_gain: float, n_rows: float, n_fewer: float
) -> float:
    """How much more of `continuous.roughness` a model of ranks is given back on fewer rows.

    The rows' mean gain stands for the log of the flow's slope.
    """
    if effect.kind.categorical:
        return 0.0
    blur = effect.offsets[NORMAL_SCORES].exp().mul_(max(0.0, np.expm1(mean_gain)))
    return float(((blur + n_fewer) / (blur + n_rows) * (n_rows / n_fewer)).log_() @ fewer) / 2
