"""The mean of an outcome when a treatment is set, and its interval."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
from scipy.stats import t as student

from ..inputs.table import Floats
from .system import System

# Draws for the estimate, and for each replicate, whose spread then includes this simulation's
# error.
_N_DRAWS, _N_REPLICATE_DRAWS = 20_000, 2_000
# A series with long lags has thousands of variables.
_MAX_CELLS = 2 * 10**7


def mean_outcomes(
    system: System, treatment: int, outcome: int, values: Floats, n_draws: int, seed: int
) -> Floats:
    """At each value. All values share their draws, which are a Latin hypercube."""
    n_draws = min(n_draws, _MAX_CELLS // len(system.variables))
    rng, relevant = np.random.default_rng(seed), nx.ancestors(system.dag, outcome) | {outcome}
    order = [j for j in system.order if j in relevant]
    shares = {j: (rng.permutation(n_draws) + 0.5) / n_draws for j in order}
    affected = system.below([treatment])
    drawn = system.started(np.full((len(system.variables), n_draws), np.nan), rng)
    for j in order:
        if j not in affected and np.isnan(drawn[j, 0]):
            drawn[j] = system.quantile(j, shares[j], drawn)
    means = []
    for value in values:
        drawn[treatment] = value
        for j in order:
            if j in affected:
                drawn[j] = system.quantile(j, shares[j], drawn)
        means.append(drawn[outcome].mean())
    return np.array(means)


def estimates(
    systems: Sequence[System], treatment: int, outcome: int, values: Floats
) -> tuple[Floats, Floats]:
    """From the first system (values,), and from the replicates that follow it (count, values)."""
    main, *replicates = (
        mean_outcomes(system, treatment, outcome, values, _N_REPLICATE_DRAWS if k else _N_DRAWS, k)
        for k, system in enumerate(systems)
    )
    return main, np.array(replicates)


def interval(estimate: Floats, replicates: Floats, level: float) -> tuple[Floats, Floats]:
    """The union of two intervals, for replicates that come in pairs with one graph.

    The differences within pairs give the sampling error about the estimate. The spread of all the
    replicates adds the doubt about the graph, about their own mean.
    """
    factor = student.ppf((1 + level) / 2, len(replicates) // 2)
    sampling = factor * np.sqrt(np.mean((replicates[::2] - replicates[1::2]) ** 2, 0)) / 2
    centre, total = replicates.mean(0), factor * replicates.std(0)
    return (
        np.minimum(estimate - sampling, centre - total),
        np.maximum(estimate + sampling, centre + total),
    )


def undetectable(system: System, treatment: int, outcome: int, values: Floats) -> Floats:
    """The standard error of an effect that a search could have missed, between values and the last.

    It is that of a regression on the treatment alone, or of a difference between its classes.
    """
    drawn = system.sample(2000, {}, np.random.default_rng(0))
    n_rows = min(system.equations[j].n_rows or np.inf for j in (treatment, outcome))
    if system.variables[treatment].kind == "nominal":
        shares = (drawn[treatment] == values[:, None]).mean(1).clip(min=1 / n_rows)
        distances = np.sqrt(1 / shares + 1 / shares[-1]) * (values != values[-1])
    else:
        distances = np.abs(values - values[-1]) / (drawn[treatment].std() or np.inf)
    errors: Floats = drawn[outcome].std() * distances / np.sqrt(n_rows)
    return errors
