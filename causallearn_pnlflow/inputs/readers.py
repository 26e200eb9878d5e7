"""The door: arrays or frames become checked, named columns."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .column_types import encode
from .counters import IF_NO_COUNTER, row_counters
from .frames import as_frame, side_by_side
from .labels import refuse_lookalikes
from .names import choose_names, quoted, read_columns
from .options import check_choice
from .stand_ins import StandIns, with_gaps
from .table import MIN_ROWS, Table

MAX_COLUMNS = 500
_MAX_FAULTS_SHOWN = 10


def read_table(
    data: ArrayLike,
    node_names: Iterable[str] | None = None,
    missing: str = "raise",
    stand_ins: StandIns = None,
    nominal: Sequence[int | str] = (),
) -> Table:
    """Convert and check a table with a row per observation. With "drop", it may have gaps."""
    check_choice("missing", missing, ("raise", "drop"))
    frame = as_frame(data)
    _check_shape(*frame.shape)
    table = read_cells(frame, node_names, stand_ins, nominal)
    if missing == "raise":
        note = "Stand-ins count as gaps. " if stand_ins is not None else ""
        refuse_gaps(
            table, f"{note}Pass missing='drop' to use the rows that each step can, or fill them."
        )
    return table


def read_cells(
    frame: pd.DataFrame,
    node_names: Iterable[str] | None = None,
    stand_ins: StandIns = None,
    nominal: Sequence[int | str] = (),
) -> Table:
    """Convert and check a frame's names and values, whatever its size and its gaps."""
    names, columns, faults = choose_names(frame.columns, node_names), [], []
    classes = read_columns("nominal", nominal, names)
    frame = with_gaps(frame, names, stand_ins, classes)
    for name, (_, column) in zip(names, frame.items(), strict=True):
        try:
            columns.append(encode(column))
        except TypeError as fault:
            faults.append(f"Column {name!r} {fault}.")
    if faults:
        raise TypeError("\n".join(faults[:_MAX_FAULTS_SHOWN]))
    for name, (_, own) in zip(names, columns, strict=True):
        if own.labels and own.categories is None:
            refuse_lookalikes(repr(name), own.labels)
    values = np.column_stack([values for values, _ in columns])
    _refuse_cells(np.isinf(values), names, "Infinite values (inf)", "Drop or replace them.")
    return Table(values, names, tuple(declared for _, declared in columns)).with_nominal(classes)


def read_pair(
    x: ArrayLike,
    y: ArrayLike | None,
    node_names: Iterable[str] | None,
    missing: str = "raise",
    stand_ins: StandIns = None,
    labelled: Callable[[Table], Table] = lambda table: table,
) -> Table:
    """Convert and check two columns, or one two-column table. Rows with a gap are left out.

    `labelled` adds what is known of the rows, while they are all still there.
    """
    frame = as_frame(x) if y is None else side_by_side(x, y)
    _check_shape(*frame.shape)
    if frame.shape[1] != 2:
        raise ValueError(
            f"A pair needs exactly 2 columns, not {frame.shape[1]}. Pass x and y, or one "
            "two-column table; cafpono_order takes wider tables."
        )
    table = labelled(read_table(frame, node_names, missing, stand_ins))
    table = table.on(table.complete_rows([0, 1]))
    refuse_few_rows(table)
    if constant := constant_names(table):
        raise ValueError(f"A constant column has no cause or effect to find: {quoted(constant)}.")
    if counters := [table.names[j] for j in row_counters(table)]:
        raise ValueError(
            f"{quoted(counters)} counts the rows, so it has no cause or effect to find. "
            + IF_NO_COUNTER
        )
    return table


def refuse_gaps(table: Table, way_out: str = "Drop those rows or fill them in.") -> None:
    """Raise if any value is missing."""
    _refuse_cells(~table.observed, table.names, "Missing values (NaN)", way_out)


def refuse_few_rows(complete: Table) -> None:
    """Raise if dropping the rows with gaps has left too few."""
    if len(complete.values) < MIN_ROWS:
        raise ValueError(
            f"Only {len(complete.values)} rows are complete in {quoted(complete.names)}; at least "
            f"{MIN_ROWS} are needed."
        )


def refuse_labels(table: Table, user: str, way_out: str) -> None:
    """Raise if a column has several unordered labels, whose numbers would mean nothing."""
    columns = zip(table.names, table.kinds, strict=True)
    if named := [name for name, kind in columns if kind.name == "nominal"]:
        raise TypeError(
            f"{user} cannot use the categories in {quoted(named)}. {way_out} If they are "
            "quantities or ranks, pass them as numbers or as an ordered Categorical."
        )


def _check_shape(n_rows: int, n_columns: int) -> None:
    if n_rows >= MIN_ROWS and 0 < n_columns <= MAX_COLUMNS:
        return
    fits_transposed = n_columns >= MIN_ROWS and 0 < n_rows <= MAX_COLUMNS
    raise ValueError(
        f"The data has {n_rows} rows and {n_columns} columns; at least {MIN_ROWS} rows and "
        f"1 to {MAX_COLUMNS} columns are needed."
        + (" Rows are observations: is it transposed?" if fits_transposed else "")
    )


def _refuse_cells(bad: NDArray[np.bool_], names: Sequence[str], fault: str, way_out: str) -> None:
    counts = zip(names, bad.sum(axis=0), strict=True)
    if places := [f"{name!r} ({count} of {len(bad)} rows)" for name, count in counts if count]:
        raise ValueError(f"{fault} in {', '.join(places)}. {way_out}")


def constant_names(table: Table) -> list[str]:
    """The columns that have one value, or too few values to learn from."""
    varying = table.varying_columns()
    return [name for j, name in enumerate(table.names) if j not in varying]
