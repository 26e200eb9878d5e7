"""How likely each cell of some rows is, given its parents."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from ..inputs.table import Floats
from ..mechanisms.extrapolation import cautious_surprise
from .system import System

_N_IMPUTATIONS = 32
# A row with a gap is copied for each imputation, so a large table goes a part at a time.
_ROWS_PER_PASS = 2**13


def log_densities(system: System, values: Floats) -> Floats:
    """Shape (columns, n), as `values` has."""
    return _over_gaps(system, values, lambda j, y, x: system.mechanisms[j].log_density(y, x))


def surprises(system: System, values: Floats) -> Floats:
    """Minus the log chance of a value at least as unusual."""

    def log_chance(j: int, effect: Floats, parents: Floats) -> Floats:
        signal_to_noise = system.equations[j].signal_to_noise
        return -cautious_surprise(system.mechanisms[j], effect, parents, signal_to_noise)

    return -_over_gaps(system, values, log_chance) + 0.0


def _over_gaps(
    system: System, values: Floats, log_chance: Callable[[int, Floats, Floats], Floats]
) -> Floats:
    """NaN at gaps. A chance is averaged over draws of any parents that are missing."""
    parts = np.split(values, range(_ROWS_PER_PASS, values.shape[1], _ROWS_PER_PASS), axis=1)
    return np.hstack([_one_pass(system, part, log_chance) for part in parts])


def _one_pass(
    system: System, values: Floats, log_chance: Callable[[int, Floats, Floats], Floats]
) -> Floats:
    gaps, rng = np.isnan(values), np.random.default_rng(0)
    incomplete = np.flatnonzero(gaps.any(0))
    draws = system.filled(values[:, incomplete].repeat(_N_IMPUTATIONS, 1), rng)
    draws = draws.reshape(len(values), len(incomplete), _N_IMPUTATIONS)
    found = np.where(gaps, np.nan, 0.0)
    for j, (variable, (parents, *_)) in enumerate(
        zip(system.variables, system.equations, strict=True)
    ):
        if j not in system.mechanisms:
            if not variable.counts_rows:
                found[j, ~gaps[j] & (values[j] != variable.low)] = -np.inf
            continue
        unsure = ~gaps[j] & gaps[parents].any(0)
        if (sure := ~gaps[j] & ~unsure).any():
            found[j, sure] = log_chance(j, values[j, sure], values[parents][:, sure])
        if unsure.any():
            own = draws[[j, *parents]][:, unsure[incomplete]].reshape(1 + len(parents), -1)
            each = log_chance(j, own[0], own[1:]).reshape(-1, _N_IMPUTATIONS)
            found[j, unsure] = logsumexp(each, axis=1, b=1 / _N_IMPUTATIONS)
    return found
