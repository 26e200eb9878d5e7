"""Seconds for a graph, beside an earlier release and other searches. Run this on an idle machine.

Set RELEASE to a folder that holds the earlier release's package, as `git worktree add` makes one.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

import pandas as pd

from causallearn_pnlflow import metrics, simulate
from causallearn_pnlflow.simulate import Simulation

from .graph_methods import GRAPH_METHODS
from .harness import Row, Run, show, timed
from .public_data import read_graphs, read_outside

# Python puts the working folder first on its path, so this imports the package that is there.
WORKER = """
import pickle, sys, time, warnings
from causallearn_pnlflow import cafpono_order, simulate
warnings.simplefilter("ignore")
cafpono_order(simulate.graph(3, 100).data, show_progress=False)
while sys.stdin.buffer.peek():
    table = pickle.load(sys.stdin.buffer)
    start = time.perf_counter()
    graph = cafpono_order(table, show_progress=False)
    pickle.dump((graph.to_numpy(), time.perf_counter() - start), sys.stdout.buffer)
    sys.stdout.flush()
"""
# These take minutes on the other tables.
RIVALS = {
    "DirectLiNGAM": ["tunnel 1000", "tunnel 10000", "syntren", "bnlearn", "linear", "pnl_d11"],
    "GES": ["tunnel 1000", "tunnel 10000", "linear", "pnl_d11"],
    "PC with RCIT": ["tunnel 1000", "syntren", "linear", "pnl_d11"],
}


def worker(folder: Path) -> subprocess.Popen:
    one_thread = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", WORKER], cwd=folder, env=one_thread, **pipes)


def searches(
    workers: Mapping[str, subprocess.Popen], problems: Sequence[Simulation]
) -> Iterator[Row]:
    """The versions take turns on each table, so that drift affects them alike."""
    for (data, truth), (version, process) in product(problems, workers.items()):
        pickle.dump(data.to_numpy(float), process.stdin)
        process.stdin.flush()
        found, seconds = pickle.load(process.stdout)
        yield {"method": version, "s": seconds, "SHD": metrics.compare(truth, found).shd}


def rival(method: str, problem: Simulation) -> Iterator[Row]:
    yield {"method": method, "s": timed(GRAPH_METHODS[method], problem.data, 0)[1]}


def main() -> None:
    run, means = Run(__doc__), {}
    names = ["tunnel 1000", "tunnel 10000", "syntren", "bnlearn", "linear"]
    problems = {name: read_outside(run.data, name) for name in names}
    problems["tunnel 1000"] = problems["tunnel 1000"][:5]
    problems["pnl_d11"] = read_graphs(run.data, 11)[:10]
    wide = simulate.graph(100, 2000, edge_probability=3 / 99, noise="mixed", random_state=500)
    with worker(Path(__file__).parents[1]) as now, worker(Path(os.environ["RELEASE"])) as release:
        workers = {"now": now, "release": release}
        for name, tables in (problems | {"100 variables": [wide]}).items():
            found = [run.measure(f"times versions {name}", searches(workers, tables))]
            for method in (method for method, quick in RIVALS.items() if name in quick):
                found.append(run.measure(f"times {method} {name}", rival(method, tables[0])))
            rows = pd.concat(found).reindex(columns=["method", "s", "SHD"])
            means[name] = rows.groupby("method", sort=False).mean()
    table = pd.concat(means).unstack(sort=False)
    show("Mean seconds", table["s"], 2)
    show("Mean SHD", table["SHD"].dropna(axis=1, how="all"))


if __name__ == "__main__":
    main()
