"""Graphs with post-nonlinear, location-scale or linear mechanisms."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.special import expit

from ..inputs.options import RandomState, as_seed, check_count
from ..inputs.table import Floats
from .parts import (
    Simulation,
    as_simulation,
    bumps,
    check_sizes,
    draw_noise,
    sigmoids,
    standardise,
)


def graph(
    n_variables: int = 10,
    n_rows: int = 1000,
    *,
    noise: str = "uniform",
    noise_level: float = 1.0,
    edge_probability: float | None = None,
    interactions: bool = False,
    varying_spread: bool = False,
    linear: bool = False,
    hubs: bool = False,
    n_hidden: int = 0,
    hidden_causes: Sequence[int] = (),
    measurement_noise: float = 0.0,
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
    linear : bool
        Make h a weighted sum, with weights of size 0.5 to 1.5, and leave out g.
    hubs : bool
        Draw each edge's cause in proportion to the children that it already has.
    n_hidden : int
        Draw this many more variables, and hide those with the most children. The truth has the
        edges among the rest, and one for each path through hidden variables.
    hidden_causes : sequence of int
        For each further hidden cause, its number of children, from 2 to `n_variables`. Each is a
        root, and one more parent of columns that are drawn at random, so two may share a child.
        They add no edge to the truth. ``truth.hidden_causes`` lists their
        ``children``, in this order, and ``truth.with_hidden()`` has them as nodes.
    measurement_noise : float
        Standard deviation of Gaussian error added to every column, relative to the column's.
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
    check_sizes(noise_level=noise_level, measurement_noise=measurement_noise, rounding=rounding)
    sizes = _check_children(hidden_causes, n_variables)
    n_variables += check_count("n_hidden", n_hidden, 0)
    rng = np.random.default_rng(as_seed(random_state))
    adjacency = random_dag(n_variables, edge_probability, rng)
    if hubs:
        adjacency = _rewired_to_hubs(adjacency, rng)
    mechanisms = Mechanisms(noise, noise_level, linear, interactions, varying_spread)
    hidden = np.argsort(-adjacency.sum(1), kind="stable")[:n_hidden]
    measured = np.setdiff1d(np.arange(n_variables), hidden)
    causes, confounded = np.empty((len(sizes), n_rows)), np.zeros((len(sizes), n_variables), bool)
    for k, size in enumerate(sizes):
        confounded[k, rng.choice(measured, size, replace=False)] = True
        causes[k] = draw_noise("noise", noise, n_rows, rng)
    values = np.empty((n_rows, n_variables))
    for node in range(n_variables):
        parents = np.vstack([values.T[adjacency[:, node]], causes[confounded[:, node]]])
        values[:, node] = mechanisms.draw(parents, n_rows, rng)
    shuffle = rng.permutation(n_variables)
    if measurement_noise:
        values += measurement_noise * rng.normal(size=values.shape)
    for node in hidden:
        adjacency |= np.outer(adjacency[:, node], adjacency[node])
    shown = shuffle[~np.isin(shuffle, hidden)]
    return as_simulation(
        values[:, shown], adjacency[np.ix_(shown, shown)], rounding, list(confounded[:, shown])
    )


def sensors(
    n_settings: int = 3,
    n_sensors: int = 7,
    n_rows: int = 1000,
    *,
    noise_level: float = 0.15,
    shared_noise: float = 0.0,
    random_state: RandomState = 0,
) -> Simulation:
    """Draw an instrument: many sensors that read a few uniform settings, in whole numbers.

    Each sensor reads a positive mix of two or more settings, and its noise grows with its reading.
    The sensors are then nearly collinear, which tempts a search to explain them by each other.

    Parameters
    ----------
    n_settings, n_sensors, n_rows : int
        Size of the data set. The settings are the first columns.
    noise_level : float
        Standard deviation of a sensor's noise, as a share of its reading.
    shared_noise : float
        Strength of a noise that sensors share two by two, relative to their own. The truth has no
        edge for it.
    random_state : int, numpy generator or None
        Seed of every draw.

    Returns
    -------
    Simulation
    """
    check_count("n_settings", n_settings, 2)
    check_count("n_sensors", n_sensors, 1)
    check_count("n_rows", n_rows, 2)
    check_sizes(noise_level=noise_level, shared_noise=shared_noise)
    rng = np.random.default_rng(as_seed(random_state))
    settings = rng.integers(100, size=(n_rows, n_settings))
    read = rng.random((n_settings, n_sensors)).argsort(0) < rng.integers(
        2, n_settings + 1, n_sensors
    )
    shared = rng.normal(size=(n_rows, n_sensors))[:, np.arange(n_sensors) // 2]
    noise = standardise(rng.normal(size=shared.shape) + shared_noise * shared)
    readings = (10 + settings) @ (read * rng.uniform(2, 10, read.shape)) * (1 + noise_level * noise)
    adjacency = np.zeros((n_settings + n_sensors,) * 2, dtype=bool)
    adjacency[:n_settings, n_settings:] = read
    return as_simulation(np.column_stack([settings, readings.round()]), adjacency, None)


class Mechanisms(NamedTuple):
    """The options of `graph` that shape each variable's mechanism."""

    noise: str
    noise_level: float
    linear: bool
    interactions: bool
    varying_spread: bool

    def draw(self, parents: Floats, n_rows: int, rng: np.random.Generator) -> Floats:
        """A new mechanism's effect, for parents (parents, n)."""
        return self.apply(parents, draw_noise("noise", self.noise, n_rows, rng), rng)

    def apply(self, parents: Floats, e: Floats, rng: np.random.Generator) -> Floats:
        """Likewise, for given noise."""
        if len(parents) == 0:
            return e
        signal = self._signal(parents, rng)
        if self.varying_spread:
            spread = 0.2 + 1.6 * expit(1.5 * _combine(parents, False, rng))
            return standardise(signal + self.noise_level * spread * e)
        inner = standardise(signal + self.noise_level * e)
        return inner if self.linear else sigmoids(inner, rng)

    def _signal(self, parents: Floats, rng: np.random.Generator) -> Floats:
        if not self.linear:
            return _combine(parents, self.interactions, rng)
        weights = rng.choice([-1, 1], len(parents)) * rng.uniform(0.5, 1.5, len(parents))
        total = standardise(weights @ parents)
        return (
            standardise(total + parents[0] * parents[1])
            if self.interactions and len(parents) > 1
            else total
        )


def random_dag(
    n_nodes: int, edge_probability: float | None, rng: np.random.Generator
) -> np.ndarray:
    """A connected DAG whose nodes are in causal order."""
    if edge_probability is None:
        edge_probability = min(1.0, 2 / (n_nodes - 1))
    if not isinstance(edge_probability, Real) or not 0 < edge_probability <= 1:
        raise ValueError(f"edge_probability must be in (0, 1], not {edge_probability!r}.")
    return _connected_dag(n_nodes, edge_probability, rng)


def _check_children(hidden_causes: Sequence[int], n_variables: int) -> list[int]:
    if isinstance(hidden_causes, str) or not isinstance(hidden_causes, Iterable):
        raise TypeError(
            "hidden_causes lists each cause's number of children, such as [5, 2], not "
            f"{hidden_causes!r}."
        )
    sizes = [check_count("Each of hidden_causes", size, 2) for size in hidden_causes]
    if max(sizes, default=0) > n_variables:
        raise ValueError(
            f"hidden_causes asks for {max(sizes)} children, but there are {n_variables} variables."
        )
    return sizes


def _rewired_to_hubs(adjacency: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every node but the first keeps its number of parents, or gains one if it had none."""
    rewired = np.zeros_like(adjacency)
    for node in range(1, len(adjacency)):
        shares = (0.5 + rewired[:node].sum(1)) ** 2
        n_parents = max(1, adjacency[:, node].sum())
        rewired[rng.choice(node, n_parents, replace=False, p=shares / shares.sum()), node] = True
    return rewired


def _connected_dag(n_nodes: int, edge_probability: float, rng: np.random.Generator) -> np.ndarray:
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


def _combine(parents: Floats, interactions: bool, rng: np.random.Generator) -> Floats:
    additive = standardise(np.sum([rng.uniform(0.5, 1.5) * bumps(p, rng) for p in parents], 0))
    if not interactions or len(parents) < 2:
        return additive
    factors = np.array([sigmoids(parent, rng) for parent in rng.permutation(parents)])
    products = rng.choice([-1, 1], len(factors) - 1) @ (factors[:-1] * factors[1:])
    return standardise(additive + standardise(products))
