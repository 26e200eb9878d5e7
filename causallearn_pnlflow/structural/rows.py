"""The rows and interventions that users pass to a model."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..inputs.frames import as_frame, as_pandas, refuse_shuffled_index
from ..inputs.names import choose_names, quoted, read_columns
from ..inputs.table import Floats
from .variables import Variable

Intervention = Mapping[str | int, object]


def read_rows(rows: ArrayLike, variables: Sequence[Variable]) -> tuple[pd.DataFrame, list[int]]:
    """A table or one row as a frame, and the position of each variable among its columns."""
    one_row = isinstance(rows, Mapping) and not any(map(pd.api.types.is_list_like, rows.values()))
    if isinstance(rows, pd.Series):
        frame = rows.to_frame().T.infer_objects()
    else:
        frame = pd.DataFrame([rows]) if one_row else as_frame(rows)
    names, found = [own.name for own in variables], choose_names(frame.columns, None)
    if frame.columns.equals(pd.RangeIndex(len(names))):
        return frame.set_axis(names, axis=1), list(range(len(names)))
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
        values = read_values("do", value, variables[j])
        if len(values) not in (1, len(rows)):
            raise ValueError(
                f"do has {len(values)} values of {variables[j].name!r}. Give one, or one for each "
                f"of the {len(rows)} rows."
            )
        found[j] = np.broadcast_to(values, len(rows))
    return found


def read_values(option: str, values: object, variable: Variable) -> Floats:
    """One value of a column, or several."""
    values = as_pandas(values)  # type: ignore[arg-type]
    column = pd.Series(values if pd.api.types.is_list_like(values) else [values])
    if column.empty or column.isna().any():
        raise ValueError(f"{option} needs values of {variable.name!r}, and no gaps.")
    encoded = variable.encoded(column)
    if not variable.codings and (encoded != variable.low).any():
        raise ValueError(f"{variable.name!r} never varied, so the data cannot say what it does.")
    return encoded
