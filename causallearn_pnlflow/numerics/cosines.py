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
        torch.cos(angles, out=waves[1])
        # The signs +, +, -, - in turn make each step a single multiply-add.
        for k in range(2, count + 1):
            torch.addcmul(
                waves[k - 2], waves[1], waves[k - 1], value=2 if k % 2 else -2, out=waves[k]
            )
        out[..., 1::4, :].neg_()
        out[..., 2::4, :].neg_()
    return out
