"""causal-learn's background knowledge, checked against the data and turned into masks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from itertools import compress
from typing import NamedTuple

import networkx as nx
import numpy as np
from causallearn.graph.Node import Node
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path

from ..inputs.names import abridged, quoted
from .named_knowledge import dotted, from_file

Mask = NDArray[np.bool_]


class Constraints(NamedTuple):
    """Masks of shape (d, d) whose ``[i, j]`` concerns i --> j."""

    forbidden: Mask
    required: Mask
    precedes: Mask  # i comes before j in every order that the tiers and required edges allow

    @classmethod
    def none(cls, n_columns: int) -> "Constraints":
        """No knowledge at all."""
        return cls(*np.zeros((3, n_columns, n_columns), dtype=bool))

    @classmethod
    def checked(
        cls, forbidden: Mask, required: Mask, earlier: Mask, names: Sequence[str]
    ) -> "Constraints":
        """Raise if the masks contradict each other. `earlier` compares the columns' tiers."""
        if torn := _edges(required & forbidden, names):
            raise ValueError(f"Required, but also forbidden by a rule or by the tiers: {torn}.")
        refuse_cycle(required, names, "The required edges")
        refuse_cycle(required | earlier, names, "The required edges and the tiers")
        distances = shortest_path(required | earlier, unweighted=True)
        return cls(forbidden, required, np.isfinite(distances) & (distances > 0))

    def among(self, columns: Sequence[int]) -> "Constraints":
        """The masks of some columns, in the given order."""
        return Constraints(*(mask[np.ix_(columns, columns)] for mask in self))

    def with_root(self) -> "Constraints":
        """With one more column, which comes first and has no parents.

        It may not cause a column whose every parent is forbidden, such as an earlier root.
        """
        forbidden, required, precedes = (np.pad(mask, (0, 1)) for mask in self)
        forbidden[-1, :-1] = (self.forbidden | np.eye(len(self.forbidden), dtype=bool)).all(0)
        forbidden[:-1, -1] = precedes[-1, :-1] = True
        return Constraints(forbidden, required, precedes)

    def only_order(self) -> list[int] | None:
        """The columns, causes first, if the constraints allow no other order."""
        places = self.precedes.sum(0)
        return places.argsort().tolist() if len(set(places)) == len(places) else None

    def allowed_parents(self, effect: int, candidates: Iterable[int]) -> tuple[int, ...]:
        """The candidates that are not forbidden, sorted."""
        forbidden = self.forbidden[:, effect].tolist()
        return tuple(sorted(j for j in candidates if not forbidden[j]))

    def required_parents(self, effect: int) -> tuple[int, ...]:
        """Sorted."""
        return tuple(np.flatnonzero(self.required[:, effect]).tolist())


def read_constraints(knowledge: BackgroundKnowledge | None, names: Sequence[str]) -> Constraints:
    """Raise if the knowledge names unknown nodes or contradicts itself."""
    if knowledge is None:
        return Constraints.none(len(names))
    if not isinstance(knowledge, BackgroundKnowledge):
        raise TypeError(
            "background_knowledge must be causal-learn's BackgroundKnowledge, not "
            f"{type(knowledge).__name__}. Make one with make_knowledge or read_knowledge."
        )
    file = from_file(knowledge)
    rules = knowledge.forbidden_rules_specs | knowledge.required_rules_specs
    mentioned = set(map(_name, [*knowledge.tier_value_map, *(n for rule in rules for n in rule)]))
    places = {name: j for j, name in enumerate(names)}
    if file:
        places |= _dotted_places(mentioned - set(names), names)
    spellings = [{name, dotted(name)} if file else {name} for name in names]
    if unknown := sorted(mentioned - set(places)):
        # The advice must work as it stands, so it has all that the next reading should leave out.
        ignore = [*unknown, *(file.ignored if file else ())]
        for pattern, text in file.wildcards.items() if file else ():
            ignore += [text] * (not any(re.match(pattern, s) for own in spellings for s in own))
        raise ValueError(_about_unknown(unknown, names, ignore))
    tiered = [(names[places[_name(node)]], k) for node, k in knowledge.tier_value_map.items()]
    for pattern, number in getattr(knowledge, "tier_patterns", {}).items():
        tiered += [(name, number) for name in compress(names, _matches(pattern, spellings))]
    tiers: dict[str, int] = {}
    for name, number in tiered:
        if (other := tiers.setdefault(name, number)) != number:
            raise ValueError(
                f"By a wildcard or a second spelling, {name!r} is in both tiers {other} and "
                f"{number}."
            )
    tier = np.array([tiers.get(name, np.nan) for name in names])
    earlier = tier[:, None] < tier
    closed = (tier[:, None] == tier) & np.isin(tier, list(knowledge.forbidden_within_tiers))
    forbidden = _mask(
        knowledge.forbidden_rules_specs, knowledge.forbidden_pattern_rules_specs, places, spellings
    )
    forbidden |= earlier.T | closed
    np.fill_diagonal(forbidden, False)
    required = _mask(
        knowledge.required_rules_specs, knowledge.required_pattern_rules_specs, places, spellings
    )
    if file:
        # As in Tetrad. But no order can serve an edge into an earlier tier, so that stays an error.
        forbidden &= ~required | earlier.T
    return Constraints.checked(forbidden, required, earlier, names)


def refuse_contrary_order(
    order: Sequence[int], constraints: Constraints, names: Sequence[str]
) -> None:
    """Raise if the order puts a column ahead of one that must precede it."""
    place = np.argsort(order)
    if contrary := _edges(constraints.precedes & (place[:, None] > place), names, "before"):
        raise ValueError(f"order contradicts background_knowledge, which puts {contrary}.")


def _name(node: Node) -> str:
    """Without the spaces around it, as columns' names are."""
    return str(node.get_name()).strip()


def _dotted_places(written: set[str], names: Sequence[str]) -> dict[str, int]:
    """The columns for which a Tetrad file has dots in place of spaces."""
    places: dict[str, int] = {}
    for j, name in enumerate(names):
        if dotted(name) in written and (other := places.setdefault(dotted(name), j)) != j:
            raise ValueError(
                f"In the knowledge file, {dotted(name)!r} could be {names[other]!r} or {name!r}. "
                "Write the name as it is, in double quotes."
            )
    return places


def _about_unknown(unknown: Sequence[str], names: Sequence[str], ignore: list[str]) -> str:
    guesses = [
        f" Is {name!r} meant to be {close[0]!r}?"
        for name in unknown[:3]
        if (close := get_close_matches(str(name)[:100], names, 1, 0.75))
    ]
    return (
        f"background_knowledge names unknown nodes: {quoted(unknown)}.{''.join(guesses)} The "
        f"columns are {quoted(names)}; pass a DataFrame or node_names to name them. If you dropped "
        f"those columns, leave them out of it, as by read_knowledge(path, "
        f"ignore={ignore!r})."
    )


def _mask(
    rules: Iterable[tuple[Node, Node]],
    patterns: Iterable[tuple[str, str]],
    places: Mapping[str, int],
    spellings: Sequence[set[str]],
) -> Mask:
    """The host's own queries scan every rule for every pair, which is slow on wide data."""
    mask = np.zeros((len(spellings),) * 2, dtype=bool)
    for source, target in patterns:
        mask |= np.outer(_matches(source, spellings), _matches(target, spellings))
    np.fill_diagonal(mask, False)
    for cause, effect in rules:
        mask[places[_name(cause)], places[_name(effect)]] = True
    return mask


def _matches(pattern: str, spellings: Sequence[set[str]]) -> list[bool]:
    try:
        matches = [any(re.match(pattern, name) for name in own) for own in spellings]
    except re.error as error:
        raise ValueError(f"The pattern {pattern!r} is no regular expression: {error}.") from error
    if not any(matches):
        names = map(min, spellings)  # A space sorts before a dot.
        raise ValueError(f"The pattern {pattern!r} matches none of the columns {quoted(names)}.")
    return matches


def refuse_cycle(mask: Mask, names: Sequence[str], culprit: str) -> None:
    """Raise, naming the `culprit` and the nodes, if some edges (d, d) form a cycle."""
    graph = nx.DiGraph(mask)
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [repr(names[j]) for j, _ in nx.find_cycle(graph)]
        raise ValueError(f"{culprit} form a cycle: {' --> '.join([*cycle, cycle[0]])}.")


def _edges(mask: Mask, names: Sequence[str], link: str = "-->") -> str:
    edges = [f"{names[i]!r} {link} {names[j]!r}" for i, j in np.argwhere(mask)]
    return abridged(edges, 10)
