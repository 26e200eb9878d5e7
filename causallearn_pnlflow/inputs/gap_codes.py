"""Conventional codes for "no value", and whether one belongs among a column's own values."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import poisson

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]

# "None" and "unknown" are left out, since they are often answers.
_WORD = re.compile(
    r"|[?._*\-\u2013\u2014]+|[#<(\[]?(n[/.]?a\.?|nan|nat|null|missing|blank|empty)[>)\]]?|\\n"
    r"|no[t ]* ?(data|value|available|recorded)|#(value!|div/0!|ref!|num!|null!)"
    r"|(-9+|99+)(\.[09]+)?"
)
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}
# Nines, the refusals and "don't know"s that surveys number down from them, and their negatives.
# Well logs use -999.25.
_NUMBER = re.compile(r"-?(9+(\.9+)?|9+[5-8]|99+0|7+|8+|66+)|-[1-6]|-?1{4,}|-999\.25")
# What a format stores when it has no NaN: an integer type's limit, or a float beyond any use.
_LIMITS = {255, 32767, -32767, -32768, 65535, 2**31 - 1, 1 - 2**31, -(2**31), 2**32 - 1}
_HUGE = 1e18
# These, and huge values, are codes only if repeated. Once, they are as likely to be outliers.
_ROUND = {-100, -200, -1000}

# How many of the outermost rows show how fast a column thins out.
_TAIL_ROWS = 10
# The tail is extended as a power law with this index, which is heavier than most real tails.
_TAIL_INDEX = 3
# A code is foreign if so many rows would land exactly on it less often than this.
_CHANCE = 1e-3
# A wild value or two beyond a code do not make it one of the column's own.
_WILD_ROWS = 2
# A value is a heap if it has this many times the rows that its neighbours have.
_HEAP = 5
# Up to this many values may be settings that somebody chose, such as doses or prices.
_MAX_SETTINGS = 8


def foreign_labels(labels: Sequence[str]) -> list[str]:
    """Those of a column's distinct labels that stand for no value."""
    codes = [label for label in labels if _WORD.fullmatch(label.casefold())]
    others = set(labels).difference(codes)
    return [code for code in codes if not _is_one_of_a_kind(code, others)]


def _is_one_of_a_kind(code: str, others: set[str]) -> bool:
    """As "-" is beside "+", "NA" among countries or regions, and "Na" among elements."""
    if set(code) == {"-"}:
        return any(set(label) <= set("+-/") for label in others)
    if code == "NA":
        two_capitals = [len(label) == 2 and label.isupper() for label in others]
        return bool(others & _REGIONS) or (len(others) > 1 and all(two_capitals))
    if code == "Na":
        return len(others) > 1 and all(len(label) <= 2 and label.istitle() for label in others)
    # Among labels that are mostly numbers, such as postcodes, the text does not say.
    digits = [any(map(str.isdigit, label)) for label in others]
    return code[:1].isdigit() and sum(digits) > len(digits) / 2


def foreign_numbers(values: Floats) -> list[float]:
    """The codes among a column's finite values that the other values cannot account for."""
    levels, counts = np.unique(values, return_counts=True)
    found: list[float] = []
    # One code can hide another, so the search is repeated on what is left.
    while codes := (
        _beyond_the_rest(levels, counts, 1)
        or _beyond_the_rest(levels, counts, -1)
        or _minus_one_among_counts(levels, counts)
        or _heaped_inside(levels, counts)
    ):
        found += codes
        kept = ~np.isin(levels, codes)
        levels, counts = levels[kept], counts[kept]
    return sorted(found)


def as_written(value: float) -> int | float:
    """A code as a user would type it, without the error that single precision adds."""
    if abs(value) < _HUGE and value.is_integer():
        return int(value)
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return float(str(single)) if float(single) == value else value


def _is_conventional(value: float, count: int) -> bool:
    if abs(value) >= _HUGE or value in _ROUND:
        return count > _WILD_ROWS
    return value in _LIMITS or _NUMBER.fullmatch(str(as_written(value))) is not None


def _beyond_the_rest(levels: Floats, counts: Counts, sign: int) -> list[float]:
    """The codes at the upper end (`sign` 1) or the lower end (-1) that stand apart."""
    outwards, counts = sign * levels[::sign], counts[::sign]
    codes, count, n_wild = [], 0, 0
    for place in range(len(levels) - 1, 0, -1):
        if not _is_conventional(code := float(sign * outwards[place]), counts[place]):
            if (n_wild := n_wild + counts[place]) > _WILD_ROWS:
                break
            continue
        codes.append(code)
        # Several values with a row or two each are a tail, so their rows are not added up.
        rest, count = sign * outwards[:place], max(count, counts[place])
        if (
            (not n_wild or (count > 2 * n_wild and abs(code) > 10))
            and counts[:place].sum() > _TAIL_ROWS
            and _could_be_a_code(codes, rest, counts[:place])
            and _stands_apart(code, count, rest, counts[:place])
        ):
            return codes
    return []


def _could_be_a_code(codes: list[float], rest: Floats, counts: Counts) -> bool:
    """Some numbers are codes only in certain company. The last of `codes` is next to the `rest`."""
    code = codes[-1]
    if len(rest) == 1:
        return code <= -9 or code >= 999
    if code > 0 and np.mean([f"{value:g}"[-1] == "9" for value in rest[-_TAIL_ROWS:]]) > 0.7:
        return False  # Prices end in nines.
    if 0 < code < 10:
        unused_by_chance = code - rest.max() <= 3 and _are_ragged(rest, counts)
        return code > rest.max() and max(codes) >= 9 and not unused_by_chance
    if -7 < code < 0 or code in _ROUND:
        return rest.min() >= 0 or code < -10 * np.abs(rest).max()
    return True


def _are_ragged(levels: Floats, counts: Counts) -> bool:
    """Whether some digit has next to no rows, between two that have several times as many.

    Numbered classes do, and then another digit may be unused by chance. Ratings and counts don't.
    """
    rows = np.array([counts[levels == digit].sum() for digit in range(10)])
    rim = np.minimum(np.maximum.accumulate(rows), np.maximum.accumulate(rows[::-1])[::-1])
    troughs = (rows < _HEAP) & (rim > 2 * rows + 2)
    return bool(np.isin(levels, range(10)).all() and troughs.any())


@np.errstate(over="ignore", invalid="ignore")
def _stands_apart(code: float, count: int, rest: Floats, counts: Counts) -> bool:
    """Whether a gap and chance both set the code apart. The `rest` run outwards towards it."""
    gap, span, steps = abs(code - rest[-1]), np.ptp(rest), np.abs(np.diff(rest))
    changes_sign = code < 0 <= rest.min()
    if len(rest) == 1:
        return changes_sign or gap > 10 * abs(rest[0])
    if len(rest) <= _MAX_SETTINGS and np.median(steps) != 1:
        return gap > 3 * span or (changes_sign and code <= -99)
    if abs(gap - (step := steps.min())) < step / 2:
        return False
    # A thin tail easily skips one value on its way below zero, as a frost does.
    if code < 0 and gap < 2.5 * step and max(count, counts[-1]) < _HEAP:
        return False
    least_gap = span / (20 if count > 2 * counts.max() else 4)
    # Where the outer rows heap on a few scattered amounts, a heap counts as one row.
    spacing, heap = np.median(steps[-_TAIL_ROWS:]), counts[-_TAIL_ROWS:].max()
    if not changes_sign and spacing > _HEAP * step and heap >= _HEAP and len(rest) > _TAIL_ROWS:
        count, counts, step = math.ceil(count / heap), np.ones_like(counts), spacing
    depths = _depths(rest, counts, step)
    scale = np.mean(depths[-1] - depths[:-1])
    # Values run right up to a limit of detection or a cap, so those leave no gap.
    if not changes_sign and gap < max(least_gap, 2 * scale, 2 * steps[-1]):
        return False
    thinning = (1 + (gap + depths[-1]) / (_TAIL_INDEX * scale)) ** -(_TAIL_INDEX + 1)
    expected = _TAIL_ROWS * min(step, gap) / scale * thinning
    # The tail is less likely still to jump that far across zero.
    return poisson.sf(count - 1, expected / (10 if changes_sign and code <= -9 else 1)) < _CHANCE


def _depths(rest: Floats, counts: Counts, step: float) -> Floats:
    """The outermost rows' distances from the edge, with tied rows spread over their step."""
    rows = np.arange(_TAIL_ROWS + 1)
    tied = counts[::-1][: len(rows)]
    level = np.searchsorted(tied.cumsum(), rows, "right")
    within = 1 - (tied.cumsum()[level] - rows) / tied[level]
    return np.abs(rest[::-1][level] - rest[-1]) + step * within


def _minus_one_among_counts(levels: Floats, counts: Counts) -> list[float]:
    """No gap sets -1 apart from 0, 1, 2 and so on, but its frequency can break their trend."""
    if levels[:6].tolist() != [-1, 0, 1, 2, 3, 4]:
        return []
    count, zeros, ones = counts[:3].astype(float)
    surprise = np.log(count * ones / zeros**2)
    error = np.sqrt(1 / count + 4 / zeros + 1 / ones)
    # A real tail thins out faster than its trend, so too few rows tell only next to the peak.
    too_few = zeros > 0.7 * ones and surprise < -1 - 2.5 * error
    # Where the counts are level, as those of ages are, all five show what to expect.
    most = counts[1:6].max()
    level = 2 * counts[4:6].sum() > counts[1:3].sum()
    heaped = level and count > 2 * most and poisson.sf(count - 1, most) < _CHANCE
    return [-1.0] if too_few or heaped or surprise > 3 * error else []


def _heaped_inside(levels: Floats, counts: Counts) -> list[float]:
    """Where a column spans -99 or 9999, a lone heap there is a code. 999 may be a price."""
    if counts.max(initial=0) < _HEAP:
        return []
    nines = np.isin(levels, np.r_[1 - 10.0 ** np.arange(2, 10), 10.0 ** np.arange(4, 10) - 1])
    nines[:1] = nines[-1:] = False  # The least or the greatest value may be a limit.
    usual = counts[~nines & (levels != 0)].max(initial=1)
    return levels[nines & (counts >= _HEAP * usual) & (len(levels) > _MAX_SETTINGS)].tolist()
