"""A post-nonlinear regression: a curve, which may differ between arms, of one linear index."""

import numpy as np

from ..inputs.table import Floats
from .learners import GcvRidge, products

_N_STEPS, _STEP = 2, 1e-3
_KNOTS = np.array([-1.5, -0.5, 0.5, 1.5])  # in standard deviations of the index


class SingleIndex:
    """Fitted by Gauss-Newton steps, from the slopes of a linear regression on `features`.

    `basis` and `contrasts` are the treatment's, and give each arm its own level and curve.
    """

    def __init__(
        self, features: Floats, basis: Floats, contrasts: Floats, target: Floats, slopes: Floats
    ) -> None:
        for step in range(_N_STEPS + 1):
            self._slopes = slopes / ((features @ slopes).std() or 1.0)
            index = features @ self._slopes
            self._centre = index.mean()
            self._curve = GcvRidge(bent := self._bent(index, basis, contrasts), target)
            if step < _N_STEPS:
                fitted = self._curve.predict(bent)
                moved = self._curve.predict(self._bent(index + _STEP, basis, contrasts))
                rise = (moved - fitted) / _STEP
                design = np.hstack([rise[:, None] * features, basis])
                slopes = GcvRidge(design, target - fitted + rise * index).slopes[: len(slopes)]

    def predict(self, features: Floats, basis: Floats, contrasts: Floats) -> Floats:
        """The expected target."""
        return self._curve.predict(self._bent(features @ self._slopes, basis, contrasts))

    def _bent(self, index: Floats, basis: Floats, contrasts: Floats) -> Floats:
        index = index[:, None] - self._centre
        hinges = np.hstack([3 * index, np.hypot(1, index - _KNOTS) - np.hypot(1, _KNOTS)])
        return np.hstack([hinges, products(contrasts, hinges), basis, 10 * contrasts])
