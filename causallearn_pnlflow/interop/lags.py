"""A time series as a table of present and past values, with the knowledge that time gives."""

from numbers import Integral

import numpy as np
import pandas as pd
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
from numpy.typing import ArrayLike

from ..inputs.frames import as_frame, refuse_shuffled_index
from ..inputs.names import choose_names, quoted, read_columns
from ..inputs.options import check_count
from ..inputs.readers import MAX_COLUMNS
from ..inputs.row_labels import read_labels
from ..inputs.stand_ins import StandIns, with_gaps
from .named_knowledge import named_knowledge

# Four gigabytes of numbers. A table that is too wide for our searches gets far less.
_MAX_CELLS, _MAX_CELLS_IF_WIDE = 500_000_000, 20_000_000


def with_lags(
    data: ArrayLike,
    lags: int,
    *,
    groups: ArrayLike | str | int | None = None,
    stand_ins: StandIns = None,
) -> tuple[pd.DataFrame, BackgroundKnowledge]:
    """Give each row its own recent past, so that a search can tell causes from shared drift.

    Assumes that rows are evenly spaced and in time order within each group, that mechanisms do not
    change over time, and that nothing acts after more than `lags` steps.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per time step.
    lags : int
        How many steps of the past to add.
    groups : array-like of shape (n,), str or int, optional
        A label per row, or the column that holds them, which is then left out. Each group, such as
        a patient or a site, has its own past. Their rows may be interleaved.
    stand_ins : list or dict, optional
        The values that mean "no value", as in `cafpono_order`. They are gaps in the table.

    Returns
    -------
    table : DataFrame
        The columns, then ``name_lag1`` for each and so on, with their dtypes and the rows' index.
        The first `lags` rows of each group have no full past, and are left out.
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
    lags, frame = check_count("lags", lags, 1), as_frame(data)
    names = list(choose_names(frame.columns, None))
    nominal = read_columns("groups", [groups], names) if isinstance(groups, str | Integral) else []
    frame = with_gaps(frame, names, stand_ins, nominal).set_axis(names, axis=1)
    if nominal:
        groups = frame.pop(names[nominal[0]])
    refuse_shuffled_index(data=data, groups=groups)
    codes = np.zeros(len(frame)) if groups is None else read_labels("groups", groups, len(frame))[0]
    rows = pd.Series(np.arange(len(frame))).groupby(codes)
    if not (present := np.flatnonzero(rows.cumcount() >= lags)).size:
        raise ValueError(f"lags={lags} leaves no rows: no group has more rows than that.")
    _refuse_huge(len(frame), frame.shape[1], lags)
    steps = [rows.shift(lag).to_numpy()[present].astype(int) for lag in range(1, lags + 1)]
    _refuse_disorder(frame.index, codes)
    past = [
        frame.iloc[earlier].set_axis(frame.index[present]).add_suffix(f"_lag{lag}")
        for lag, earlier in enumerate(steps, 1)
    ]
    table = pd.concat([frame.iloc[present], *past], axis=1)
    if clashes := table.columns[table.columns.duplicated()].tolist():
        raise ValueError(f"The data already has the columns {quoted(clashes)}. Rename them.")
    knowledge = named_knowledge(complete=True)
    for name in table:
        knowledge.add_node_to_tier(GraphNode(name), int(name in frame))
    knowledge.forbid_within_tier(0)
    return table, knowledge


def _refuse_huge(n_rows: int, n_columns: int, lags: int) -> None:
    width = n_columns * (lags + 1)
    if n_rows * width > (_MAX_CELLS if width <= MAX_COLUMNS else _MAX_CELLS_IF_WIDE):
        raise ValueError(
            f"lags={lags} would make {width:,} columns from {n_rows:,} rows, which is too large. A "
            f"search takes at most {MAX_COLUMNS} columns. Use fewer lags, or longer time steps."
        )


def _refuse_disorder(index: pd.Index, codes: np.ndarray) -> None:
    """Only an index of times says what the order should be."""
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        times = pd.Series(index).groupby(codes)
        if (times.shift() >= pd.Series(index)).any():
            raise ValueError(
                "The index's times do not increase. Sort the rows by time, and pass groups if "
                "they hold several series."
            )
