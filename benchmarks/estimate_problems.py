"""Simulated studies with a known effect of `t` on `y`, in which `x0` to `x4` may confound."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

Generator = np.random.Generator


class Problem(NamedTuple):
    data: pd.DataFrame
    effects: np.ndarray  # of the value 1 against 0, for each row that is asked about
    options: dict[str, Any]


def _problem(
    x: np.ndarray, t: np.ndarray, outcome: Callable[[Any], np.ndarray], **options: object
) -> Problem:
    data = pd.DataFrame(x).add_prefix("x").assign(t=t, y=outcome(t))
    return Problem(data, outcome(1) - outcome(0), options)


def _draw(rng: Generator, n: int, strength: float = 1.0) -> tuple[np.ndarray, ...]:
    """Covariates, a binary treatment and noise."""
    x = rng.normal(size=(n, 5))
    t = rng.random(n) < expit(strength * (0.8 * x[:, 0] + 0.5 * np.abs(x[:, 1]) - 0.4))
    return x, t * 1, rng.normal(size=n)


def linear(rng: Generator, n: int) -> Problem:
    x, t, noise = _draw(rng, n)
    return _problem(x, t, lambda t: t + x[:, :3].sum(1) + noise)


def post_nonlinear(rng: Generator, n: int) -> Problem:
    x, t, noise = _draw(rng, n)
    inner = np.tanh(2 * x[:, 0]) + np.cos(x[:, 1]) + 0.5 * x[:, 2] + 0.7 * noise
    return _problem(x, t, lambda t: np.exp(0.5 * (t + inner)))


def post_nonlinear_dose(rng: Generator, n: int) -> Problem:
    x, _, noise = _draw(rng, n)
    t = 0.5 + np.tanh(x[:, 0]) + 0.3 * x[:, 1] ** 2 + 0.7 * rng.normal(size=n)
    inner = x[:, 0] + np.abs(x[:, 1]) + 0.7 * noise
    return _problem(x, t, lambda t: np.arcsinh(np.sin(1.5 * t) + inner))


def interactions(rng: Generator, n: int) -> Problem:
    x, t, noise = _draw(rng, n)
    base = 2 * (x[:, 0] > 0.5) + x[:, 1] ** 2 + x[:, 0] * x[:, 2]
    return _problem(x, t, lambda t: base + t * (1 + x[:, 0]) + (0.5 + t) * noise)


def few_responders(rng: Generator, n: int) -> Problem:
    x, t, noise = _draw(rng, n)
    gain = (rng.random(n) < 0.1) * rng.exponential(10, n)
    return _problem(x, t, lambda t: np.exp(0.5 * x[:, 0] + 0.7 * noise) + t * gain)


def yes_or_no(rng: Generator, n: int) -> Problem:
    x, t, _ = _draw(rng, n)
    rest = x[:, 0] + np.abs(x[:, 1]) - 2 + rng.logistic(size=n)
    return _problem(x, t, lambda t: 1.0 * (t + rest > 0))


def three_arms(rng: Generator, n: int) -> Problem:
    x, _, noise = _draw(rng, n)
    t = (rng.random((n, 1)) > softmax(0.6 * x[:, :3], 1).cumsum(1)).sum(1)
    rest = x[:, 0] - np.exp(0.5 * x[:, 1]) + noise
    return _problem(x, t, lambda t: (t == 1) * (1 + x[:, 1]) + (t == 2) * x[:, 2] ** 2 + rest)


def skewed_dose(rng: Generator, n: int) -> Problem:
    x, _, noise = _draw(rng, n)
    t = (x[:, 0] + 2 * rng.normal(size=n) > -1) * np.exp(0.4 * x[:, 1] + 0.6 * rng.normal(size=n))
    return _problem(x, t, lambda t: np.sqrt(t) * (1 + 0.5 * x[:, 0]) + x[:, :2].sum(1) + noise)


def on_the_treated(rng: Generator, n: int) -> Problem:
    data, effects, _ = interactions(rng, n)
    return Problem(data, effects[data["t"] == 1], {"among": data["t"] == 1})


def gaps(rng: Generator, n: int) -> Problem:
    data, effects, _ = interactions(rng, n)
    data["y"] = data["y"].mask(rng.random(n) < expit(data["x0"] - 1.5))
    data["x1"] = data["x1"].mask(rng.random(n) < 0.15)
    return Problem(data, effects, {"missing": "drop"})


def clusters(rng: Generator, n: int) -> Problem:
    site = np.arange(n) // 25
    (x, t, shock), (own, _, noise) = _draw(rng, site.max() + 1), _draw(rng, n)
    own[:, 0] = x[site, 0]
    rest = own[:, :2].sum(1) + 0.5 * shock[site] + noise
    return _problem(own, t[site], lambda t: t + rest, clusters=site)


def poor_overlap(rng: Generator, n: int) -> Problem:
    x, t, noise = _draw(rng, n, strength=6)
    return _problem(x, t, lambda t: t * (1 + 0.5 * x[:, 0] ** 2) + np.exp(0.7 * x[:, 0]) + noise)


def many_classes(rng: Generator, n: int) -> Problem:
    x, _, noise = _draw(rng, n)
    shop = rng.integers(n // 5, size=n)
    quality = rng.normal(size=n)[shop]
    t = 1 * (rng.random(n) < expit(quality + 0.5 * x[:, 0]))
    data, effects, _ = _problem(x, t, lambda t: t + 2 * quality + x[:, 0] + noise)
    return Problem(data.assign(shop=pd.Categorical(shop)), effects, {})


PROBLEMS = [
    *(linear, post_nonlinear, post_nonlinear_dose),  # These follow `fit_model`'s mechanisms.
    *(interactions, few_responders, yes_or_no, three_arms, skewed_dose, on_the_treated),
    *(gaps, clusters, poor_overlap, many_classes),
]
