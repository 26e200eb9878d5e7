"""The noise laws and random functions that the simulators share."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ..inputs.options import check_choice, check_size
from ..inputs.table import Floats
from ..results.graph import ResultGraph
from ..results.hidden_causes import HiddenCause

_LAWS: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "gaussian": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.uniform(size=n),
    "laplace": lambda rng, n: rng.laplace(size=n),
    "student": lambda rng, n: rng.standard_t(4, size=n),
    "skewed": lambda rng, n: rng.choice([-1, 1]) * rng.gamma(rng.uniform(1, 4), size=n),
    "bimodal": lambda rng, n: rng.normal(3.0 * (rng.random(n) < rng.uniform(0.3, 0.7))),
}


class Simulation(NamedTuple):
    """Simulated data and its graph.

    Attributes
    ----------
    data : DataFrame
        A row per observation, in columns X1..Xd.
    truth : GeneralGraph
        The DAG that generated it, with ``to_numpy``, ``to_frame`` and ``to_networkx``. As a
        result does, it lists hidden causes in ``hidden_causes``, and has ``with_hidden()``.
    """

    data: pd.DataFrame
    truth: ResultGraph


def check_sizes(**sizes: float | None) -> None:
    """Raise unless each is None, or finite and not negative."""
    for option, size in sizes.items():
        if size is not None:
            check_size(option, size)


def draw_noise(option: str, law: str, n_rows: int, rng: np.random.Generator) -> Floats:
    """Standardised draws from the law that an option names."""
    check_choice(option, law, [*_LAWS, "mixed"])
    if law == "mixed":
        law = rng.choice(list(_LAWS))
    return standardise(_LAWS[law](rng, n_rows))


def bumps(x: Floats, rng: np.random.Generator) -> Floats:
    """A random sum of five Gaussian bumps, standardised."""
    distance = (x[:, None] - rng.uniform(-2, 2, 5)) / rng.uniform(0.3, 1.2, 5)
    return standardise(np.exp(-(distance**2) / 2) @ rng.normal(size=5))


def sigmoids(x: Floats, rng: np.random.Generator) -> Floats:
    """A random increasing sum of five sigmoids, standardised."""
    steps = expit((x[:, None] - rng.uniform(-2, 2, 5)) * rng.uniform(0.5, 3, 5))
    return standardise(steps @ rng.exponential(size=5))


def standardise(values: Floats) -> Floats:
    """Columns with mean 0 and variance 1."""
    return (values - values.mean(axis=0)) / values.std(axis=0)


def as_simulation(
    values: Floats,
    adjacency: np.ndarray,
    rounding: float | None,
    confounded: Sequence[np.ndarray] = (),
) -> Simulation:
    """Name the columns, and round them if asked. `confounded` masks each cause's children."""
    if rounding:
        values = rounding * np.round(values / rounding)
    names = [f"X{j + 1}" for j in range(values.shape[1])]
    causes = [HiddenCause(tuple(compress(names, children)), 1.0) for children in confounded]
    return Simulation(pd.DataFrame(values, columns=names), ResultGraph(names, adjacency, causes))
