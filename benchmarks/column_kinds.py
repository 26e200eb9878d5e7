"""Columns of every kind, each recorded from a continuous variable."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import poisson

Recording = Callable[[np.ndarray, np.random.Generator], pd.Series]


def _classes(values: np.ndarray, count: int) -> np.ndarray:
    return (ndtr(values) * count).astype(int).clip(max=count - 1)


def _labels(count: int) -> Recording:
    def record(values: np.ndarray, rng: np.random.Generator) -> pd.Series:
        return pd.Series(rng.permutation(count)[_classes(values, count)], dtype="category")

    return record


def _plain(record: Callable[[np.ndarray], np.ndarray]) -> Recording:
    return lambda values, _: pd.Series(record(values))


# Each takes standardised values.
KINDS: dict[str, Recording] = {
    "normal": _plain(lambda v: v),
    "uniform": _plain(ndtr),
    "log-normal": _plain(np.exp),
    "two modes": _plain(lambda v: v + 2 * np.tanh(6 * v)),
    "rounded": _plain(lambda v: np.round(5 * v)),
    "three grades": _plain(lambda v: _classes(v, 3)),
    "rating": _plain(lambda v: np.round(1.3 * v + 0.8).clip(-3, 3)),
    "count": _plain(lambda v: poisson.ppf(ndtr(v.clip(-6, 6)), 1.5)),
    "binary": _plain(lambda v: v > 0),
    "rare binary": _plain(lambda v: v > np.quantile(v, 0.94)),
    "5 classes": _labels(5),
    "15 classes": _labels(15),
    "mostly zero": _plain(lambda v: np.exp(v) * (v > np.quantile(v, 0.6))),
    "detection limit": _plain(lambda v: v.clip(min=np.quantile(v, 0.15))),
    "gaps": lambda v, rng: pd.Series(v).mask(rng.random(len(v)) < 0.3),
    "grades with gaps": lambda v, rng: pd.Series(_classes(v, 3)).mask(rng.random(len(v)) < 0.3),
}
