"""Labels that say which rows may depend on each other, as a patient's visits do."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from .column_types import ColumnType
from .frames import as_frame
from .names import choose_names, read_columns
from .readers import read_table
from .row_labels import RowLabels, read_labels, split_labels
from .stand_ins import StandIns
from .table import Table

# Fewer cannot show how much a sum over them varies.
MIN_CLUSTERS = 10


def read_clustered_table(
    data: ArrayLike,
    node_names: Iterable[str] | None,
    missing: str,
    stand_ins: StandIns,
    clusters: RowLabels | None,
    nominal: Sequence[int | str] = (),
) -> Table:
    """As `read_table`, less any column of labels. Positions in `nominal` count what is left."""
    if clusters is None:
        return read_table(data, node_names, missing, stand_ins, nominal)
    rest, (labels,) = split_labels(data, node_names, stand_ins, clusters=clusters)
    return with_clusters(
        read_table(rest.frame, rest.names, missing, rest.stand_ins, nominal), labels
    )


def read_table_in_place(
    data: ArrayLike,
    missing: str,
    stand_ins: StandIns,
    clusters: RowLabels | None,
    nominal: Sequence[int | str],
) -> Table:
    """For callers that go by position: a column of labels stays where it is, as a constant."""
    if not isinstance(clusters, str | Integral):
        return read_clustered_table(data, None, missing, stand_ins, clusters, nominal)
    names = choose_names(as_frame(data).columns, None)
    (place,) = read_columns("clusters", [clusters], names)
    classes = [names[j] for j in read_columns("nominal", nominal, names) if j != place]
    rest = read_clustered_table(data, None, missing, stand_ins, clusters, classes)
    types = (*rest.types[:place], ColumnType(), *rest.types[place:])
    return Table(np.insert(rest.values, place, 0, axis=1), tuple(names), types, rest.clusters)


def with_clusters(table: Table, labels: ArrayLike | None) -> Table:
    """The table with a cluster for each row. If no two rows share one, it has none."""
    if labels is None:
        return table
    codes, names = read_labels("clusters", labels, len(table.values))
    if len(names) < MIN_CLUSTERS:
        raise ValueError(
            f"clusters has {len(names)} different labels, and at least {MIN_CLUSTERS} are needed "
            "to tell chance from dependence. Keep a few large groups as a column of labels, or "
            "pass them as environments."
        )
    return replace(table, clusters=codes) if np.bincount(codes).max() > 1 else table
