"""A time series as a table of present and past values, with the knowledge that time gives."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
from numpy.typing import ArrayLike

from ..inputs.frames import as_frame, as_pandas, refuse_shuffled_index
from ..inputs.names import choose_names, quoted, read_columns
from ..inputs.options import check_count
from ..inputs.readers import MAX_COLUMNS
from ..inputs.row_labels import RowLabels, read_labels, split_labels
from ..inputs.stand_ins import StandIns, with_gaps
from ..inputs.table import Codes
from ..inputs.times import Timeline, read_index, read_times, refuse_other_times
from .named_knowledge import named_knowledge

# Four gigabytes of numbers. A table that is too wide for our searches gets far less.
_MAX_CELLS, _MAX_CELLS_IF_WIDE = 500_000_000, 20_000_000
_LAGGED = re.compile(r"(.*)_lag([1-9]\d*)", re.DOTALL)


class LagTable(NamedTuple):
    """The rows that have their whole past, sorted by group and then by time.

    `rows` has each one's position in the data, and `nodes` each name's column and lag.
    """

    table: pd.DataFrame
    timeline: Timeline
    rows: Codes
    nodes: dict[str, tuple[str, int]]
    knowledge: BackgroundKnowledge


def with_lags(
    data: ArrayLike,
    lags: int | Sequence[int],
    *,
    time: RowLabels | None = None,
    groups: RowLabels | None = None,
    stand_ins: StandIns = None,
) -> tuple[pd.DataFrame, BackgroundKnowledge]:
    """Give each row its own recent past, so that a search can tell causes from shared drift.

    Assumes that time moves in even steps, that mechanisms do not change over time, and that
    nothing acts at other lags than these.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per time step.
    lags : int or list of int
        How many steps of the past to add, or which, such as ``[1, 2, 12]``.
    time : array-like of shape (n,), str or int, optional
        Each row's time, or the column that holds them, which is then left out: dates, text that
        spells them, periods or numbers, in any order. By default it is the index. If that holds
        only labels, the rows must be in time order. A step without a row is a hole, which no lag
        crosses. Days of the week that never have a row are no steps, but a holiday is a hole.
    groups : array-like of shape (n,), str or int, optional
        A label per row, or the column that holds them, which is then left out. Each group, such as
        a patient or a site, has its own past. Their rows may be interleaved.
    stand_ins : list or dict, optional
        The values that mean "no value", as in `cafpono_order`. They are gaps in the table.

    Returns
    -------
    table : DataFrame
        The columns, then ``name_lag1`` for each and so on, with their dtypes and the rows' index.
        Rows without their whole past, at the start of a group or after a hole, are left out. The
        rest keep their order if that is the order of time, and are sorted otherwise.
    knowledge : BackgroundKnowledge
        It forbids every edge into a past value. Edges among past values would only repeat the
        present's, confounded by the steps before them. It goes by name, so ``pc`` raises unless
        it gets ``node_names=list(table)`` beside ``table.to_numpy()``.

    Examples
    --------
    >>> table, knowledge = with_lags({"rain": [3, 0, 8], "flow": [10, 14, 11]}, 1)
    >>> table
       rain  flow  rain_lag1  flow_lag1
    1     0    14          3         10
    2     8    11          0         14
    """
    lagged = lag_table(data, lags, time=time, groups=groups, stand_ins=stand_ins)
    in_order = (np.diff(lagged.rows) > 0) | (np.diff(lagged.timeline.series) > 0)
    table = lagged.table.iloc[np.argsort(lagged.rows)] if in_order.all() else lagged.table
    return table, lagged.knowledge


def lag_table(
    data: ArrayLike,
    lags: int | Sequence[int],
    *,
    time: RowLabels | None = None,
    groups: RowLabels | None = None,
    static: Sequence[str | int] = (),
    stand_ins: StandIns = None,
    node_names: Iterable[str] | None = None,
) -> LagTable:
    """As `with_lags`. Static columns get no lags, and only other static columns may cause them."""
    steps_back, frame = read_lags(lags), as_frame(data)
    names = choose_names(frame.columns, node_names)
    fixed = {names[j] for j in read_columns("static", static, names)}
    frame, timeline = read_series(
        data, time=time, groups=groups, stand_ins=stand_ins, node_names=names
    )
    varying = [name for name in frame if name not in fixed]
    if not varying:
        raise ValueError("The data has no column that varies in time, and so none to lag.")
    if len(steps_back) >= np.bincount(timeline.series).max():
        raise ValueError(f"lags={lags} leaves no rows: no group has more rows than that.")
    _refuse_huge(len(frame), frame.shape[1] + len(varying) * len(steps_back), lags)
    earlier = np.array([timeline.earlier(lag) for lag in steps_back])
    rows = np.lexsort((timeline.steps, timeline.series))
    if not (rows := rows[earlier.min(0)[rows] >= 0]).size:
        raise ValueError(
            f"lags={lags} leaves no rows: each has a hole, or the start of its series, in that "
            "past. Use fewer lags, or pass each row's step as time if the holes are none."
        )
    past = [
        frame[varying].iloc[own[rows]].set_axis(frame.index[rows]).add_suffix(f"_lag{lag}")
        for lag, own in zip(steps_back, earlier, strict=True)
    ]
    table = pd.concat([frame.iloc[rows], *past], axis=1)
    if clashes := table.columns[table.columns.duplicated()].tolist():
        raise ValueError(f"The data already has the columns {quoted(clashes)}. Rename them.")
    places = [(name, 0) for name in frame] + [(name, lag) for lag in steps_back for name in varying]
    nodes = dict(zip(table, places, strict=True))
    return LagTable(table, timeline.take(rows), rows, nodes, _knowledge(nodes, fixed))


def read_series(
    data: ArrayLike,
    *,
    time: RowLabels | None = None,
    groups: RowLabels | None = None,
    stand_ins: StandIns = None,
    node_names: Iterable[str] | None = None,
) -> tuple[pd.DataFrame, Timeline]:
    """The measured columns and the timeline of all rows, in the data's order."""
    frame = as_frame(data)
    if not len(frame):
        raise ValueError("The data has no rows.")
    names = choose_names(frame.columns, node_names)
    refuse_shuffled_index(data=data, time=time)
    refuse_shuffled_index(data=data, groups=groups)
    levels = {name for name in frame.index.names if isinstance(name, str)} - set(names)
    time, groups = (
        frame.index.get_level_values(given) if isinstance(given, str) and given in levels else given
        for given in (time, groups)
    )
    measured, (time, groups) = split_labels(data, names, stand_ins, time=time, groups=groups)
    frame = with_gaps(*measured).set_axis(measured.names, axis=1)
    series: Codes = np.zeros(len(frame), dtype=np.int64)
    if groups is not None:
        series = read_labels("groups", groups, len(frame))[0]
    if time is None:
        timeline = read_index(frame.index, series)
        if timeline.stamps.dtype.kind in "iuf":
            refuse_other_times(frame, timeline)
        return frame, timeline
    if np.shape(time := as_pandas(time)) != (len(frame),):
        raise ValueError(f"time must be a column, or one stamp for each of the {len(frame)} rows.")
    return frame, read_times(pd.Index(time), series)


def read_lags(lags: int | Sequence[int]) -> Sequence[int]:
    """The steps back, in increasing order, from their count or a list of them."""
    if isinstance(lags, str) or not isinstance(lags, Iterable):
        return range(1, check_count("lags", lags, 1) + 1)
    if not (listed := sorted({check_count("Each of the lags", lag, 1) for lag in lags})):
        raise ValueError("lags must be a count, or a list of at least one lag.")
    return listed


def lagged_nodes(names: Iterable[str]) -> dict[str, tuple[str, int]]:
    """Each node's column and lag, from names that `with_lags` made. Other names have lag 0."""
    matches = {name: _LAGGED.fullmatch(name) for name in names}
    lagged = {name: (m[1], int(m[2])) for name, m in matches.items() if m and m[1] in matches}
    # A name that has lags of its own is a column, whatever it ends in.
    columns = {column for column, _ in lagged.values()}
    return {name: (name, 0) if name in columns else lagged.get(name, (name, 0)) for name in matches}


def _knowledge(nodes: Mapping[str, tuple[str, int]], static: set[str]) -> BackgroundKnowledge:
    """The tiers are the past, then any static columns, then the present."""
    knowledge = named_knowledge(complete=True)
    past = [name for name, (_, lag) in nodes.items() if lag]
    for name, (_, lag) in nodes.items():
        tier = 0 if lag else 1 + bool(static and name not in static)
        knowledge.add_node_to_tier(GraphNode(name), tier)
    knowledge.forbid_within_tier(0)
    for source, target in product(past, static & nodes.keys()):
        knowledge.add_forbidden_by_node(GraphNode(source), GraphNode(target))
    return knowledge


def _refuse_huge(n_rows: int, width: int, lags: object) -> None:
    if n_rows * width > (_MAX_CELLS if width <= MAX_COLUMNS else _MAX_CELLS_IF_WIDE):
        raise ValueError(
            f"lags={lags} would make {width:,} columns from {n_rows:,} rows, which is too large. A "
            f"search takes at most {MAX_COLUMNS} columns. Use fewer lags, or longer time steps."
        )
