"""Seconds for a graph, beside an earlier release and other searches. Run this on an idle machine.

Set RELEASE to a folder that holds the earlier release's package, as `git worktree add` makes one.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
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
results = []
for table in pickle.load(sys.stdin.buffer):
    start = time.perf_counter()
    graph = cafpono_order(table, show_progress=False)
    results.append((graph.to_numpy(), time.perf_counter() - start))
pickle.dump(results, sys.stdout.buffer)
"""
# These take minutes on the other tables.
RIVALS = {
    "DirectLiNGAM": ["tunnel 1000", "tunnel 10000", "syntren", "bnlearn", "linear", "pnl_d11"],
    "GES": ["tunnel 1000", "tunnel 10000", "linear", "pnl_d11"],
    "PC with RCIT": ["tunnel 1000", "syntren", "linear", "pnl_d11"],
}


def searches(folder: Path, problems: Sequence[Simulation]) -> Iterator[Row]:
    tables = pickle.dumps([data.to_numpy(float) for data, _ in problems])
    one_thread = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    command = [sys.executable, "-c", WORKER]
    output = subprocess.check_output(command, input=tables, cwd=folder, env=one_thread)
    for (_, truth), (found, seconds) in zip(problems, pickle.loads(output), strict=True):
        yield {"s": seconds, "SHD": metrics.compare(truth, found).shd}


def rival(method: str, problem: Simulation) -> Iterator[Row]:
    yield {"s": timed(GRAPH_METHODS[method], problem.data, 0)[1], "SHD": np.nan}


def main() -> None:
    run, seconds, errors = Run(__doc__), {}, {}
    versions = {"now": Path(__file__).parents[1], "release": Path(os.environ["RELEASE"])}
    names = ["tunnel 1000", "tunnel 10000", "syntren", "bnlearn", "linear"]
    problems = {name: read_outside(run.data, name) for name in names}
    problems["tunnel 1000"] = problems["tunnel 1000"][:5]
    problems["pnl_d11"] = read_graphs(run.data, 11)[:10]
    wide = simulate.graph(100, 2000, edge_probability=3 / 99, noise="mixed", random_state=500)
    for name, tables in (problems | {"100 variables": [wide]}).items():
        found = {
            v: run.measure(f"times {v} {name}", searches(f, tables)) for v, f in versions.items()
        }
        errors[name] = {v: rows["SHD"].mean() for v, rows in found.items() if len(rows)}
        for method in (method for method, quick in RIVALS.items() if name in quick):
            found[method] = run.measure(f"times {method} {name}", rival(method, tables[0]))
        seconds[name] = {v: rows["s"].mean() for v, rows in found.items() if len(rows)}
    show("Mean seconds", pd.DataFrame(seconds).T, 2)
    show("Mean SHD", pd.DataFrame(errors).T)


if __name__ == "__main__":
    main()
