"""Normal scores of ranks: the scale on which the fast recipe works."""

from functools import lru_cache

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from .ragged import Floats


def level_scores(counts: np.ndarray) -> Floats:
    """The normal score of each distinct value's middle rank, from their counts in order."""
    if (n_rows := int(counts.sum())) == np.count_nonzero(counts) == len(counts):
        return _untied_scores(n_rows).copy()
    return ndtri((counts.cumsum() - counts / 2) / n_rows)


def score_grid(n_rows: int, device: torch.device) -> Tensor:
    """The normal scores of ranks 1..n, in increasing order."""
    return torch.tensor(_untied_scores(n_rows), device=device)


def normal_scores(values: Tensor) -> Tensor:
    """Normal scores along the last axis, for values without ties."""
    grid = score_grid(values.shape[-1], values.device).expand_as(values)
    return torch.empty_like(values).scatter_(-1, sorting_order(values), grid)


def sorting_order(values: Tensor) -> Tensor:
    """Along the last axis, with ties in no set order. On a CPU, NumPy sorts three times as fast."""
    return torch.from_numpy(values.numpy().argsort()) if values.is_cpu else values.argsort()


# A table's columns mostly have one length.
@lru_cache(1)
def _untied_scores(n_rows: int) -> Floats:
    return ndtri((np.arange(n_rows) + 0.5) / n_rows)
