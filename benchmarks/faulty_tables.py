"""Simulated tables of every size, mechanism and column kind, most of which break an assumption."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from causallearn_pnlflow.inputs.table import Floats
from causallearn_pnlflow.simulate import Simulation
from causallearn_pnlflow.simulate.parts import (
    as_simulation,
    bumps,
    draw_noise,
    sigmoids,
    standardise,
)

from .column_kinds import KINDS

Generator = np.random.Generator
# From the parents (k, n), their weights (k,) and the noise (n,), to the effect.
Mechanism = Callable[[Floats, Floats, Floats, Generator], Floats]

FAULTS = [
    "hidden causes",
    "hidden classes",
    "measurement error",
    "shared spread",
    "selection",
    "coarse records",
]
_CLEAN_SHARE, _FAULT_CHANCE = 0.25, 0.3
_STREAM = 2027
_DISTORTED = ["uniform", "log-normal", "two modes", "rounded", "gaps"]
_COARSE = ["three grades", "rating", "count", "binary", "rare binary", "detection limit"]
_DISCRETE = ["binary", "binary", "5 classes", "rating", "count", "mostly zero"]


def _summed(curve: Callable[[Floats, Generator], Floats]) -> Mechanism:
    def mechanism(parents: Floats, weights: Floats, e: Floats, rng: Generator) -> Floats:
        signs = rng.choice([-1, 1], len(parents))
        return standardise((signs * weights) @ [curve(parent, rng) for parent in parents]) + e

    return mechanism


def _distorted(parents: Floats, weights: Floats, e: Floats, rng: Generator) -> Floats:
    return sigmoids(standardise(_summed(bumps)(parents, weights, e, rng)), rng)


def _interacting(parents: Floats, weights: Floats, e: Floats, rng: Generator) -> Floats:
    """A small neural network."""
    inputs = (rng.normal(size=(5, len(parents))) * weights / weights.mean()) @ parents
    return standardise(rng.normal(size=5) @ np.tanh(inputs + rng.normal(size=(5, 1)))) + e


def _spreading(parents: Floats, weights: Floats, e: Floats, rng: Generator) -> Floats:
    mean, spread = (_summed(bumps)(parents, weights, 0 * e, rng) for _ in range(2))
    return mean + (0.2 + 1.6 * expit(1.5 * spread)) * e


def _saturating(parents: Floats, weights: Floats, e: Floats, rng: Generator) -> Floats:
    """As a gene's regulators act: each scales the others, and the noise grows with the mean."""
    slopes = (2 * rng.choice([-1, 1], len(parents)) * weights / weights.max())[:, None]
    mean = (0.1 + expit(slopes * parents + rng.normal(size=slopes.shape))).prod(0)
    return mean + mean.std() * np.sqrt(mean / mean.mean()) * e


def _accumulating(parents: Floats, weights: Floats, e: Floats, rng: Generator) -> Floats:
    """As amounts add up: positive weights, and skewed noise."""
    skewed = standardise(np.exp(0.6 * standardise(e).clip(-4, 4)))
    return standardise(weights @ parents) + e.std() * skewed


_LINEAR = _summed(lambda parent, _: parent)
MECHANISMS = [
    *(_LINEAR, _LINEAR, _summed(bumps), _summed(sigmoids)),
    *(_distorted, _interacting, _spreading, _saturating, _accumulating),
]


def faulty_table(seed: int) -> tuple[Simulation, list[str]]:
    """A table with its graph, and the faults that it has."""
    rng = np.random.default_rng([_STREAM, seed])
    d = int(rng.integers(21, 51) if seed % 30 == 0 else rng.integers(3, 8 + 13 * (seed % 2)))
    n_rows = int(150 * 20 ** rng.beta(2.5, 2.5) if d <= 20 else rng.integers(200, 600))
    chance = _FAULT_CHANCE * (rng.random() > _CLEAN_SHARE)
    faults = [fault for fault in FAULTS if rng.random() < chance]
    dag = _dag(d, rng)
    n_drawn = n_rows * (1 + ("selection" in faults))
    hidden = _hidden(d, n_drawn, faults, rng)
    values, columns = _variables(dag, hidden, n_drawn, faults, rng)
    if "measurement error" in faults:
        errors = rng.uniform(0, 0.7) * rng.exponential(size=d).clip(max=2)
        values = values + errors * rng.normal(size=values.shape)
    recorded = rng.random(d) < (0.4 if "coarse records" in faults else rng.choice([0, 0, 0.5]))
    kinds = _COARSE if "coarse records" in faults else _DISTORTED
    for j in set(range(d)) - columns.keys():
        kind = rng.choice(kinds) if recorded[j] else "normal"
        columns[j] = KINDS[kind](standardise(values[:, j]).clip(-8, 8), rng)
    data, truth = as_simulation(values, dag, None, [np.isin(range(d), own) for _, own in hidden])
    data = pd.DataFrame({name: columns[j] for j, name in enumerate(data)})
    if "selection" in faults:
        weights = rng.normal(size=d) * (rng.random(d) < 3 / d)
        data = data.iloc[
            np.sort((values @ weights + rng.normal(size=len(data))).argsort()[:n_rows])
        ]
    return Simulation(data, truth), faults


def _dag(d: int, rng: Generator) -> Floats:
    """Random, with hubs, or a tree that gathers or spreads. Its nodes are in causal order."""
    dag, shape = (
        np.zeros((d, d), dtype=bool),
        rng.choice(["random", "random", "random", "hubs", "tree"]),
    )
    mean_parents = rng.uniform(0.8, 2.4)
    if shape == "random":
        return np.triu(rng.random((d, d)) < min(0.7, 2 * mean_parents / (d - 1)), 1)
    for j in range(1, d):
        shares = (0.5 + dag[:j].sum(1)) ** 2 if shape == "hubs" else 2.0 ** np.arange(j)
        count = min(j, 1 + rng.poisson(0.3 * mean_parents)) if shape == "hubs" else 1
        dag[rng.choice(j, count, replace=False, p=shares / shares.sum()), j] = True
    return dag[::-1, ::-1].T if shape == "tree" and rng.random() < 0.5 else dag


def _hidden(d: int, n: int, faults: list[str], rng: Generator) -> list[tuple[Floats, list]]:
    """Each hidden variable's values and children, of which it has from two to all."""
    count = 1 + rng.poisson(d / 6)
    draws = [draw_noise("", "mixed", n, rng) for _ in range(count * ("hidden causes" in faults))]
    if "hidden classes" in faults:
        draws.append(standardise(rng.normal(size=(k := rng.integers(2, 6)))[np.arange(n) % k]))
    sizes = (2 * (d / 2 + 0.5) ** rng.random(len(draws))).astype(int).clip(max=d)
    return [
        (rng.permutation(values), rng.choice(d, size, replace=False).tolist())
        for values, size in zip(draws, sizes, strict=True)
    ]


def _variables(
    dag: Floats, hidden: list[tuple[Floats, list]], n: int, faults: list[str], rng: Generator
) -> tuple[Floats, dict[int, pd.Series]]:
    """The true values (n, d), and the columns of the variables that are discrete by nature."""
    d = len(dag)
    spread = np.exp(rng.uniform(0.2, 0.7) * rng.normal(size=n) * ("shared spread" in faults))
    mechanisms = [MECHANISMS[k] for k in rng.choice(len(MECHANISMS), rng.choice([1, 1, 3]))]
    law, level = rng.choice(["mixed", "mixed", "gaussian"]), 0.25 * 6 ** rng.random()
    # Real edges differ widely in strength, so a weak edge must not always be a false one.
    unevenness = rng.uniform(0.3, 1.3)
    discrete = rng.random(d) < rng.choice([0, 0, 0, 0.3, 0.6] if d <= 20 else [0, 0.1])
    values, columns = np.empty((n, d)), {}
    for j in range(d):
        parents = np.array([*values.T[dag[:, j]], *(h for h, kids in hidden if j in kids)])
        own = standardise(spread * draw_noise("", law, n, rng))
        if len(parents):
            mechanism = mechanisms[rng.integers(len(mechanisms))]
            weights = rng.lognormal(0, unevenness, len(parents))
            own = mechanism(parents, weights, level * rng.lognormal(0, unevenness / 2) * own, rng)
        values[:, j] = own = standardise(own)
        if discrete[j]:
            kind = rng.choice(_DISCRETE)
            column = KINDS[kind](standardise(own.clip(-4, 4)) - rng.normal(0, 0.3), rng)
            if column.nunique() > 1:
                columns[j], values[:, j] = column, standardise(column.to_numpy(float))
    return values, columns
