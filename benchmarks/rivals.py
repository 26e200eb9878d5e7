"""Packages that only the benchmarks need, imported on use so that the rest runs without them."""

from typing import TYPE_CHECKING

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from causallearn_pnlflow.inputs import read_table

if TYPE_CHECKING:
    from lingam import RESIT


def andrey_score(table: np.ndarray) -> float:
    """The log ratio of the two HSIC statistics of ``andrey.pnl``."""
    import andrey

    evidence = andrey.pnl(table).metadata
    return float(np.log(evidence["stat_backward"] / evidence["stat_forward"]))


def fit_resit(table: np.ndarray) -> "RESIT":
    """RESIT has no default regressor, so it gets additive splines with a tuned penalty."""
    from lingam import RESIT

    regressor = make_pipeline(SplineTransformer(n_knots=10), RidgeCV(np.logspace(-3, 2, 6)))
    return RESIT(regressor).fit(read_table(table).standardised())
