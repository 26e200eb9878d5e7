"""From a graph to the few sets of columns that an effect must be adjusted for."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from ..inputs.names import quoted, read_columns
from ..inputs.options import RandomState, as_seed
from .backdoor import BackDoor, Question
from .possible_graphs import Basis, PossibleGraphs, possible_graphs

# Each set costs seconds of fitting. Equally possible sets cannot be left out, so too many of those
# are an error. Of sets with probabilities, the least likely are left out.
_MAX_POSSIBLE_SETS, _MAX_PROBABLE_SETS = 16, 6
# Less probability than this cannot move the end of a 95% interval far.
_NEGLIGIBLE = 0.01
# The probability of graphs that identify nothing, above which the others do not speak for all.
_MAX_UNIDENTIFIED = 0.2


class Adjustment(NamedTuple):
    """Columns to adjust for, or None for the graphs in which the treatment has no effect."""

    columns: tuple[str, ...] | None
    weight: float


class Adjustments(list[Adjustment]):
    """The sets, heaviest first, with the kind of graph that chose them and what it left out."""

    def __init__(self, sets: Iterable[Adjustment], basis: Basis, notes: Iterable[str] = ()) -> None:
        super().__init__(sets)
        self.basis, self.notes = basis, list(notes)


def adjustment_sets(
    graph: object,
    names: Sequence[str],
    treatment: str,
    outcome: str,
    random_state: RandomState = 0,
    by: str | None = None,
) -> Adjustments:
    """Sets of which one is valid in each DAG that `graph` allows. Their weights sum to 1.

    `names` are the data's columns. If `by` is one of them, every set holds it and is valid with
    it, and it is an error if the treatment affects it.
    """
    given = frozenset([by] if by is not None and by in names else [])
    question = Question(treatment, outcome, frozenset(names), given)
    if _lists_names(graph):
        listed = {names[j] for j in read_columns("graph", list(graph), names)}  # type: ignore[call-overload]
        if ends := sorted(listed & {treatment, outcome}):
            raise ValueError(
                f"The names to adjust for include the treatment or the outcome: {quoted(ends)}."
            )
        return Adjustments([Adjustment(_in_order(listed | given, names), 1.0)], "list")
    rng = np.random.default_rng(as_seed(random_state))
    possible = possible_graphs(graph, names, question, rng)
    doors, n_null, obstacles = _back_doors(possible)
    probable, notes = possible.basis == "probabilities", list(possible.notes)
    # The first of the draws is the graph itself, which must identify the effect.
    if 0 in obstacles or len(obstacles) > probable * _MAX_UNIDENTIFIED * len(possible.dags):
        raise question.refusal(_where(possible, len(obstacles)) + obstacles[min(obstacles)])
    sets: list[tuple[tuple[str, ...] | None, int]] = [
        (_in_order(columns, names), count) for columns, count in _shared_sets(doors)
    ]
    sets += [(None, n_null)] * bool(n_null)
    if not probable:
        if len(sets) > _MAX_POSSIBLE_SETS:
            raise question.refusal(
                f"its undirected edges leave {len(sets)} different sets to adjust for. Orient the "
                f"edges near {treatment} by what you know."
            )
        return Adjustments(
            (Adjustment(own, 1 / len(sets)) for own, _ in sets), possible.basis, notes
        )
    sets.sort(key=lambda own: -own[1])
    shares = np.array([count for _, count in sets]) / len(possible.dags)
    remaining = shares[::-1].cumsum()[::-1]
    n_kept = min(int((remaining > _NEGLIGIBLE).sum()), _MAX_PROBABLE_SETS)
    if obstacles:
        share = len(obstacles) / len(possible.dags)
        notes.append(
            f"Left out: graphs of probability {share:.2g} that do not identify the effect."
        )
    if n_kept < len(sets) and remaining[n_kept] > _NEGLIGIBLE:
        notes.append(f"Left out: rarer sets, of probability {remaining[n_kept]:.2g} together.")
    weights = (shares[:n_kept] / shares[:n_kept].sum()).tolist()
    kept = (Adjustment(own, weight) for (own, _), weight in zip(sets, weights, strict=False))
    return Adjustments(kept, possible.basis, notes)


def _lists_names(graph: object) -> bool:
    if isinstance(graph, str):
        raise TypeError(f"graph must be a graph or a list of names. Write [{graph!r}].")
    listing = isinstance(graph, list | tuple | set | frozenset | pd.Index | pd.Series | np.ndarray)
    return listing and all(isinstance(entry, str) for entry in graph)  # type: ignore[attr-defined]


def _in_order(columns: Iterable[str], names: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(columns, key=list(names).index))


def _back_doors(possible: PossibleGraphs) -> tuple[list[BackDoor], int, dict[int, str]]:
    """The DAGs that identify the effect, the count with no effect, and the others' obstacles."""
    treatment, outcome = possible.question[:2]
    doors, n_null, obstacles = [], 0, {}
    for k, dag in enumerate(possible.dags):
        acts = nx.has_path(dag, treatment, outcome)
        # A search misses weak edges, so the rows are asked wherever an edge could have been.
        if acts or (possible.learnt and not nx.has_path(dag, outcome, treatment)):
            door = BackDoor(dag, possible.question, possible.barred)
            if door.obstacle is None:
                doors.append(door)
                continue
            if acts:
                obstacles[k] = door.obstacle
                continue
        n_null += 1
    return doors, n_null, obstacles


def _where(possible: PossibleGraphs, count: int) -> str:
    if count == len(possible.dags):
        return ""
    if possible.basis == "probabilities":
        return f"with probability {count / len(possible.dags):.2f}, "
    return "for some directions of its undirected edges, "


def _shared_sets(doors: Sequence[BackDoor]) -> list[tuple[frozenset[str], int]]:
    """Few sets that serve all the DAGs, each with the count that it is the first to serve."""
    groups: list[tuple[frozenset[str], list[BackDoor]]] = []
    for door in doors:
        for k, (columns, members) in enumerate(groups):
            if door.admits(columns):
                members.append(door)
                break
            wider = columns | door.best
            if all(own.admits(wider) for own in (door, *members)):
                groups[k] = wider, [*members, door]
                break
        else:
            groups.append((door.best, [door]))
    return sorted(((columns, len(own)) for columns, own in groups), key=lambda group: -group[1])
