"""From a graph to the few sets of columns that an effect must be adjusted for."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from ..inputs.names import quoted, read_columns
from ..inputs.options import RandomState, as_seed
from .backdoor import AdjustmentQuestion, BackDoor
from .possible_graphs import Basis, PossibleGraphs, possible_graphs

Columns = tuple[str, ...] | None

# Each set costs seconds of fitting. Equally possible sets cannot be left out, so too many of those
# are an error. Of sets with probabilities, the least likely are left out.
_MAX_POSSIBLE_SETS, _MAX_PROBABLE_SETS = 16, 12
# Less probability than this cannot move the end of a 95% interval far.
_NEGLIGIBLE = 0.01
# The probability of graphs that identify nothing, above which the others do not speak for all.
_MAX_UNIDENTIFIED = 0.2
_ODDS = (16, 4, 2, 1, 0.5, 0.25, 0)


class Adjustment(NamedTuple):
    """Columns to adjust for, or None for the graphs in which the treatment has no effect."""

    columns: Columns
    weight: float


class Adjustments(list[Adjustment]):
    """The sets, heaviest first, with the kind of graph that chose them and what it left out."""

    def __init__(self, sets: Iterable[Adjustment], basis: Basis, notes: Iterable[str] = ()) -> None:
        super().__init__(sets)
        self.basis, self.notes = basis, list(notes)

    def without(self, refusals: Mapping[int, ValueError]) -> "Adjustments":
        """Less the sets at some places, for which the rows give no answer.

        As with graphs that identify nothing, only unlikely ones can be left out.
        """
        if not refusals:
            return self
        share, first = sum(self[k].weight for k in refusals), refusals[min(refusals)]
        if self.basis != "probabilities" or 0 in refusals or share > _MAX_UNIDENTIFIED:
            raise first
        kept = (own for k, own in enumerate(self) if k not in refusals)
        note = (
            f"Left out: sets of probability {share:.2g} for which the rows give no answer. {first}"
        )
        sets = (own._replace(weight=own.weight / (1 - share)) for own in kept)
        return Adjustments(sets, self.basis, [*self.notes, note])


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
    question = AdjustmentQuestion(treatment, outcome, frozenset(names), given)
    if _lists_names(graph):
        listed = {names[j] for j in read_columns("graph", list(graph), names)}  # type: ignore[call-overload]
        if ends := sorted(listed & {treatment, outcome}):
            raise ValueError(
                f"The names to adjust for include the treatment or the outcome: {quoted(ends)}."
            )
        return Adjustments([Adjustment(_in_order(listed | given, names), 1.0)], "list")
    rng = np.random.default_rng(as_seed(random_state))
    possible = possible_graphs(graph, names, question, rng)
    doors, obstacles = _back_doors(possible)
    probable, n_dags = possible.basis == "probabilities", len(possible.dags)
    # The first of the draws is the graph itself, which must identify the effect.
    if 0 in obstacles or len(obstacles) > probable * _MAX_UNIDENTIFIED * n_dags:
        raise question.refusal(_where(possible, len(obstacles)) + obstacles[min(obstacles)])
    counts = Counter[Columns]()
    for columns, count in _shared_sets(doors):
        counts[_in_order(columns, names)] += count
    ranked = [columns for columns, _ in counts.most_common()]
    if n_null := n_dags - len(obstacles) - counts.total():
        counts[None] = n_null
    if probable:
        return _likeliest(counts, possible)
    if len(counts) > _MAX_POSSIBLE_SETS:
        raise question.refusal(
            f"its undirected edges leave {len(counts)} different sets to adjust for. Orient the "
            f"edges near {treatment} by what you know, or pass a graph with probabilities."
        )
    sets = (Adjustment(columns, 1 / len(counts)) for columns in ranked + [None] * bool(n_null))
    return Adjustments(sets, possible.basis, possible.notes)


def _likeliest(counts: Counter[Columns], possible: PossibleGraphs) -> Adjustments:
    kept, notes, n_dags = dict[Columns, int](), list(possible.notes), len(possible.dags)
    for columns, count in counts.most_common():
        rest = (counts.total() - sum(kept.values())) / n_dags
        # "No effect" costs no fit.
        if columns is None or (rest > _NEGLIGIBLE and len(kept) < _MAX_PROBABLE_SETS):
            kept[columns] = count
    total = sum(kept.values())
    if share := 1 - counts.total() / n_dags:
        notes.append(
            f"Left out: graphs of probability {share:.2g} that do not identify the effect."
        )
    if (share := (counts.total() - total) / n_dags) > _NEGLIGIBLE:
        notes.append(f"Left out: rarer sets, of probability {share:.2g} together.")
    sets = (Adjustment(columns, count / total) for columns, count in kept.items())
    return Adjustments(sets, possible.basis, notes)


def _lists_names(graph: object) -> bool:
    if isinstance(graph, str):
        raise TypeError(f"graph must be a graph or a list of names. Write [{graph!r}].")
    listing = isinstance(graph, list | tuple | set | frozenset | pd.Index | pd.Series | np.ndarray)
    return listing and all(isinstance(entry, str) for entry in graph)  # type: ignore[attr-defined]


def _in_order(columns: Iterable[str], names: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(columns, key=list(names).index))


def _back_doors(possible: PossibleGraphs) -> tuple[list[BackDoor], dict[int, str]]:
    """The DAGs in which a set identifies the effect, and the obstacles in those where none does.

    The other DAGs say that there is no effect.
    """
    treatment, outcome = possible.question.treatment, possible.question.outcome
    doors, obstacles = [], {}
    for k, dag in enumerate(possible.dags):
        # A search misses weak edges, so the rows are asked wherever an edge could have been.
        could_act = possible.learnt and not nx.has_path(dag, outcome, treatment)
        if could_act or nx.has_path(dag, treatment, outcome):
            door = BackDoor(dag, possible.question, possible.barred)
            if door.obstacle is None:
                doors.append(door)
            elif door.acts:
                obstacles[k] = door.obstacle
    return doors, obstacles


def _where(possible: PossibleGraphs, count: int) -> str:
    if count == len(possible.dags):
        return ""
    if possible.basis == "probabilities":
        return f"with probability {count / len(possible.dags):.2f}, "
    return "for some directions of its undirected edges, "


def _shared_sets(doors: Sequence[BackDoor]) -> list[tuple[frozenset[str], int]]:
    """Few sets that serve the DAGs, each with the count that it is the first to serve.

    The first set serves the first DAG, which is the graph itself where that has probabilities.
    Each is the proposal that serves the most, so the order of the other draws does not matter. One
    set at most is made for DAGs without a causal path alone. The rest stand by their effect of 0.
    """
    sets, rest, only_acting = list[tuple[frozenset[str], int]](), list(doors), False
    while waiting := [door for door in rest if door.acts or not only_acting]:
        anchor = doors[0] if not sets else _typical(waiting)
        columns, members = _widest_reach(anchor, rest)
        sets.append((columns, len(members)))
        rest = [door for door in rest if door not in members]
        only_acting |= not any(door.acts for door in members)
    return sets


def _typical(doors: Sequence[BackDoor]) -> BackDoor:
    """The DAG whose forbidden nodes differ least from the others'."""
    counts = Counter(node for door in doors for node in door.forbidden)
    return max(doors, key=lambda door: sum(2 * counts[n] - len(doors) for n in door.forbidden))


def _widest_reach(
    anchor: BackDoor, doors: Sequence[BackDoor]
) -> tuple[frozenset[str], set[BackDoor]]:
    """A set that serves `anchor` and many others, and all that it serves.

    Adding a column may gain the DAGs that want it, and loses those that forbid it. Each proposal
    adds to the anchor's set the columns whose ratio of those two counts reaches one of `_ODDS`.
    """
    wanted = Counter(node for door in doors for node in door.best - anchor.forbidden)
    barred = Counter(node for door in doors for node in door.forbidden)
    proposals = [anchor.best] + [
        anchor.best | {node for node, count in wanted.items() if count >= odds * barred[node]}
        for odds in _ODDS
    ]
    served = {
        columns: {door for door in doors if door.admits(columns)}
        for columns in dict.fromkeys(proposals)
        if anchor.admits(columns)
    }
    return max(served.items(), key=lambda pair: len(pair[1]))
