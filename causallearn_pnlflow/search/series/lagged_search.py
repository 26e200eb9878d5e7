"""Causal graphs of time series: a search of present and past values, given their context."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from ...inputs.environments import Environments, Targets, label_column, read_grouped_table
from ...inputs.frames import as_frame
from ...inputs.names import choose_names, quoted, read_columns
from ...inputs.options import RandomState
from ...inputs.row_labels import RowLabels, read_labels, split_labels
from ...inputs.screening import screen_for_search
from ...inputs.stand_ins import StandIns, read_stand_ins
from ...inputs.table import MIN_ROWS, Table
from ...interop.constraints import BackgroundKnowledge, Mask
from ...interop.edge_test_options import read_test_options
from ...interop.lags import LagTable, lag_table, read_lags
from ...paper.settings import PaperRecipe
from ...results.ordered_graph import OrderedGraph
from ...results.series_graph import CONTEXT, SeriesGraph
from ..graph_search import learn_graph
from .context import ContextColumn, context_columns
from .knowledge import node_constraints, own_past_of, with_context
from .periods import read_periods, seasons_of


def cafpono_series(
    data: ArrayLike,
    lags: int | Sequence[int],
    *,
    time: RowLabels | None = None,
    groups: RowLabels | None = None,
    period: float | Sequence[float] | None = None,
    static: Sequence[str | int] = (),
    alpha: float = 0.001,
    indep_test: str | None = "lcit",
    background_knowledge: BackgroundKnowledge | None = None,
    missing: str = "raise",
    stand_ins: StandIns = None,
    hidden: bool = True,
    clusters: RowLabels | None = None,
    environments: RowLabels | None = None,
    targets: Targets | None = None,
    recipe: str | PaperRecipe = "fast",
    node_names: Iterable[str] | None = None,
    show_progress: bool = True,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    device: str | torch.device = "cpu",
    **test_options: object,
) -> SeriesGraph:
    """Learn which time series act on which, and after how many steps.

    Each column's present may depend on any column's past, on other columns' present, and on its
    context: a trend, seasons, and a level in each group. Assumes the mechanisms of
    `cafpono_order`, the same at all times and in all groups, no cycles within one step, and that
    nothing acts at other lags than these.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per time step. At least 30 rows must have their whole past, and the columns with
        their lags may number 500.
    lags : int or list of int
        How many steps of the past may act, or which, such as ``[1, 2, 12]``.
    time, groups
        Each row's time and series, as in `with_lags`. By default the index is the time.
    period : float or list of float, optional
        The lengths of seasons, in steps. ``()`` says that there are none. By default they are the
        day, the week and the year, where the dates span two, and any that the series show.
    static : list of str or int
        Columns that get no lags, and that only other static columns may cause, such as a firm's
        sector or a holiday.
    background_knowledge : BackgroundKnowledge, optional
        By the names of columns, or of nodes such as ``rain_lag1``. What a column may not cause,
        by a rule or by the tiers, its lags may not either. A required edge from a column's name
        is within one step.
    missing : {"raise", "drop"}
        As in `cafpono_order`. A step with no row at all is a hole, and needs no option.
    clusters, environments, targets
        As in `cafpono_order`, with a label for each row of `data`.
    alpha, indep_test, stand_ins, hidden, recipe, node_names
        As in `cafpono_order`.
    show_progress, random_state, n_jobs, device, **test_options
        As in `cafpono_order`.

    Returns
    -------
    SeriesGraph
        A DAG on present and past values, with its `summary` on the columns and its `context`.

    Examples
    --------
    >>> import numpy as np
    >>> rain, noise = np.random.default_rng(0).uniform(-1, 1, (2, 400))
    >>> flow = np.roll(rain, 1) + np.sin(np.arange(400) * np.pi / 6) + noise
    >>> graph = cafpono_series({"rain": rain, "flow": flow}, 1, show_progress=False)
    >>> list(graph.summary().edges(data="lags")), graph.periods
    ([('rain', 'flow', [1])], (12.0,))
    """
    options = read_test_options(cafpono_series, indep_test, test_options)
    periods = None if period is None else read_periods(period)
    lagged, labels, settings = _read_series(
        data, lags, time, groups, static, node_names, stand_ins, clusters, environments
    )
    declared = None if stand_ins is None else ()  # they are gaps by now
    table, grouped = read_grouped_table(
        lagged.table, None, missing, labels["environments"], targets, declared, labels["clusters"]
    )
    grouped = grouped and grouped._replace(column=settings.pop("environments"))
    own_past, constraints = own_past_of(lagged), node_constraints(lagged, background_knowledge)
    _refuse_determined(table, own_past)
    screen_for_search(table)
    present = table.select(np.flatnonzero(own_past.any(0)).tolist())
    seasons = seasons_of(present, lagged.timeline, periods)
    fast = recipe == "fast" and indep_test in ("lcit", None)
    context = context_columns(table, own_past, lagged.timeline, seasons, fast=fast)
    graph = learn_graph(
        *_extended(table, grouped, context),
        None,
        alpha,
        indep_test,
        background_knowledge=with_context(constraints, context, own_past),
        missing=missing,
        hidden=hidden,
        recipe=recipe,
        show_progress=show_progress,
        random_state=random_state,
        n_jobs=n_jobs,
        device=device,
        test_options=options,
        own_past=np.pad(own_past, (0, len(context))),
    )
    on_nodes = _on_nodes(graph, table.names)
    on_nodes._describe(grouped.restored(table) if grouped else table)
    on_nodes.settings |= settings
    # Time forbids every arrow into the past. Those can be most of a file, and say nothing.
    on_nodes.settings["forbidden"] = [
        edge for edge in on_nodes.settings["forbidden"] if not lagged.nodes[edge[1]][1]
    ]
    return SeriesGraph._from_search(on_nodes, lagged.nodes, *_followed(graph, lagged, context))


def _read_series(
    data: ArrayLike,
    lags: int | Sequence[int],
    time: RowLabels | None,
    groups: RowLabels | None,
    static: Sequence[str | int],
    node_names: Iterable[str] | None,
    stand_ins: StandIns,
    clusters: RowLabels | None,
    environments: RowLabels | None,
) -> tuple[LagTable, dict[str, pd.Index | None], dict[str, Any]]:
    """The table of lags, its rows' clusters and environments, and the options to record."""
    frame = as_frame(data)
    names = list(choose_names(frame.columns, node_names))
    fixed = [names[j] for j in read_columns("static", static, names)]
    time, groups = (
        names[read_columns(option, [given], names)[0]] if isinstance(given, Integral) else given
        for option, given in (("time", time), ("groups", groups))
    )
    settings: dict[str, Any] = {
        option: given if isinstance(given, str | None) else True
        for option, given in (("time", time), ("groups", groups))
    }
    rest, given = split_labels(data, names, stand_ins, clusters=clusters, environments=environments)
    # One column may be both the groups and the clusters, say.
    kept = [name for name in names if name in rest.names or name in settings.values()]
    declared = read_stand_ins(stand_ins, names)
    lagged = lag_table(
        frame.iloc[:, [names.index(name) for name in kept]],
        lags,
        time=time,
        groups=groups,
        static=fixed,
        stand_ins=None if stand_ins is None else {name: declared[name] for name in kept},
        node_names=kept,
    )
    if len(lagged.rows) < MIN_ROWS:
        raise ValueError(
            f"With lags={lags}, {len(lagged.rows)} of the {len(frame)} rows have their whole past, "
            f"and at least {MIN_ROWS} are needed."
        )
    labels: dict[str, pd.Index | None] = {"clusters": None, "environments": None}
    for option, own in zip(list(labels), given, strict=True):
        if own is not None:
            codes, distinct = read_labels(option, own, len(frame))
            labels[option] = pd.Index(distinct, tupleize_cols=False)[codes[lagged.rows]]
    if environments is not None:
        settings["environments"] = label_column(data, names, environments)
    lagged = lagged._replace(table=lagged.table.reset_index(drop=True))
    return lagged, labels, settings | {"static": fixed, "lags": list(read_lags(lags))}


def _refuse_determined(table: Table, own_past: Mask) -> None:
    """A column with no noise could not be told from its lag, as the cause of anything."""
    names = []
    for lag, j in np.argwhere(own_past).tolist():
        before, now = table.levels[[lag, j]][:, table.complete_rows([lag, j])]
        n_before, n_pairs = len(set(before)), len(set(zip(before, now, strict=True)))
        if len(set(now)) > 1 and n_pairs == n_before <= len(now) / 2:
            names.append(table.names[j])
    if names:
        raise ValueError(
            f"In {quoted(dict.fromkeys(names))}, each value follows exactly from an earlier one, "
            "as the month or a firm's sector does. Name such columns in static, or drop them."
        )


def _extended(
    table: Table, grouped: Environments | None, context: Sequence[ContextColumn]
) -> tuple[Table, Environments | None]:
    """With the context's columns last, under names that no node has."""
    d, stem = len(table.names), max(table.names, key=len)
    for k, own in enumerate(context):
        table = table.extended(own.values[:, None], f"{stem} ({own.kind} {k})")
        grouped = grouped.with_free_column() if grouped else None
    # Otherwise a season of few steps would be tried as an effect, to see if its order matters.
    types = (*table.types[:d], *(own._replace(ordered=True) for own in table.types[d:]))
    nominal = [d + k for k, own in enumerate(context) if own.nominal]
    return replace(table, types=types).with_nominal(nominal), grouped


def _on_nodes(graph: OrderedGraph, names: Sequence[str]) -> OrderedGraph:
    """The graph on its first nodes."""
    d, evidence = len(names), graph._arguments()
    evidence |= {key: own[:d, :d] for key, own in evidence.items() if isinstance(own, np.ndarray)}
    evidence |= {
        "names": names,
        "order": [name for name in graph.order if name in names],
        "noise_p_values": {name: evidence["noise_p_values"][name] for name in names},
    }
    if shifts := evidence["shifts"]:
        evidence["shifts"] = shifts[0], shifts[1][:, :d]
    smaller = OrderedGraph(**evidence, hidden_causes=list(graph._hidden.values()))
    smaller.settings = graph.settings | {
        rule: [edge for edge in graph.settings[rule] if set(edge) <= set(names)]
        for rule in ("forbidden", "required")
    }
    return smaller


def _followed(
    graph: OrderedGraph, lagged: LagTable, context: Sequence[ContextColumn]
) -> tuple[pd.DataFrame, list[float]]:
    """Which columns follow each kind of context, and the periods that any of them follows."""
    d, columns = len(lagged.nodes), [name for name, (_, lag) in lagged.nodes.items() if not lag]
    arrows = graph.to_numpy()[d:, : len(columns)] > 0
    if graph.alpha is not None:
        # A node that had to be fitted with a season may only inherit it from its parents.
        arrows &= graph.p_values[d:, : len(columns)] <= graph.alpha
    elif graph.probabilities is not None:
        arrows &= graph.probabilities[d:, : len(columns)] > 0.5
    followers = {kind: arrows[[own.kind == kind for own in context]].any(0) for kind in CONTEXT}
    taken = {own.period for own, row in zip(context, arrows, strict=True) if row.any()}
    return pd.DataFrame(followers, columns), sorted(filter(None, taken))
