"""Labels that say which environment each row came from."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .clusters import read_clustered_table, with_clusters
from .frames import as_frame
from .kinds import kind_of
from .labels import bare
from .names import choose_names, quoted, read_columns
from .readers import read_table
from .row_labels import RowLabels, read_labels, split_labels
from .stand_ins import StandIns
from .table import MIN_ROWS, Codes, Floats, Table

Targets = Mapping[Hashable, Iterable[str | int] | str | int]

_MAX_NAMED = 5


class Environments(NamedTuple):
    """Where each row came from, and what is known to have been done there."""

    codes: Codes
    labels: list[Hashable]
    declared: NDArray[np.bool_]  # (environments,), whether its targets are known
    targeted: NDArray[np.bool_]  # (columns, environments)
    held: Floats  # (columns, environments), the value at which a measurement was held, or NaN
    column: str | None = None  # the one that held the labels

    @classmethod
    def undeclared(cls, codes: Codes, labels: list[Hashable], n_columns: int) -> "Environments":
        """With no known targets, and nothing held."""
        held = np.full((n_columns, len(labels)), np.nan)
        return cls(codes, labels, np.zeros(len(labels), bool), held > 0, held)

    def among(self, columns: Sequence[int]) -> "Environments":
        """For some columns, in the given order."""
        return self._replace(targeted=self.targeted[list(columns)], held=self.held[list(columns)])

    def with_free_column(self) -> "Environments":
        """With one more column, on which nothing acted."""
        added = ((0, 1), (0, 0))
        held = np.pad(self.held, added, constant_values=np.nan)
        return self._replace(targeted=np.pad(self.targeted, added), held=held)

    def restored(self, table: Table) -> Table:
        """The table with the held values back in their cells."""
        return replace(
            table, values=np.where(table.observed, table.values, self.held.T[self.codes])
        )


def read_grouped_table(
    data: ArrayLike,
    node_names: Iterable[str] | None,
    missing: str,
    environments: RowLabels | None,
    targets: Targets | None = None,
    stand_ins: StandIns = None,
    clusters: RowLabels | None = None,
) -> tuple[Table, Environments | None]:
    """A search's table, less any column of labels.

    Where a measurement is held constant its cells become gaps, since they say nothing of the
    column's own law and would pass for a point mass.
    """
    if environments is None:
        if targets is not None:
            raise ValueError("targets needs environments, which says where each row came from.")
        return read_clustered_table(data, node_names, missing, stand_ins, clusters), None
    # The names are read twice.
    node_names = list(node_names) if isinstance(node_names, Iterator) else node_names
    table, found = read_labelled_table(data, node_names, missing, environments, stand_ins, clusters)
    refuse_recoded_labels(table, found.codes)
    if targets is not None:
        declare_targets(targets, found, table.names)
    column = label_column(data, node_names, environments)
    found = found._replace(held=held_values(table, found.codes), column=column)
    masked = np.where(np.isnan(found.held.T[found.codes]), table.values, np.nan)
    return replace(table, values=masked), found


def label_column(
    data: ArrayLike, node_names: Iterable[str] | None, environments: RowLabels | None
) -> str | None:
    """The name of the column that holds the labels, if the option gives one."""
    if not isinstance(environments, str | Integral):
        return None
    names = choose_names(as_frame(data).columns, node_names)
    return names[read_columns("environments", [environments], names)[0]]


def held_values(table: Table, codes: Codes) -> Floats:
    """Where a measurement is constant, its value, and NaN elsewhere: (columns, environments)."""
    values, count = pd.DataFrame(table.values).groupby(codes), codes.max() + 1
    constant = (values.max() == values.min()) & (values.count() >= MIN_ROWS / 2)
    constant = constant.reindex(range(count), fill_value=False)
    held = np.full((len(table.names), count), np.nan)
    for j in np.flatnonzero(constant.any()):
        rest = table.values[~constant[j].to_numpy()[codes] & table.observed[:, j], j]
        if not table.kinds[j].categorical and kind_of(rest).name == "continuous":
            held[j] = values.max()[j].reindex(range(count)).where(constant[j])
    return held


def read_labelled_table(
    data: ArrayLike,
    node_names: Iterable[str] | None,
    missing: str,
    environments: RowLabels,
    stand_ins: StandIns = None,
    clusters: RowLabels | None = None,
) -> tuple[Table, Environments]:
    """The table, less any column of labels, and its environments."""
    rest, (environments, clusters) = split_labels(
        data, node_names, stand_ins, environments=environments, clusters=clusters
    )
    table = with_clusters(read_table(rest.frame, rest.names, missing, rest.stand_ins), clusters)
    codes, labels = read_environments(environments, len(table.values))
    found = Environments.undeclared(codes, labels, len(table.names))
    return replace(table, environments=codes), found


def refuse_recoded_labels(table: Table, codes: Codes) -> None:
    """Given the labels themselves, in any coding, anything is invariant."""
    values = pd.DataFrame(table.values).groupby(codes)
    samples = values.max().to_numpy()
    fixed = (values.min() == samples).all().to_numpy() & (samples != samples[0]).any(axis=0)
    if fixed.any() and len(np.unique(samples[:, fixed], axis=0)) == len(samples):
        raise ValueError(
            f"The environments' labels are repeated in {quoted(compress(table.names, fixed))}, "
            "which would make any mechanism look invariant. Drop that from the data."
        )


def declare_targets(targets: Targets, environments: Environments, names: Sequence[str]) -> None:
    """Enter the user's targets in the environments."""
    if not isinstance(targets, Mapping):
        raise TypeError(f"targets must map labels to lists of columns, not {targets!r}.")
    codes = {label: code for code, label in enumerate(environments.labels)}
    targets = {bare(label): columns for label, columns in targets.items()}
    if unknown := [label for label in targets if label not in codes]:
        raise ValueError(
            f"targets has labels that no row has: {quoted(unknown)}. The environments are "
            f"{quoted(codes)}."
        )
    for label, columns in targets.items():
        listed = list(columns) if pd.api.types.is_list_like(columns) else [columns]  # type: ignore[arg-type]
        environments.declared[codes[label]] = True
        environments.targeted[read_columns(f"targets[{label!r}]", listed, names), codes[label]] = 1


def read_environments(environments: ArrayLike, n_rows: int) -> tuple[Codes, list[Hashable]]:
    """Each row's environment and their labels. There must be several that are large enough."""
    codes, names = read_labels("environments", environments, n_rows)
    if len(names) < 2:
        raise ValueError(
            f"All rows are in one environment, {names[0]!r}. Invariance needs at least two."
        )
    sizes = zip(names, np.bincount(codes), strict=True)
    if tiny := [f"{name!r} has {size}" for name, size in sizes if size < MIN_ROWS]:
        more = f", and {len(tiny) - _MAX_NAMED} more are short" if len(tiny) > _MAX_NAMED else ""
        raise ValueError(
            f"Each environment needs at least {MIN_ROWS} rows, but {', '.join(tiny[:_MAX_NAMED])}"
            f"{more}. Merge or drop those."
        )
    return codes, names
