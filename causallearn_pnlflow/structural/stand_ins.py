"""Stand-ins for gaps in the rows that a fitted model is asked about.

A few rows cannot show that -999 does not belong among them, but the model knows the column.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..inputs.gap_codes import as_written, foreign_numbers
from ..inputs.names import choose_names
from ..inputs.stand_ins import StandIns, read_stand_ins, with_gaps
from ..inputs.table import Floats
from ..mechanisms.codings import NumericCoding
from .rows import encoded_rows
from .system import System
from .variables import Variable

# Enough quantiles to show how a column's tails thin out.
_MAX_QUANTILES = 10_000


def rows_with_gaps(
    frame: pd.DataFrame,
    places: Sequence[int],
    system: System,
    stand_ins: StandIns,
    columns: Sequence[int],
) -> tuple[pd.DataFrame, Floats]:
    """The rows with gaps for their stand-ins, as a frame and as numbers (columns, n).

    Raises if a column with none declared has a code. A label that the model never saw is an error
    in any case, so only numbers need judging.
    """
    names = choose_names(frame.columns, None)
    declared = read_stand_ins(stand_ins, names)
    blanked = {name: (declared[name] or ()) if j in places else () for j, name in enumerate(names)}
    frame = with_gaps(frame, names, blanked)
    variables = [system.variables[j] for j in columns]
    values, found = encoded_rows(frame, places, variables), {}
    for j, own, place in zip(columns, values, places, strict=True):
        if declared[names[place]] is None and (
            codes := _codes(own, system.variables[j], system.equations[j].n_rows)
        ):
            found[names[place]] = codes
    if found:
        raise ValueError(
            "Some values look like codes for a gap, and do not belong among those that the model "
            f"was fitted to. If they mean 'no value', pass stand_ins={found!r:.1000}. If they are "
            "real, pass stand_ins=()."
        )
    return frame, values


def _codes(values: Floats, variable: Variable, n_rows: int) -> list[float]:
    """Those that would be refused in a table of the model's own quantiles and these values."""
    coding = variable.codings and variable.codings.whole
    if variable.labelled or not isinstance(coding, NumericCoding):
        return []
    values, count = values[~np.isnan(values)], min(n_rows, _MAX_QUANTILES)
    quantiles = variable.quantiles((np.arange(count) + 0.5) / count)
    both = np.r_[quantiles, values]
    # On one grid, no two spellings of a value differ in their last digits.
    inside = (variable.low <= both) & (both <= variable.high)
    both = np.where(inside, coding.nearest(both), both)
    known = np.r_[both[:count], variable.levels or []]
    return [
        as_written(code)
        for code in foreign_numbers(both)
        if code in values and not np.isclose(known, code, rtol=1e-9, atol=0).any()
    ]
