"""The door: arrays or frames become checked, named columns."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .column_types import encode
from .frames import as_frame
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
    check_shape(*frame.shape)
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
    # Each column is contiguous, since nearly all work goes a column at a time.
    values = np.array([values for values, _ in columns]).T
    _refuse_cells(np.isinf(values), names, "Infinite values (inf)", "Drop or replace them.")
    return Table(values, names, tuple(declared for _, declared in columns)).with_nominal(classes)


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


def check_shape(n_rows: int, n_columns: int) -> None:
    """Raise if there are too few rows, or no columns or too many."""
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
