"""PC with LCIT against PC with RCIT, on simulated 10-variable graphs."""

from collections.abc import Iterator

import pandas as pd
from causallearn.utils.DAG2CPDAG import dag2cpdag

from causallearn_pnlflow import metrics, simulate

from .graph_methods import run_pc
from .harness import Row, Run, show, timed


def errors() -> Iterator[Row]:
    for seed in range(10):
        data, truth = simulate.graph(
            10, noise="mixed", interactions=seed % 2 == 1, random_state=seed
        )
        for test in ("lcit", "rcit", "fisherz"):
            graph, seconds = timed(run_pc, data, seed, test)
            shd = metrics.compare(dag2cpdag(truth), graph).shd
            yield {"test": test, "SHD to the CPDAG": shd, "seconds": seconds}


def main() -> None:
    results: pd.DataFrame = Run(__doc__, needs_data=False).measure("pc search", errors())
    show("PC at alpha 0.05, mean of 10 graphs", results.groupby("test", sort=False).mean())


if __name__ == "__main__":
    main()
