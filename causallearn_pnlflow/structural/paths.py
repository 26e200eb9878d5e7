"""Run a time series' equations forwards from its last steps."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..inputs.table import Floats
from .system import System
from .unrolled import Dynamics, Node


class Start(NamedTuple):
    """Where some series stand. A lag of 0 is the last step of the history."""

    values: dict[Node, Floats]  # each of shape (series,)
    positions: Floats  # of that last step

    def among(self, series: slice) -> "Start":
        """For fewer series."""
        values = {node: own[series] for node, own in self.values.items()}
        return Start(values, self.positions[series])


def needed(
    systems: Sequence[System], dynamics: Dynamics, n_steps: int, do: Collection[int]
) -> list[Node]:
    """The values of a history that some steps ahead depend on."""
    parents = {i for system in systems for i, j in system.dag.edges if j not in do}
    nodes = {(j, 0) for j in dynamics.static if j not in do}
    for column, lag in (dynamics.nodes[i] for i in parents):
        nodes |= {(column, back) for back in range(max(0, lag - n_steps), lag)}
    return sorted(nodes)


def paths(
    system: System,
    dynamics: Dynamics,
    start: Start,
    do: Mapping[int, Floats],
    n_steps: int,
    n_paths: int,
    seed: int,
) -> Iterator[Floats]:
    """Each step's values, shape (variables, series, paths). `do` has a value for each step.

    All series share their noise, so that one's forecast does not depend on which others are asked.
    """
    rng, n_series = np.random.default_rng(seed), len(start.positions)
    first, roots = dynamics.n_untimed, dynamics.roots(system)
    present = [j for j in system.order if j < first and not dynamics.nodes[j][1]]
    # Keyed by column and step, where the first step ahead is 1.
    past = {(j, -lag): own.repeat(n_paths) for (j, lag), own in start.values.items()}
    for step in range(1, n_steps + 1):
        values = np.full((len(dynamics.nodes), n_series * n_paths), np.nan)
        values[first:] = dynamics.context.of_time(start.positions + step).repeat(n_paths, 1)
        for j, (column, lag) in enumerate(dynamics.nodes):
            if lag:
                values[j] = past.get((column, step - lag), np.nan)
        shares = {j: (rng.permutation(n_paths) + rng.random(n_paths)) / n_paths for j in present}
        together = system.with_roots(values[:, :n_paths], {j: j for j in roots}, rng, shares)
        for j in present:
            if j in do:
                values[j] = do[j][step - 1]
            elif j in dynamics.static:
                values[j] = past[j, step - 1]
            elif j in roots:
                values[j] = np.tile(together[j], n_series)
            else:
                values[j] = system.quantile(j, np.tile(shares[j], n_series), values)
            past[j, step] = values[j].copy()
        past = {key: own for key, own in past.items() if key[1] > step - dynamics.depth}
        yield values.reshape(len(values), n_series, n_paths)
