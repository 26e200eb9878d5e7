"""Sets of measured nodes that d-separate two others, in a graph that may have hidden ones.

Given some of their ancestors, two nodes are d-separated just if those cut every path between them
in the moral graph of all their ancestors (Lauritzen et al. 1990). More arrows only add paths, so a
set that is found with both directions of an edge holds with either.
"""

from collections.abc import Collection, Iterator, Sequence, Set
from itertools import combinations

import networkx as nx

from ..independence.query import Query


def blanket(graph: nx.DiGraph, node: str, among: Set[str], measured: Collection[str]) -> set[str]:
    """The measured nodes that cut a node off from the rest of a set that holds its own ancestors.

    They are its parents, if those are all measured and the set has none of its children.
    """
    seen, waiting = {node}, [node]
    while waiting:
        own = waiting.pop()
        children = among & graph.succ[own].keys()
        near = set(graph.pred[own]).union(children, *(graph.pred[child] for child in children))
        waiting += [other for other in near - seen if other not in measured]
        seen |= near
    return {other for other in seen - {node} if other in measured}


def implied_queries(graph: nx.DiGraph, names: Sequence[str]) -> Iterator[Query]:
    """One independence for each pair of columns that any set separates, by position in `names`.

    In a DAG, it is given the parents of each end that is no ancestor of the other. Those take the
    most noise out of whichever end a missing edge would point to.
    """
    places = {name: j for j, name in enumerate(names) if name in graph}
    above = {name: nx.ancestors(graph, name) | {name} for name in places}
    for x, y in combinations(places, 2):
        sets = {end: blanket(graph, end, above[x] | above[y], places) for end in (x, y)}
        if x not in sets[y]:
            last = [sets[end] for end, other in ((x, y), (y, x)) if end not in above[other]]
            given = set().union(*last) if last else min(sets.values(), key=len)
            yield Query(places[x], places[y], tuple(sorted(places[name] for name in given)))
