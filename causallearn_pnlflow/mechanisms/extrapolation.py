"""How surprising an effect is where its parents lie beyond the rows that taught its mechanism.

The prediction has an error of its own there. A child is thus not blamed for following its parent,
but it is if it lies far beyond where any likely continuation of its mechanism would take it.
"""

import numpy as np
from scipy.special import ndtr

from ..inputs.table import Floats
from .codings import NumericCoding
from .fitted import CategoricalMechanism, FittedMechanism

# The shares of an effect's distance from its median that are tried as the prediction's error.
_SHARES = np.linspace(0, 1, 17)[:, None]


def cautious_surprise(
    mechanism: FittedMechanism, effect: Floats, parents: Floats, signal_to_noise: float
) -> Floats:
    """As `FittedMechanism.surprise`, which it equals within the parents' range."""
    surprise = mechanism.surprise(effect, parents)
    if not (rows := (parents != mechanism.within_range(parents)).any(0)).any():
        return surprise
    effect, parents = effect[rows], parents[:, rows]
    spreads = [
        coding.scales[0].spread if isinstance(coding, NumericCoding) else 1.0
        for coding in mechanism.parent_codings
    ]
    # Beyond the range, each slope is taken to err by as much as a typical slope. This is the
    # variance that results, over the noise's.
    beyond = ((parents - mechanism.within_range(parents)).T / spreads).T
    doubt = signal_to_noise * (beyond**2).sum(0)
    if isinstance(mechanism, CategoricalMechanism):
        surprise[rows] /= 1 + doubt
        return surprise
    low, median, high = (_quantile(mechanism, ndtr(z), parents) for z in (-1, 0, 1))
    variance = doubt * ((high - low) / 2) ** 2 + _bends(mechanism, parents)
    # The likeliest way to share the distance between the prediction's error and the noise.
    errors = _SHARES * (effect - median)
    by_noise = mechanism.surprise((effect - errors).ravel(), np.tile(parents, len(_SHARES)))
    by_error = errors**2 / 2 / variance.clip(min=1e-200)
    surprise[rows] = (by_noise.reshape(errors.shape) + by_error).min(0)
    return surprise


def _bends(mechanism: FittedMechanism, parents: Floats) -> Floats:
    """The square of what the effect would gain if each curve kept its sharpest bend.

    That is measured among the parent's central values, since few rows teach the curve's ends.
    """
    inside, total = mechanism.within_range(parents), np.zeros(parents.shape[1])
    for j in np.flatnonzero((inside != parents).any(1)).tolist():
        coding, rows = mechanism.parent_codings[j], np.arange(len(parents))[:, None] == j
        assert isinstance(coding, NumericCoding)
        low, high = coding.central_span
        grid = np.linspace(low, high, 5)
        medians = [_quantile(mechanism, 0.5, np.where(rows, at, inside)) for at in grid]
        bend = np.abs(np.diff(medians, 2, axis=0)).max(0) / (grid[1] - grid[0]) ** 2
        total += (bend * ((parents[j] - grid[2]) ** 2 - (inside[j] - grid[2]) ** 2) / 2) ** 2
    return total


def _quantile(mechanism: FittedMechanism, share: float, parents: Floats) -> Floats:
    return mechanism.quantile(np.full(parents.shape[1], share), parents)
