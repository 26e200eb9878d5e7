"""The user's table and question, checked: who is compared with whom, and on what."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from ..inputs.column_types import ColumnType
from ..inputs.counters import row_counters
from ..inputs.frames import as_pandas
from ..inputs.row_labels import read_labels
from ..inputs.sampling_units import sampling_units
from ..inputs.table import Codes, Floats, Table
from ..mechanisms.columns import prepare_columns
from ..structural.rows import read_values
from ..structural.variables import Variable
from .learners import Mask
from .summary import shown

_N_DEFAULT_VALUES = 11
# A dose this share of the range beyond the data passes, so that a round end point can be asked for.
_MARGIN = 0.05
_LEAST_EXPECTED = 3


@dataclass(frozen=True, eq=False)
class EffectStudy:
    """The table's first column is the treatment, and its second the outcome."""

    table: Table
    index: pd.Index
    sampling_units: Codes
    treatment: Variable
    outcome: Floats  # as it is averaged, so that the later of two labels is 1
    values: Floats
    reference: float | None
    groups: Codes  # -1 at gaps
    group_labels: list[Hashable] | None  # sorted
    among: Mask

    @classmethod
    def of(
        cls,
        table: Table,
        index: pd.Index,
        values: ArrayLike | None,
        reference: object,
        by: ArrayLike | None,
        among: ArrayLike | None,
        missing: str,
    ) -> "EffectStudy":
        """From the options as the user gave them, but for `by`, which has a label for each row."""
        treatment, outcome = (_variable(table, j) for j in (0, 1))
        _, offset, unit = outcome.measure()
        if values is None:
            at = treatment.typical_values(_N_DEFAULT_VALUES)
        else:
            at = _read_values("values", values, treatment)
        base = None if reference is None else _read_values("reference", [reference], treatment)[0]
        groups, labels = (
            (np.zeros(len(index), int), None) if by is None else _sorted(by, len(index), missing)
        )
        measured = offset + unit * table.values[:, 1]
        mask = _read_mask(among, table)
        return cls(
            table, index, sampling_units(table), treatment, measured, at, base, groups, labels, mask
        )

    def rows(self) -> pd.DataFrame:
        """The value and the group of each row of the result."""
        rows = pd.DataFrame({"value": self.treatment.decoded(self.values)})
        if self.group_labels is None:
            return rows
        return rows.merge(pd.DataFrame({"group": self.group_labels}), how="cross")

    def notes(self) -> list[str]:
        """For a summary: what was averaged, and over which rows, where that is not plain."""
        label = _variable(self.table, 1).measure()[0]
        notes = [] if label == self.table.names[1] else [f"The mean is the {label}."]
        return notes if self.among.all() else [*notes, self._target_sentence()]

    def _target_sentence(self) -> str:
        doses, which = self.table.values[:, 0], "that among selects"
        inside = np.unique(doses[self.among & ~np.isnan(doses)])
        if len(inside) == 1 and (self.among == (doses == inside[0])).all():
            which = f"in which {self.treatment.name} is {shown(self.treatment.decoded(inside)[0])}"
        return f"The figures are for the {self.among.sum():,} rows {which}, and not for all."

    def columns(self, names: Sequence[str]) -> Table:
        """The treatment, the outcome and some covariates, and then any other labels of the rows.

        Groups, and a mask that does not follow the treatment, are adjusted for as well.
        """
        table = self.table.select([0, 1, *map(self.table.names.index, names)])
        labels = {"(by)": self.groups}
        if not self.among_follows_treatment:
            labels["(among)"] = self.among.astype(np.int64)
        for name, codes in labels.items():
            marks = pd.factorize(codes)[0]
            copied = any((pd.factorize(own)[0] == marks).all() for own in table.levels[2:])
            if codes.any() and not copied:
                classes = ColumnType("int64", None, list(range(codes.max() + 1)))
                values = np.column_stack([table.values, np.where(codes < 0, np.nan, codes)])
                table = Table(values, (*table.names, name), (*table.types, classes))
        return table

    @property
    def among_follows_treatment(self) -> bool:
        """Whether `among` picks rows by their treatment, and so leaves out whole arms or doses."""
        seen = self.table.observed[:, 0]
        doses, among = self.table.values[seen, 0], self.among[seen]
        if among.all() or not among.any():
            return False
        if self.treatment.levels:
            # A mask that ignored the treatment would have held about this many of the absent rows.
            return bool((~np.isin(doses, doses[among])).sum() * among.mean() > _LEAST_EXPECTED)
        return _is_range(among, doses)


def _variable(table: Table, column: int) -> Variable:
    own = table.select([column])
    if not own.varying_columns():
        raise ValueError(
            f"{own.names[0]!r} has one value, or too few rows with any, so the data cannot show an "
            "effect."
        )
    codings = prepare_columns(own, 0, torch.device("cpu"))[0].codings
    variable = Variable.of(own, 0, None if row_counters(own) else codings)
    variable.refuse_counter()
    return variable


def _read_values(option: str, values: object, treatment: Variable) -> Floats:
    at, margin = read_values(option, values, treatment), _MARGIN * (treatment.high - treatment.low)
    if len(far := at[(at < treatment.low - margin) | (at > treatment.high + margin)]):
        raise ValueError(
            f"There is no overlap at {treatment.name} = {far[0]:g}, since the data runs from "
            f"{treatment.low:g} to {treatment.high:g}. Only a model can say what happens there: "
            "see fit_model."
        )
    return at


def _sorted(by: ArrayLike, n_rows: int, missing: str) -> tuple[Codes, list[Hashable]]:
    """Each row's place among the sorted labels, and those. Categories keep their own order."""
    by, seen = as_pandas(by), np.ones(n_rows, bool)
    if missing == "drop" and np.shape(by) == (n_rows,):
        seen = pd.Series(by).notna().to_numpy()
        by = pd.Series(by)[seen]
    codes, labels = read_labels("by", by, int(seen.sum()))
    dtype = getattr(by, "dtype", None)
    keys = pd.Series(labels, dtype=dtype if isinstance(dtype, pd.CategoricalDtype) else None)
    try:
        order = keys.argsort().to_numpy()
    except TypeError:
        order = keys.astype(str).argsort().to_numpy()
    places = np.full(n_rows, -1)
    places[seen] = order.argsort()[codes]
    return places, [labels[k] for k in order]


def _read_mask(among: ArrayLike | None, table: Table) -> Mask:
    n_rows = len(table.values)
    if among is None:
        return np.ones(n_rows, bool)
    cells = np.asarray(as_pandas(among), dtype=object)
    if cells.shape != (n_rows,) or pd.isna(cells).any() or not np.isin(cells, [0, 1]).all():
        raise ValueError(
            f"among must have True or False for each of the {n_rows} rows, as "
            f"data[{table.names[0]!r}] == value has."
        )
    if not (mask := cells.astype(bool)).any():
        raise ValueError("among selects no row.")
    if _is_range(mask, table.values[:, 1]) and not _is_range(mask, table.values[:, 0]):
        raise ValueError(
            f"among picks rows by their {table.names[1]!r}, which the treatment may have changed. "
            "Pick them by the treatment, or by what came before it."
        )
    return mask


def _is_range(mask: Mask, column: Floats) -> bool:
    """Whether a mask holds just the rows within some range of a column, or just those outside."""
    inside, outside = (column[own & ~np.isnan(column)] for own in (mask, ~mask))
    return bool(len(inside) and len(outside)) and any(
        not ((other >= own.min()) & (other <= own.max())).any()
        for own, other in ((inside, outside), (outside, inside))
    )
