"""The scales that a model keeps of a numeric column, which hold no single row's value.

A search's scales pass through the rows' own values. A model is saved and shared, so each of its
knots is the mean of several neighbouring values (microaggregation), and its range is rounded
outwards. Only an atom, a value that many rows share, is kept as it is. A model also meets new
values, so its normal scores rise everywhere: a flat stretch would have a probability of 0.
"""

from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from ..inputs.kinds import Kind
from ..inputs.table import Floats, pull_in_wild_values
from ..mechanisms.codings import NumericCoding
from ..mechanisms.columns import Column
from ..mechanisms.scales import KNOT_SPACING, NormalScores, is_atom

# Of two values and their mean, either value would give away the other.
MIN_POOLED = 3
# An empty stretch between two atoms counts as this many rows, as under Jeffreys's prior.
_UNSEEN_ROWS = 0.5
# An end of the range is rounded to the length of this much of the tail, in normal scores.
_END_ROUNDING = 0.25


def pooled(column: Column, values: Floats) -> Column:
    """The column on pooled scales, so that its children are fitted to what they will be given."""
    if not isinstance(column.coding, NumericCoding):
        return column
    observed = ~np.isnan(values)
    seen = pull_in_wild_values(values[observed, None])[:, 0]
    coding, causes = _coding(column.coding, seen, column.kind), column.causes.clone()
    causes[:, observed] = causes.new_tensor(coding.causes(seen))
    if parts := column.parts:
        # However few values the amounts have, they are those of a continuous column.
        amount = parts.amount._replace(kind=parts.amount.kind._replace(name=column.kind.name))
        amounts = np.where(values == parts.atom, np.nan, values)
        parts = parts._replace(amount=parts.amount._replace(coding=pooled(amount, amounts).coding))
    return column._replace(coding=coding, causes=causes, parts=parts)


def _coding(exact: NumericCoding, seen: Floats, kind: Kind) -> NumericCoding:
    levels, counts = np.unique(seen, return_counts=True)
    atoms = is_atom(counts, kind)
    scores = _normal_scores(levels, counts, atoms, kind.step)
    (measured, _, logs), low, origin = exact.scales, float(scores.knots[1]), exact.origin
    if logs.foot is not None and not atoms[0]:
        logs = logs._replace(foot=low / 2)
    if not atoms[counts.argmax()]:
        # Any point of the grid will do, and no row has one below the range.
        origin = kind.step and origin - kind.step * float((origin - low) // kind.step + 1)
    piled = np.where(atoms[[0, -1]], exact.bounds, [-np.inf, np.inf]).tolist()
    return exact._replace(scales=(measured, scores, logs), origin=origin, bounds=tuple(piled))


def _normal_scores(
    levels: Floats, counts: np.ndarray, atoms: np.ndarray, step: float
) -> NormalScores:
    empty = atoms[:-1] & atoms[1:] & (np.diff(levels) > 1.02 * step)
    ends = (counts + _UNSEEN_ROWS * np.r_[False, empty]).cumsum()

    def score(ranks: Floats) -> Floats:
        found: Floats = ndtri(ranks.clip(0.5, ends[-1] - 0.5) / ends[-1])
        return found

    middles = score(ends - counts / 2)
    points = [
        (levels[j] + side * step / 2, score(ends[j] - counts[j] * (side < 0)))
        for j in np.flatnonzero(atoms)
        for side in (-1, 1)
    ]
    for group in _groups(middles, atoms):
        shares = counts[group] / counts[group].sum()
        points.append((shares @ levels[group], shares @ middles[group]))
    knots, scores = np.array(sorted(points, key=lambda point: point[1])).T
    knots = np.maximum.accumulate(knots)
    tails = NormalScores.through(knots, scores).knots
    roundings = np.maximum(_END_ROUNDING * np.diff(tails)[[0, -1]], 2 * step)
    outermost = score(np.array([0, ends[-1]]))
    if not atoms[0]:
        low = _rounded_down(levels[0], knots[0], roundings[0])
        knots, scores = np.r_[low, knots], np.r_[outermost[0], scores]
    if not atoms[-1]:
        high = -_rounded_down(-levels[-1], -knots[-1], roundings[1])
        knots, scores = np.r_[knots, high], np.r_[scores, outermost[1]]
    return NormalScores.through(knots, scores)


def _groups(scores: Floats, atoms: np.ndarray) -> list[slice]:
    """Runs of neighbouring values without an atom. Too short a run gets no knot."""
    candidates = np.flatnonzero(np.diff(np.round(scores / KNOT_SPACING))) + 1
    groups = []
    for before, stop in pairwise([-1, *np.flatnonzero(atoms), len(atoms)]):
        start = before + 1
        for cut in candidates:
            if start + MIN_POOLED <= cut <= stop - MIN_POOLED:
                groups.append(slice(start, cut))
                start = cut
        if stop - start >= MIN_POOLED:
            groups.append(slice(start, stop))
    return groups


def _rounded_down(least: float, knot: float, unit: float) -> float:
    """Whole units below a knot, or whole halvings of it if those are nearer. The sign is kept."""
    low = knot - unit * max(1, np.ceil((knot - least) / unit))
    if least > 0 and knot > 0:
        low = max(low, knot / 2 ** max(1, np.ceil(np.log2(knot) - np.log2(least))))
    return float(max(low, 0) if least == 0 else low)
