"""The six-variable benchmark for invariant prediction."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.names import read_columns
from ..inputs.options import RandomState, as_seed, check_choice, check_count
from ..inputs.table import Floats
from ..results.graph import ResultGraph

_NAMES = ["X1", "X2", "X3", "X4", "X5", "X6"]
_SIGNS = np.zeros((6, 6))
_SIGNS[[0, 0, 1, 2, 2, 3, 4], [1, 2, 2, 3, 5, 5, 5]] = [1, 1, -1, -1, 1, -1, 1]
_MECHANISMS: dict[str, Callable[[Floats], Floats]] = {
    "linear": lambda v: v,
    "tanhshrink": lambda v: v - np.tanh(v),
    "softplus": lambda v: np.logaddexp(0, v),
    "relu": lambda v: np.maximum(v, 0),
    "multiplicative": lambda v: v,
}


class Experiment(NamedTuple):
    """One system, seen in several environments.

    Attributes
    ----------
    data : DataFrame
        Columns X1..X6, from one observational and two interventional environments.
    environments : ndarray
        The label of each row: 0, 1 or 2.
    held_out : DataFrame
        Rows from a fourth environment, with stronger interventions.
    truth : GeneralGraph
        The DAG.
    """

    data: pd.DataFrame
    environments: NDArray[np.int64]
    held_out: pd.DataFrame
    truth: ResultGraph


def environments(
    target: str | int = "X3",
    n_rows: int = 1024,
    *,
    mechanism: str = "linear",
    intervention: str = "shift",
    scope: str = "all",
    random_state: RandomState = 0,
) -> Experiment:
    """Draw the six-variable benchmark of Mueller et al. (2021), sparing the target.

    The edges are X1 --> X2, X3; X2 --> X3; X3 --> X4, X6; X4 --> X6; and X5 --> X6.

    Parameters
    ----------
    target : str or int
        The variable whose mechanism is the same everywhere, by name or by position.
    n_rows : int
        Rows in each environment.
    mechanism : {"linear", "tanhshrink", "softplus", "relu", "multiplicative"}
        The function of each signed parent, which are summed with Gaussian noise e. The last is
        ``sum * (1 + e / 4) + e``.
    intervention : {"shift", "do", "noise"}
        Add a Gaussian draw to a variable, replace the variable by one, or rescale its noise.
    scope : {"all", "neighbours"}
        Intervene on all other variables, or on the target's parents and children.
    random_state : int, numpy generator or None
        Seed of every draw.

    Returns
    -------
    Experiment

    Examples
    --------
    >>> experiment = environments("X4", 100, mechanism="relu")
    >>> experiment.data.shape, experiment.held_out.shape
    ((300, 6), (100, 6))
    """
    (spared,) = read_columns("target", [target], _NAMES)
    check_count("n_rows", n_rows, 2)
    check_choice("mechanism", mechanism, _MECHANISMS)
    check_choice("intervention", intervention, ("shift", "do", "noise"))
    check_choice("scope", scope, ("all", "neighbours"))
    rng = np.random.default_rng(as_seed(random_state))
    labels = np.repeat(np.arange(4), n_rows)
    values = np.zeros((len(labels), 6))
    for node in range(6):
        noise = rng.normal(0, rng.uniform(0.8, 1.2), len(labels))
        near = _SIGNS[node, spared] or _SIGNS[spared, node]
        touched = (labels > 0) & bool(node != spared and (near or scope == "all"))
        draws = _intervention_draws(intervention, labels, rng)
        if intervention == "noise":
            noise = np.where(touched, draws, noise)
        parents = np.flatnonzero(_SIGNS[:, node])
        signal = _MECHANISMS[mechanism](values[:, parents] * _SIGNS[parents, node]).sum(axis=1)
        natural = signal + noise * (1 + signal / 4 * (mechanism == "multiplicative"))
        changed = {"noise": natural, "shift": natural + draws, "do": draws}[intervention]
        values[:, node] = np.where(touched, changed, natural)
    seen, held_out = (pd.DataFrame(part, columns=_NAMES) for part in np.split(values, [3 * n_rows]))
    return Experiment(seen, labels[labels < 3], held_out, ResultGraph(_NAMES, _SIGNS != 0))


def _intervention_draws(kind: str, labels: NDArray[np.int64], rng: np.random.Generator) -> Floats:
    if kind == "noise":
        spreads = np.array([1, *rng.permutation([2, 0.2]), 1.2])[labels]
        spreads[(labels == 3) & (np.arange(len(labels)) % 2 == 0)] = 3
        return rng.normal(0, spreads)
    means = rng.choice([-1, 1], 4) * rng.uniform(0.5, 1.5, 4)
    means[3] += rng.choice([-1, 1])
    return rng.normal(means[labels], np.append(rng.uniform(1.5, 2.5, 3), 4)[labels])
