"""What each part of the fast recipe is worth, on our own simulations.

Parts are switched off by patching the package's internals, since none of them is an option.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
import torch
from causallearn_pnlflow.mechanisms.hidden_layer import hidden_layer

from causallearn_pnlflow import metrics, prune_order, simulate
from causallearn_pnlflow.interop.constraints import Constraints
from causallearn_pnlflow.invariance import models
from causallearn_pnlflow.mechanisms import selection
from causallearn_pnlflow.numerics import noise_law
from causallearn_pnlflow.search import fast_fitter, fit_task, graph_search, pair, prune, refine
from causallearn_pnlflow.search.parent_search import ParentSearch
from causallearn_pnlflow.simulate import Simulation

from .graph_methods import run_cafpono
from .graphs import FAMILIES
from .harness import Row, Run, show
from .pair_problems import coarsen, linear_gaussian, simple_pnl, wide_family
from .verdicts import verdicts

Change = AbstractContextManager[object]


def _one_family(model: str) -> Change:
    build = fast_fitter.FastFitter.__init__
    return patch.object(
        fast_fitter.FastFitter,
        "__init__",
        lambda self, table, _, *rest, **options: build(self, table, model, *rest, **options),
    )


def _gaussian_noise() -> Change:
    grid = noise_law._grid(torch.device("cpu"))
    return patch.object(
        noise_law, "_grid", lambda _: grid._replace(precisions=1e9 * grid.precisions)
    )


def _with_restarts(search: ParentSearch, order: list[int], *options: object) -> list[int]:
    rng, free = np.random.default_rng(0), Constraints.none(len(order))
    starts = [order, *(rng.permutation(order).tolist() for _ in range(3))]
    orders = [refine.refine_order(search, start, *options) for start in starts]
    return max(orders, key=lambda o: sum(search.full_scores(prune.complete_mechanisms(o, free))))


def _given_all_predecessors(complete: list, _: object, tester: Callable, *__: object) -> np.ndarray:
    return prune.edge_p_values(complete, complete, tester)


SHARED: dict[str, Change] = {
    "everything": nullcontext(),
    "post-nonlinear family only": _one_family("pnl"),
    "Gaussian noise": _gaussian_noise(),
    "added: joint fit of every family": patch.object(selection, "_MARGIN", np.inf),
}
PAIR_CHANGES = SHARED | {
    "location-scale family only": _one_family("location-scale"),
    "no constant-spread model": patch.object(fit_task, "constant_spread", models.varying_spread),
    "no prior against varying spread": patch.object(models, "_VARYING_SPREAD_COST", 0),
    "no HSIC in the score": patch.object(fast_fitter, "_DEPENDENCE_COST", 0),
    "no model of rounding": patch.object(fast_fitter, "_MIN_TIE_CHANCE", 1),
    "ties not matched": patch.object(pair, "match_ties", lambda table, _: table),
}
GRAPH_CHANGES = SHARED | {
    "no interactions": patch.object(hidden_layer, "_MAX_INTERACTING_PARENTS", 0),
    "no refinement": patch.object(graph_search, "refine_order", lambda _, order, *__: order),
    "no re-testing": patch.object(graph_search, "retested_p_values", _given_all_predecessors),
    "no likelihood in pruning": patch.object(graph_search, "corroborated", lambda test, _: test),
    "added: no screening in pruning": patch.object(graph_search, "_SCREEN_LEVEL", 1),
    "added: three restarts": patch.object(graph_search, "refine_order", _with_restarts),
    "added: the true order": nullcontext(),
}


def pair_rows(variant: str, tables: Sequence[np.ndarray]) -> Iterator[Row]:
    with PAIR_CHANGES[variant]:
        yield from verdicts(tables)


def graph_rows(variant: str, problems: Sequence[Simulation]) -> Iterator[Row]:
    with GRAPH_CHANGES[variant]:
        for data, truth in problems:
            if variant == "added: the true order":
                order = nx.topological_sort(truth.to_networkx())
                graph = prune_order(data, order, show_progress=False)
            else:
                graph = run_cafpono(data, 0)
            yield metrics.compare(truth, graph)._asdict()


def pair_table(run: Run) -> pd.DataFrame:
    wide, wrong = wide_family(300), "verdict == 'directed' and score < 0"
    # Each column is the share of its pairs that meet a condition.
    columns = {
        "Simple PNL, accuracy": (simple_pnl(150), "score > 0"),
        "cause rounded, directed wrongly": (coarsen(wide[:100], 0), wrong),
        "linear Gaussian with a floor, directed": (
            coarsen(linear_gaussian(100), 0, floor=True),
            "verdict == 'directed'",
        ),
    }
    table = {}
    for variant in PAIR_CHANGES:
        row = table[variant] = {}
        if len(found := run.measure(f"ablation pairs {variant}", pair_rows(variant, wide))):
            both_ways = np.concatenate([found["score"], -found["score"]])
            row["accuracy"] = (found["score"] > 0).mean()
            row["AUC"] = metrics.two_way_auc(np.repeat([1, -1], len(found)), both_ways)
        for name, (tables, condition) in columns.items():
            if len(found := run.measure(f"ablation {name} {variant}", pair_rows(variant, tables))):
                row[name] = found.eval(condition).mean()
    return 100 * pd.DataFrame(table).T


def main() -> None:
    run = Run(__doc__, needs_data=False)
    show("Pairs (%)", pair_table(run))
    problems = [
        simulate.graph(random_state=seed, **options)
        for options in FAMILIES.values()
        for seed in range(100, 105)
    ]
    graphs = {
        v: run.measure(f"ablation graphs {v}", graph_rows(v, problems)) for v in GRAPH_CHANGES
    }
    means = pd.DataFrame({variant: rows.mean() for variant, rows in graphs.items()}).T
    show(
        "Graphs, mean of 15",
        means.reindex(columns=["shd", "sid", "missing", "extra", "reversed"]),
        2,
    )


if __name__ == "__main__":
    main()
