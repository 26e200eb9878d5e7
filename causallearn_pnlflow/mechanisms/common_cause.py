"""A hidden common cause, as a rival to both directions of a pair.

    p(x, y) = sum over k of share_k * N(x; a_k, s_k) * N(y; b_k, t_k)

Given the hidden value k, the columns are independent. The hidden cause is either a few populations,
each with its own means and spreads, or a normal variable on a grid, of which each column is a cubic
plus noise (Janzing, Peters, Mooij and Schoelkopf 2009, "Identifying confounders using additive
noise models"). Both are fitted by expectation-maximisation.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from numpy.typing import NDArray

from ..inputs.table import Floats
from .columns import Column
from .scales import MEASURED, NORMAL_SCORES

# More rows would sharpen a comparison that these already settle.
MAX_ROWS = 1000

_GRID = np.linspace(-3.2, 3.2, 25)
_CUBIC = hermevander(_GRID, 3)
_LOG_SHARES = -(_GRID**2) / 2 - np.log(np.exp(-(_GRID**2) / 2).sum())
_STEPS = 20
# A fit that trails by this many nats per row after a few steps does not catch up.
_TRIAL_STEPS, _REACH = 4, 0.15
# In units of a column's variance. A narrower component could sit on a tie.
_MIN_VARIANCE = 2e-3

# From the sums (starts, k, 5) of 1, x, y, x^2, y^2, to log shares, means and variances.
_Update = Callable[[Floats], tuple[Floats, Floats, Floats]]


def common_cause_evidence(
    pair: Sequence[Column], rows: np.ndarray, to_beat: float = -np.inf
) -> float:
    """The best rival's log evidence over the two baselines, on some rows.

    A fit that is far short of `to_beat` stops early, with the evidence that it has reached.
    """
    scales = [MEASURED if MEASURED in column.scales else NORMAL_SCORES for column in pair]
    values, offsets, scores = (
        np.array([tensors[s].cpu().numpy()[rows] for tensors, s in zip(field, chosen, strict=True)])
        for field, chosen in (
            ([column.effects for column in pair], scales),
            ([column.offsets for column in pair], scales),
            ([column.effects for column in pair], [NORMAL_SCORES, NORMAL_SCORES]),
        )
    )
    powers = np.vstack([np.ones(len(rows)), values, values**2]).astype(np.float32)
    # Each column in turn is the first guess at the hidden cause.
    on_grid = np.exp(-((scores[:, None] - _GRID[:, None]) ** 2) / 0.4)
    halves = np.stack([scores < 0, scores >= 0], 1) + 0.01
    price = np.log(len(rows)) / 2
    # The baselines' evidence leaves two means and two spreads unpaid, so these do too.
    rivals = [(on_grid, _smooth, 6 * price), (halves, _populations, 5 * price)]
    offset = float(offsets.sum())
    return max(
        float(offset - cost + _fit(powers, start, update, to_beat - offset + cost))
        for start, update, cost in rivals
    )


def _fit(powers: NDArray[np.float32], start: np.ndarray, update: _Update, to_beat: float) -> float:
    """The highest log likelihood from some starting memberships (starts, k, n)."""
    memberships, n_rows = start.astype(np.float32), powers.shape[1]
    totals = memberships.sum(1, keepdims=True)
    for step in range(_STEPS):
        if step == _TRIAL_STEPS and _log_likelihood(totals) < to_beat - _REACH * n_rows:
            break
        log_shares, means, variances = update(
            (memberships @ (powers / totals).swapaxes(1, 2)).astype(float)
        )
        constants = log_shares - (means**2 / variances + np.log(2 * np.pi * variances)).sum(-1) / 2
        natural = np.concatenate([constants[..., None], means / variances, -0.5 / variances], -1)
        memberships = natural.astype(np.float32) @ powers
        np.exp(np.maximum(memberships, -40, out=memberships), out=memberships)
        totals = memberships.sum(1, keepdims=True)
    return _log_likelihood(totals)


def _log_likelihood(densities: NDArray[np.float32]) -> float:
    """Of the best start. As in a noise law, a floor caps what an outlier can cost."""
    return float(np.log(densities + 0.01 / densities.shape[-1]).sum(-1, dtype=float).max())


def _populations(sums: Floats) -> tuple[Floats, Floats, Floats]:
    sizes = sums[..., :1] + 1e-9
    means = sums[..., 1:3] / sizes
    variances = (sums[..., 3:] / sizes - means**2).clip(min=_MIN_VARIANCE)
    return np.log(sizes / sizes.sum(1, keepdims=True))[..., 0], means, variances


def _smooth(sums: Floats) -> tuple[Floats, Floats, Floats]:
    sizes, totals = sums[..., :1], sums[..., 1:3]
    means = _CUBIC @ np.linalg.solve(
        _CUBIC.T @ (sizes * _CUBIC) + 1e-6 * np.eye(4), _CUBIC.T @ totals
    )
    squares = (sums[..., 3:] - 2 * means * totals + sizes * means**2).sum(1, keepdims=True)
    variances = (squares / sizes.sum(1, keepdims=True)).clip(min=_MIN_VARIANCE)
    return _LOG_SHARES, means, np.broadcast_to(variances, means.shape)
