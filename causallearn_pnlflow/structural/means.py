"""The mean of an outcome when a treatment is set, by simulation."""

from collections.abc import Callable

import networkx as nx
import numpy as np

from ..inputs.table import Floats
from .system import System

# Draws for the estimate, and for each refit.
N_DRAWS, N_REFIT_DRAWS = 20_000, 1_000
# A series with long lags has thousands of variables.
_MAX_CELLS = 2 * 10**7


def drawn_columns(system: System, treatment: int, outcome: int) -> list[int]:
    """The outcome and what still affects it once the treatment is set, causes first."""
    needed = nx.ancestors(nx.restricted_view(system.dag, [treatment], []), outcome) | {outcome}
    return [j for j in system.order if j in needed]


def mean_outcomes(
    system: System, treatment: int, outcome: int, values: Floats, n_draws: int, seed: int
) -> Floats:
    """At each value. With one seed, a column has the same noise in every system."""
    columns = drawn_columns(system, treatment, outcome)

    def stream(column: int) -> np.random.Generator:
        return np.random.default_rng([seed, 1 + column])

    rng = np.random.default_rng(seed)
    return simulated_means(system, treatment, outcome, values, n_draws, columns, stream, rng)


def simulated_means(
    system: System,
    treatment: int,
    outcome: int,
    values: Floats,
    n_draws: int,
    columns: list[int],
    stream: Callable[[int], np.random.Generator],
    rng: np.random.Generator,
) -> Floats:
    """All values share their draws, which are a Latin hypercube from each column's `stream`."""
    n_draws = min(n_draws, _MAX_CELLS // len(system.variables))
    shares = {j: (stream(j).permutation(n_draws) + 0.5) / n_draws for j in columns}
    affected = set(system.below([treatment]))
    drawn = system.started(np.full((len(system.variables), n_draws), np.nan), rng, shares=shares)
    for j in columns:
        if j not in affected and np.isnan(drawn[j, 0]):
            drawn[j] = system.quantile(j, shares[j], drawn)
    # Small simulations go several values at a time, since a mechanism's call has a fixed cost.
    means, size = [], max(1, min(N_DRAWS, _MAX_CELLS // len(drawn)) // n_draws)
    for some in np.split(values, range(size, len(values), size)):
        rows = np.tile(drawn, len(some)) if size > 1 else drawn
        rows[treatment] = some.repeat(n_draws)
        for j in columns:
            if j in affected:
                rows[j] = system.quantile(j, np.tile(shares[j], len(some)), rows)
        means.append(rows[outcome].reshape(len(some), n_draws).mean(1))
    return np.concatenate(means)
