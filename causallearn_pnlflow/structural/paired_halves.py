"""The effects of a model that release 668cb28 stored, whose refits are pairs of halves."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
from scipy.stats import t as student

from ..inputs.table import Floats
from .means import simulated_means
from .system import System

_N_DRAWS, _N_HALF_DRAWS = 20_000, 2_000


def paired_estimate(
    systems: Sequence[System],
    treatment: int,
    outcome: int,
    values: Floats,
    contrast: bool,
    level: float,
) -> tuple[Floats, Floats, Floats]:
    """The first system's means, and the union of two intervals from the pairs that follow it.

    The differences within pairs give the sampling error about the estimate. The spread of all the
    halves adds the doubt about the graph, about their own mean.
    """

    def means(seed: int, system: System) -> Floats:
        rng, relevant = np.random.default_rng(seed), nx.ancestors(system.dag, outcome) | {outcome}
        columns = [j for j in system.order if j in relevant]
        count = _N_HALF_DRAWS if seed else _N_DRAWS
        own = simulated_means(
            system, treatment, outcome, values, count, columns, lambda _: rng, rng
        )
        return own - own[-1] if contrast else own

    found = np.array([means(*own) for own in enumerate(systems)])
    estimate, halves = found[0], found[1:]
    factor = student.ppf((1 + level) / 2, len(halves) // 2)
    sampling = factor * np.sqrt(np.mean((halves[::2] - halves[1::2]) ** 2, 0)) / 2
    centre, total = halves.mean(0), factor * halves.std(0)
    return (
        estimate,
        np.minimum(estimate - sampling, centre - total),
        np.maximum(estimate + sampling, centre + total),
    )
