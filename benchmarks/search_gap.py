"""Whether the order search reaches its own optimum: its evidence against the true order's.

A positive gap, in nats, means that the true order leads to a better graph than the search found.
Part of it is edges that the search avoids as leaks. Refining the found order in the same way adds
those too, so the gap that is left then is the order's own.
"""

from collections.abc import Iterator, Sequence

import networkx as nx
import numpy as np
import pandas as pd
import torch

from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.interop.constraints import Constraints
from causallearn_pnlflow.interop.job import Job, Progress
from causallearn_pnlflow.mechanisms.stack import ParentSet
from causallearn_pnlflow.search.fast_search import FastSearch
from causallearn_pnlflow.simulate import Simulation

from .harness import Row, Run, show
from .public_data import OUTSIDE_FAMILIES, read_outside


def gaps(problems: Sequence[Simulation]) -> Iterator[Row]:
    for data, truth in problems[:4]:
        table, cpu = read_table(data), torch.device("cpu")
        free = Constraints.none(len(table.names))
        fast = FastSearch(Job(table, free, None, 0.001, 0, cpu, None, Progress(False)))
        search, found, _ = fast._found
        (reached,) = search.totals(found)
        (further,) = search.totals(search.climb(found, 1))
        dag = nx.DiGraph(truth.to_numpy())
        search.add([ParentSet(j, tuple(sorted(dag.pred[j]))) for j in dag])
        places = np.argsort(list(nx.topological_sort(dag)))[None]
        (best,) = search.totals(search.climb(places, 1))
        yield {"as found": best - reached, "both refined": best - further}


def main() -> None:
    run = Run(__doc__)
    found = {
        name: run.measure(f"gap {name}", gaps(read_outside(run.data, name)))
        for name in [*OUTSIDE_FAMILIES, "tunnel 1000"]
    }
    table = {k: v.agg(["median", "max"]).unstack() for k, v in found.items() if len(v)}
    show("Nats short of the true order, refined", pd.DataFrame(table))


if __name__ == "__main__":
    main()
