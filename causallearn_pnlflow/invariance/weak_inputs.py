"""Inputs whose gates closed, though the rows show that they matter and are safe to use.

A gate's cost is per row, since that is what a batch can weigh. However many rows there are, it
therefore closes on an input that explains little. Evidence grows with the rows, and finds those.
"""

import math

import numpy as np
import torch

from ..inputs.environments import Environments
from ..inputs.table import MIN_ROWS, Codes, Floats, Table
from ..mechanisms.parent_sets import ParentSet
from ..search.local_score import LocalScore
from .repair import best_invariant_set
from .set_tests import Columns, SetTests

# The prior odds against any closed input mattering.
_PRIOR_ODDS = 100
# A set of true causes fails the test of invariance this often, and then loses one of them.
_ALPHA = 0.01


def weak_inputs(
    inputs: Floats, target: Floats, codes: Codes, kept: Columns, seed: int, device: torch.device
) -> Columns:
    """The inputs beyond those `kept` that inform the target and belong to an invariant set.

    Every input must vary.
    """
    n_rows, n_inputs = inputs.shape
    if n_rows < MIN_ROWS or len(kept) == n_inputs or not np.ptp(target):
        return ()
    names = tuple(map(str, range(n_inputs + 1)))
    table = Table(np.column_stack([inputs, target]), names, environments=codes)
    cost = math.log(_PRIOR_ODDS * (n_inputs - len(kept)))
    chosen = _forward_selection(LocalScore(table, seed, device), kept, cost)
    if chosen != kept and codes.any():
        environments = Environments.undeclared(codes, list(range(codes.max() + 1)), len(chosen) + 1)
        tests = SetTests(
            table.select([*chosen, n_inputs]), environments, _ALPHA, seed, device, cost
        )
        # Going step by step from the gates' choice tries few sets, so few pass by luck.
        best = best_invariant_set(tuple(map(chosen.index, kept)), len(chosen), tests, _ALPHA)
        chosen = tuple(chosen[place] for place in best) if tests.p_value(best) > _ALPHA else ()
    return tuple(j for j in chosen if j not in kept)


def _forward_selection(score: LocalScore, chosen: Columns, cost: float) -> Columns:
    """Add the input that says most about the last column, while its evidence exceeds the cost."""
    target = len(score.table.names) - 1
    while larger := [tuple(sorted({*chosen, j})) for j in range(target) if j not in chosen]:
        current, *others = score([ParentSet(target, own) for own in (chosen, *larger)])
        if max(others) - current <= cost:
            break
        chosen = larger[int(np.argmax(others))]
    return chosen
