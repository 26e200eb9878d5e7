"""The trend, the seasons and the groups' levels, as columns that any series may take as parents.

Series that share one of these depend on each other, and only conditioning on it ends that.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, fdtrc

from ...inputs.table import MIN_ROWS, Codes, Floats, Table
from ...inputs.times import Timeline
from ...interop.constraints import Mask
from ...mechanisms.quick import N_UNITS
from .periods import MAX_CLASSES, N_HARMONICS

# Of the tests that say which nodes need a level for each group, time or step of a season.
_LEVEL = 1e-3


class ContextColumn(NamedTuple):
    """One column. `required_by` lists the nodes that the search must fit with it."""

    kind: str  # "trend", "season" or "group"
    values: Floats
    period: float | None = None
    nominal: bool = False
    required_by: tuple[int, ...] = ()


def context_columns(
    table: Table, own_past: Mask, timeline: Timeline, seasons: Mapping[float, Floats], *, fast: bool
) -> list[ContextColumn]:
    """For a table of nodes, sorted by group and time. `seasons` has each period's phases.

    Only the `fast` recipe with its own test takes classes, and surely follows a curve.
    """
    scores, steps = table.ranked().values, timeline.steps - timeline.steps.min()
    # The trend is coded as the phases of half a cycle, so that its two ends may differ.
    clocks = [ContextColumn("trend", (steps + 0.5) / (2 * steps.max() + 2))]
    clocks += [ContextColumn("season", phases, period) for period, phases in seasons.items()]
    columns = list(_group_levels(table, own_past, timeline.series, classes=fast))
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
    table: Table, own_past: Mask, series: Codes, *, classes: bool
) -> Iterator[ContextColumn]:
    """Columns for the groups' effects: labels if groups are few, or else predicted intercepts.

    An intercept that is fitted to a whole short series depends on its future values, which biases
    the lags' coefficients (Nickell 1981). So each node's intercept is predicted from the past only:
    from the group's running means and its first values (as in Wooldridge 2005). All columns enter
    the prediction, since their lags would otherwise be proxies for it (as in Mundlak 1978).
    """
    series = pd.factorize(series)[0]
    if classes and 0 < series.max() < N_UNITS:
        yield ContextColumn("group", series.astype(float), nominal=True)
    elif series.any():
        regressors, effects = _linear_regressors(table), np.flatnonzero(own_past.any(0)).tolist()
        lags = np.hstack([regressors[i] for i in np.flatnonzero(own_past.any(1))])
        latest = np.hstack([regressors[own_past[:, j].argmax()] for j in effects])
        sums, firsts = pd.DataFrame(latest).groupby(series), pd.DataFrame(lags).groupby(series)
        # One pseudo-observation at the overall mean shrinks the running means of few values.
        history = np.c_[sums.cumsum(), firsts.transform("first")] / np.c_[sums.cumcount() + 2]
        for j in (j for j in effects if table.observed[:, j].sum() >= MIN_ROWS):
            for effect in np.where(table.observed[:, [j]], regressors[j], np.nan).T:
                p_value, weights = _f_test(effect, _needed(effect, lags, history), history)
                if p_value < _LEVEL:
                    yield ContextColumn("group", history @ weights, required_by=(j,))


def _needed(effect: Floats, lags: Floats, history: Floats) -> Floats:
    """The lags that backward elimination keeps.

    An intercept that was fitted beside an irrelevant lag would partly cancel that lag, and the
    search would then need the lag as a parent to undo this.
    """
    rows = np.isfinite(effect)
    regressors, kept = np.c_[lags, history, effect][rows], list(range(lags.shape[1]))
    gram, rest = (
        np.cov(regressors.T) + 1e-6 * np.eye(regressors.shape[1]),
        range(len(kept), regressors.shape[1]),
    )
    while kept:
        precision = np.linalg.inv(gram[np.ix_([*kept, *rest], [*kept, *rest])])
        shares = (precision[-1] ** 2 / precision.diagonal() / precision[-1, -1])[: len(kept)]
        if rows.sum() * shares.min() > chdtri(1, _LEVEL):
            break
        del kept[shares.argmin()]
    return lags[:, kept]


def _linear_regressors(table: Table) -> list[Floats]:
    """Each node's normal scores or its commonest classes' indicators, centred and 0 at gaps."""
    regressors = []
    for scores, kind in zip(table.ranked().values.T, table.kinds, strict=True):
        own = scores[:, None]
        if kind.name == "nominal":
            own = own == pd.Series(scores).value_counts().index[:N_UNITS][:-1].to_numpy()
        seen = np.isfinite(scores)
        regressors.append(np.where(seen[:, None], own - own[seen].sum(0) / max(1, seen.sum()), 0))
    return regressors


def _as_classes(clock: ContextColumn, scores: Floats, own_past: Mask) -> Iterator[ContextColumn]:
    """The same context as a categorical column, if a smooth curve misfits some nodes.

    A peak in December needs that, as does a panel's bad year. The quick scores see only a few of a
    column's classes, and could not be relied on to propose it.
    """
    codes, values = pd.factorize(clock.values)
    if N_UNITS < len(values) <= MAX_CLASSES:
        waves, levels = _harmonics(clock), np.eye(len(values))[codes]
        sharp = tuple(
            j
            for j in np.flatnonzero(own_past.any(0)).tolist()
            if _f_test(scores[:, j], np.c_[scores[:, own_past[:, j]], waves], levels)[0] < _LEVEL
        )
        if sharp:
            yield clock._replace(values=codes.astype(float), nominal=True, required_by=sharp)


def _harmonics(clock: ContextColumn) -> Floats:
    """Sines and cosines (n, k), up to the Nyquist frequency."""
    count = min(N_HARMONICS, (clock.period or np.inf) / 2)
    angles = 2 * np.pi * np.outer(clock.values, np.arange(1, int(count) + 1))
    waves = np.c_[np.cos(angles), np.sin(angles)].round(9)
    return waves[:, waves.any(0)]


def _f_test(effect: Floats, given: Floats, added: Floats) -> tuple[float, Floats]:
    """The p-value and the weights of some regressors, on the rows that have no gap."""
    rows = np.isfinite(effect) & np.isfinite(given).all(1)
    errors, ranks, given = [], [], np.c_[given, np.ones(len(given))]
    for regressors in (given[rows], np.c_[given, added][rows]):
        weights, _, rank, _ = np.linalg.lstsq(regressors, effect[rows], rcond=1e-8)
        errors.append(np.square(effect[rows] - regressors @ weights).sum())
        ranks.append(rank)
    gained, left, weights = ranks[1] - ranks[0], rows.sum() - ranks[1], weights[given.shape[1] :]
    if min(gained, left) < 1:
        return 1.0, weights
    ratio = (errors[0] / max(errors[1], 1e-12) - 1) * left / gained
    return float(fdtrc(gained, left, max(0, ratio))), weights
