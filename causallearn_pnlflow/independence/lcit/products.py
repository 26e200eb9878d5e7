"""Sums of products of two latents' functions, with covariances that rare values cannot deflate.

The products' own spread is a poor guide when a few rows carry it. If two rare values never meet,
it collapses, and a shortfall of less than one meeting looks certain. So with ties, the covariance
is never less than independence implies. That covers the short tail of a skewed sum, and the
observed spread, which grows with every meeting, covers the long one.
"""

import numpy as np
import torch
from torch import Tensor

from ...inputs.table import Codes, Floats
from ...numerics.passes import gram
from .latents import Latent, covariances_of

# Bernstein's bound on a long tail adds this share of the excess to the implied variance.
_BERNSTEIN = 1 / 3


class Products:
    """Each method gives sums over the weighted rows (q,), and their covariance (q, q).

    Where rows are dependent, each sum is shrunk by the root of its pair of functions' `inflation`.
    """

    def __init__(self, x: Latent, y: Latent, weights: Tensor, inflation: Floats) -> None:
        self._inflation = inflation
        self._a, self._b = x.functions * weights, y.functions
        self._tied = x.covariances is not None or y.covariances is not None
        if self._tied:
            of_x, of_y = (
                covariances_of(v.functions) if v.covariances is None else v.covariances
                for v in (x, y)
            )
            self._first_variances = (of_x[0, 0] * of_y[0, 0]).clamp(min=0) * weights.square()
            implied = torch.einsum("ijn,kln->ikjl", of_x * weights.square(), of_y)
            self._implied = implied.cpu().numpy()

    def of_pairs(self, of_x: Codes, of_y: Codes) -> tuple[Floats, Floats]:
        """For pairs of places among the functions of x and of y."""
        a, b = self._a.unbind(), self._b.unbind()
        products = self._a.new_empty(len(of_x), self._a.shape[1])
        for row, i, k in zip(products.unbind(), of_x, of_y, strict=True):
            torch.mul(a[i], b[k], out=row)
        implied = self._implied[of_x, of_y][:, of_x, of_y] if self._tied else None
        return self._sums(products, self._inflation[of_x, of_y], implied)

    def first_times(self, factors: Tensor) -> tuple[Floats, Floats]:
        """For the first pair, times each of some functions (q, n) of z."""
        implied = (
            (factors * self._first_variances @ factors.T).cpu().numpy() if self._tied else None
        )
        return self._sums(self._a[0] * self._b[0] * factors, self._inflation[0, 0], implied)

    def _sums(
        self, products: Tensor, inflation: Floats, implied: Floats | None
    ) -> tuple[Floats, Floats]:
        count, n_rows = products.shape
        # Sums that are nearly as many as the effective rows move together, and shrink further.
        crowding = 1 + (count - 1) * (self._inflation[0, 0] - 1) / n_rows
        totals = products.sum(-1).cpu().numpy() / np.sqrt(inflation * crowding)
        observed = gram(products).cpu().numpy()
        return totals, observed if implied is None else _at_least(implied, observed)


def _at_least(implied: Floats, observed: Floats) -> Floats:
    """The implied covariance, raised in the directions where the observed one exceeds it."""
    sizes = np.sqrt(np.maximum(implied.diagonal(), observed.diagonal()).clip(min=1e-200))
    scale = sizes[:, None] * sizes
    excess, directions = np.linalg.eigh((observed - implied) / scale)
    raised = (directions * excess.clip(min=0)) @ directions.T
    return implied + _BERNSTEIN * raised * scale
