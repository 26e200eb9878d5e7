"""Whether `compare_graphs` prefers the true graph, and which of its columns rank methods well."""

from collections.abc import Iterator, Sequence
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc

from causallearn_pnlflow import compare_graphs, make_knowledge, simulate
from causallearn_pnlflow.simulate import Simulation

from .arrows import f1
from .graph_methods import GRAPH_METHODS
from .harness import Row, Run, show
from .public_data import OUTSIDE_SIMULATIONS, read_outside

SEARCHES = {"PC": pc, "FCI": fci} | {
    name: partial(GRAPH_METHODS[name], seed=0) for name in ("GES", "DirectLiNGAM", "fast recipe")
}
# The sign that makes more mean better.
GUIDES = {"score": 1, "violated": -1, "stability": 1, "against_knowledge": -1, "edges": 1}
N_TABLES = dict.fromkeys(OUTSIDE_SIMULATIONS, 1) | {"tunnel 1000": 2}


def damaged_graphs(n_tables: int = 40) -> Iterator[Row]:
    """The true graph, against itself with a random edge removed, and with one reversed."""
    for seed in range(n_tables):
        data, truth = simulate.graph(6, 500, random_state=seed)
        true, rng = nx.DiGraph(truth.to_networkx()), np.random.default_rng(seed)
        graphs = {"true": true}
        for cause, effect in rng.permutation(list(true.edges)).tolist():
            less, turned = true.copy(), true.copy()
            less.remove_edge(cause, effect)
            turned.remove_edge(cause, effect)
            turned.add_edge(effect, cause)
            if nx.is_directed_acyclic_graph(turned):
                graphs |= {"less": less, "reversed": turned}
        found = compare_graphs(data, graphs, show_progress=False)
        scores = found.summary["score"]
        yield {
            "above one less an edge": scores["true"] > scores["less"],
            "above one reversed": scores["true"] > scores["reversed"],
            "named best": found.best == "true",
            "another named best": found.best not in ("true", None),
        }


def equivalent_graphs(n_tables: int = 100) -> Iterator[Row]:
    """A linear Gaussian chain fits equally well both ways, so any winner is a false one."""
    for seed in range(n_tables):
        data = np.random.default_rng(seed).normal(size=(500, 3)).cumsum(axis=1)
        graphs = {"forward": np.eye(3, k=1), "backward": np.eye(3, k=-1)}
        yield {"a winner": compare_graphs(data, graphs, show_progress=False).best is not None}


def summaries(problems: Sequence[Simulation]) -> Iterator[Row]:
    """The knowledge is two tiers: the first half of a true order, and the second."""
    for k, (data, truth) in enumerate(problems):
        order = list(nx.topological_sort(truth.to_networkx()))
        knowledge = make_knowledge([order[: len(order) // 2], order[len(order) // 2 :]])
        rows = data[truth.get_node_names()]
        found = compare_graphs(rows, SEARCHES, knowledge=knowledge, n_folds=3, show_progress=False)
        for name, row in found.summary.iterrows():
            accuracy = f1(found.graphs[name].to_numpy(), truth.to_numpy())
            yield {"table": k, "method": name, "F1": accuracy, "best": found.best == name, **row}


def rank_correlations(measured: pd.DataFrame) -> pd.Series:
    """Spearman's, of each column with F1 among one table's methods. A constant column gets 0."""
    tables = [own[[*GUIDES, "F1"]].corr("spearman")["F1"] for _, own in measured.groupby("table")]
    return pd.DataFrame(tables).fillna(0).mean()[list(GUIDES)] * pd.Series(GUIDES)


def main() -> None:
    run = Run(__doc__)
    for name, rows in (("damaged", damaged_graphs()), ("equivalent", equivalent_graphs())):
        if len(found := run.measure(f"comparisons {name}", rows)):
            show(f"Share of tables, {name} graphs", found.mean().to_frame("share"), 2)
    measured = {
        name: run.measure(f"comparisons {name}", summaries(read_outside(run.data, name)[:count]))
        for name, count in N_TABLES.items()
    }
    ranks = {name: rank_correlations(own) for name, own in measured.items() if len(own)}
    show("Rank correlation with F1", pd.DataFrame(ranks).T, 2)
    for name, own in measured.items():
        if len(own):
            show(name, own.set_index("method"), 2)


if __name__ == "__main__":
    main()
