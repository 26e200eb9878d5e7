"""Whether a set of columns makes the target invariant, and how much it says about the target."""

import math
from collections.abc import Hashable
from functools import cache
from itertools import compress

import numpy as np
import torch

from ..independence.lcit.tester import FastLcit
from ..independence.query import Query
from ..inputs.environments import Environments
from ..inputs.table import Table
from ..mechanisms.parent_sets import ParentSet
from ..search.environment_score import EnvironmentScore
from ..search.local_score import LocalScore

Columns = tuple[int, ...]

# The log evidence that a column must add. The less it says about the target, the less power the
# test has to notice that it is a child, so a weak column is kept only if invariance needs it.
_COLUMN_COST = 20.0
# Once some environments have refuted a set this firmly, the rest are not tested.
_DECISIVE = 1e-3
# Shifts with this many nats of evidence refute a set without LCIT, which is far slower.
_DECISIVE_VIOLATION = 30.0
_N_CONTENDERS = 2


class SetTests:
    """Tests sorted sets of a table's columns as causes of its last column, each set once."""

    def __init__(
        self,
        table: Table,
        environments: Environments,
        alpha: float,
        seed: int,
        device: torch.device,
        column_cost: float = _COLUMN_COST,
    ) -> None:
        self._column_cost = column_cost
        self._target, self._decisive = len(table.names) - 1, min(alpha, _DECISIVE)
        # Labels have no order, so each environment is tested against the rest.
        codes, self._labels = environments.codes, environments.labels
        members = codes[:, None] == np.arange(codes.max() + 1 if codes.max() > 1 else 1)
        self._indicators = range(len(table.names), len(table.names) + members.shape[1])
        self._test = FastLcit(table.extended(members, "environment"), device)
        self._score = LocalScore(table, seed, device)
        self._shifts = EnvironmentScore(table, environments, seed, device)
        self.log_p_value, self.evidence = cache(self._log_p_value), cache(self._evidence)
        self.breaking = cache(self._breaking)
        self._with_shifts: dict[Columns, float] = {}

    def p_value(self, columns: Columns) -> float:
        """For the target being independent of the environment, given the columns."""
        return math.exp(self.log_p_value(columns))

    def least_violated(self) -> Columns:
        """Of the sets tested so far, the best fit among those that break in fewest environments.

        The contenders are those nearest to passing, and those that fit best when shifts are paid
        for. A set that says little about the target is hard to refute, and would otherwise win.
        """
        tested = sorted(self._with_shifts)
        rankings = (
            sorted(tested, key=key) for key in (self.log_p_value, self._with_shifts.__getitem__)
        )
        contenders = sorted({own for ranking in rankings for own in ranking[-_N_CONTENDERS:]})
        return min(contenders, key=lambda own: (len(self.breaking(own)), -self._with_shifts[own]))

    def _breaking(self, columns: Columns) -> list[Hashable]:
        """The environments where the mechanism shifts, or else the one that LCIT doubts most."""
        if (shifted := self._shifts.shifts([ParentSet(self._target, columns)])[0]).any():
            return list(compress(self._labels, shifted))
        p_values = self._test([Query(self._target, j, columns) for j in self._indicators])
        return [self._labels[int(np.argmin(p_values)) if len(p_values) > 1 else 1]]

    def _log_p_value(self, columns: Columns) -> float:
        """In logs, so that sets which are all refuted can still be ranked."""
        excess, evidence = self._shifts.violation(ParentSet(self._target, columns))
        self._with_shifts[columns] = evidence - self._column_cost * len(columns)
        violation = float(excess.clip(min=0).sum())
        if violation > _DECISIVE_VIOLATION and math.exp(-violation) < self._decisive:
            return -violation
        p_value, count = 1.0, len(self._indicators)
        # The likeliest to refute the set go first.
        for code in np.argsort(-excess[:count]).tolist():
            if p_value > self._decisive:
                (own,) = self._test([Query(self._target, self._indicators[code], columns)])
                p_value = min(p_value, count * own)
        return math.log(max(p_value, 1e-300))

    def _evidence(self, columns: Columns) -> float:
        return self._score([ParentSet(self._target, columns)])[0] - self._column_cost * len(columns)
