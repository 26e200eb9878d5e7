"""Seconds for a graph, beside an earlier release. Run this on an idle machine.

Set RELEASE to a folder that holds the earlier release's package, as `git worktree add` makes one.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from .harness import Row, Run, show
from .public_data import read_outside, read_wine

# Python puts the working folder first on its path, so this imports the package that is there.
WORKER = """
import pickle, sys, time, warnings
from causallearn_pnlflow import cafpono_order, simulate
warnings.simplefilter("ignore")
cafpono_order(simulate.graph(3, 100).data, show_progress=False)
while sys.stdin.buffer.peek():
    table = pickle.load(sys.stdin.buffer)
    start = time.perf_counter()
    cafpono_order(table, missing="drop", show_progress=False)
    pickle.dump(time.perf_counter() - start, sys.stdout.buffer)
    sys.stdout.flush()
"""


def worker(folder: Path) -> subprocess.Popen:
    one_thread = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", WORKER], cwd=folder, env=one_thread, **pipes)


def searches(
    workers: Mapping[str, subprocess.Popen], tables: Sequence[pd.DataFrame]
) -> Iterator[Row]:
    """The versions take turns on each table, so that drift affects them alike."""
    for table, (version, process) in product(tables, workers.items()):
        pickle.dump(table, process.stdin)
        process.stdin.flush()
        yield {"version": version, "s": pickle.load(process.stdout)}


def main() -> None:
    run = Run(__doc__)
    names = ["tunnel 1000", "syntren", "linear", "mixed"]
    tables = {name: [own.data for own in read_outside(run.data, name)[:3]] for name in names}
    tables["wine"] = [read_wine(run.data)]
    rng = np.random.default_rng(0)
    tables["tunnel 1000, a tenth missing"] = [
        table.mask(rng.random(table.shape) < 0.1) for table in tables["tunnel 1000"]
    ]
    with worker(Path(__file__).parents[1]) as now, worker(Path(os.environ["RELEASE"])) as release:
        workers = {"now": now, "release": release}
        times = {n: run.measure(f"times {n}", searches(workers, own)) for n, own in tables.items()}
    means = {name: own.groupby("version")["s"].mean() for name, own in times.items() if len(own)}
    show("Mean seconds", pd.DataFrame(means).T, 2)


if __name__ == "__main__":
    main()
