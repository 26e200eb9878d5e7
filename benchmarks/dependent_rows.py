"""LCIT's level and power on rows that persist, repeat or cluster."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng
from scipy.signal import lfilter

from causallearn_pnlflow import LCIT

from .harness import Row, Run, show

N_ROWS, N_DRAWS = 500, 200
SLOPE = 0.5


def autoregression(phi: float, rng: Generator, n_rows: int = N_ROWS) -> np.ndarray:
    return lfilter([1], [1, -phi], rng.normal(size=(n_rows, 3)), axis=0)


def noisy_walks(rng: Generator) -> np.ndarray:
    return autoregression(1, rng) + 5 * autoregression(0, rng)


def seasons(rng: Generator) -> np.ndarray:
    angles = 2 * np.pi * (np.arange(N_ROWS)[:, None] / 12 + rng.random(3))
    return np.sin(angles) + autoregression(0, rng)


def groups(size: int, noise: list[float], rng: Generator) -> np.ndarray:
    """Each group's rows are adjacent. A column with no noise is constant within groups."""
    return rng.normal(size=(N_ROWS // size, 3)).repeat(size, 0) + noise * autoregression(0, rng)


def factorial(rng: Generator) -> np.ndarray:
    """Twenty designs, each run at the same 25 settings."""
    settings = np.tile(rng.normal(size=(25, 1)), (20, 1))
    return np.column_stack([groups(25, [0, 0.5, 0], rng)[:, :2], settings])


DECLARED = "50 declared clusters"
# Each draws three unrelated columns.
ROWS: dict[str, Callable[[Generator], np.ndarray]] = {
    "independent": partial(autoregression, 0),
    **{f"AR({phi})": partial(autoregression, phi) for phi in (0.5, 0.8, 0.95, 0.99)},
    "random walks": partial(autoregression, 1),
    "random walks of 60 rows": partial(autoregression, 1, n_rows=60),
    "walks with noise": noisy_walks,
    "a shared season": seasons,
    "adjacent clusters": partial(groups, 10, [1, 1, 1]),
    DECLARED: partial(groups, 10, [1, 1, 1]),
    "a join": lambda rng: rng.permutation(groups(5, [0, 0, 0], rng)),
    "a join with a noisy outcome": lambda rng: rng.permutation(groups(10, [0, 1, 0], rng)),
    "resampled": lambda rng: rng.choice(autoregression(0, rng), N_ROWS),
    "factorial": factorial,
}


def p_values(name: str, n_draws: int = N_DRAWS) -> Iterator[Row]:
    """With and without an effect of x on y, both alone and beside a common cause z."""
    for seed in range(n_draws):
        rng = default_rng(seed)
        columns = ROWS[name](rng)
        e, f, z = (columns / columns.std(0)).T
        order = rng.permutation(len(z)) if name == DECLARED else np.arange(len(z))
        clusters = order // 10 if name == DECLARED else None
        row = {}
        for measure, slope in (("level", 0), ("power", SLOPE)):
            for suffix, given, shared in (("", [], 0), (" given z", [2], np.tanh(z))):
                table = np.column_stack([shared + e, shared + slope * e + f, z])[order]
                row[measure + suffix] = LCIT(table, clusters=clusters)(0, 1, given)
        yield row


def main() -> None:
    run = Run(__doc__, needs_data=False)
    measured = {name: run.measure(f"dependent rows {name}", p_values(name)) for name in ROWS}
    rates = {name: (found < 0.05).mean() for name, found in measured.items() if len(found)}
    show("Share of rejections at 0.05", pd.DataFrame(rates).T, 3)


if __name__ == "__main__":
    main()
