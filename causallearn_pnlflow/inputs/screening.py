"""Faults of a table that would mislead a search."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .counters import IF_NO_COUNTER, measured_columns, row_counters
from .names import quoted
from .readers import constant_names
from .relations import exact_relation
from .table import MIN_ROWS, Table

# Beyond this share of one value, a column's other rows are often too few to show a direction.
_MOSTLY = 0.8


class DataWarning(UserWarning):
    """About the table, and so the same for any subsample of it."""


def screen_for_search(table: Table) -> None:
    """Refuse columns that determine each other, and warn of what breaks an assumption."""
    varying = table.select(sorted(measured_columns(table)))
    refuse_determined_columns(varying)
    for message in (*_about_isolated_columns(table), *_about_values(varying)):
        # The frames below the user's call: this one, and the public function.
        warnings.warn(message, DataWarning, stacklevel=3)


def refuse_determined_columns(varying: Table) -> None:
    """Raise if some of a table's measured columns fix another exactly."""
    _refuse_copies(varying)
    if group := exact_relation(varying):
        raise ValueError(
            f"A formula ties the columns {quoted(group)} together, as it does a total and its "
            "parts, a ratio and its terms, or all the dummies of a category. No noise tells their "
            "directions. Drop the derived column, or pass the category as one column of labels."
        )


def _refuse_copies(table: Table) -> None:
    seen: dict[bytes, int] = {}
    recodable = any(kind.categorical for kind in table.kinds)
    for j, levels in enumerate(table.levels):
        i = seen.setdefault(pd.factorize(levels)[0].tobytes(), j) if recodable else j
        flipped = np.where(levels < 0, levels, levels.max() - levels)
        shape = b"ranks" + min(levels.tobytes(), flipped.tobytes())
        if i == j or not (table.kinds[i].categorical or table.kinds[j].categorical):
            i = seen.setdefault(shape, j)
        if i != j:
            raise ValueError(
                f"Columns {table.names[i]!r} and {table.names[j]!r} are copies, recodings or "
                "monotone functions of each other, so no noise tells them apart. Drop one of them."
            )


def _about_isolated_columns(table: Table) -> Iterator[str]:
    counts = dict(zip(table.names, table.observed.sum(0), strict=True))
    isolated = constant_names(table)
    if constant := [name for name in isolated if counts[name] >= MIN_ROWS]:
        yield f"Constant columns are left as isolated nodes: {quoted(constant)}."
    if empty := [name for name in isolated if counts[name] < MIN_ROWS]:
        yield f"Columns with under {MIN_ROWS} values are left as isolated nodes: {quoted(empty)}."
    if counters := [table.names[j] for j in row_counters(table)]:
        yield (
            f"{quoted(counters)} counts the rows, and is left as an isolated node. {IF_NO_COUNTER}"
        )


def _about_values(table: Table) -> Iterator[str]:
    columns = zip(table.names, table.kinds, strict=True)
    if mostly := [
        f"{name!r} ({kind.largest_tie:.0%})"
        for name, kind in columns
        if kind.largest_tie > _MOSTLY and not kind.categorical
    ]:
        yield f"Most rows share one value in {', '.join(mostly)}, so few rows inform its edges."
