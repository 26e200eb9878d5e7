"""Short cuts for comparing parent sets whose complete rows differ."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from ..inputs.table import Floats
from ..mechanisms.columns import Column
from ..mechanisms.quick import N_UNITS, curve_units
from ..mechanisms.scales import MEASURED, NORMAL_SCORES
from ..mechanisms.stack import Fit, ParentSet
from ..numerics.passes import sum_over_rows

# A column's units are a line in its measured values, and then those of the quick score's curves.
_WIDTH = 1 + N_UNITS
_MAX_BATCH_UNITS = 256
# A fit stands in for one to fewer rows only if their likeness leaves a refit under this many nats.
_MOST_GAIN = 0.75
# A fit's complexity, less its optimism on its own rows, grows as about this power of their number.
_GROWTH = 0.5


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
        cross, totals = gram[:, _WIDTH:, :_WIDTH], gram.diagonal(0, 1, 2)[:, None, :_WIDTH] + 1e-9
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
        n_targets = np.where(nominal, (totals[..., 1:] > 1e-3).sum(2), 1)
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
    complexity = fit.complexity * (kept[-1] / whole[-1]) ** _GROWTH
    return float(kept[0] - complexity) if gain < _MOST_GAIN else None
