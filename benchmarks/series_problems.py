"""Simulated time series and panels, with their true lagged edges."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

LAGS = 2
_BURN_IN = 50
_CURVES = (np.tanh, lambda x: np.sin(1.5 * x), lambda x: 2 * np.exp(-(x**2)) - 1, lambda x: 0.5 * x)
_DISTORTIONS = (lambda x: np.exp(0.6 * x), lambda x: x + 0.2 * x**3, np.arcsinh, lambda x: x)

# The cause, its lag and the effect.
Link = tuple[str, int, str]


class Series(NamedTuple):
    """`links` leaves out each column's own past. A panel has a column "firm"."""

    data: pd.DataFrame
    links: set[Link]


def distorted(seed: int, *, context: bool = False, n_steps: int = 1000, d: int = 6) -> Series:
    """Hourly, with curved links, seen through increasing maps. `context` adds trend and season."""
    rng = np.random.default_rng(seed)
    pairs = rng.permutation(np.argwhere(~np.eye(d, dtype=bool)))[:d].tolist()
    links = [(i, int(rng.integers(1, LAGS + 1)), j) for i, j in pairs]
    terms = [(*link, _CURVES[rng.integers(4)], rng.choice([-1, 1])) for link in links]
    weights, memory = rng.uniform(0.5, 0.9, d), rng.uniform(0.2, 0.6, d)
    values, steps = rng.uniform(-1, 1, (n_steps + _BURN_IN, d)), np.arange(n_steps + _BURN_IN)
    if context:
        values += np.outer(steps / len(steps) - 0.5, rng.uniform(-2, 2, d))
        angles = 2 * np.pi * (steps[:, None] / 24 + rng.random(d))
        values += rng.uniform(0.3, 1, d) * np.sin(angles)
    for t in steps[LAGS:]:
        values[t] += memory * values[t - 1]
        for (i, lag, j, curve, sign), weight in zip(terms, weights, strict=True):
            values[t, j] += sign * weight * curve(values[t - lag, i])
    seen = {f"x{j}": _DISTORTIONS[rng.integers(4)](values[_BURN_IN:, j]) for j in range(d)}
    hours = pd.date_range("2024-01-01", periods=n_steps, freq="h")
    return Series(pd.DataFrame(seen, hours), {(f"x{i}", lag, f"x{j}") for i, lag, j in links})


def faint(seed: int, n_steps: int = 1000, d: int = 8) -> Series:
    """Linear and slow: a column's own last value explains far more than any link does."""
    rng = np.random.default_rng(seed)
    pairs = rng.permutation(np.argwhere(np.tri(d, k=-1).T))[:d].tolist()
    links = [(i, int(rng.integers(LAGS + 1)), j) for i, j in pairs]
    values = rng.laplace(size=(n_steps + _BURN_IN, d))
    for j in range(d):
        for i, lag, _ in (link for link in links if link[2] == j):
            weight = rng.choice([-1, 1]) * rng.uniform(0.15, 0.6)
            values[:, j] += weight * np.roll(values[:, i], lag) / values[:, i].std()
        values[:, j] = lfilter([1], [1, -0.9], values[:, j])
    data = pd.DataFrame(values[_BURN_IN:]).add_prefix("x")
    return Series(data, {(f"x{i}", lag, f"x{j}") for i, lag, j in links})


def panel(seed: int, n_firms: int = 100, n_steps: int = 10, memory: float = 0.4) -> Series:
    """A firm that is large in one column tends to be large in all. Only x0 drives x1."""
    rng = np.random.default_rng(seed)
    levels = 0.7 * (rng.normal(size=(n_firms, 1)) + rng.normal(size=(n_firms, 4)))
    values = levels + rng.normal(size=(n_steps + _BURN_IN, n_firms, 4))
    for t in range(1, len(values)):
        values[t] += memory * values[t - 1]
        values[t, :, 1] += 0.4 * values[t - 1, :, 0]
    data = pd.DataFrame(values[_BURN_IN:].swapaxes(0, 1).reshape(-1, 4)).add_prefix("x")
    return Series(data.assign(firm=np.arange(n_firms).repeat(n_steps)), {("x0", 1, "x1")})


def walks(seed: int, n_steps: int = 500) -> Series:
    """Three unrelated random walks."""
    steps = np.random.default_rng(seed).normal(size=(n_steps, 3))
    return Series(pd.DataFrame(steps.cumsum(0)).add_prefix("x"), set())


def shared_season(seed: int, *, sharp: bool = False, n_steps: int = 360) -> Series:
    """Four unrelated series with a period of 12, and no stamps. A `sharp` one peaks in one step."""
    rng, steps = np.random.default_rng(seed), np.arange(n_steps)[:, None]
    season = 4.0 * (steps % 12 == 11) if sharp else 2 * np.sin(np.pi * steps / 6 + rng.random(4))
    noise = lfilter([1], [1, -0.5], rng.normal(size=(n_steps, 4)), axis=0)
    return Series(pd.DataFrame(season + noise).add_prefix("x"), set())
