"""Whether check_graph passes true graphs and names their faults, beside DoWhy's falsify_graph."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import torch

from causallearn_pnlflow import GraphCheck, check_graph, simulate
from causallearn_pnlflow.checks.check import examine
from causallearn_pnlflow.checks.claims import read_claims
from causallearn_pnlflow.checks.examiner import Examiner
from causallearn_pnlflow.checks.held_out import folds_of, held_out_gains
from causallearn_pnlflow.checks.mechanisms import edge_table
from causallearn_pnlflow.inputs.readers import read_table

from .graphs import FAMILIES
from .harness import Row, Run, show

SETTINGS = {"default": {}, **FAMILIES, "linear": {"linear": True}}
N_TABLES = 20
# Tables, columns and rows. DoWhy takes minutes for each graph of the full size.
BESIDE_DOWHY = {"small": (4, 6, 300), "full": (1, 11, 1000)}
# The share of its target's remaining variance that a strong edge explains.
STRONG = 0.1


class Problem(NamedTuple):
    """A table, its graph, and that graph with one edge dropped or turned."""

    data: pd.DataFrame
    examiner: Examiner
    true: nx.DiGraph
    dropped: tuple[str, str]
    less: nx.DiGraph
    turned: tuple[str, str]
    wrong: nx.DiGraph


def checked(examiner: Examiner, graph: nx.DiGraph) -> GraphCheck:
    """What check_graph gives. A table's graphs share their tests and fits, to save time."""
    return examine(examiner, read_claims(graph, examiner.names), 0.05)


def problem(seed: int, options: Mapping[str, Any], size: Sequence[int] = (11, 1000)) -> Problem:
    data, truth = simulate.graph(*size, random_state=2600 + seed, **options)
    true, rng = nx.DiGraph(truth.to_networkx().edges), np.random.default_rng(seed)
    data = pd.DataFrame(data, columns=truth.get_node_names())
    examiner = Examiner(read_table(data), torch.device("cpu"))
    edges = edge_table(examiner, read_claims(true, examiner.names), 0.05)
    edges = edges.set_index(["source", "target"]).sort_index()
    strong = edges.index[edges["strength"] >= min(STRONG, edges["strength"].max())]
    turnable = edges.index[edges["against"].notna()]
    dropped, turned = (own[rng.integers(len(own))] for own in (strong, turnable))
    less, wrong = true.copy(), true.copy()
    less.remove_edge(*dropped)
    wrong.remove_edge(*turned)
    wrong.add_edge(*turned[::-1])
    return Problem(data, examiner, true, dropped, less, turned[::-1], wrong)


def ours(own: Problem) -> Row:
    graphs = own.true, own.less, own.wrong
    true, less, wrong = (checked(own.examiner, graph) for graph in graphs)
    tests, names = less.independences, own.examiner.names
    scores = [sum(own.examiner.score(read_claims(g, names).parent_sets(names))) for g in graphs]
    named = [{x, y} == set(own.dropped) for x, y in tests[tests["violated"]][["x", "y"]].values]
    edges = wrong.edges.set_index(["source", "target"])
    return {
        "true: a violation": true.independences["violated"].any(),
        "true: an arrow backwards": true.edges["backwards"].any(),
        "true: a misfit": true.nodes["misfit"].any(),
        "dropped: named": any(named),
        "dropped: named first": any(named[:1]),
        "turned: largest against": edges["against"].idxmax() == own.turned,
        "turned: backwards": edges["backwards"][own.turned],
        "turned: a violation": wrong.independences["violated"].any(),
        "true: the most evidence": scores[0] > max(scores[1:]),
    }


def held_out(own: Problem) -> Row:
    """By the score of compare_graphs. The mechanisms that all three share would cancel."""
    names, graphs = own.examiner.names, (own.true, own.less, own.wrong)
    sets = [set(read_claims(graph, names).parent_sets(names)) for graph in graphs]
    dags = [[sorted(one - set.intersection(*sets))] * 5 for one in sets]
    gains = held_out_gains(own.examiner.score, folds_of(own.examiner.table, 5), dags, 1).sum(1)
    return {"above dropped": gains[0] > gains[1], "above turned": gains[0] > gains[2]}


def dowhy(own: Problem) -> Iterator[Row]:
    """With its defaults, on one core."""
    from dowhy.gcm.config import set_default_n_jobs
    from dowhy.gcm.falsify import FalsifyConst, falsify_graph

    # Its kernel test starts workers of its own, whatever falsify_graph is told.
    set_default_n_jobs(1)

    for name, graph in {"true": own.true, "dropped": own.less, "turned": own.wrong}.items():
        start = time.process_time()
        found = falsify_graph(graph, own.data, show_progress_bar=False, n_jobs=1)
        middle = time.process_time()
        check = check_graph(own.data, graph)
        seconds, our_seconds = middle - start, time.process_time() - middle
        row = {
            "graph": name,
            "falsified": found.falsified,
            "its violations": found.summary[FalsifyConst.VALIDATE_LMC][
                FalsifyConst.GIVEN_VIOLATIONS
            ],
            "its seconds": seconds,
            "our violations": check.independences["violated"].sum(),
            "our arrows backwards": check.edges["backwards"].sum(),
            "our seconds": our_seconds,
        }
        print(row, flush=True)
        yield row


def main() -> None:
    run, shares = Run(__doc__, needs_data=False), {}
    for name, options in SETTINGS.items():
        rows = (ours(problem(seed, options)) for seed in range(N_TABLES))
        if len(found := run.measure(f"graph checks {name}", rows)):
            shares[name] = found.mean()
    if shares:
        show(f"Shares of {N_TABLES} tables, 11 columns and 1,000 rows", pd.DataFrame(shares), 2)
    rows = (held_out(problem(seed, {})) for seed in range(N_TABLES))
    if len(found := run.measure("graph checks held out", rows)):
        show("The true graph's held-out score", found.mean().to_frame("share"), 2)
    for name, (count, *size) in BESIDE_DOWHY.items():
        rows = (row for seed in range(count) for row in dowhy(problem(seed, {}, size)))
        if len(found := run.measure(f"graph checks beside DoWhy {name}", rows)):
            show(f"Beside falsify_graph, {size[0]} columns", found.set_index("graph"))


if __name__ == "__main__":
    main()
