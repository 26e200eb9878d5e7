"""Normal scores of ranks: the scale on which the fast recipe works."""

import torch
from torch import Tensor


def score_grid(n_rows: int, device: torch.device) -> Tensor:
    """The normal scores of ranks 1..n, in increasing order."""
    ranks = torch.arange(n_rows, dtype=torch.float64, device=device)
    return torch.special.ndtri((ranks + 0.5) / n_rows)


def normal_scores(values: Tensor) -> Tensor:
    """Normal scores along the last axis, for values without ties."""
    grid = score_grid(values.shape[-1], values.device).expand_as(values)
    return torch.empty_like(values).scatter_(-1, values.argsort(stable=True), grid)
