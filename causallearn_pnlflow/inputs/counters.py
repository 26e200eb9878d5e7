"""Columns that number the rows. They measure nothing, yet follow what the rows are sorted by."""

import re

import numpy as np

from .table import MIN_ROWS, Floats, Table

IF_NO_COUNTER = (
    "If it is a real quantity, such as a year or a dose, give it units in which it is not always "
    "a whole number."
)
# What pandas, R and Polars call an index when they write it out as a column.
_SAVED_INDEX = re.compile(r"|unnamed: 0(\.\d+)?|level_0|\.\.\.1|row_?names?|__index_level_0__")
_IDENTIFIER = re.compile(r"index|idx|(.*[ _.])?id|row[ _.]?(id|n[or]|num|number|index)?")
# As in "CustomerID" and "customer-id".
_WORD_BREAK = re.compile(r"(?<=[a-z])(-|(?=[A-Z]))")
# Sorted measurements tie once for every two steps of one, so this many steps of one with no tie
# happen by chance less than once in 400 columns.
_UNIT_STEPS = 15
# Sorting the rows by a group afterwards turns a counter back once for each group.
_ONE_WAY = 0.9


def row_counters(table: Table) -> list[int]:
    """The positions of the columns that count rows: up or down, from anywhere, with any holes."""
    return [
        j
        for j, (name, own) in enumerate(zip(table.names, table.types, strict=True))
        if not (own.labels or own.categories)
        and _counts_rows(
            table.values[table.observed[:, j], j], _WORD_BREAK.sub("_", name).casefold()
        )
    ]


def measured_columns(table: Table) -> list[int]:
    """The table's `varying_columns`, less its row counters."""
    counters = row_counters(table)
    return [j for j in table.varying_columns() if j not in counters]


def _counts_rows(values: Floats, name: str) -> bool:
    # Beyond 2 ** 53 every float is a whole number.
    if len(values) < MIN_ROWS or (values != values.round()).any() or np.abs(values).max() > 2**53:
        return False
    levels, steps = np.unique(values), np.diff(values)
    distinct = len(levels) == len(values)
    # Shuffled, a counter is just like a column of ranks. Restarted for each file that was stacked,
    # it is just like the hour of the day. Only its name can tell.
    if _SAVED_INDEX.fullmatch(name):
        return len(levels) >= MIN_ROWS
    if _IDENTIFIER.fullmatch(name):
        return distinct or (len(levels) >= MIN_ROWS and np.mean(steps == 1) > _ONE_WAY)
    one_way = max(np.mean(steps > 0), np.mean(steps < 0)) >= _ONE_WAY
    return bool(distinct and one_way and (np.diff(levels) == 1).sum() >= _UNIT_STEPS)
