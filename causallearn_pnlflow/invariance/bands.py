"""Calibrate a regressor's bands by cross-validation.

The stretch is measured on refits and applied to the model of all the rows, so its coverage is
approximate, with no finite-sample guarantee.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch

from ..inputs.table import Codes, Floats
from .estimator import in_passes
from .models import RegressionModel

_LEVEL = 0.9
_N_FOLDS = 5
# These place the band's coverage within about 2 points.
_ENOUGH_ROWS = 200
_TOO_FEW_ROWS = 30


def stretch(
    model: RegressionModel,
    refit: Callable[[Floats, Floats, Codes], RegressionModel],
    inputs: Floats,
    target: Floats,
    codes: Codes,
) -> float:
    """The factor by which to stretch a model's laws about their means.

    Each refit leaves out a fifth of every environment. It fits its own rows more closely than the
    model does, so its errors are measured in widths that are scaled to the model's.
    """
    if len(target) < _TOO_FEW_ROWS or not target.any():
        return 1.0
    folds = pd.Series(codes).groupby(codes).cumcount().to_numpy() % _N_FOLDS
    needed: list[float] = []
    for fold in range(_N_FOLDS):
        out = folds == fold
        other = refit(inputs[~out], target[~out], codes[~out])
        (mean, *reach), (_, *final) = (_reach(m, inputs[out]) for m in (other, model))
        errors, narrower = target[out] - mean, np.exp(np.log(sum(reach) / sum(final)).mean())
        needed += list(narrower * np.abs(errors) / np.where(errors < 0, *reach))
        if len(needed) >= _ENOUGH_ROWS:
            break
    return float(np.quantile(needed, _LEVEL))


def _reach(model: RegressionModel, inputs: Floats) -> Floats:
    """Each row's mean, and how far its band reaches below and above that: shape (3, n)."""

    def measure(rows: torch.Tensor) -> torch.Tensor:
        law = model.law(rows)
        low, high = (law.quantile(share) for share in ((1 - _LEVEL) / 2, (1 + _LEVEL) / 2))
        return torch.cat([law.mean, (law.mean - low).abs(), (high - law.mean).abs()]).T

    return in_passes(measure, inputs).T
