"""Keep a pair's ties from deciding its direction."""

import numpy as np
import torch

from ..inputs.table import Table
from ..numerics.ranks import spread_scores

_NEGLIGIBLE_TIE_CHANCE = 0.001


def match_ties(pair: Table, seed: int) -> Table:
    """Round the finer column, by rank, into the same groups as the coarser one.

    Rounding an effect breaks its model far more than rounding a cause does, so the coarser column
    tends to look like the cause. With equal ties, neither has that advantage.
    """
    coarse = int(pair.tie_chances.argmax())
    if pair.tie_chances[coarse] < _NEGLIGIBLE_TIE_CHANCE:
        return pair
    sizes, fine = np.bincount(pair.levels[coarse]), 1 - coarse
    scores = spread_scores(pair, seed, torch.device("cpu")).numpy()
    rows = np.argsort(scores[fine])
    # A floor in one column of a falling relation is a ceiling in the other.
    if scores[0] @ scores[1] < 0:
        rows = rows[::-1]
    values = pair.values.copy()
    middles = rows[sizes.cumsum() - (sizes + 1) // 2]
    values[rows, fine] = np.repeat(values[middles, fine], sizes)
    return Table(values, pair.names)


def tie_balance(pair: Table) -> float:
    """How far to trust the columns as they are: 1 for equal ties, 0 if only one column has any."""
    return float(pair.tie_chances.min() / pair.tie_chances.max()) ** 0.25
