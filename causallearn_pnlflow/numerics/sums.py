"""Sums within groups and running sums, which round the same way at every call.

On CUDA, torch's `scatter_add_`, `index_add_`, weighted `bincount` and `cumsum` add floats in the
order in which threads finish. Its switch for determinism is global, and refuses the last two. So
these sums are taken on the CPU, whatever device the values are on.
"""

from torch import Tensor


def group_sums(values: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    """Sum values (..., n) within groups (n,) or (..., n), giving (..., n_groups)."""
    return add_to_groups(values.new_zeros(*values.shape[:-1], n_groups), values, groups)


def add_to_groups(totals: Tensor, values: Tensor, groups: Tensor) -> Tensor:
    """Add to earlier `group_sums`, which are used up: read the result and not `totals`."""
    sums = totals.cpu().scatter_add_(-1, groups.cpu().expand_as(values), values.cpu())
    return sums.to(totals.device)


def running_sums(values: Tensor, dim: int) -> Tensor:
    """Cumulative sums along one dimension."""
    return values.cpu().cumsum(dim).to(values.device)
