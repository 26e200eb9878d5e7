"""Hidden common causes: the false edges that they leave, and whether their children are found."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from multiprocessing import Pool, TimeoutError

import numpy as np
import pandas as pd

from causallearn_pnlflow import metrics, simulate, to_graph
from causallearn_pnlflow.results.graph import ResultGraph
from causallearn_pnlflow.results.host_graph import ARROW
from causallearn_pnlflow.simulate import Simulation

from .arrows import f1
from .graph_methods import run_cafpono
from .harness import Row, Run, show, timed
from .public_data import read_outside
from .rivals import fit_camuv, fit_fci, fit_rcd

CHILDREN = (5, 2, 2)
N_SEEDS = 10
# The largest cause is found if a reported one's children overlap its own by this Jaccard index.
FOUND_OVERLAP = 0.6
RIVALS = {"FCI with LCIT": fit_fci, "CAM-UV": fit_camuv, "RCD": fit_rcd}
N_RIVAL_TABLES, RIVAL_SECONDS = 3, 60

_MEANS = ["false edges", "SHD", "F1", "largest found", "has a hidden cause", "s"]
_SHARES = {
    "true edges kept": ("kept", "true edges"),
    "decided that are true": ("decided and true", "decided"),
    "recall of confounded pairs": ("marked and confounded", "confounded"),
    "precision of confounded pairs": ("marked and confounded", "marked"),
}


def simulated(hidden_causes: Sequence[int], *, linear: bool) -> list[Simulation]:
    return [
        simulate.graph(10, 1000, hidden_causes=hidden_causes, linear=linear, random_state=seed)
        for seed in range(N_SEEDS)
    ]


def confounded_pairs(graph: ResultGraph) -> set[frozenset[str]]:
    """Those that share a hidden cause, or that a rival joins by ``<->``."""
    names = graph.get_node_names()
    groups = [*graph.hidden_causes["children"], *np.array(names)[np.argwhere(_two_heads(graph))]]
    return {frozenset(pair) for group in groups for pair in combinations(group, 2)}


def _two_heads(graph: ResultGraph) -> np.ndarray:
    return (graph.graph == ARROW) & (graph.graph.T == ARROW)


def edge_counts(graph: ResultGraph, truth: ResultGraph) -> Row:
    """An edge is kept or false whichever way it points. ``<->`` is no edge."""
    found, true = (graph.graph != 0) & ~_two_heads(graph), truth.graph != 0
    marked, confounded = confounded_pairs(graph), confounded_pairs(truth)
    return {
        "false edges": np.triu(found & ~true).sum(),
        "kept": np.triu(found & true).sum(),
        "true edges": np.triu(true).sum(),
        "marked": len(marked),
        "confounded": len(confounded),
        "marked and confounded": len(marked & confounded),
    }


def our_counts(problems: Sequence[Simulation], *, hidden: bool) -> Iterator[Row]:
    for data, truth in problems:
        graph, seconds = timed(run_cafpono, data, 0, hidden=hidden)
        true, marks = truth.to_numpy() > 0, graph.decided().to_numpy()
        reported = list(map(set, graph.hidden_causes["children"]))
        largest = max(map(set, truth.hidden_causes["children"]), key=len, default=set())
        found = any(len(own & largest) / len(own | largest) >= FOUND_OVERLAP for own in reported)
        yield {
            **edge_counts(graph, truth),
            "SHD": metrics.compare(truth, graph).shd,
            "F1": f1(graph.to_numpy() > 0, true),
            "decided": (marks > marks.T).sum(),
            "decided and true": ((marks > marks.T) & true).sum(),
            "largest found": float(found) if largest else np.nan,
            "has a hidden cause": float(bool(reported)),
            "s": seconds,
        }


def rival_counts(
    fit: Callable[[np.ndarray], object], problems: Sequence[Simulation]
) -> Iterator[Row]:
    """A rival runs in a process of its own, and is given up at the first table that overruns."""
    with Pool(1) as pool:
        for data, truth in problems[:N_RIVAL_TABLES]:
            job = pool.apply_async(timed, (fit, data.to_numpy()))
            try:
                result, seconds = job.get(RIVAL_SECONDS)
            except TimeoutError:
                yield {"stopped": 1}
                return
            yield {**edge_counts(to_graph(result, data.columns), truth), "s": seconds}


def summary(counts: pd.DataFrame) -> Row:
    """Means over the tables, and shares of their totals."""
    counts = counts.reindex(columns=[*{*counts, *_MEANS, *sum(_SHARES.values(), ("stopped",))}])
    totals = counts.sum()
    shares = {
        name: totals[part] / totals[whole] if totals[whole] else np.nan
        for name, (part, whole) in _SHARES.items()
    }
    # Where the truth lists no hidden cause, it may still have some.
    if not totals["confounded"]:
        shares["precision of confounded pairs"] = np.nan
    return {
        "tables": counts["s"].count(),
        "stopped": totals["stopped"],
        **shares,
        **counts[_MEANS].mean(),
    }


def main() -> None:
    run = Run(__doc__)
    confounded = {
        "post-nonlinear": simulated(CHILDREN, linear=False),
        "linear": simulated(CHILDREN, linear=True),
    }
    families = confounded | {
        "clean post-nonlinear": simulated((), linear=False),
        "clean linear": simulated((), linear=True),
        "outside": read_outside(run.data, "hidden"),
    }
    for family, problems in families.items():
        methods = {f"hidden={own}": our_counts(problems, hidden=own) for own in (True, False)}
        if family in confounded:
            methods |= {name: rival_counts(fit, problems) for name, fit in RIVALS.items()}
        measured = {
            name: run.measure(f"hidden: {family}, {name}", rows) for name, rows in methods.items()
        }
        if summaries := {name: summary(own) for name, own in measured.items() if len(own)}:
            show(family, pd.DataFrame(summaries).dropna(how="all"), 2)


if __name__ == "__main__":
    main()
