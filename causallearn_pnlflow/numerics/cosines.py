"""Cosine series, from one cosine a row."""

import torch
from torch import Tensor


def cosines(angles: Tensor, count: int, out: Tensor | None = None) -> Tensor:
    """Frequencies 1..count: (..., n) -> (..., count, n).

    cos((k + 1) a) = 2 cos(a) cos(k a) - cos((k - 1) a) is several times quicker than a cosine.
    """
    if out is None:
        out = angles.new_empty(*angles.shape[:-1], count, angles.shape[-1])
    if count:
        waves = [angles.new_ones(()), *out.unbind(-2)]
        twice = 2 * torch.cos(angles, out=waves[1])
        for k in range(2, count + 1):
            torch.mul(twice, waves[k - 1], out=waves[k]).sub_(waves[k - 2])
    return out
