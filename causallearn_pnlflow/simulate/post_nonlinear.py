"""Pairs and graphs with post-nonlinear or location-scale mechanisms."""

from collections.abc import Callable
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit

from ..inputs.options import RandomState, as_seed, check_choice, check_count, check_size
from ..inputs.table import Floats
from ..results.graph import ResultGraph

_Generator = np.random.Generator

_LAWS: dict[str, Callable[[_Generator, int], Floats]] = {
    "gaussian": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.uniform(size=n),
    "laplace": lambda rng, n: rng.laplace(size=n),
    "student": lambda rng, n: rng.standard_t(4, size=n),
    "skewed": lambda rng, n: rng.choice([-1, 1]) * rng.gamma(rng.uniform(1, 4), size=n),
    "bimodal": lambda rng, n: rng.normal(3.0 * (rng.random(n) < rng.uniform(0.3, 0.7))),
}

# Table 4 of the paper. The inverse and the logarithm need a positive argument.
_SIMPLE_INNER: list[Callable[[Floats], Floats]] = [np.square, np.abs, expit]
_SIMPLE_OUTER: list[Callable[[Floats], Floats]] = [
    lambda z: 2 * z,
    lambda z: z**3,
    lambda z: 1 / (1 + z - z.min()),
    np.exp,
    lambda z: np.log1p(z - z.min()),
    expit,
]
_PAIR_KINDS = ("simple-pnl", "gp-pnl", "additive", "location-scale", "multiplicative")


class Simulation(NamedTuple):
    """Simulated data and its graph.

    Attributes
    ----------
    data : DataFrame
        A row per observation, in columns X1..Xd.
    truth : GeneralGraph
        The DAG that generated it, with ``to_numpy``, ``to_frame`` and ``to_networkx``.
    """

    data: pd.DataFrame
    truth: ResultGraph


def pair(
    kind: str = "gp-pnl",
    n_rows: int = 1000,
    *,
    noise: str = "gaussian",
    cause: str = "gaussian",
    noise_level: float | None = None,
    monotone: bool = False,
    confounding: float = 0.0,
    measurement_noise: float = 0.0,
    rounding: float | None = None,
    random_state: RandomState = 0,
) -> Simulation:
    """Draw a pair in which X1 causes X2.

    Parameters
    ----------
    kind : {"simple-pnl", "gp-pnl", "additive", "location-scale", "multiplicative"}
        ``"simple-pnl"`` is ``g(h(x) + e)`` with g and h drawn from table 4 of the CAF-PoNo paper.
        In ``"gp-pnl"``, h is a sum of five Gaussian bumps and g a sum of five sigmoids. The
        others use that h in ``h(x) + e``, ``h(x) + s(x) e`` and ``h(x) (1 + e)``.
    n_rows : int
        Number of observations.
    noise, cause : {"gaussian", "uniform", "laplace", "student", "skewed", "bimodal", "mixed"}
        The laws of e and of X1. ``"mixed"`` draws one of the others.
    noise_level : float, optional
        Standard deviation of e, relative to that of h(x). The default is 0.05 for
        ``"simple-pnl"``, near the paper's data, and 1 otherwise.
    monotone : bool
        Use a monotone h, which is harder to orient.
    confounding : float
        Strength of a hidden common cause, relative to each variable's own noise.
    measurement_noise : float
        Standard deviation of Gaussian error added to both columns, relative to theirs.
    rounding : float, optional
        Round both columns to multiples of this many standard deviations.
    random_state : int, numpy generator or None
        Seed of every draw.

    Returns
    -------
    Simulation
        Standardised columns, and the graph X1 --> X2.

    Examples
    --------
    >>> data, truth = pair("additive", 200, noise="laplace")
    >>> data.shape, truth.to_numpy().tolist()
    ((200, 2), [[0, 1], [0, 0]])
    """
    check_choice("kind", kind, _PAIR_KINDS)
    check_count("n_rows", n_rows, 2)
    _check_sizes(
        noise_level=noise_level,
        confounding=confounding,
        measurement_noise=measurement_noise,
        rounding=rounding,
    )
    rng = np.random.default_rng(as_seed(random_state))
    if noise_level is None:
        noise_level = 0.05 if kind == "simple-pnl" else 1.0
    hidden = confounding * rng.normal(size=n_rows)
    x = _standardise(_draw("cause", cause, n_rows, rng) + hidden)
    e = noise_level * _standardise(_draw("noise", noise, n_rows, rng) + hidden)
    if kind == "simple-pnl":
        inner = expit if monotone else _SIMPLE_INNER[rng.integers(len(_SIMPLE_INNER))]
        y = _SIMPLE_OUTER[rng.integers(len(_SIMPLE_OUTER))](_standardise(inner(x)) + e)
    else:
        signal = rng.choice([-1, 1]) * _sigmoids(x, rng) if monotone else _bumps(x, rng)
        if kind == "gp-pnl":
            y = _sigmoids(_standardise(signal + e), rng)
        elif kind == "additive":
            y = signal + e
        elif kind == "location-scale":
            y = signal + (0.2 + 1.6 * expit(1.5 * _bumps(x, rng))) * e
        else:
            y = (signal + rng.uniform(-2, 2)) * (1 + e)
    values = _standardise(np.column_stack([x, y]))
    values += measurement_noise * rng.normal(size=values.shape)
    return _package(values, np.array([[0, 1], [0, 0]]), rounding)


def graph(
    n_variables: int = 10,
    n_rows: int = 1000,
    *,
    noise: str = "uniform",
    noise_level: float = 1.0,
    edge_probability: float | None = None,
    interactions: bool = False,
    varying_spread: bool = False,
    rounding: float | None = None,
    random_state: RandomState = 0,
) -> Simulation:
    """Draw a connected DAG, and data from post-nonlinear mechanisms on it.

    The defaults follow the CAF-PoNo paper: each variable is ``g(h(parents) + e)``, where h adds
    five Gaussian bumps per parent, g is a sum of five sigmoids, and uniform noise has the
    variance of h. Column order carries no information on the causal order.

    Parameters
    ----------
    n_variables, n_rows : int
        Size of the data set.
    noise : {"gaussian", "uniform", "laplace", "student", "skewed", "bimodal", "mixed"}
        The law of e. ``"mixed"`` draws one of the others for each variable.
    noise_level : float
        Standard deviation of e, relative to that of h.
    edge_probability : float, optional
        Chance of each edge, before graphs that are not connected are redrawn. The default is
        ``2 / (n_variables - 1)``.
    interactions : bool
        Give half of h's variance to products of functions of two parents.
    varying_spread : bool
        Use location-scale mechanisms, ``h(parents) + s(parents) e``, without g.
    rounding : float, optional
        Round every column to multiples of this many standard deviations.
    random_state : int, numpy generator or None
        Seed of every draw.

    Returns
    -------
    Simulation
        Standardised columns, and their DAG.
    """
    check_count("n_variables", n_variables, 2)
    check_count("n_rows", n_rows, 2)
    _check_sizes(noise_level=noise_level, rounding=rounding)
    if edge_probability is None:
        edge_probability = min(1.0, 2 / (n_variables - 1))
    if not 0 < edge_probability <= 1:
        raise ValueError(f"edge_probability must be in (0, 1], not {edge_probability!r}.")
    rng = np.random.default_rng(as_seed(random_state))
    adjacency = _connected_dag(n_variables, edge_probability, rng)
    values = np.empty((n_rows, n_variables))
    for node in range(n_variables):
        e = _draw("noise", noise, n_rows, rng)
        parents = values.T[np.flatnonzero(adjacency[:, node])]
        if len(parents) == 0:
            values[:, node] = e
            continue
        signal = _combine(parents, interactions, rng)
        if varying_spread:
            spread = 0.2 + 1.6 * expit(1.5 * _combine(parents, False, rng))
            values[:, node] = _standardise(signal + noise_level * spread * e)
        else:
            values[:, node] = _sigmoids(_standardise(signal + noise_level * e), rng)
    shuffle = rng.permutation(n_variables)
    return _package(values[:, shuffle], adjacency[np.ix_(shuffle, shuffle)], rounding)


def _check_sizes(**sizes: float | None) -> None:
    for option, size in sizes.items():
        if size is not None:
            check_size(option, size)


def _connected_dag(n_nodes: int, edge_probability: float, rng: _Generator) -> np.ndarray:
    for _ in range(1000):
        adjacency = np.triu(rng.random((n_nodes, n_nodes)) < edge_probability, 1)
        skeleton = nx.from_numpy_array(adjacency)
        if nx.is_connected(skeleton):
            return adjacency
    # Large sparse graphs are almost never connected by chance, so the last draw is joined up.
    anchors = [int(rng.choice(sorted(part))) for part in nx.connected_components(skeleton)]
    for position in range(1, len(anchors)):
        first, second = sorted((anchors[position], anchors[rng.integers(position)]))
        adjacency[first, second] = True
    return adjacency


def _draw(option: str, law: str, n_rows: int, rng: _Generator) -> Floats:
    check_choice(option, law, [*_LAWS, "mixed"])
    if law == "mixed":
        law = rng.choice(list(_LAWS))
    return _standardise(_LAWS[law](rng, n_rows))


def _combine(parents: Floats, interactions: bool, rng: _Generator) -> Floats:
    additive = _standardise(np.sum([rng.uniform(0.5, 1.5) * _bumps(p, rng) for p in parents], 0))
    if not interactions or len(parents) < 2:
        return additive
    factors = np.array([_sigmoids(parent, rng) for parent in rng.permutation(parents)])
    products = rng.choice([-1, 1], len(factors) - 1) @ (factors[:-1] * factors[1:])
    return _standardise(additive + _standardise(products))


def _bumps(x: Floats, rng: _Generator) -> Floats:
    distance = (x[:, None] - rng.uniform(-2, 2, 5)) / rng.uniform(0.3, 1.2, 5)
    return _standardise(np.exp(-(distance**2) / 2) @ rng.normal(size=5))


def _sigmoids(x: Floats, rng: _Generator) -> Floats:
    steps = expit((x[:, None] - rng.uniform(-2, 2, 5)) * rng.uniform(0.5, 3, 5))
    return _standardise(steps @ rng.exponential(size=5))


def _standardise(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _package(values: Floats, adjacency: np.ndarray, rounding: float | None) -> Simulation:
    if rounding:
        values = rounding * np.round(values / rounding)
    names = [f"X{j + 1}" for j in range(values.shape[1])]
    return Simulation(pd.DataFrame(values, columns=names), ResultGraph(names, adjacency))
