"""Background knowledge from lists of names."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

from .constraints import read_constraints
from .named_knowledge import named_knowledge


def make_knowledge(
    tiers: Iterable[Iterable[str]] = (),
    forbidden: Iterable[Iterable[str]] = (),
    required: Iterable[Iterable[str]] = (),
) -> BackgroundKnowledge:
    """State what is known of a graph, with no file.

    Names are taken as they are written: for wildcards, use `read_knowledge`.

    Parameters
    ----------
    tiers : list of lists of str
        Earliest first. No column causes one in an earlier tier. Edges within a tier are allowed,
        and a column in no tier is free.
    forbidden, required : list of (str, str)
        Direct edges, each as its cause and its effect.

    Returns
    -------
    BackgroundKnowledge
        For `cafpono_order`, `prune_order` or causal-learn's searches. Tiers are numbered from 1. It
        goes by name, so ``pc`` and ``fci`` raise unless they get ``node_names``.

    Raises
    ------
    ValueError
        If a name is in two tiers, or the required edges form a cycle or go against the rest.

    Examples
    --------
    >>> known = make_knowledge([["age", "sex"], ["weight"]], forbidden=[("age", "sex")])
    >>> known.is_forbidden(GraphNode("weight"), GraphNode("age"))
    True
    """
    knowledge = named_knowledge(complete=False)
    tier_of: dict[str, int] = {}
    form = "tiers must be a list of lists of names, such as [['age', 'sex'], ['weight']]"
    for number, tier in enumerate(_entries(tiers, form, ordered=True), 1):
        for name in _names(_entries(tier, form), form):
            if (former := tier_of.setdefault(name, number)) != number:
                raise ValueError(f"{name!r} is in both tiers {former} and {number}.")
            knowledge.add_node_to_tier(GraphNode(name), number)
    mentioned = set(tier_of)
    for option, edges, add in (
        ("forbidden", forbidden, knowledge.add_forbidden_by_node),
        ("required", required, knowledge.add_required_by_node),
    ):
        form = f"{option} must be a list of (cause, effect) names, such as [('age', 'weight')]"
        for edge in _entries(edges, form):
            if len(pair := _names(_entries(edge, form, ordered=True), form)) != 2:
                raise ValueError(f"{form}. It has {edge!r:.100}.")
            add(*map(GraphNode, pair))
            mentioned.update(pair)
    # Only our own searches look for contradictions, and this knowledge may go to the host's.
    read_constraints(knowledge, sorted(mentioned))
    return knowledge


def _entries(given: object, form: str, *, ordered: bool = False) -> list[Any]:
    """Text would pass for a list of letters, a dict would lose its values, a set has no order."""
    misread = isinstance(given, str | bytes | Mapping) or (ordered and isinstance(given, Set))
    if misread or not isinstance(given, Iterable):
        raise TypeError(f"{form}. It has {given!r:.100} in place of a list.")
    return list(given)


def _names(entries: list[Any], form: str) -> list[str]:
    for entry in entries:
        if not isinstance(entry, str):
            raise TypeError(f"{form}. It has {entry!r:.100} in place of a name, which is text.")
    return [entry.strip() for entry in entries]
