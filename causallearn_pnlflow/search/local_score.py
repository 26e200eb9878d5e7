"""The evidence for any column having any parents, which is all that the fast searches see."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from ..inputs.table import Floats, Table
from ..mechanisms.columns import prepare_columns
from ..mechanisms.fitted import FittedMechanism, fitted_mechanism
from ..mechanisms.fitting import fit_stack, in_block_order, stacks
from ..mechanisms.stack import Fit, ParentSet
from ..numerics.workers import run_tasks

# Fits keep two numbers for each row, so the store holds 128 MB.
_MAX_STORED_ROWS = 2**23
# Enough for their spread to show the sampling error of a sum over rows.
_N_BLOCKS = 50


class LocalScore:
    """Log evidence over a column's baseline, in nats, for columns that vary. Each is fitted once.

    `row_weights` (n,) apply to every fit. `model` limits the families, as in `cafpono_pair`.
    """

    def __init__(
        self,
        table: Table,
        seed: int,
        device: torch.device,
        *,
        model: str = "auto",
        row_weights: Tensor | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.table, self.columns = table, prepare_columns(table, seed, device)
        self._model, self._n_jobs = model, n_jobs
        ones = torch.ones(len(table.values), dtype=torch.float64, device=device)
        self._row_weights = ones if row_weights is None else row_weights
        self._evidence = {ParentSet(j, ()): 0.0 for j in range(len(self.columns))}
        self._blocks = torch.arange(len(ones), device=device) % _N_BLOCKS
        self._block_gains = {parent_set: np.zeros(_N_BLOCKS) for parent_set in self._evidence}
        self.n_rows = [float(self._row_weights.sum())] * len(self.columns)
        self._fits: LRUCache[ParentSet, Fit] = LRUCache(max(2, _MAX_STORED_ROWS // len(ones)))

    def __call__(self, parent_sets: Sequence[ParentSet]) -> list[float]:
        """The evidence of each parent set."""
        self.fits([s for s in parent_sets if s not in self._evidence])
        return [self._evidence[s] for s in parent_sets]

    def block_gains(self, parent_sets: Sequence[ParentSet]) -> Floats:
        """Each set's log likelihood over the baseline, by block of rows: shape (sets, blocks)."""
        self(parent_sets)
        return np.array([self._block_gains[s] for s in parent_sets]).reshape(-1, _N_BLOCKS)

    def fits(self, parent_sets: Sequence[ParentSet]) -> list[Fit]:
        """The fit of each parent set."""
        fits = {s: self._fits[s] for s in parent_sets if s in self._fits}
        groups = list(stacks(list(set(parent_sets) - fits.keys()), self.columns))
        for group, fitted in zip(
            groups, run_tasks(map(self._task, groups), self._n_jobs), strict=True
        ):
            for parent_set, fit in zip(group, fitted, strict=True):
                fits[parent_set] = self._fits[parent_set] = fit
                self._evidence.setdefault(parent_set, fit.evidence)
                sums = self._blocks.bincount(fit.gains * self._row_weights, _N_BLOCKS)
                self._block_gains.setdefault(parent_set, sums.cpu().numpy())
        return [fits[s] for s in parent_sets]

    def mechanism(self, parent_set: ParentSet) -> tuple[FittedMechanism, list[int]]:
        """A fit as parameters, and the order in which it takes its parents."""
        parents = in_block_order(parent_set, self.columns)
        effect, *causes = (self.columns[j].coding for j in (parent_set.effect, *parents))
        return fitted_mechanism(self.fits([parent_set])[0].parameters, effect, causes), parents

    def _task(self, group: list[ParentSet]) -> partial[list[Fit]]:
        """With only the columns that a worker needs."""
        columns = {j: self.columns[j] for effect, parents in group for j in (effect, *parents)}
        row_weights = self._row_weights.expand(len(group), -1)
        return partial(fit_stack, group, columns, row_weights, self._model)
