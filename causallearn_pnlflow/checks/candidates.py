"""The graphs and searches that a user compares, and the graphs that they give."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from causallearn.graph.GraphClass import CausalGraph

from ..inputs.counters import measured_columns
from ..inputs.names import quoted
from ..inputs.options import as_seed
from ..inputs.table import Codes, Table
from ..interop.matching import named_like
from ..results.graph import ResultGraph
from ..search.reruns import Rerun, RerunResult, Search, over_columns
from .claims import Claims, read_claims

# All candidates must be scored on one table, so no search may read it in its own way.
_OF_THE_TABLE = {
    "clusters": "Pass it to compare_graphs.",
    "stand_ins": "Pass it to compare_graphs.",
    "environments": "The scores assume one environment, so compare on the rows of one.",
}


class Found(NamedTuple):
    """A candidate's graph, as it is shown and as it is judged."""

    graph: ResultGraph
    claims: Claims


def read_candidates(candidates: object) -> tuple[dict[str, Search], dict[str, object]]:
    """The searches and the graphs, by name."""
    if not isinstance(candidates, Mapping) or not all(isinstance(k, str) for k in candidates):
        raise TypeError(
            "candidates must be a dict from names to graphs or searches, such as "
            "{'PC': pc, 'ours': cafpono_order}."
        )
    if len(candidates) < 2:
        raise ValueError("candidates needs at least two entries. check_graph judges one graph.")
    searches = {name: own for name, own in candidates.items() if callable(own)}
    for name, search in searches.items():
        for option, advice in _OF_THE_TABLE.items():
            if getattr(search, "keywords", {}).get(option) is not None:
                raise ValueError(f"The candidate {name!r} has {option} fixed. {advice}")
    return searches, {name: own for name, own in candidates.items() if name not in searches}


def given_graph(name: str, candidate: object, table: Table) -> Found:
    """Nodes without a column are hidden. An error names the candidate."""
    try:
        claims = read_claims(candidate, table.names)
    except (TypeError, ValueError) as error:
        raise type(error)(f"The candidate {name!r}: {error}") from error
    measured = (table.names[j] for j in sorted(measured_columns(table)))
    if absent := [column for column in measured if column not in claims.columns]:
        raise ValueError(
            f"The candidate {name!r} has no node for {quoted(absent)}, and scores compare only "
            "over the same columns. Add the nodes, or drop the columns."
        )
    return Found(over_columns(named_like(candidate, table.names), table.names), claims)


def search_runs(
    searches: Mapping[str, Search], table: Table, named: bool, folds: Codes, missing: str, seed: int
) -> list[Callable[[], RerunResult]]:
    """Every search on all the rows, then every search without the first fold, and so on."""
    reruns = [Rerun(_with_missing(own, missing), table, named, {}) for own in searches.values()]
    parts = [np.arange(len(folds)), *(np.flatnonzero(folds != k) for k in range(folds.max() + 1))]
    rng = np.random.default_rng(seed)
    seeds = [as_seed(rng) for _ in parts]
    return [
        partial(rerun, rows, own)
        for rows, own in zip(parts, seeds, strict=True)
        for rerun in reruns
    ]


def graphs_found(
    names: Sequence[str], outcomes: Sequence[RerunResult], table: Table
) -> dict[str, list[Found]]:
    """Each search's graphs, from the outcomes of `search_runs`. A failure is an error."""
    found: dict[str, list[Found]] = {name: [] for name in names}
    for k, outcome in enumerate(outcomes):
        name = names[k % len(names)]
        if outcome.graph is None:
            where = " when a fold was held out" if found[name] else ""
            raise ValueError(f"The search {name!r} failed{where}, with {outcome.failure}")
        result = outcome.graph
        if outcome.from_pc:
            result = CausalGraph(0)
            result.G = outcome.graph
        found[name].append(Found(outcome.graph, read_claims(result, table.names)))
    return found


def _with_missing(search: Search, missing: str) -> Search:
    takes = "missing" in inspect.signature(search).parameters
    return partial(search, missing=missing) if takes and missing != "raise" else search
