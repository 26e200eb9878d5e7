"""A graph's edges and nodes, judged by the mechanisms that it gives the columns."""

from collections.abc import Collection

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import t as student

from ..estimation.orientations import Edge
from ..independence.query import Query
from ..mechanisms.parent_sets import ParentSet
from ..search.noise_tests import noise_p_values
from ..search.prune import corroborated
from ..search.replicates import edge_gains
from .claims import Claims
from .examiner import Examiner, holm
from .separation import blanket

# The marks that reversing an edge would contradict.
_ARROWS = "-->", "o->"


def edge_table(examiner: Examiner, claims: Claims, alpha: float) -> pd.DataFrame:
    """As `GraphCheck.edges`."""
    links = [(*edge, mark) for edge, mark in claims.marks.items()]
    edges = pd.DataFrame(links, columns=["source", "target", "mark"])
    for fields, found in (
        (["p_value", "strength"], _support(examiner, claims)),
        (["against", "against_error"], _reversals(examiner, claims)),
    ):
        rows = [found.get(edge, (np.nan, np.nan)) for edge in claims.marks]
        edges[fields] = np.reshape(rows, (-1, 2))
    edges["unsupported"] = edges["p_value"] > alpha
    ratios = edges["against"] / edges["against_error"].clip(lower=1e-12)
    doubts = holm(student.sf(ratios.to_numpy(), max(1, examiner.score.n_blocks - 1)))
    # The standard error ignores the variance of the fitted parameters, so the likelihood ratio must
    # also exceed 1 / alpha.
    edges["backwards"] = (doubts <= alpha) & (edges["against"] > -np.log(alpha))
    worst = ["backwards", "unsupported", "against", "p_value"]
    return edges.sort_values(worst, ascending=False, ignore_index=True)


def node_table(examiner: Examiner, claims: Claims, alpha: float) -> pd.DataFrame:
    """As `GraphCheck.nodes`, less the count of violations."""
    models = _models(examiner, claims)
    # An edge without a direction leaves the parents of both its ends open.
    loose = {end for edge, mark in claims.marks.items() if mark not in _ARROWS for end in edge}
    judged = {name: own for name, own in models.items() if own.parents and name not in loose}
    tests = noise_p_values(examiner.score, list(judged.values()), examiner.n_jobs)
    p_values = {name: np.min(own * len(own)) for name, own in zip(judged, tests, strict=True)}
    nodes = pd.DataFrame(index=pd.Index(claims.columns, name="node"))
    nodes["p_value"] = pd.Series(p_values, dtype=float).clip(upper=1)
    nodes["misfit"] = holm(nodes["p_value"]) <= alpha
    return nodes


def _models(examiner: Examiner, claims: Claims) -> dict[str, ParentSet]:
    """Of the columns whose parents are all measured."""
    places = {name: j for j, name in enumerate(examiner.names) if name in claims.columns}
    return {
        name: ParentSet(j, tuple(sorted(places[parent] for parent in claims.dag.pred[name])))
        for name, j in places.items()
        if claims.dag.pred[name].keys() <= places.keys()
    }


def _support(examiner: Examiner, claims: Claims) -> dict[Edge, tuple[float, float]]:
    """The test of the independence that would hold without each edge, and the edge's strength."""
    places = {name: j for j, name in enumerate(examiner.names) if name in claims.columns}
    queries: dict[Edge, Query] = {}
    for a, b in claims.marks:
        if {a, b} <= places.keys() and (given := _without(claims.dag, a, b, places)) is not None:
            query = Query(places[a], places[b], tuple(sorted(places[name] for name in given)))
            queries |= {(a, b): query} if examiner.testable(query) else {}
    score, asked = examiner.score, list(queries.values())
    every = np.ones((len(examiner.names),) * 2, dtype=bool)
    p_values = corroborated(examiner.test, score, every)(asked)
    models = {(x, y): ParentSet(y, given).toggled(x) for x, y, given in asked}
    strengths = edge_gains(score, models)[1]
    return {
        edge: (min(p_value, 1), strengths[query.x, query.y])
        for (edge, query), p_value in zip(queries.items(), p_values, strict=True)
    }


def _without(dag: nx.DiGraph, a: str, b: str, measured: Collection[str]) -> set[str] | None:
    """A set that would separate an edge's ends without it. None if hidden nodes join them too."""
    rest = dag.copy()
    if dag.has_edge(a, b) or dag.has_edge(b, a):
        rest.remove_edges_from([(a, b), (b, a)])
    else:
        rest.remove_nodes_from(own for own in dag.pred[a] if _only_joins(dag, own, a, b, measured))
    given = blanket(rest, b, {a, b} | nx.ancestors(rest, a) | nx.ancestors(rest, b), measured)
    return None if a in given else given


def _only_joins(dag: nx.DiGraph, node: str, a: str, b: str, measured: Collection[str]) -> bool:
    """Whether the node is the hidden cause that ``a <-> b`` stands for."""
    return node not in measured and set(dag.succ[node]) == {a, b}


def _reversals(examiner: Examiner, claims: Claims) -> dict[Edge, tuple[float, float]]:
    """The nats that turning each arrow alone would gain, and their standard error."""
    score, models, changes = examiner.score, _models(examiner, claims), {}
    for (a, b), mark in claims.marks.items():
        if mark not in _ARROWS or not {a, b} <= models.keys():
            continue
        cause, effect = models[a], models[b]
        sets = [cause.toggled(effect.effect), effect.toggled(cause.effect), cause, effect]
        closes_cycle = nx.has_path(nx.restricted_view(claims.dag, [], [(a, b)]), a, b)
        if claims.dag.has_edge(a, b) and not closes_cycle and all(map(score.fittable, sets)):
            changes[a, b] = sets
    # One call lets the fits share their work.
    score([own for sets in changes.values() for own in sets])
    signs, found = np.array([1, 1, -1, -1]), {}
    for edge, sets in changes.items():
        spread = np.std(signs @ score.block_gains(sets), ddof=1)
        found[edge] = float(signs @ score(sets)), float(spread * np.sqrt(score.n_blocks))
    return found
