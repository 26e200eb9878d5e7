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


def log_linear(n_pairs: int, n_rows: int = 5000) -> list[np.ndarray]:
    """``(x, exp(x + e))``, which is linear Gaussian on the log scale and so has no direction."""
    x, noise = np.random.default_rng([_STREAM, n_pairs, 4]).normal(size=(2, n_pairs, n_rows))
    return list(np.stack([x, np.exp(x + noise)], axis=-1))


def hidden_variable(n_pairs: int) -> list[np.ndarray]:
    """``z + 0.5 e`` and ``z**2 + 0.5 f``, of which neither causes the other."""
    z, e, f = np.random.default_rng([_STREAM, n_pairs, 5]).normal(size=(3, n_pairs, 1000))
    return list(np.stack([z + 0.5 * e, z**2 + 0.5 * f], axis=-1))


def two_populations(n_pairs: int) -> list[np.ndarray]:
    """The columns are independent within each population, and shifted between them."""
    rng = np.random.default_rng([_STREAM, n_pairs, 6])
    second = rng.random((n_pairs, 1000, 1)) < rng.uniform(0.25, 0.75, (n_pairs, 1, 1))
    shifts = rng.uniform(1.5, 5, (n_pairs, 1, 2))
    return list(second * shifts + rng.normal(size=(n_pairs, 1000, 2)))


def saturating(n_pairs: int) -> list[np.ndarray]:
    """In turn, a mean and a spread that both saturate, and an effect that saturates."""
    rng = np.random.default_rng([_STREAM, n_pairs, 7])
    tables = []
    for number in range(n_pairs):
        x, noise = rng.normal(size=(2, 1000))
        mean, level = np.tanh(rng.uniform(0.7, 2) * x + rng.uniform(-1, 1)), rng.uniform(0.1, 0.4)
        y = (
            np.tanh(2 * (mean + level * noise))
            if number % 2
            else mean + level * (1.2 + mean) * noise
        )
        tables.append(np.column_stack([x, y]))
    return tables


def class_effects(n_pairs: int, n_classes: int) -> list[np.ndarray]:
    """In turn, classes chosen by a logit, and bands of a noisy cause, shuffled and in order."""
    rng = np.random.default_rng([_STREAM, n_pairs, 8, n_classes])
    tables = []
    for number in range(n_pairs):
        x = rng.normal(size=1000) if number % 2 else rng.uniform(-1.7, 1.7, 1000)
        noisy = x + rng.uniform(0.2, 1) * rng.normal(size=1000)
        bands = np.digitize(noisy, np.quantile(noisy, np.arange(1, n_classes) / n_classes))
        utilities = 2 * x[:, None] * rng.normal(size=n_classes) + rng.gumbel(size=(1000, n_classes))
        y = (utilities.argmax(1), rng.permutation(n_classes)[bands], bands)[number % 3]
        tables.append(np.column_stack([x, y]))
    return tables


def class_causes(n_pairs: int, n_classes: int) -> list[np.ndarray]:
    """Each class shifts an effect whose noise is in turn uniform and Gaussian."""
    rng = np.random.default_rng([_STREAM, n_pairs, 9, n_classes])
    tables = []
    for number in range(n_pairs):
        x = rng.choice(n_classes, 1000, p=rng.dirichlet(np.full(n_classes, 5)))
        noise = rng.normal(size=1000) if number % 2 else rng.uniform(-1.7, 1.7, 1000)
        tables.append(np.column_stack([x, 1.5 * rng.normal(size=n_classes)[x] + noise]))
    return tables


def two_binary(n_pairs: int) -> list[np.ndarray]:
    rng = np.random.default_rng([_STREAM, n_pairs, 10])
    x = rng.random((n_pairs, 1000)) < rng.uniform(0.1, 0.9, (n_pairs, 1))
    y = rng.random((n_pairs, 1000)) < np.where(x, *rng.uniform(0.05, 0.95, (2, n_pairs, 1)))
    return list(np.stack([x, y], axis=-1).astype(float))
