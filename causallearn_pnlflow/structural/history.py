"""Read the recent past that a forecast starts from."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..inputs.clocks import intervals
from ..inputs.frames import as_frame
from ..inputs.names import choose_names, quoted
from ..inputs.row_labels import read_labels
from ..inputs.stamps import look_like_times
from ..inputs.stand_ins import StandIns
from ..inputs.table import Codes, Floats
from ..inputs.times import Timeline, read_index
from ..interop.lags import lagged_nodes, read_series
from ..results.labels import plain_label
from .calendars import with_true_stamps
from .context import Context
from .paths import Start
from .series_rows import labels_of, stamped
from .stand_ins import rows_with_gaps
from .system import System
from .unrolled import Dynamics, Node

_AS_INDEX = "as in history.set_index(['firm', 'date'])"


class History(NamedTuple):
    """Where each series stands, and the rows of its forecast."""

    start: Start
    index: pd.Index


def read_history(
    history: ArrayLike,
    system: System,
    dynamics: Dynamics,
    needed: Sequence[Node],
    n_steps: int,
    stand_ins: StandIns,
) -> History:
    """Each series goes on from its own latest row."""
    frame, context, present = as_frame(history), dynamics.context, dynamics.present
    frame = frame.set_axis(choose_names(frame.columns, None), axis=1)
    names = [system.variables[j].name for j in present]
    if absent := [name for name in names if name not in frame]:
        raise ValueError(f"history lacks the columns {quoted(absent)}.")
    groups, timeline = _times(frame, names, context)
    series, steps = timeline.series, timeline.steps
    labels = [None] if groups is None else read_labels("groups", groups, len(frame))[1]
    values = np.full((len(dynamics.nodes), len(frame)), np.nan)
    places = [frame.columns.get_loc(name) for name in names]
    values[present] = rows_with_gaps(frame, places, system, stand_ins, present)[1]
    order = np.lexsort((steps, series))
    if context.labels:
        values[dynamics.n_shown] = group_codes(context, labels, required=True)[series]
    elif context.levels:
        latest = values[[j for j, *_ in context.levels]].T[order]
        values[dynamics.n_shown : dynamics.n_untimed, order] = context.of_levels(
            series[order], latest
        )
    ends, start = order[np.r_[np.diff(series[order]) > 0, True]], {}
    for j, lag in needed:
        rows = timeline.earlier(lag)[ends]
        start[j, lag] = np.where(rows >= 0, values[j, rows], np.nan)
        if (unknown := np.flatnonzero(np.isnan(start[j, lag]))).size:
            where = "" if groups is None else f" of group {labels[unknown[0]]!r}"
            when = f"{lag} step{'s' * (lag > 1)} before" if lag else "at"
            raise ValueError(
                f"The forecast needs {system.variables[j].name!r} {when} the last row{where}, "
                f"{timeline.stamps[ends[unknown[0]]]}, but history has no value there. Give its "
                f"last {1 + max(lag for _, lag in needed)} steps without holes or gaps."
            )
    positions = _positions(timeline, context)
    if context.calendar and context.calendar.reads(timeline.stamps):
        # A short history may not show its step.
        timeline = timeline._replace(step=context.calendar.step)
    first, *others = (timeline.take(ends[[k]]).ahead(n_steps).stamps for k in range(len(ends)))
    index = first.append(others)
    if groups is not None:
        outer = pd.Index(labels, tupleize_cols=False, name=groups.name).repeat(n_steps)
        index = pd.MultiIndex.from_arrays([outer, index])
    return History(Start(start, positions[ends]), index)


def group_codes(context: Context, labels: Sequence[Hashable], *, required: bool) -> Floats:
    """Each group's class, or NaN if the model does not know it."""
    classes = {label: k for k, label in enumerate(context.labels)}
    unknown = [label for label in labels if plain_label(label) not in classes]
    if required and unknown:
        fault = "names no group" if unknown == [None] else f"has the groups {quoted(unknown)}"
        raise ValueError(
            f"history {fault}, but the model has a level for each of {quoted(context.labels)}. "
            f"Give one of those for each row, in the column {context.groups!r} or in the index."
        )
    return np.array([classes.get(plain_label(label), np.nan) for label in labels])


def _times(
    frame: pd.DataFrame, names: Sequence[str], context: Context
) -> tuple[pd.Index | None, Timeline]:
    """Times and groups are where the search had them, or else in the index."""
    time, groups = labels_of(frame, context.time), labels_of(frame, context.groups)
    index = frame.index
    if index.nlevels > 1:
        level = _time_level(index, context)
        time = index.get_level_values(level) if time is None else time
        groups = index.droplevel(level).to_flat_index() if groups is None else groups
    if time is None and not look_like_times(index):
        others = {column for column, _ in lagged_nodes(frame).values()} - {*names, context.groups}
        if others and not (context.groups or (context.calendar and index.name)):
            raise ValueError(
                f"history has no times in its index, and its columns {quoted(sorted(others))} "
                f"could hold times or groups. Drop them, or make them the index, {_AS_INDEX}."
            )
        if context.time and context.timed:
            raise ValueError(f"history lacks the column {context.time!r}, which holds the times.")
    if groups is None and (index if time is None else time).has_duplicates:
        raise ValueError(
            f"history repeats a time. If it holds several series, name their groups, {_AS_INDEX}."
        )
    timeline = read_series(frame[names], time=time, groups=groups, stand_ins=())[1]
    return groups, with_true_stamps(timeline)


def _time_level(index: pd.MultiIndex, context: Context) -> int:
    """The level that holds dates or is named for the time, or else the last that is no group."""
    levels = range(index.nlevels)
    dated = [k for k in levels if look_like_times(index.get_level_values(k))]
    name = context.time or read_index(index, np.arange(len(index))).stamps.name
    named = [k for k in levels if name is not None and index.names[k] == name]
    rest = [k for k in levels if context.groups is None or index.names[k] != context.groups]
    return (named or dated or rest)[-1]


def _positions(timeline: Timeline, context: Context) -> Floats:
    """On the model's calendar, whose step the history must share."""
    calendar, series = context.calendar, timeline.series
    if not calendar or not calendar.reads(timeline.stamps):
        if calendar and context.timed:
            raise ValueError(
                f"The model follows a trend or a season, so history needs {calendar.stamps} as its "
                "times, as the data had."
            )
        return np.zeros(len(series))
    positions = calendar.positions(timeline.stamps)
    theirs, ours = (_usual_interval(own, series) for own in (timeline.steps, positions))
    if theirs != ours:
        raise ValueError(
            "history's rows are not one step apart, as the model counts steps. Its step is "
            f"{calendar.step}, and history's is {timeline.step}."
        )
    if context.timed and calendar.stamps == "numbers" and timeline.stamps.name is None:
        # An array's last rows are numbered from 0, and one group's numbers follow the others'.
        restarted = positions.min() <= 0 and positions.max() < context.last
        if restarted or (context.groups and positions.min() > context.last):
            raise ValueError(
                "The model follows a trend or a season, but history's row numbers may not be its "
                "times. Pass the whole series, or number its steps as the data's were and name the "
                "index, as in history.rename_axis('step')."
            )
    return positions


def _usual_interval(steps: np.ndarray, series: Codes) -> float:
    gaps = intervals(steps, series)
    return float(np.quantile(gaps, 0.25, method="higher")) if len(gaps) else 1.0


def in_context(
    frame: pd.DataFrame, values: Floats, dynamics: Dynamics
) -> tuple[Floats, Floats | None]:
    """Rows of a lagged table with their context, and their positions. What they lack is a gap."""
    context, positions = dynamics.context, None
    values = np.pad(
        values, [(0, len(dynamics.nodes) - len(values)), (0, 0)], constant_values=np.nan
    )
    if context.labels and (groups := labels_of(frame, context.groups)) is not None:
        values[dynamics.n_shown] = group_codes(context, groups.tolist(), required=False)
    if context.timed and context.calendar and len(frame):
        stamps = labels_of(frame, context.time)
        if stamps is None and not (context.time or context.groups) and frame.index.nlevels == 1:
            stamps = frame.index
        timeline = stamped(frame.index if stamps is None else stamps, required=False)
        if timeline:
            stamps = timeline.stamps
        readable = timeline or (stamps is not None and stamps.dtype.kind in "iuf")
        if readable and context.calendar.reads(stamps):
            positions = context.calendar.positions(stamps)
            values[dynamics.n_untimed :] = context.of_time(positions)
    return values, positions
