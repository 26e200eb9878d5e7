"""A rough test of many x against one y, which spares most of them a latent of their own.

Each x gets a plain latent, with no flow or spread, from one regression that all of them share. The
level rests on y's latent, whose functions have mean zero given z.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import chdtrc
from torch import Tensor

from ...inputs.table import Floats
from ...numerics.cosines import cosines
from .columns import Column
from .latents import Latent
from .regression import Conditioning
from .statistic import SHARES

_MAX_CELLS = 2**17


def screened_p_values(
    xs: Sequence[Column], y: Latent, conditioning: Conditioning, given: Tensor
) -> Floats:
    """For ordered x and y, and the scores (k, n) of z."""
    size = max(1, _MAX_CELLS // given.shape[1])
    batches = (xs[start : start + size] for start in range(0, len(xs), size))
    return np.concatenate([_p_values(batch, y, conditioning, given) for batch in batches])


def _p_values(xs: Sequence[Column], y: Latent, conditioning: Conditioning, given: Tensor) -> Floats:
    smoother = conditioning.plain_smoother
    scores = torch.stack([x.scores for x in xs])[:, conditioning.rows]
    residuals = scores - smoother.smooth(scores)
    continuous = scores.new_tensor([x.continuous for x in xs])[:, None] > 0
    standard = residuals / residuals.std(-1, keepdim=True).clamp(min=1e-12)
    latents = torch.where(continuous, standard, scores).clamp_(-4, 4)
    a = cosines(math.pi * torch.special.ndtr(latents), 6)
    a[:, 0], a[:, 1] = latents, latents.square().clamp_(max=6)
    a -= smoother.smooth(a.flatten(0, 1)).view_as(a)
    a *= (1 - smoother.leverage) * (1 - y.leverage)
    b = y.functions
    fitted = cosines(math.pi * torch.special.ndtr(scores - residuals), 3)
    sloped = b[0] * torch.cat([given, cosines(math.pi * y.fitted_rank, 3)])
    pairs, slopes = _squared_z(a, b), _squared_z(a[:, :1], sloped)[:, 0]
    curved = _squared_z(fitted * a[:, :1], b[:1])[..., 0]
    kinds = (
        [pairs[:, 0, :1]],
        [pairs[:, 0, 1:2], pairs[:, 1, :1]],
        [pairs[:, 0, 2:], pairs[:, 2:, 0], pairs[:, 1, 1:2]],
        [curved, slopes[:, len(given) :]],
        [slopes[:, : len(given)]],
    )
    squares = [np.concatenate(parts, 1) for parts in kinds]
    p_values = np.array([chdtrc(own.shape[1], own.sum(1)) for own in squares]).clip(max=1 - 1e-12)
    waits = -np.log1p(-p_values) * sum(SHARES) / np.array(SHARES)[:, None]
    return -np.expm1(-waits.min(0))


def _squared_z(a: Tensor, b: Tensor) -> Floats:
    """Of the products of functions (m, i, n) and (k, n), with the larger of two variances."""
    of_a, of_b = a.square(), b.square()
    variances = torch.maximum(of_a @ of_b.T, of_a.sum(-1, keepdim=True) * of_b.mean(-1))
    return ((a @ b.T).square() / variances.clamp(min=1e-20)).cpu().numpy()
