"""Normal scores of ranks: the scale on which the fast recipe works."""

import numpy as np
import torch
from torch import Tensor

from ..inputs.table import Table


def score_grid(n_rows: int, device: torch.device) -> Tensor:
    """The normal scores of ranks 1..n, in increasing order."""
    ranks = torch.arange(n_rows, dtype=torch.float64, device=device)
    return torch.special.ndtri((ranks + 0.5) / n_rows)


def normal_scores(values: Tensor) -> Tensor:
    """Normal scores along the last axis, for values without ties."""
    grid = score_grid(values.shape[-1], values.device).expand_as(values)
    return torch.empty_like(values).scatter_(-1, values.argsort(stable=True), grid)


def spread_scores(table: Table, seed: int, device: torch.device) -> Tensor:
    """Normal scores of every column, shape (columns, rows), with ties in a seeded random order.

    Each column draws from its own stream. A shared one would make tied columns dependent.
    """
    keys = table.fingerprints
    streams = [[seed, key, keys[:j].count(key)] for j, key in enumerate(keys)]
    draws = [np.random.default_rng(stream).random(len(table.values)) for stream in streams]
    return normal_scores(torch.as_tensor(table.levels + np.array(draws), device=device))


def middle_scores(table: Table, device: torch.device) -> Tensor:
    """Normal scores of every column, shape (columns, rows), the same for tied rows."""
    shares = np.empty(table.levels.shape)
    for column, levels in zip(shares, table.levels, strict=True):
        counts = np.bincount(levels)
        column[:] = ((counts.cumsum() - counts / 2) / len(levels))[levels]
    return torch.special.ndtri(torch.as_tensor(shares, device=device))
