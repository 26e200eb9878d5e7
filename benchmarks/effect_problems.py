"""Systems whose true counterfactuals and effects are known."""

from collections.abc import Callable, Mapping

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit

from causallearn_pnlflow.simulate.graphs import random_dag

FAMILIES = ["post-nonlinear", "location-scale", "additive", "linear"]
Function = Callable[[np.ndarray], np.ndarray]


class KnownSystem:
    """A random DAG in causal order, with standardised columns and noise of mixed laws."""

    def __init__(self, family: str, seed: int, n_variables: int = 7) -> None:
        rng = self._rng = np.random.default_rng([seed, FAMILIES.index(family)])
        self._family, self.names = family, [f"X{j + 1}" for j in range(n_variables)]
        self._adjacency = random_dag(n_variables, 0.4, rng)
        self.graph = nx.relabel_nodes(nx.DiGraph(self._adjacency), dict(enumerate(self.names)))
        self._laws = rng.integers(3, size=n_variables)
        self._curves = rng.uniform(-1, 1, (2, n_variables, n_variables, 4))
        self._bends = rng.uniform(0.4, 0.8, n_variables) * rng.choice([-1, 1], n_variables)
        self._scales: dict[tuple[str, int], tuple[float, float]] = {}
        self.rows(self.noise(50_000))

    def noise(self, n_rows: int) -> np.ndarray:
        """Gaussian, uniform or Laplace, with variance 1: shape (variables, n)."""
        rng = self._rng
        laws = (
            rng.normal,
            lambda size: rng.uniform(-(3**0.5), 3**0.5, size),
            lambda size: rng.laplace(0, 0.5**0.5, size),
        )
        return np.array([laws[law](size=n_rows) for law in self._laws])

    def rows(self, noise: np.ndarray, do: Mapping[str, float] | None = None) -> pd.DataFrame:
        values = np.empty_like(noise)
        for j, name in enumerate(self.names):
            values[j] = do[name] if do and name in do else self._effect(j, values, noise[j])
        return pd.DataFrame(values.T, columns=self.names)

    def _effect(self, j: int, values: np.ndarray, noise: np.ndarray) -> np.ndarray:
        if not self._adjacency[:, j].any():
            return noise
        mean, spread = (self._standard(f"h{k}", j, self._sum(k, j, values)) for k in (0, 1))
        spread = 0.15 + 1.1 * expit(2 * spread) if self._family == "location-scale" else 0.6
        inner = self._standard("inner", j, mean + spread * noise)
        if self._family != "post-nonlinear":
            return inner
        return self._standard("outer", j, np.expm1(self._bends[j] * inner) / self._bends[j])

    def _sum(self, k: int, j: int, values: np.ndarray) -> np.ndarray:
        total = np.zeros(values.shape[1])
        for i in np.flatnonzero(self._adjacency[:, j]):
            a, b, c, d = self._curves[k, i, j]
            line = np.copysign(0.5 + abs(a), a) * values[i]
            curve = np.tanh(line) + b * np.sin((1.5 + c) * values[i] + 3 * d)
            total += line if self._family == "linear" else curve
        return total

    def _standard(self, part: str, j: int, values: np.ndarray) -> np.ndarray:
        """By the mean and spread of the first, large sample."""
        mean, spread = self._scales.setdefault((part, j), (values.mean(), values.std()))
        return (values - mean) / spread
