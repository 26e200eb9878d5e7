"""The door for two columns whose direction is in question."""

from collections.abc import Iterable

from numpy.typing import ArrayLike

from .clusters import with_clusters
from .counters import IF_NO_COUNTER, row_counters
from .frames import as_frame, refuse_shuffled_index, side_by_side
from .names import quoted
from .readers import check_shape, constant_names, read_table, refuse_few_rows
from .row_labels import RowLabels, split_labels
from .stand_ins import StandIns
from .table import Table


def read_pair(
    x: ArrayLike,
    y: ArrayLike | None,
    node_names: Iterable[str] | None,
    missing: str = "raise",
    stand_ins: StandIns = None,
    clusters: RowLabels | None = None,
) -> Table:
    """The complete rows of two columns, or of one table less any column of `clusters`."""
    if clusters is not None and y is None:
        (x, node_names, stand_ins), (clusters,) = split_labels(
            x, node_names, stand_ins, clusters=clusters
        )
    refuse_shuffled_index(x=x, clusters=clusters)
    frame = as_frame(x) if y is None else side_by_side(x, y)
    check_shape(*frame.shape)
    if frame.shape[1] != 2:
        raise ValueError(
            f"A pair needs exactly 2 columns, not {frame.shape[1]}. Pass x and y, or one "
            "two-column table; cafpono_order takes wider tables."
        )
    table = with_clusters(read_table(frame, node_names, missing, stand_ins), clusters)
    if any(table.has_gaps):
        table = table.on(table.complete_rows([0, 1]))
    refuse_few_rows(table)
    if constant := constant_names(table):
        raise ValueError(f"A constant column has no cause or effect to find: {quoted(constant)}.")
    if counters := [table.names[j] for j in row_counters(table)]:
        raise ValueError(
            f"{quoted(counters)} counts the rows, so it has no cause or effect to find. "
            + IF_NO_COUNTER
        )
    return table
