"""Options that label each row, given as the labels or as the column that holds them."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .frames import as_frame, as_pandas, refuse_shuffled_index
from .labels import refuse_lookalikes, stripped
from .names import choose_names, read_columns
from .stand_ins import StandIns, read_stand_ins, with_gaps
from .table import Codes

RowLabels = ArrayLike | str | int


class Measurements(NamedTuple):
    """The columns that hold no labels, and what the options say of them."""

    frame: pd.DataFrame
    names: list[str]
    stand_ins: StandIns


def split_labels(
    data: ArrayLike,
    node_names: Iterable[str] | None,
    stand_ins: StandIns,
    **options: RowLabels | None,
) -> tuple[Measurements, list[Any]]:
    """Take out the columns that options name, and give each option's labels, or None."""
    frame = as_frame(data)
    names = list(choose_names(frame.columns, node_names))
    declared, taken = read_stand_ins(stand_ins, names), set()
    for option, given in options.items():
        if isinstance(given, str | Integral):
            (j,) = read_columns(option, [given], names)
            column = with_gaps(frame.iloc[:, [j]], [names[j]], declared[names[j]], nominal=[0])
            options[option] = column.iloc[:, 0]
            taken.add(j)
        refuse_shuffled_index(data=data, **{option: options[option]})
    kept = [j for j in range(len(names)) if j not in taken]
    names = [names[j] for j in kept]
    left = None if stand_ins is None else {name: declared[name] for name in names}
    return Measurements(frame.iloc[:, kept], names, left), list(options.values())


def read_labels(option: str, labels: ArrayLike, n_rows: int) -> tuple[Codes, list[Hashable]]:
    """Number each row's label from 0 in order of appearance, so that names do not matter."""
    expected = f"{option} must have one label for each of the {n_rows} rows"
    labels = as_pandas(labels)
    if not pd.api.types.is_list_like(labels, allow_sets=False):
        raise ValueError(f"{expected}, but has the one value {labels!r}.")
    # Tuples, such as (site, batch), become several columns.
    frame = pd.DataFrame(labels)
    if len(frame) != n_rows:
        raise ValueError(f"{expected}, but has {len(frame)}.")
    if gaps := int(frame.isna().any(axis=1).sum()):
        raise ValueError(f"{option} has no label for {gaps} rows. Drop them or label them.")
    for j in range(frame.shape[1]):
        frame.isetitem(j, (column := stripped(frame.iloc[:, j])).array)
        if not isinstance(column.dtype, pd.CategoricalDtype):
            refuse_lookalikes(option, column.unique())
    several = frame.shape[1] > 1
    codes, index = (pd.MultiIndex.from_frame(frame) if several else frame.iloc[:, 0]).factorize()
    return codes.astype(np.int64), index.tolist()
