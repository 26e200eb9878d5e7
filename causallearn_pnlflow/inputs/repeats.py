"""Groups of rows that repeat together, as after a join, a resampling or a factorial design."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy.signal import convolve

from ..numerics.series import Floats, centred
from .dependence import Codes, group_sums
from .kinds import Kind

# A column with fewer repeated values is a categorical variable, and marks no clusters. Nor is a
# value a cluster if it holds more than a tenth of the rows.
_MIN_GROUPS = 10
# Third differences leave next to nothing of a smooth curve.
_DIFFERENCE = np.array([1.0, -3.0, 3.0, -1.0])
_WINDOW = np.ones(len(_DIFFERENCE))
# The least variance of a group effect that counts, as shares of the variance within groups and of
# the total variance.
_OF_THE_NOISE, _OF_THE_TOTAL = 0.1, 0.02
# The median of a squared standard normal.
_MEDIAN_SQUARE = 0.455


def repeated_groups(normal_scores: Floats, levels: Codes, kinds: Sequence[Kind]) -> list[Codes]:
    """Each way of grouping the rows, from the columns' normal scores and levels (d, n)."""
    found = {codes.tobytes(): codes for codes in _by_shared_values(normal_scores, levels, kinds)}
    if (codes := _by_whole_rows(levels, kinds)) is not None:
        found[codes.tobytes()] = codes
    return list(found.values())


def _by_shared_values(
    normal_scores: Floats, levels: Codes, kinds: Sequence[Kind]
) -> Iterator[Codes]:
    """Groupings by one column's tied values, where another column has a random group effect.

    Rounding also ties rows, but the other column's mean then changes smoothly from one value to the
    next. Categorical columns are skipped: their values have no order to be smooth in, and an effect
    of a class is an ordinary cause.
    """
    repeating = [
        j
        for j, (own, kind) in enumerate(zip(levels, kinds, strict=True))
        if not kind.categorical and (np.bincount(own + 1)[1:] > 1).sum() >= _MIN_GROUPS
    ]
    if not repeating:
        return
    filled, seen = centred(normal_scores), 1.0 - np.isnan(normal_scores)
    # Rows come first in memory, as the sparse product wants them.
    moments = np.asfortranarray(np.vstack([seen, filled, filled**2]))
    for j in repeating:
        sums = np.split(group_sums(levels[j] + 1, moments)[:, 1:], 3)
        if np.delete(_have_own_levels(*sums), j).any():
            yield _numbered(levels[j])


def _have_own_levels(counts: Floats, sums: Floats, squares: Floats) -> np.ndarray:
    """Whether each column has a group effect, from its moments (d, groups) in each group.

    The third differences of the group means are compared with the variance within groups, as in an
    analysis of variance about a smooth curve.
    """
    n_columns, sizes = len(counts), counts.clip(min=1)
    spreads, freedom = (squares - sums**2 / sizes).clip(min=0), (sizes - 1).sum(1).clip(min=1)
    total = squares.sum(1, keepdims=True) / sizes.sum(1, keepdims=True)

    def along(values: Floats, weights: Floats = _WINDOW) -> Floats:
        return convolve(values, weights[None], "valid", "direct")

    nearby = along(spreads) / along(sizes - 1).clip(min=1)
    noise = np.maximum(nearby, (spreads.sum(1) / freedom)[:, None]).clip(min=1e-9)
    rough, variance = along(sums / sizes, _DIFFERENCE) ** 2, along(1 / sizes, _DIFFERENCE**2)
    by_chance = noise * variance
    least = np.maximum(_OF_THE_NOISE * noise, _OF_THE_TOTAL * total) * (_DIFFERENCE**2).sum()
    # Most rows must show it, since a threshold or a sparse tail moves only a few.
    shown = rough > _MEDIAN_SQUARE * (by_chance + least)
    large = np.average(shown, 1, 1 / variance) > 0.5
    # Overlapping differences are correlated, so each counts as about 0.4 degrees of freedom. Each
    # ratio is capped, so that a few outlying groups cannot decide the test.
    ratio = np.minimum(rough / by_chance, 12).mean(1).clip(min=1e-9)
    own = 0.4 * rough.shape[1]
    log_odds = (own + freedom) * np.log((own * ratio + freedom) / (own + freedom))
    log_odds -= own * np.log(ratio)
    return large & (ratio > 1) & (log_odds > 12 + 4 * math.log(n_columns))


def _by_whole_rows(levels: Codes, kinds: Sequence[Kind]) -> Codes | None:
    """Groups of duplicate rows, or None if chance ties explain the duplicates.

    The columns are split in two. Rows are true copies if those that match in one half match in the
    other far more often than chance would have it.
    """
    order = sorted(np.flatnonzero(levels.max(1) > 0), key=lambda j: kinds[j].tie_chance)
    if len(order) < 2 or not kinds[order[0]].tie_chance:
        return None
    whole, *halves = (_row_codes(levels[own]) for own in (order, order[::2], order[1::2]))
    copies = np.bincount(whole)
    if (copies > 1).sum() < max(_MIN_GROUPS, 0.01 * len(copies)):
        return None
    if len(copies) >= 2 * _MIN_GROUPS and (times := np.gcd.reduce(copies)) > 1:
        # Every count is a multiple of `times`, so the table was stacked that often. Only those
        # copies are grouped, since any further ties were in the original table.
        return _numbered(
            whole * len(whole) + pd.Series(whole).groupby(whole).cumcount().to_numpy() // times
        )
    for half, other in (halves, halves[::-1]):
        sizes, others = np.bincount(half), np.bincount(other)
        # The mean is over groups, or one large group, such as all-zero rows, would dominate it.
        agreeing = np.bincount(half, copies[whole] - 1.0)[sizes > 1]
        share = (agreeing / (sizes * (sizes - 1.0))[sizes > 1]).mean()
        chance = (others / len(other)) @ (others / len(other))
        # Two columns correlated at 0.99 tie together about 7 times as often as independent ones.
        if share < min(20 * chance, max(0.5, 10 * chance)):
            return None
    return _numbered(whole)


def _row_codes(levels: Codes) -> Codes:
    hashes = np.zeros(levels.shape[1], np.uint64)
    for own in levels:
        hashes = hash_array(hashes + hash_array(own))
    return pd.factorize(hashes)[0]


def _numbered(levels: Codes) -> Codes:
    """Groups in order of appearance. Gaps, and the rows of a very common value, stand alone."""
    _, codes, sizes = np.unique(levels, return_inverse=True, return_counts=True)
    alone = (levels < 0) | (sizes[codes] > len(levels) / _MIN_GROUPS)
    return pd.factorize(np.where(alone, -1 - np.arange(len(levels)), levels))[0]
