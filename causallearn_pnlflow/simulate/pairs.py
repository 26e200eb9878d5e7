"""Pairs with post-nonlinear or location-scale mechanisms."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from ..inputs.options import RandomState, as_seed, check_choice, check_count
from ..inputs.table import Floats
from .parts import (
    Simulation,
    as_simulation,
    bumps,
    check_sizes,
    draw_noise,
    sigmoids,
    standardise,
)

# Table 4 of the paper. The inverse and the logarithm need a positive argument.
_SIMPLE_INNER: list[Callable[[Floats], Floats]] = [np.square, np.abs, expit]
_SIMPLE_OUTER: list[Callable[[Floats], Floats]] = [
    lambda z: 2 * z,
    lambda z: z**3,
    lambda z: 1 / (1 + z - z.min()),
    np.exp,
    lambda z: np.log1p(z - z.min()),
    expit,
]
_PAIR_KINDS = ("simple-pnl", "gp-pnl", "additive", "location-scale", "multiplicative")


def pair(
    kind: str = "gp-pnl",
    n_rows: int = 1000,
    *,
    noise: str = "gaussian",
    cause: str = "gaussian",
    noise_level: float | None = None,
    monotone: bool = False,
    confounding: float = 0.0,
    measurement_noise: float = 0.0,
    rounding: float | None = None,
    random_state: RandomState = 0,
) -> Simulation:
    """Draw a pair in which X1 causes X2.

    Parameters
    ----------
    kind : {"simple-pnl", "gp-pnl", "additive", "location-scale", "multiplicative"}
        ``"simple-pnl"`` is ``g(h(x) + e)`` with g and h drawn from table 4 of the CAF-PoNo paper.
        In ``"gp-pnl"``, h is a sum of five Gaussian bumps and g a sum of five sigmoids. The
        others use that h in ``h(x) + e``, ``h(x) + s(x) e`` and ``h(x) (1 + e)``.
    n_rows : int
        Number of observations.
    noise, cause : {"gaussian", "uniform", "laplace", "student", "skewed", "bimodal", "mixed"}
        The laws of e and of X1. ``"mixed"`` draws one of the others.
    noise_level : float, optional
        Standard deviation of e, relative to that of h(x). The default is 0.05 for
        ``"simple-pnl"``, near the paper's data, and 1 otherwise.
    monotone : bool
        Use a monotone h, which is harder to orient.
    confounding : float
        Strength of a hidden common cause, relative to each variable's own noise.
    measurement_noise : float
        Standard deviation of Gaussian error added to both columns, relative to theirs.
    rounding : float, optional
        Round both columns to multiples of this many standard deviations.
    random_state : int, numpy generator or None
        Seed of every draw.

    Returns
    -------
    Simulation
        Standardised columns, and the graph X1 --> X2.

    Examples
    --------
    >>> data, truth = pair("additive", 200, noise="laplace")
    >>> data.shape, truth.to_numpy().tolist()
    ((200, 2), [[0, 1], [0, 0]])
    """
    check_choice("kind", kind, _PAIR_KINDS)
    check_count("n_rows", n_rows, 2)
    check_sizes(
        noise_level=noise_level,
        confounding=confounding,
        measurement_noise=measurement_noise,
        rounding=rounding,
    )
    rng = np.random.default_rng(as_seed(random_state))
    if noise_level is None:
        noise_level = 0.05 if kind == "simple-pnl" else 1.0
    hidden = confounding * rng.normal(size=n_rows)
    x = standardise(draw_noise("cause", cause, n_rows, rng) + hidden)
    e = noise_level * standardise(draw_noise("noise", noise, n_rows, rng) + hidden)
    if kind == "simple-pnl":
        inner = expit if monotone else _SIMPLE_INNER[rng.integers(len(_SIMPLE_INNER))]
        y = _SIMPLE_OUTER[rng.integers(len(_SIMPLE_OUTER))](standardise(inner(x)) + e)
    else:
        signal = rng.choice([-1, 1]) * sigmoids(x, rng) if monotone else bumps(x, rng)
        if kind == "gp-pnl":
            y = sigmoids(standardise(signal + e), rng)
        elif kind == "additive":
            y = signal + e
        elif kind == "location-scale":
            y = signal + (0.2 + 1.6 * expit(1.5 * bumps(x, rng))) * e
        else:
            y = (signal + rng.uniform(-2, 2)) * (1 + e)
    values = standardise(np.column_stack([x, y]))
    values += measurement_noise * rng.normal(size=values.shape)
    return as_simulation(values, np.array([[0, 1], [0, 0]]), rounding)
