"""Place a lagged table's columns in time, and add the context that they follow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from ..inputs.clusters import MIN_CLUSTERS, with_clusters
from ..inputs.names import quoted
from ..inputs.table import MIN_ROWS, Codes, Table
from ..mechanisms.quick import N_UNITS
from ..results.labels import plain_label
from ..results.series_graph import SeriesGraph
from ..search.series.periods import MAX_CLASSES
from .calendars import Calendar
from .context import Context
from .pooling import MIN_POOLED
from .series_rows import Rows
from .unrolled import Node

# In a table of lags, at least this share of the rows have a past that is another row's present.
# A survey's two waves may be named as lags are, but do not pass this.
_LEAST_LINKED = 0.25


class TimeLayout(NamedTuple):
    """A table whose last columns are the context, and each column's place in time."""

    table: Table
    nodes: list[Node]
    static: list[int]
    context: Context
    edges: np.ndarray  # (d, d), from the context to the columns that follow it

    @property
    def allowed(self) -> np.ndarray:
        """The edges (d, d) that time allows."""
        static = np.isin(range(len(self.nodes)), self.static)
        return np.array([not lag for _, lag in self.nodes]) & (static[:, None] | ~static)


def laid_out(
    table: Table, dag: np.ndarray, places: Mapping[str, tuple[str, int]], rows: Rows, graph: object
) -> TimeLayout | None:
    """None unless the table holds time series, and all of the graph's edges end in the present."""
    nodes = [(table.names.index(places[name][0]), places[name][1]) for name in table.names]
    past, declared = [j for j, (_, lag) in enumerate(nodes) if lag], isinstance(graph, SeriesGraph)
    if declared and (caused := [table.names[j] for j in past if dag[:, j].any()]):
        raise ValueError(
            f"The graph has edges into the past: {quoted(caused)}. Each earlier step repeats the "
            "present's edges, so give those alone."
        )
    if not past or dag[:, past].any():
        return None
    table = _with_shared_labels(table, nodes)
    later, earlier = _continuations(table, nodes)
    if not declared and len(later) < _LEAST_LINKED * len(table.values):
        return None
    varying = {column for column, lag in nodes if lag}
    static = [j for j, (column, _) in enumerate(nodes) if column not in varying]
    # A holiday has no lags either, but it changes from step to step.
    if rows.groups:
        changes = pd.DataFrame(table.values).groupby(rows.groups[0]).diff().to_numpy()
    else:
        changes = (table.values[later] - table.values[earlier])[earlier >= 0]
    static = [j for j in static if len(changes) and not np.nan_to_num(changes[:, j]).any()]
    arrows = nx.DiGraph(dag)
    static = [j for j in static if nx.ancestors(arrows, j) <= set(static)]
    layout = TimeLayout(table, nodes, static, Context(), np.zeros_like(dag))
    if rows.timeline:
        calendar = Calendar.of(rows.timeline)
        last = float(calendar.positions(rows.timeline.stamps).max())
        layout = layout._replace(context=Context(calendar=calendar, last=last))
    return _with_context(layout, dag, rows, graph) if isinstance(graph, SeriesGraph) else layout


def _with_shared_labels(table: Table, nodes: Sequence[Node]) -> Table:
    """Labels are numbered as they appear, so a column and its lag may number them differently."""
    values = table.values.copy()
    for j, (column, lag) in enumerate(nodes):
        if lag and (labels := table.types[j].labels):
            numbers = {label: k for k, label in enumerate(table.types[column].labels or ())}
            recoded = np.array([numbers.get(label, np.nan) for label in labels] + [np.nan])
            values[:, j] = recoded[np.nan_to_num(values[:, j], nan=-1).astype(int)]
    return replace(table, values=values, types=tuple(table.types[column] for column, _ in nodes))


def _continuations(table: Table, nodes: Sequence[Node]) -> tuple[Codes, Codes]:
    """The rows whose past is some row's present, and that row, or -1 if several would do."""
    least = min(lag for _, lag in nodes if lag)
    past = [j for j, (_, lag) in enumerate(nodes) if lag == least]
    before, now = (
        hash_pandas_object(pd.DataFrame(table.values[:, own]), index=False)
        for own in (past, [nodes[j][0] for j in past])
    )
    later, sources = np.flatnonzero(before.isin(now)), now.drop_duplicates(keep=False)
    return later, np.r_[sources.index, -1][pd.Index(sources).get_indexer(before.iloc[later])]


def _with_context(
    layout: TimeLayout, dag: np.ndarray, rows: Rows, graph: SeriesGraph
) -> TimeLayout:
    table, nodes, static, context, _ = layout
    time, groups = (graph.settings.get(option) for option in ("time", "groups"))
    context = context._replace(time=time, groups=groups if isinstance(groups, str) else None)
    follow = {
        kind: [j for j, name in enumerate(table.names) if own.get(name, False)]
        for kind, own in graph.context.items()
    }
    added: list[_Parent] = []
    if rows.groups and follow["group"]:
        context, added = _group_parents(
            layout._replace(context=context), dag, rows, follow["group"]
        )
    static = [*static, *range(len(nodes), len(nodes) + len(added))]
    if rows.timeline and context.calendar:
        positions = context.calendar.positions(rows.timeline.stamps)
        periods = graph.periods if follow["season"] else ()
        seasons = [(period, _has_classes(positions, period)) for period in periods]
        # Two steps would be two classes, with none to follow them.
        context = context._replace(trend=bool(follow["trend"]) and context.last > 1)
        for values in context.of_time(positions):
            added.append(_Parent("trend", values, False, follow["trend"]))
        for period, as_classes in seasons:
            for values in Context(seasons=[(period, as_classes)]).of_time(positions):
                added.append(_Parent(f"season of {period:g}", values, as_classes, follow["season"]))
        context = context._replace(seasons=seasons)
    d = len(nodes)
    edges = np.zeros((d + len(added),) * 2, dtype=bool)
    for j, own in enumerate(added, d):
        table = table.extended(own.values[:, None], f"({own.name})").with_nominal([j] * own.nominal)
        edges[j, own.children] = True
    if rows.groups and table.clusters is None and len(set(rows.groups[0])) >= MIN_CLUSTERS:
        table = with_clusters(table, rows.groups[0])
    return TimeLayout(table, nodes + [(j, 0) for j in range(d, len(edges))], static, context, edges)


class _Parent(NamedTuple):
    name: str
    values: np.ndarray
    nominal: bool
    children: list[int]


def _group_parents(
    layout: TimeLayout, dag: np.ndarray, rows: Rows, followers: list[int]
) -> tuple[Context, list[_Parent]]:
    """Among many groups, a column takes its own mean so far, and each parent's.

    Together they give what the parents have left unexplained, which is the group's level (as in
    Everaert 2013). A parent's mean is delayed by its lag. Otherwise it would hold values that have
    yet to act, and the lag would be credited with offsetting them.
    """
    assert rows.groups
    table, nodes, _, context, _ = layout
    codes, labels = rows.groups
    series, seen = pd.factorize(codes)
    if len(seen) <= N_UNITS:
        context = context._replace(labels=[plain_label(labels[k]) for k in seen])
        return context, [_Parent("group", series.astype(float), True, followers)]
    by_lag = sorted(enumerate(nodes), key=lambda node: -node[1][1])
    latest = {column: j for j, (column, lag) in by_lag if lag}
    children: dict[Node, list[int]] = {}
    for j in followers:
        for column, lag in (nodes[i] for i in [j, *np.flatnonzero(dag[:, j])]):
            if column in latest and table.kinds[column].name != "nominal":
                children.setdefault((column, lag), []).append(j)
    levels = [(j, lag, float(np.nanmean(table.values[:, j]))) for j, lag in sorted(children)]
    context = context._replace(levels=levels)
    order = np.argsort(rows.timeline.steps if rows.timeline else series, kind="stable")
    values = table.values[order][:, [latest[j] for j, *_ in levels]]
    means = context.of_levels(series[order], values)
    # In a group's first row the means are the lags themselves, so it cannot tell them from a level.
    first = ~pd.Series(series[order]).duplicated().to_numpy()
    if levels and (count := int((~first).sum())) < MIN_ROWS:
        raise ValueError(
            f"The graph's columns follow their group, but only {count} rows have both their lags "
            f"and an earlier such row to show the group's level. At least {MIN_ROWS} are needed."
        )
    means[:, first] = np.nan
    names = (f"level of {table.names[j]}" + f" at lag {lag}" * bool(lag) for j, lag, _ in levels)
    return context, [
        _Parent(name, own[order.argsort()], False, children[j, lag])
        for name, (j, lag, _), own in zip(names, levels, means, strict=True)
    ]


def _has_classes(positions: np.ndarray, period: float) -> bool:
    """Whether each step of a season was seen often enough to have a level of its own."""
    if period % 1 or period > MAX_CLASSES:
        return False
    counts = np.bincount((np.unique(positions) % period).astype(int), minlength=int(period))
    return bool(counts.min() >= MIN_POOLED)
