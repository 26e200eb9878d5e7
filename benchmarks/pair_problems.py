"""Our own simulated pairs. Where there is a cause, it is the first column."""

import numpy as np

from causallearn_pnlflow import simulate

KINDS = ["simple-pnl", "gp-pnl", "additive", "location-scale", "multiplicative"]
# The defaults were chosen on other streams.
_STREAM = 2026


def wide_family(n_pairs: int) -> list[np.ndarray]:
    """Every kind and law, low to high noise, mostly monotone, some confounded or mismeasured."""
    tables = []
    for number in range(n_pairs):
        rng = np.random.default_rng([_STREAM, number])
        simulation = simulate.pair(
            KINDS[number % len(KINDS)],
            noise="gaussian" if rng.random() < 0.3 else "mixed",
            cause="gaussian" if rng.random() < 0.3 else "mixed",
            noise_level=np.exp(rng.uniform(np.log(0.04), np.log(1.5))),
            monotone=rng.random() < 0.65,
            confounding=0.5 * (rng.random() < 0.25),
            measurement_noise=0.15 * (rng.random() < 0.25),
            random_state=rng,
        )
        tables.append(simulation.data.to_numpy())
    return tables


def simple_pnl(n_pairs: int) -> list[np.ndarray]:
    rng = np.random.default_rng([_STREAM, n_pairs, 3])
    return [simulate.pair("simple-pnl", random_state=rng).data.to_numpy() for _ in range(n_pairs)]


def linear_gaussian(n_pairs: int) -> list[np.ndarray]:
    rng = np.random.default_rng([_STREAM, n_pairs, 1])
    x, noise = rng.normal(size=(2, n_pairs, 1000))
    y = rng.choice([-1, 1], (n_pairs, 1)) * x + rng.uniform(0.2, 2, (n_pairs, 1)) * noise
    return list(np.stack([x, y], axis=-1))


def unrelated(n_pairs: int) -> list[np.ndarray]:
    rng = np.random.default_rng([_STREAM, n_pairs, 2])
    return [rng.permuted(table, axis=0) for table in wide_family(n_pairs)]


def coarsen(tables: list[np.ndarray], column: int, *, floor: bool = False) -> list[np.ndarray]:
    """Round one column to 0.6 standard deviations, or give its lower half one value."""
    coarse = [table.copy() for table in tables]
    for table in coarse:
        values = table[:, column] / table[:, column].std()
        table[:, column] = (
            np.maximum(values, np.median(values)) if floor else np.round(values / 0.6)
        )
    return coarse
