"""Sums along the rows' order, for variables of shape (m, n)."""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft

Floats = NDArray[np.float64]


def centred(values: Floats) -> Floats:
    """Each variable less its mean, with zeros at its gaps."""
    seen = ~np.isnan(values)
    filled = np.where(seen, values, 0.0)
    return (filled - filled.sum(1, keepdims=True) / seen.sum(1, keepdims=True).clip(min=1)) * seen


def lagged_sums(values: Floats) -> Floats:
    """The sum of each variable's products with itself, at lags 0 to n - 1."""
    n_rows = values.shape[1]
    size = next_fast_len(2 * n_rows, real=True)
    spectrum = rfft(values, size)
    return irfft(spectrum.real**2 + spectrum.imag**2, size)[:, :n_rows]
