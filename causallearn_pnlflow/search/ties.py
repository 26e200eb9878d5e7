"""Keep a pair's ties from deciding its direction."""

import numpy as np
import torch

from ..flows.ranks import spread_scores
from ..inputs import Table


def match_ties(pair: Table, seed: int) -> Table:
    """Round the finer column, by rank, into the same groups as the coarser one.

    Rounding an effect breaks its model far more than rounding a cause does, so the coarser column
    tends to look like the cause. With equal ties, neither has that advantage.
    """
    counts = [np.bincount(levels) for levels in pair.levels]
    coarse = int(np.argmax([np.square(sizes).sum() for sizes in counts]))
    sizes, fine = counts[coarse], 1 - coarse
    if sizes.max() == 1:
        return pair
    scores = spread_scores(pair, seed, torch.device("cpu")).numpy()
    rows = np.argsort(scores[fine])
    # A floor in one column of a falling relation is a ceiling in the other.
    if scores[0] @ scores[1] < 0:
        rows = rows[::-1]
    values = pair.values.copy()
    middles = rows[sizes.cumsum() - (sizes + 1) // 2]
    values[rows, fine] = np.repeat(values[middles, fine], sizes)
    return Table(values, pair.names)


def largest_tie(pair: Table) -> float:
    """The largest share of rows that have one value in one column."""
    return max(np.bincount(levels).max() for levels in pair.levels) / len(pair.values)
