"""Whether a set of columns makes the target invariant, and how much it says about the target."""

from functools import cache

import numpy as np
import torch

from ..independence.lcit.tester import FastLcit
from ..independence.query import Query
from ..inputs.environments import Codes
from ..inputs.table import Table
from ..mechanisms.models import post_nonlinear
from ..mechanisms.selection import fit_best_family
from ..numerics.mixture import normal_log_density
from ..numerics.ranks import middle_scores, spread_scores

Columns = tuple[int, ...]

# The log evidence that a column must add. The less it says about the target, the less power the
# test has to notice that it is a child, so a weak column is kept only if invariance needs it.
_COLUMN_COST = 23.0
# Once some environments have refuted a set this firmly, the rest are not tested.
_DECISIVE = 1e-8
_TESTS_AT_ONCE = 3


class Judge:
    """Judges sorted sets of a table's columns as causes of its last column, each set once."""

    def __init__(
        self, table: Table, codes: Codes, alpha: float, seed: int, device: torch.device
    ) -> None:
        self._target, self._decisive = len(table.names) - 1, min(alpha, _DECISIVE)
        # Labels have no order, so each environment is tested against the rest.
        members = codes[:, None] == np.arange(codes.max() + 1 if codes.max() > 1 else 1)
        self._indicators = range(len(table.names), len(table.names) + members.shape[1])
        names = (*table.names, *(f"environment {code}" for code in range(members.shape[1])))
        self._test = FastLcit(Table(np.column_stack([table.values, members]), names), device)
        self._effect = spread_scores(table, seed, device)[-1:]
        self._causes = middle_scores(table, device)
        self.p_value, self.merit = cache(self._p_value), cache(self._merit)

    def _p_value(self, columns: Columns) -> float:
        queries = [Query(self._target, j, columns) for j in self._indicators]
        p_value = 1.0
        while queries and p_value > self._decisive:
            batch, queries = queries[:_TESTS_AT_ONCE], queries[_TESTS_AT_ONCE:]
            p_value = min(p_value, len(self._indicators) * min(self._test(batch)))
        return p_value

    @torch.inference_mode()
    def _merit(self, columns: Columns) -> float:
        if not columns:
            return float(normal_log_density(self._effect).sum())
        [(_, fit)] = fit_best_family(
            [post_nonlinear(self._effect)], self._causes[None, list(columns)]
        )
        return float(fit.log_likelihood.sum()) - _COLUMN_COST * len(columns)
