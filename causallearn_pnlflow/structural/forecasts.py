"""The path ahead of some time series, as means and bands."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..inputs.names import quoted
from ..inputs.options import check_count
from ..inputs.stand_ins import StandIns
from ..inputs.table import Floats
from .history import read_history
from .paths import needed, paths
from .rows import Intervention, read_intervention
from .system import System
from .unrolled import Dynamics
from .variables import Variable

# For the mean, and for each refit. The bands pool the refits' paths.
_N_PATHS, _N_REPLICATE_PATHS = 2000, 200
# Each step costs a draw from every refit.
_MAX_STEPS = 10_000
# Of the past that the paths carry along. More series than that go a part at a time.
_MAX_CELLS = 10**7
_STATISTICS = ("mean", "low", "high")


class _Measure(NamedTuple):
    """A number for a variable: its value on a line, or whether it has one class."""

    name: str
    variable: int
    offset: float = 0.0
    unit: float = 1.0
    level: float | None = None

    def of(self, values: Floats) -> Floats:
        own = values[self.variable]
        return self.offset + self.unit * own if self.level is None else 1.0 * (own == self.level)


def check_steps(steps: object) -> int:
    """A number of steps ahead."""
    if (count := check_count("steps", steps, 1)) > _MAX_STEPS:
        raise ValueError(f"steps is {count:,}. A forecast goes at most {_MAX_STEPS:,} steps ahead.")
    return count


def read_paths(
    do: Intervention | None, variables: Sequence[Variable], dynamics: Dynamics, n_steps: int
) -> dict[int, Floats]:
    """For each column that is set, its value at each step."""
    chosen = read_intervention(do, variables, pd.DataFrame(index=range(n_steps)))
    if past := [variables[j].name for j in chosen if j not in dynamics.present]:
        raise ValueError(
            f"do sets {quoted(past)}, which lies in the past. Set a column, or change history."
        )
    return chosen


def forecast(
    systems: Sequence[System],
    dynamics: Dynamics,
    history: ArrayLike,
    n_steps: int,
    do: Mapping[int, Floats],
    level: float,
    stand_ins: StandIns,
) -> pd.DataFrame:
    """The mean is the first system's. The bands pool the paths of the rest, its refits.

    A fit to half the rows has twice the variance of the whole fit, so the refits vary about the
    whole fit by its own sampling error.
    """
    measures = [own for j in dynamics.present for own in _measures(systems[0].variables[j], j)]
    wanted = needed(systems, dynamics, n_steps, do)
    start, index = read_history(history, systems[0], dynamics, wanted, n_steps, stand_ins)
    n_series, tails = len(start.positions), [(1 - level) / 2, (1 + level) / 2]
    counts = [_N_PATHS] + [_N_REPLICATE_PATHS] * (len(systems) - 1)
    size = max(1, _MAX_CELLS // (sum(counts) * len(dynamics.nodes) * dynamics.depth))
    found = np.empty((n_series, n_steps, len(measures), len(_STATISTICS)))
    for part in (slice(at, at + size) for at in range(0, n_series, size)):
        runs = (
            paths(system, dynamics, start.among(part), do, n_steps, count, seed)
            for seed, (system, count) in enumerate(zip(systems, counts, strict=True))
        )
        for step, (main, *replicates) in enumerate(zip(*runs, strict=True)):
            pooled = np.concatenate(replicates, -1)
            for k, measure in enumerate(measures):
                own = measure.of(main)
                # Taken about one path's value, so that a column that is set keeps it exactly.
                mean = own[:, 0] + (own - own[:, :1]).mean(1)
                bands = np.quantile(measure.of(pooled), tails, 1, method="inverted_cdf")
                found[part, step, k] = np.c_[mean, bands.T]
    columns = pd.MultiIndex.from_product([[own.name for own in measures], _STATISTICS])
    return pd.DataFrame(found.reshape(len(index), -1), index, columns)


def _measures(variable: Variable, j: int) -> list[_Measure]:
    if variable.counts_rows:
        return []
    if variable.kind != "nominal" and (variable.codings or not variable.type.labels):
        return [_Measure(variable.name, j, *variable.measure()[1:])]
    levels = variable.levels or []
    labels = variable.decoded(np.array(levels))
    classes = sorted(zip(map(str, labels), levels, strict=True))
    return [_Measure(f"{variable.name} = {label}", j, level=own) for label, own in classes]
