"""Simulated pairs, of which most break the assumptions in the ways that real pairs do."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from causallearn_pnlflow import simulate
from causallearn_pnlflow.simulate.parts import bumps, draw_noise, sigmoids, standardise

from .column_kinds import KINDS as RECORDINGS
from .pair_problems import KINDS as MECHANISMS

Generator = np.random.Generator
# No other benchmark draws from this stream.
_STREAM = 1989
_ORIGINS = {"textbook": 0.25, "edge of a graph": 0.15, "observational": 0.5, "no edge": 0.1}


class FlawedPair(NamedTuple):
    origin: str
    data: pd.DataFrame  # the cause is first, unless the origin is "no edge"


def flawed_pair(number: int) -> FlawedPair:
    rng = np.random.default_rng([_STREAM, number])
    origin = str(rng.choice(list(_ORIGINS), p=list(_ORIGINS.values())))
    n_rows = round(_log_uniform(50, 3000, rng))
    if origin == "textbook":
        return FlawedPair(origin, _textbook(n_rows, rng))
    if origin == "edge of a graph":
        values = _graph_edge(2 * n_rows, rng)
    else:
        values = _observational(2 * n_rows, rng, edge=origin != "no edge")
    values = _selected(standardise(values), n_rows, rng)
    return FlawedPair(origin, pd.DataFrame({j: _recorded(values[:, j], rng) for j in (0, 1)}))


def _log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _law(rng: Generator) -> str:
    return "gaussian" if rng.random() < 0.3 else "mixed"


def _noise(n_rows: int, rng: Generator) -> np.ndarray:
    return draw_noise("noise", _law(rng), n_rows, rng)


def _textbook(n_rows: int, rng: Generator) -> pd.DataFrame:
    return simulate.pair(
        rng.choice(MECHANISMS),
        n_rows,
        noise=_law(rng),
        cause=_law(rng),
        noise_level=_log_uniform(0.04, 1.5, rng),
        monotone=rng.random() < 0.5,
        random_state=rng,
    ).data


def _graph_edge(n_rows: int, rng: Generator) -> np.ndarray:
    """The graph's other nodes are unmeasured causes of either end, or of both."""
    form = rng.choice(["linear", "linear", "interactions", "varying_spread", "additive"])
    data, truth = simulate.graph(
        6,
        n_rows,
        noise=_law(rng),
        noise_level=_log_uniform(0.2, 1.2, rng),
        edge_probability=rng.uniform(0.3, 0.7),
        linear=form == "linear",
        interactions=form == "interactions",
        varying_spread=form == "varying_spread",
        random_state=rng,
    )
    return data.to_numpy()[:, rng.choice(np.argwhere(truth.to_numpy()))]


def _response(cause: np.ndarray, rng: Generator) -> np.ndarray:
    """Mostly a line or a gentle monotone curve."""
    cause = standardise(cause)
    curve = bumps(cause, rng) if rng.random() < 0.15 else sigmoids(cause, rng)
    bend = rng.random() * (rng.random() < 0.7)
    return rng.choice([-1, 1]) * standardise((1 - bend) * cause + bend * curve)


def _units(values: np.ndarray, rng: Generator) -> np.ndarray:
    """As they are, or on a scale that is skewed, heavy-tailed or bounded."""
    values, rate = standardise(values).clip(-6, 6), rng.uniform(0.2, 1.2)
    scales = [values, np.exp(rate * values), np.sinh(rate * values), expit(2 * rate * values + 1)]
    return standardise(scales[rng.choice(4, p=[0.5, 0.3, 0.08, 0.12])])


def _observational(n_rows: int, rng: Generator, *, edge: bool) -> np.ndarray:
    """Hidden variables and classes shift both columns, and the classes scale their noise too."""
    own = np.array([_noise(n_rows, rng), _noise(n_rows, rng)])
    shared = np.zeros((2, n_rows))
    if has_classes := rng.random() < 0.4:
        count = round(_log_uniform(2, 30, rng))
        classes = rng.choice(count, n_rows, p=rng.dirichlet(np.full(count, 3)))
        shared += (rng.uniform(0.3, 2, (2, 1)) * rng.normal(size=(2, count)))[:, classes]
        own *= np.exp(rng.uniform(0, 0.6) * rng.normal(size=(2, count)))[:, classes]
    if rng.random() < 0.6 or not (edge or has_classes):
        hidden = _noise(n_rows, rng)
        shared += [_log_uniform(0.4, 3, rng) * _response(hidden, rng) for _ in range(2)]
    inner = standardise(own[0] + shared[0])
    cause = _units(inner, rng)
    if rng.random() < 0.15:
        # The cause itself is coarse, as a dose or a class is, and not just its record.
        coarse = RECORDINGS[rng.choice(["binary", "three grades", "rating", "count", "rounded"])]
        inner = cause = coarse(inner, rng).to_numpy(float)
    effect = standardise(own[1] + shared[1])
    if edge:
        signal = _response(cause if rng.random() < 0.5 else inner, rng)
        if rng.random() < 0.3:
            # An unmeasured cause changes how strongly the measured one acts.
            signal = (signal + rng.normal()) * (1 + rng.uniform(0, 0.5) * _noise(n_rows, rng))
        effect = signal + _log_uniform(0.15, 3, rng) * effect
    return np.column_stack([cause, _units(effect, rng)])


def _selected(values: np.ndarray, n_rows: int, rng: Generator) -> np.ndarray:
    """In a fifth of the pairs, a row's values set its chance of being seen."""
    leaning = values.clip(-2, 2) @ rng.normal(size=2) * (rng.random() < 0.2)
    chances = softmax(np.log(expit(2 * leaning)))
    return values[rng.choice(len(values), n_rows, replace=False, p=chances)]


def _recorded(values: np.ndarray, rng: Generator) -> pd.Series:
    """With error, then rounded or as any kind of column, each by chance."""
    if rng.random() < 0.35:
        values = values + _log_uniform(0.05, 0.6, rng) * rng.normal(size=len(values))
    recording = rng.random()
    if recording < 0.15:
        return RECORDINGS[rng.choice(list(RECORDINGS))](standardise(values), rng)
    if recording < 0.35:
        return pd.Series(np.round(values / _log_uniform(0.02, 0.6, rng)))
    return pd.Series(values)
