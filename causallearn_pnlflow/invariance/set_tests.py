"""Whether a set of columns makes the target invariant, and how much it says about the target."""

from functools import cache

import numpy as np
import torch

from ..independence.lcit.tester import FastLcit
from ..independence.query import Query
from ..inputs.environments import Codes
from ..inputs.table import Table
from ..mechanisms.stack import ParentSet
from ..search.local_score import LocalScore

Columns = tuple[int, ...]

# The log evidence that a column must add. The less it says about the target, the less power the
# test has to notice that it is a child, so a weak column is kept only if invariance needs it.
_COLUMN_COST = 20.0
# Once some environments have refuted a set this firmly, the rest are not tested.
_DECISIVE = 1e-8
_TESTS_AT_ONCE = 3


class SetTests:
    """Tests sorted sets of a table's columns as causes of its last column, each set once."""

    def __init__(
        self, table: Table, codes: Codes, alpha: float, seed: int, device: torch.device
    ) -> None:
        self._target, self._decisive = len(table.names) - 1, min(alpha, _DECISIVE)
        # Labels have no order, so each environment is tested against the rest.
        members = codes[:, None] == np.arange(codes.max() + 1 if codes.max() > 1 else 1)
        self._indicators = range(len(table.names), len(table.names) + members.shape[1])
        names = (*table.names, *(f"environment {code}" for code in range(members.shape[1])))
        self._test = FastLcit(Table(np.column_stack([table.values, members]), names), device)
        self._score = LocalScore(table, seed, device)
        self.p_value, self.evidence = cache(self._p_value), cache(self._evidence)

    def _p_value(self, columns: Columns) -> float:
        queries = [Query(self._target, j, columns) for j in self._indicators]
        p_value = 1.0
        while queries and p_value > self._decisive:
            batch, queries = queries[:_TESTS_AT_ONCE], queries[_TESTS_AT_ONCE:]
            p_value = min(p_value, len(self._indicators) * min(self._test(batch)))
        return p_value

    def _evidence(self, columns: Columns) -> float:
        return self._score([ParentSet(self._target, columns)])[0] - _COLUMN_COST * len(columns)
