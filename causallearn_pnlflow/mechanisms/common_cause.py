"""A hidden common cause, as a rival to both directions of a pair.

    p(x, y) = sum over k of share_k * N(x; a_k, s_k) * N(y; b_k, t_k)

Given the hidden value k, the columns are independent. The hidden cause is either a few populations,
each with its own means and spreads, or a normal variable on a grid, of which each column is a cubic
plus noise (Janzing, Peters, Mooij and Schoelkopf 2009, "Identifying confounders using additive
noise models"). Both are fitted by expectation-maximisation.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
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
# A rival that ends this many nats behind has next to no probability.
_HOPELESS = 6.0
# In units of a column's variance. A narrower component could sit on a tie.
_MIN_VARIANCE = 2e-3

# From the sums (starts, k, 5) of 1, x, y, x^2, y^2, to log shares, means and variances.
_Update = Callable[[Floats], tuple[Floats, Floats, Floats]]


def common_cause_evidence(
    pair: Sequence[Column], rows: np.ndarray, to_beat: float = -np.inf
) -> float:
    """The best rival's log evidence over the two baselines, on some rows.

    A fit that will end far short of `to_beat` stops early, with the evidence that it has reached.
    """
    scales = [MEASURED if MEASURED in column.scales else NORMAL_SCORES for column in pair]
    values, scores = (
        np.array(
            [c.effects.cpu().numpy()[s, rows] for c, s in zip(pair, own, strict=True)], np.float32
        )
        for own in (scales, [NORMAL_SCORES] * 2)
    )
    offset = sum(c.offsets.cpu().numpy()[s, rows].sum() for c, s in zip(pair, scales, strict=True))
    powers = np.concatenate([np.ones_like(values[:1]), values, values**2])
    # Each column in turn is the first guess at the hidden cause.
    on_grid = _exp(-2.5 * np.square(scores[:, None] - _GRID[:, None].astype(np.float32)))
    halves = np.stack([scores < 0, scores >= 0], 1) + 0.01
    price = np.log(len(rows)) / 2
    # The baselines' evidence leaves two means and two spreads unpaid, so these do too.
    rivals = [(on_grid, _smooth, 6 * price), (halves, _populations, 5 * price)]
    return max(
        float(offset - cost + _fit(powers, start, update, to_beat - offset + cost))
        for start, update, cost in rivals
    )


def _fit(powers: NDArray[np.float32], start: np.ndarray, update: _Update, to_beat: float) -> float:
    """The highest log likelihood from some starting memberships (starts, k, n)."""
    memberships, reached = start.astype(np.float32, copy=False), np.array(-np.inf)
    totals = memberships.sum(1, keepdims=True)
    for left in reversed(range(_STEPS)):
        log_shares, means, variances = update(
            (memberships @ (powers / totals).swapaxes(1, 2)).astype(float)
        )
        constants = log_shares - (means**2 / variances + np.log(2 * np.pi * variances)).sum(-1) / 2
        natural = np.concatenate([constants[..., None], means / variances, -0.5 / variances], -1)
        memberships = _exp(natural.astype(np.float32) @ powers)
        totals = memberships.sum(1, keepdims=True)
        # As in a noise law, a floor caps what an outlier can cost.
        before, reached = reached, np.log(totals + 0.01 / powers.shape[1]).sum(-1, dtype=float)
        # Steps gain less and less, so the rest can hardly do better than repeat this one.
        if not left or (reached + left * (reached - before)).max() < to_beat - _HOPELESS:
            break
    return float(reached.max())


def _exp(exponents: NDArray[np.float32]) -> NDArray[np.float32]:
    """In place, where torch is the quicker. Smaller results would be slow, subnormal numbers."""
    return torch.from_numpy(exponents).clamp_(min=-40).exp_().numpy()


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
