"""The trend, the seasons and the groups' levels, as columns that any series may take as parents.

Series that share one of these depend on each other, and only conditioning on it ends that.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from ...inputs.table import Codes, Floats, Table
from ...inputs.times import Timeline
from ...interop.constraints import Mask
from ...mechanisms.quick import N_UNITS
from .periods import MAX_CLASSES, N_HARMONICS

# Each time, or step of a season, gets a level of its own if a curve is refuted at this level.
_SHARP_LEVEL = 1e-3


class Context(NamedTuple):
    """One column. `required_by` lists the nodes that the search must fit with it."""

    kind: str  # "trend", "season" or "group"
    values: Floats
    period: float | None = None
    nominal: bool = False
    required_by: tuple[int, ...] = ()


def context_columns(
    table: Table, own_past: Mask, timeline: Timeline, seasons: Mapping[float, Floats], *, fast: bool
) -> list[Context]:
    """For a table of nodes, sorted by group and time. `seasons` has each period's phases.

    Only the `fast` recipe with its own test takes classes, and surely follows a curve.
    """
    scores, steps = table.ranked().values, timeline.steps - timeline.steps.min()
    # A trend is half a cycle, which need not end where it began.
    clocks = [Context("trend", (steps + 0.5) / (2 * steps.max() + 2))]
    clocks += [Context("season", phases, period) for period, phases in seasons.items()]
    columns = list(_group_levels(table, scores, own_past, timeline.series, classes=fast))
    for clock in clocks:
        if fast:
            columns += [clock, *_as_classes(clock, scores, own_past)]
        else:
            waves = _harmonics(clock).T if clock.period else [clock.values]
            columns += [clock._replace(values=wave) for wave in waves]
    # Where the data has a column for the hour or the month, that one should get the arrows.
    return [
        own
        for own in columns
        if own.kind == "group"
        or Table(own.values[:, None], ("",)).fingerprints[0] not in table.fingerprints
        or own.nominal
    ]


def _group_levels(
    table: Table, scores: Floats, own_past: Mask, series: Codes, *, classes: bool
) -> Iterator[Context]:
    """A few groups' labels, or else each column's mean so far in its group.

    A level that is fitted to a short series has seen that series' future, which makes lags look
    like causes (Nickell 1981). A mean of the past has not. Any node may take any column's mean,
    since that column's lags would otherwise stand in for it (Mundlak 1978).
    """
    series = pd.factorize(series)[0]
    if classes and 0 < series.max() < N_UNITS:
        yield Context("group", series.astype(float), nominal=True)
    elif series.any():
        for latest in own_past.argmax(0)[own_past.any(0)]:
            cells, seen = scores[:, [latest]], table.observed[:, [latest]]
            if table.kinds[latest].name == "nominal":
                labels = pd.Series(table.values[:, latest])
                cells = pd.get_dummies(labels)[labels.value_counts().index[:N_UNITS]].to_numpy()
                cells = cells[:, :-1] - cells[:, :-1].mean(0)
            sums, counts = (
                pd.DataFrame(own).groupby(series).cumsum().to_numpy()
                for own in (np.where(seen, cells, 0), seen)
            )
            # One more step, at the mean of all groups, shrinks a mean of few.
            yield from (Context("group", means) for means in (sums / (counts + 1)).T)


def _as_classes(clock: Context, scores: Floats, own_past: Mask) -> Iterator[Context]:
    """The same with a level for each value, if a curve fails for some nodes.

    A peak in December needs that, as does a panel's bad year. The quick scores see only a few of
    a column's classes, and could not be relied on to propose it.
    """
    codes, values = pd.factorize(clock.values)
    if N_UNITS < len(values) <= MAX_CLASSES:
        waves, levels = _harmonics(clock), np.eye(len(values))[codes]
        sharp = tuple(
            j
            for j in np.flatnonzero(own_past.any(0)).tolist()
            if _p_value(scores[:, j], np.c_[scores[:, own_past[:, j]], waves], levels)
            < _SHARP_LEVEL
        )
        if sharp:
            yield clock._replace(values=codes.astype(float), nominal=True, required_by=sharp)


def _harmonics(clock: Context) -> Floats:
    """Sines and cosines (n, k), up to the fastest that whole steps can show."""
    count = min(N_HARMONICS, (clock.period or np.inf) / 2)
    angles = 2 * np.pi * np.outer(clock.values, np.arange(1, int(count) + 1))
    waves = np.c_[np.cos(angles), np.sin(angles)].round(9)
    return waves[:, waves.any(0)]


def _p_value(effect: Floats, given: Floats, levels: Floats) -> float:
    """The F test of adding some classes' indicators to a regression, on its complete rows."""
    rows = np.isfinite(effect) & np.isfinite(given).all(1)
    errors, ranks = [], []
    for units in (np.c_[given, np.ones(len(given))][rows], np.c_[given, levels][rows]):
        weights, _, rank, _ = np.linalg.lstsq(units, effect[rows], rcond=1e-8)
        errors.append(np.square(effect[rows] - units @ weights).sum())
        ranks.append(rank)
    gained, left = ranks[1] - ranks[0], rows.sum() - ranks[1]
    if min(gained, left) < 1:
        return 1.0
    return float(fdtrc(gained, left, (errors[0] / max(errors[1], 1e-12) - 1) * left / gained))
