"""Faults of a table that would mislead a search."""

import warnings

from .names import quoted
from .readers import constant_names
from .relations import exact_relation
from .table import Table

MIN_LEVELS_TO_ORIENT = 5


def screen_for_search(table: Table) -> None:
    """Refuse columns that determine each other, and warn of those that say little."""
    seen: dict[bytes, str] = {}
    coarse = []
    for name, levels, kind in zip(table.names, table.levels, table.kinds, strict=True):
        if not levels.any():
            continue
        shape = min(levels.tobytes(), (levels.max() - levels).tobytes())
        if shape in seen:
            raise ValueError(
                f"Columns {seen[shape]!r} and {name!r} are copies or monotone functions of each "
                "other, so no noise tells them apart. Drop one of them."
            )
        seen[shape] = name
        if levels.max() + 1 < MIN_LEVELS_TO_ORIENT or kind.largest_tie > 0.8:
            coarse.append(name)
    if group := exact_relation(table):
        raise ValueError(
            f"A formula ties the columns {quoted(group)} together, as it does a total and its "
            "parts, a ratio and its terms, or all the dummies of a category. No noise tells their "
            "directions. Drop the derived column, or pass the category as one column of labels."
        )
    if constant := constant_names(table):
        _warn(f"Constant columns are left as isolated nodes: {quoted(constant)}.")
    if coarse:
        _warn(f"Too few distinct values to orient edges reliably in: {quoted(coarse)}.")


def _warn(message: str) -> None:
    # The frames below the user's call: this one, the screen, and the public function.
    warnings.warn(message, UserWarning, stacklevel=4)
