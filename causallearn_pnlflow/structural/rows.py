"""The rows and interventions that users pass to a model."""

from collections.abc import Mapping, Sequence, Sized

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..inputs.frames import as_frame, as_pandas, refuse_shuffled_index
from ..inputs.names import choose_names, quoted, read_columns
from ..inputs.options import check_count
from ..inputs.table import Floats
from .variables import Variable

Intervention = Mapping[str | int, object]

# Drawing takes about 30 bytes a cell.
_MAX_CELLS = 10**8
# Each value of a treatment costs a simulation of every refit.
_MAX_VALUES = 10_000


def check_sample_size(n_rows: object, n_columns: int) -> int:
    """A number of rows that can be drawn without exhausting the memory."""
    count = check_count("n", n_rows, 1)
    if count * n_columns >= _MAX_CELLS:
        raise ValueError(
            f"{count:,} rows of {n_columns} columns are too many to draw at once: the limit is "
            f"{(_MAX_CELLS - 1) // n_columns:,}. Draw them in parts, changing random_state."
        )
    return count


def read_rows(rows: ArrayLike, variables: Sequence[Variable]) -> tuple[pd.DataFrame, list[int]]:
    """A table or one row as a frame, and the position of each variable among its columns."""
    one_row = isinstance(rows, Mapping) and not any(
        all(own.holds_several(cell) for own in variables) for cell in rows.values()
    )
    if isinstance(rows, pd.Series):
        frame = rows.to_frame().T.infer_objects()
    else:
        frame = pd.DataFrame([rows]) if one_row else as_frame(rows)
    # A model from an earlier release may have spaces around its names.
    names, found = [own.name.strip() for own in variables], choose_names(frame.columns, None)
    if frame.columns.equals(pd.RangeIndex(len(names))):
        return frame.set_axis([own.name for own in variables], axis=1), list(range(len(names)))
    if absent := [name for name in names if name not in found]:
        raise ValueError(f"rows lacks the columns {quoted(absent)}. Use NaN for what is unknown.")
    return frame, [found.index(name) for name in names]


def encoded_rows(
    frame: pd.DataFrame, places: Sequence[int], variables: Sequence[Variable]
) -> Floats:
    """Shape (variables, n)."""
    columns = zip(variables, places, strict=True)
    return np.array([own.encoded(frame.iloc[:, place]) for own, place in columns])


def read_intervention(
    do: Intervention | None, variables: Sequence[Variable], rows: pd.DataFrame
) -> dict[int, Floats]:
    """For each column that is set, its value in each row."""
    if not isinstance(do, Mapping | None):
        raise TypeError(f"do must map columns to values, as in {{'dose': 2}}, not {do!r}.")
    do, found = do or {}, {}
    for j, value in zip(
        read_columns("do", list(do), [v.name for v in variables]), do.values(), strict=True
    ):
        refuse_shuffled_index(rows=rows, do=value)
        values = read_values("do", value, variables[j], max(len(rows), _MAX_VALUES))
        if len(values) not in (1, len(rows)):
            raise ValueError(
                f"do has {len(values)} values of {variables[j].name!r}. Give one, or one for each "
                f"of the {len(rows)} rows."
            )
        found[j] = np.broadcast_to(values, len(rows))
    return found


def read_values(
    option: str, values: object, variable: Variable, limit: int = _MAX_VALUES
) -> Floats:
    """One value of a column, or several."""
    variable.refuse_counter()
    if pd.api.types.is_list_like(values) and isinstance(values, Sized) and len(values) > limit:
        raise ValueError(
            f"{option} has {len(values):,} values of {variable.name!r}. Give at most {limit:,}."
        )
    values = as_pandas(values)  # type: ignore[arg-type]
    column = pd.Series(values if variable.holds_several(values) else [values])
    if column.empty or column.isna().any():
        raise ValueError(f"{option} needs values of {variable.name!r}, and no gaps.")
    encoded = variable.encoded(column)
    if not variable.codings and (encoded != variable.low).any():
        raise ValueError(f"{variable.name!r} never varied, so the data cannot say what it does.")
    return encoded
