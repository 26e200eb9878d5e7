"""Read the rows for a lagged graph: their lags, their times and their groups."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs.names import quoted
from ..inputs.row_labels import read_labels
from ..inputs.stamps import look_like_times
from ..inputs.table import Codes
from ..inputs.times import Timeline, read_index, read_times
from ..interop.lags import lag_table
from ..results.series_graph import SeriesGraph
from .calendars import with_true_stamps

# Each column's stand-ins.
Declared = dict[str, Any]


class Rows(NamedTuple):
    """The nodes' columns, and what is known of each row."""

    frame: pd.DataFrame
    stand_ins: Declared | None
    clusters: Codes | None
    timeline: Timeline | None = None
    groups: tuple[Codes, list[Hashable]] | None = None
    sources: Codes | slice = slice(None)  # the rows' positions in the user's table


def series_rows(
    frame: pd.DataFrame, graph: SeriesGraph, stand_ins: Declared | None, clusters: Codes | None
) -> Rows:
    """From the series that the graph was found in, or from their lagged table."""
    time, groups = (labels_of(frame, graph.settings.get(own)) for own in ("time", "groups"))
    lagged = [name for name, (_, lag) in graph.lagged_nodes.items() if lag]
    is_table, follows = bool(set(lagged) & set(frame)), graph.context.any()
    wanted = {"time": follows["trend"] or follows["season"], "groups": follows["group"]}
    if groups is None and (follows["group"] or graph.settings.get("groups")):
        groups = clusters
    if groups is None and follows["group"]:
        raise ValueError(
            "The graph's columns follow their group, but the data does not say each row's. Pass "
            "the series with the column that cafpono_series had as groups, or give it as clusters."
        )
    if time is None and any(map(look_like_times, _levels(frame.index))):
        wanted["time"] = False
    for option, found in (("time", time), ("groups", groups)):
        given = graph.settings.get(option)
        if found is None and given is not None and (wanted[option] or not is_table):
            if not isinstance(given, str):
                raise ValueError(
                    f"cafpono_series was given a label for each row as {option}, and a graph does "
                    "not keep those. Put them in a column, and search again with its name."
                )
            raise ValueError(
                f"The graph was found with {option}={given!r}, which the data lacks. Pass the "
                f"series as cafpono_series had them, with the {option} in a named column."
            )
    coded = None if groups is None else read_labels("groups", groups, len(frame))
    if is_table:
        timed = follows["trend"] or follows["season"]
        timeline = stamped(frame.index if time is None else time, required=timed)
        return Rows(frame, stand_ins, clusters, timeline, coded)
    columns = [name for name, (_, lag) in graph.lagged_nodes.items() if not lag]
    if absent := [name for name in columns if name not in frame]:
        raise ValueError(f"The graph has columns that the data lacks: {quoted(absent)}.")
    table, timeline, rows, *_ = lag_table(
        frame[columns],
        sorted({graph.lagged_nodes[name][1] for name in lagged}),
        time=time,
        groups=groups,
        static=_declared_static(graph),
        stand_ins={name: stand_ins[name] for name in columns} if stand_ins else None,
    )
    return Rows(
        table,
        None if stand_ins is None else dict.fromkeys(table, ()),
        None if clusters is None else clusters[rows],
        with_true_stamps(timeline),
        coded and (coded[0][rows], coded[1]),
        rows,
    )


def labels_of(frame: pd.DataFrame, name: object) -> pd.Index | None:
    """The column or the level of the index that has a name, if there is one."""
    if isinstance(name, str) and name in frame:
        return pd.Index(frame[name])
    named = isinstance(name, str) and name in frame.index.names
    return frame.index.get_level_values(name) if named else None


def stamped(index: pd.Index, *, required: bool) -> Timeline | None:
    """The times of rows whose groups are unknown, so that stamps may repeat."""
    dated = [own for own in _levels(index) if look_like_times(own)]
    if not dated and not required:
        return None
    codes, distinct = (dated or _levels(index))[-1].factorize(use_na_sentinel=False)
    read = read_index if distinct.name is None and not dated else read_times
    try:
        return read(distinct, np.zeros(len(distinct), dtype=np.int64)).take(codes)
    except ValueError:
        # A model that does not follow the time can do without it.
        if required:
            raise
        return None


def _levels(index: pd.Index) -> list[pd.Index]:
    return [index.get_level_values(k) for k in range(index.nlevels)]


def _declared_static(graph: SeriesGraph) -> list[str]:
    varying = {column for column, lag in graph.lagged_nodes.values() if lag}
    return [name for name, (column, _) in graph.lagged_nodes.items() if column not in varying]
