"""The adjustment criterion in one DAG, some of whose nodes are not measured.

A set is valid if it holds no forbidden node, and d-separates the treatment from the outcome once
the first edge of each causal path is cut (Shpitser, VanderWeele and Robins 2010). If any set is
valid, so is that of all the measured ancestors that are not forbidden (van der Zander, Liskiewicz
and Textor 2014).
"""

from collections import deque
from collections.abc import Collection, Set
from itertools import pairwise
from typing import NamedTuple

import networkx as nx


class AdjustmentQuestion(NamedTuple):
    """An effect, the nodes that have a column, and those within whose values it is wanted."""

    treatment: str
    outcome: str
    measured: frozenset[str]
    given: frozenset[str] = frozenset()

    def refusal(self, reason: str) -> ValueError:
        """The error for an effect that a graph does not identify."""
        return ValueError(
            f"The graph does not identify the effect of {self.treatment} on {self.outcome} by "
            f"adjustment: {reason}"
        )


def add_hidden_cause(dag: nx.DiGraph, first: str, second: str) -> None:
    """The node that ``first <-> second`` stands for."""
    dag.add_edges_from((f"(a cause of {first} and {second})", end) for end in (first, second))


class BackDoor:
    """The sets that identify an effect in a DAG. `barred` nodes are forbidden besides.

    Attributes
    ----------
    acts : bool
        Whether a path leads from the treatment to the outcome.
    best : frozenset of str
        The measured ancestors that predict the outcome given the others. Without hidden nodes this
        is the set of least variance (Henckel, Perkovic and Maathuis 2022).
    forbidden : set of str
        The nodes that no set may hold.
    obstacle : str or None
        Why no set is valid, if none is.
    """

    def __init__(
        self, dag: nx.DiGraph, question: AdjustmentQuestion, barred: Collection[str] = ()
    ) -> None:
        treatment, outcome, measured, given = self._question = question
        affected, above = nx.descendants(dag, treatment), nx.ancestors(dag, outcome) | {outcome}
        causal = affected & above
        self._dag, self.acts = dag, bool(causal)
        self._cut = {(treatment, node) for node in causal}
        # An effect of the treatment that lies on no causal path may do no harm in the mean, but it
        # makes each row's effect meaningless.
        # The outcome's effects count, in case an edge was missed.
        self.forbidden = affected | nx.descendants(dag, outcome) | {treatment, outcome, *barred}
        above = above.union(*(nx.ancestors(dag, node) for node in (treatment, *given)))
        allowed = (above & measured) - self.forbidden | given
        paths = self._open_paths(allowed)
        self.best = frozenset(allowed & paths.keys() | given)
        self.obstacle = None
        if moved := given & self.forbidden:
            self.obstacle = (
                f"{treatment} can affect {min(moved)}, so its groups would hold other rows under "
                "another treatment. Group by a column that is settled before the treatment."
            )
        elif treatment in paths:
            self.obstacle = (
                f"no set of columns blocks the path {self._drawn(paths[treatment])} without "
                "opening another or holding an effect of the treatment."
            )
            if hidden := [node for node in paths[treatment] if node not in measured]:
                self.obstacle += f" The data have no column for {', '.join(hidden)}."

    def admits(self, columns: Set[str]) -> bool:
        """Whether adjusting for these columns gives the effect."""
        if columns & self.forbidden:
            return False
        return self._question.treatment not in self._open_paths(columns)

    def _open_paths(self, given: Set[str]) -> dict[str, tuple[str, ...]]:
        """A shortest open walk to the outcome from each node that has one (Bayes ball)."""
        outcome, paths = self._question.outcome, dict[str, tuple[str, ...]]()
        queue = deque[tuple[tuple[str, ...], bool]]([((outcome,), True)])
        seen = {(outcome, True)}
        while queue:
            path, from_child = queue.popleft()
            paths.setdefault(node := path[0], path)
            steps = []
            if from_child != (node in given):
                steps += [(up, True) for up in self._dag.pred[node] if (up, node) not in self._cut]
            if node not in given:
                steps += [(to, False) for to in self._dag.succ[node] if (node, to) not in self._cut]
            for step in steps:
                if step not in seen:
                    seen.add(step)
                    queue.append(((step[0], *path), step[1]))
        return paths

    def _drawn(self, path: tuple[str, ...]) -> str:
        links = (f" {'-->' if self._dag.has_edge(a, b) else '<--'} {b}" for a, b in pairwise(path))
        return path[0] + "".join(links)
