"""A rough test of many x against one y, which spares most of them a latent of their own.

Each x gets a plain latent, with no flow or spread, from one regression that all of them share. The
level rests on y's latent, whose functions have mean zero given z.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from scipy.special import chdtrc
from torch import Tensor

from ...inputs.dependence import Dependence
from ...inputs.table import Floats
from ...numerics.cosines import cosines
from ..inflation import inflation
from .columns import LcitColumn, spreads
from .latents import Latent
from .regression import Conditioning
from .statistic import SHARES

_MAX_CELLS = 2**17


def screened_p_values(
    xs: Sequence[LcitColumn], y: Latent, parts: Iterable[Conditioning], dependence: Dependence
) -> Floats:
    """For ordered x and y. y's latent holds the rows of each part in turn."""
    sums, start = [], 0
    for part in parts:
        rows, size = slice(start, start + len(part.rows)), max(1, _MAX_CELLS // len(part.rows))
        start = rows.stop
        own = Latent(y.functions[:, rows], y.leverage[rows], y.fitted_rank[rows], None, None)
        among = dependence.on(part.rows.cpu().numpy())
        batches = [_sums(xs[at : at + size], own, part, among) for at in range(0, len(xs), size)]
        sums.append([torch.cat(kind, 1) for kind in zip(*batches, strict=True)])
    p_values = []
    for totals, variances in (torch.stack(kind).sum(0) for kind in zip(*sums, strict=True)):
        squares = (totals.square() / variances.clamp(min=1e-20)).cpu().numpy()
        p_values.append(chdtrc(squares.shape[1], squares.sum(1)).clip(max=1 - 1e-12))
    waits = -np.log1p(-np.array(p_values)) * sum(SHARES) / np.array(SHARES)[:, None]
    return -np.expm1(-waits.min(0))


def _sums(
    xs: Sequence[LcitColumn], y: Latent, conditioning: Conditioning, dependence: Dependence
) -> list[Tensor]:
    """For each kind of dependence in `statistic`, sums and their variances: (2, xs, products)."""
    given = torch.stack([column.scores for column in conditioning.given])
    smoother = conditioning.plain_smoother
    scores = torch.stack([x.scores[conditioning.rows] for x in xs])
    residuals = scores - smoother.smooth(scores)
    continuous = scores.new_tensor([x.continuous for x in xs])[:, None] > 0
    standard = residuals / spreads(residuals).clamp(min=1e-12)
    latents = torch.where(continuous, standard, scores).clamp_(-4, 4)
    a = cosines(math.pi * torch.special.ndtr(latents), 6)
    a[:, 0], a[:, 1] = latents, latents.square().clamp_(max=6)
    a -= smoother.smooth(a.flatten(0, 1)).view_as(a)
    a *= (1 - smoother.leverage) * (1 - y.leverage)
    b = y.functions
    fitted = cosines(math.pi * torch.special.ndtr(scores - residuals), 3)
    sloped = b[0] * torch.cat([given, cosines(math.pi * y.fitted_rank, 3)])
    pairs, slopes = _products(a, b), _products(a[:, :1], sloped)[..., 0, :]
    curved = _products(fitted * a[:, :1], b[:1])[..., 0]
    factors = inflation(dependence, a.flatten(0, 1), b).view_as(pairs[1])
    pairs[1] *= factors
    slopes[1] *= factors[:, 0, :1]
    curved[1] *= factors[:, 0, :1]
    kinds = (
        [pairs[..., 0, :1]],
        [pairs[..., 0, 1:2], pairs[..., 1, :1]],
        [pairs[..., 0, 2:], pairs[..., 2:, 0], pairs[..., 1, 1:2]],
        [curved, slopes[..., len(given) :]],
        [slopes[..., : len(given)]],
    )
    return [torch.cat(kind, -1) for kind in kinds]


def _products(a: Tensor, b: Tensor) -> Tensor:
    """Sums for functions (m, i, n) and (k, n), and the larger of two variances: (2, m, i, k)."""
    of_a, of_b = a.square(), b.square()
    variances = torch.maximum(of_a @ of_b.T, of_a.sum(-1, keepdim=True) * of_b.mean(-1))
    return torch.stack([a @ b.T, variances])
