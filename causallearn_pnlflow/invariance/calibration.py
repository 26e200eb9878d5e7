"""Whether a classifier's probabilities mean the same in every environment."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from scipy.stats import chi2

from ..inputs.table import Codes, Floats


def calibration_p_value(logits: Floats, classes: NDArray[np.int64], codes: Codes) -> float:
    """Test whether environments want different intercepts, or another temperature.

    The log likelihood's derivatives in those have mean 0 given the causes, however the causes are
    distributed. The probability of the true class has no such property.
    """
    errors = np.eye(logits.shape[1])[classes] - softmax(logits, axis=1)
    derivatives = np.column_stack([errors, (errors * logits).sum(axis=1)])
    groups = [derivatives[codes == code] for code in range(codes.max() + 1)]
    means = np.array([group.mean(axis=0) for group in groups])
    weights = np.array([len(group) / (group.var(axis=0, ddof=1) + 1e-12) for group in groups])
    cochrans_q = (weights * (means - np.average(means, 0, weights)) ** 2).sum(axis=0)
    return min(1.0, len(cochrans_q) * float(chi2.sf(cochrans_q.max(), len(groups) - 1)))
