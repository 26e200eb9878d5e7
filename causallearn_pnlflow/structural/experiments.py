"""Which rows each column's mechanism is fitted to, when they come from several environments."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..inputs.environments import Environments, Targets, declare_targets, held_values
from ..inputs.names import quoted
from ..inputs.table import MIN_ROWS, Codes, Table
from ..results.graph import ResultGraph
from ..results.labels import plain_label

# This many copies of a value that an experiment fixed enter its column's scales: enough to keep it
# within their range, and too few to be taken for a point mass.
_KEPT_COPIES = 2


class Experiments(NamedTuple):
    """What a search knew and found of its environments."""

    column: str | None  # the one that held the labels
    labels: list[Hashable]
    targets: Mapping[str, Sequence[Hashable]]  # for each node, where it was acted on
    shifts: Mapping[str, Sequence[Hashable]]  # and where its mechanism was found to differ

    @classmethod
    def of(cls, graph: object, names: Sequence[str]) -> "Experiments":
        """`names` are the data's for the graph's nodes."""
        if not isinstance(graph, ResultGraph):
            return cls(None, [], {}, {})
        found = cls(None, [], {}, {})
        if record := graph.settings.get("environments"):
            found = cls(record["column"], record["labels"], record["targets"], record["shifts"])
        elif (shifts := getattr(graph, "shifts", None)) is not None:
            # A graph from release 668cb28 has only its shifts.
            where = {name: shifts.index[own].tolist() for name, own in shifts.items() if own.any()}
            found = cls(None, shifts.index.tolist(), {}, where)
        renamed = dict(zip(graph.get_node_names(), names, strict=True))
        targets, shifted = (
            {renamed[n]: list(map(plain_label, own)) for n, own in part.items() if n in renamed}
            for part in (found.targets, found.shifts)
        )
        return cls(found.column, list(map(plain_label, found.labels)), targets, shifted)

    def refuse_without_labels(self) -> None:
        """Raise if some rows must be set aside, which takes their labels."""
        if changed := dict.fromkeys([*self.targets, *self.shifts]):
            where = f"Keep the column {self.column!r}, or pass" if self.column else "Pass"
            raise ValueError(
                f"The graph was found in several environments, and {quoted(changed)} was set or "
                "shifted in some. Those rows must not teach its mechanism. "
                f"{where} each row's label as environments=, one of {quoted(self.labels)}."
            )


class Teaching(NamedTuple):
    """The table from which the columns' scales come, and the rows that teach each mechanism."""

    scaled: Table
    rows: np.ndarray  # (n, d)


def teaching(
    table: Table,
    dag: np.ndarray,
    experiments: Experiments,
    environments: tuple[Codes, list[Hashable]] | None,
    targets: Targets | None,
) -> Teaching:
    """A mechanism learns from the environments that left it as it usually is.

    `targets` take the place of what the graph says of their labels.
    """
    if environments is None:
        if targets is not None:
            raise ValueError("targets needs environments, which says where each row came from.")
        experiments.refuse_without_labels()
        return Teaching(table, table.observed)
    codes, labels = environments
    given, plain = Environments.undeclared(codes, labels, len(dag)), list(map(plain_label, labels))
    declare_targets({} if targets is None else targets, given, table.names)
    known = given.declared | [not experiments.labels or own in experiments.labels for own in plain]
    if unknown := list(compress(labels, ~known)):
        raise ValueError(
            f"The graph does not know the environments {quoted(unknown)}. It has "
            f"{quoted(experiments.labels)}. Use those, or say in targets what was set there."
        )
    targeted, shifted = (
        np.array([[own in part.get(name, ()) for own in plain] for name in table.names])
        & ~given.declared
        for part in (experiments.targets, experiments.shifts)
    )
    held, rows = ~np.isnan(held_values(table, codes)), table.observed.copy()
    targeted |= given.targeted
    for j, name in enumerate(table.names):
        counts = np.bincount(codes, rows[:, j], len(labels)) * ~held[j]
        usual = ~(targeted[j] | shifted[j] | held[j])
        if counts @ usual < MIN_ROWS:
            usual = _stand_in_environments(counts, targeted[j], has_parents=bool(dag[:, j].any()))
        if counts @ usual < MIN_ROWS <= rows[:, j].sum():
            raise ValueError(
                f"{name!r} was set in all but {int(counts @ usual)} rows, and its mechanism needs "
                f"{MIN_ROWS} in which it was left alone. Add such rows, or remove its parents."
            )
        rows[:, j] &= usual[codes]
    spare = pd.DataFrame(table.observed).groupby(codes).cumsum().to_numpy() > _KEPT_COPIES
    if not (gaps := held.T[codes] & spare).any():
        return Teaching(table, rows)
    return Teaching(replace(table, values=np.where(gaps, np.nan, table.values)), rows)


def _stand_in_environments(
    counts: np.ndarray, targeted: np.ndarray, has_parents: bool
) -> np.ndarray:
    """For a column that is usual nowhere: the largest that left it alone, or for a root all."""
    if not has_parents:
        return np.asarray(counts > 0)
    return np.asarray((np.arange(len(counts)) == (counts * ~targeted).argmax()) & ~targeted)
