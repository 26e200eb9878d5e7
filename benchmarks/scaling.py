"""Time and peak memory against rows and against variables. Run this on an idle machine."""

import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor

from causallearn_pnlflow import (
    LCIT,
    cafpono_order,
    cafpono_pair,
    cafpono_series,
    estimate_effect,
    fit_model,
    metrics,
    simulate,
)

from .harness import Row, Run, show, timed, use_one_thread
from .plotting import plot_lines
from .rivals import andrey_score

EDGES_PER_NODE = 1.5
CALLS = {
    "cafpono_pair": cafpono_pair,
    "andrey.pnl": andrey_score,
    "cafpono_order": partial(cafpono_order, show_progress=False),
    "LCIT": lambda table: LCIT(table)(0, 1, [2, 3, 4]),
    "two workers": partial(cafpono_order, show_progress=False, n_jobs=2),
    "two threads": lambda table: on_two_threads(table),
    "with categories": lambda table: cafpono_order(with_categories(table), show_progress=False),
    "with gaps": lambda table: cafpono_order(with_gaps(table), missing="drop", show_progress=False),
    "with environments": lambda table: cafpono_order(
        table, environments=np.arange(len(table)) % 5, show_progress=False
    ),
    "cafpono_series": lambda table: cafpono_series(table, 1, show_progress=False),
    "fit_model": lambda table: fit_model(table, np.eye(table.shape[1], k=1)).effect("X1", "X3"),
    "estimate_effect": lambda table: estimate_effect(
        with_categories(table), ["X3", "X4", "X5"], "X1", "X6"
    ),
}
WITH_A_GRAPH = {"cafpono_order", "two workers", "two threads"}
OTHERS = ["cafpono_series", "fit_model", "estimate_effect"]
VARIANTS = ["cafpono_order", "with categories", "with gaps", "with environments"]
# Each is a method, its variables, its rows, and the number of data sets.
BY_ROWS = [
    *(("cafpono_pair", 2, n, 3) for n in (1000, 100_000)),
    *(("andrey.pnl", 2, n, 1) for n in (1000, 2000, 5000, 10_000)),
    *(("cafpono_order", 20, n, 1) for n in (2000, 10_000, 100_000)),
    *((method, 20, 10_000, 1) for method in ("two workers", "two threads")),
    ("LCIT", 5, 1_000_000, 1),
    *((variant, 8, n, 1) for variant in VARIANTS + OTHERS for n in (1000, 10_000)),
]
BY_VARIABLES = [("cafpono_order", d, 2000, 1) for d in (10, 50, 100)] + [
    ("cafpono_order", 500, 1000, 1)
]


def on_two_threads(table: np.ndarray) -> object:
    with parallel_config("threading"):
        return CALLS["two workers"](table)


def with_categories(table: np.ndarray) -> pd.DataFrame:
    """One column becomes yes or no, and another four labels."""
    frame = pd.DataFrame(table)
    frame[0], frame[1] = frame[0] > 0, pd.qcut(frame[1], 4, labels=list("cadb")).astype(str)
    return frame


def with_gaps(table: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(0).random(table.shape) < 0.1, np.nan, table)


def cost(method: str, n_variables: int, n_rows: int, n_sets: int) -> list[Row]:
    """Peak memory is the whole process's, with Python, the libraries and the data."""
    use_one_thread()
    rows = []
    CALLS[method](simulate.graph(min(n_variables, 6), 200).data.to_numpy())
    for seed in range(500, 500 + n_sets):
        if n_variables == 2:
            data, truth = simulate.pair(n_rows=n_rows, noise="mixed", random_state=seed)
        else:
            chance = 2 * EDGES_PER_NODE / (n_variables - 1)
            data, truth = simulate.graph(
                n_variables, n_rows, edge_probability=chance, noise="mixed", random_state=seed
            )
        result, seconds = timed(CALLS[method], data.to_numpy())
        row = {"seconds": seconds, "MiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}
        if method in WITH_A_GRAPH:
            row |= {"edges": truth.get_num_edges(), "SHD": metrics.compare(truth, result).shd}
        rows.append(row)
    # Idle workers would keep this process from ending.
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    return rows


def in_a_fresh_process(*job: object) -> Iterator[Row]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield from pool.submit(cost, *job).result()


def measure(run: Run, jobs: list[tuple[str, int, int, int]]) -> pd.DataFrame:
    summary = {"seconds": "median", "MiB": "max", "edges": "mean", "SHD": "mean"}
    results = pd.concat(
        run.measure(f"scaling {method} {d} {n}", in_a_fresh_process(method, d, n, n_sets)).assign(
            method=method, variables=d, rows=n
        )
        for method, d, n, n_sets in jobs
    )
    keys = ["method", "variables", "rows"]
    results = results.reindex(columns=[*keys, *summary], fill_value=np.nan)
    return results.groupby(keys, sort=False).agg(summary).reset_index()


def main() -> None:
    run = Run(__doc__, needs_data=False)
    for axis, jobs in (("variables", BY_VARIABLES), ("rows", BY_ROWS)):
        results = measure(run, jobs)
        show(f"Cost by {axis}", results.set_index("method"), 2)
        if len(results):
            panels = {c: results.pivot_table(c, axis, "method") for c in ("seconds", "MiB")}
            plot_lines(panels, run.out / f"scaling_{axis}.png", xscale="log", yscale="log")


if __name__ == "__main__":
    main()
