"""Sums of products of two latents' functions, with covariances that rare values cannot deflate.

The products' own spread is a poor guide when a few rows carry it. If two rare values never meet,
it collapses, and a shortfall of less than one meeting looks certain. So with ties, the covariance
is never less than independence implies. That covers the short tail of a skewed sum, and the
observed spread, which grows with every meeting, covers the long one.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...numerics.passes import gram
from .latents import Latent, covariances_of

# Bernstein's bound on a long tail adds this share of the excess to the implied variance.
_BERNSTEIN = 1 / 3


class Products:
    """Each method gives sums over the weighted rows (q,), and their covariance (q, q).

    Where rows are dependent, each sum is shrunk by the root of its pair of functions' `inflation`.
    """

    def __init__(self, x: Latent, y: Latent, weights: Tensor, inflation: Tensor) -> None:
        self._inflation = inflation
        self._a, self._b = x.functions * weights, y.functions
        self._tied = x.covariances is not None or y.covariances is not None
        if self._tied:
            of_x, of_y = (
                covariances_of(v.functions) if v.covariances is None else v.covariances
                for v in (x, y)
            )
            self._first_variances = (of_x[0, 0] * of_y[0, 0]).clamp(min=0) * weights.square()
            self._implied = torch.einsum("ijn,kln->ikjl", of_x * weights.square(), of_y)

    def of_pairs(self, pairs: Sequence[tuple[int, int]]) -> tuple[Tensor, Tensor]:
        """For pairs of places among the functions of x and of y."""
        products = self._a.new_empty(len(pairs), self._a.shape[1])
        for row, (i, k) in enumerate(pairs):
            torch.mul(self._a[i], self._b[k], out=products[row])
        covariance = gram(products)
        of_x, of_y = torch.tensor(pairs, device=products.device).T
        if self._tied:
            covariance = self._at_least(self._implied[of_x, of_y][:, of_x, of_y], covariance)
        return self._shrunk_sums(products, self._inflation[of_x, of_y]), covariance

    def first_times(self, factors: Tensor) -> tuple[Tensor, Tensor]:
        """For the first pair, times each of some functions (q, n) of z."""
        products = self._a[:1] * self._b[:1] * factors
        covariance = gram(products)
        if self._tied:
            covariance = self._at_least((factors * self._first_variances) @ factors.T, covariance)
        return self._shrunk_sums(products, self._inflation[0, 0]), covariance

    def _shrunk_sums(self, products: Tensor, inflation: Tensor) -> Tensor:
        """Sums that are nearly as many as the effective rows move together, and shrink further."""
        count, n_rows = products.shape
        crowding = 1 + (count - 1) * (self._inflation[0, 0] - 1) / n_rows
        return products.sum(-1) / (inflation * crowding).sqrt()

    def _at_least(self, implied: Tensor, observed: Tensor) -> Tensor:
        """The implied covariance, raised in the directions where the observed one exceeds it."""
        sizes = torch.maximum(implied.diagonal(), observed.diagonal()).sqrt().clamp(min=1e-100)
        scale = sizes[:, None] * sizes
        excess, directions = torch.linalg.eigh((observed - implied) / scale)
        raised = (directions * excess.clamp(min=0)) @ directions.T
        return implied + _BERNSTEIN * raised * scale
