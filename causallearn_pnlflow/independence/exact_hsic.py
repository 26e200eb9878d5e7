"""HSIC from the full n x n kernel matrices, as the published methods compute it."""

import torch
from torch import Tensor

from .hsic import Hsic

_MAX_BLOCK_CELLS = 2**22


def exact_hsic(a: Tensor, b: Tensor) -> Hsic:
    """Test each of m variables (m, n) against each of k (k, n), with the usual gamma null."""
    m, n_rows = a.shape
    terms, diagonal_means = hsic_row_terms(torch.cat([a, b]))
    statistics = terms.mean(-1)
    own = statistics.diagonal()
    mean = torch.outer(diagonal_means[:m], diagonal_means[m:])
    variance = 2 * torch.outer(own[:m], own[m:])
    statistic = statistics[:m, m:]
    p_value = torch.special.gammaincc(
        mean**2 / variance, n_rows * statistic.clamp(min=0) * mean / variance
    )
    # A variable that is constant on these rows has no null distribution and no dependence.
    return Hsic(statistic, torch.where(variance > 0, p_value, 1.0))


def vector_hsic(a: Tensor, b: Tensor) -> Tensor:
    """A differentiable HSIC of two small batches of vectors (n, p) and (n, q).

    As a training penalty it has the wider kernel exp(-|a - b|^2 / 2), and is less its mean under
    independence, which would otherwise charge for every feature in use.
    """
    left, right = _wide_kernel(a), _wide_kernel(b)
    left_means, right_means = left.mean(0), right.mean(0)
    joint = left.flatten() @ right.flatten() / len(a) ** 2
    left_mean, right_mean = left_means.mean(), right_means.mean()
    biased = joint - 2 * (left_means * right_means).mean() + left_mean * right_mean
    return biased - (1 - left_mean) * (1 - right_mean) / (len(a) - 1)


def _wide_kernel(vectors: Tensor) -> Tensor:
    """One matrix product gives every -|a - b|^2 / 2."""
    halves, ones = -vectors.square().sum(1, keepdim=True) / 2, torch.ones_like(vectors[:, :1])
    exponents = torch.cat([vectors, halves, ones], 1) @ torch.cat([vectors, ones, halves], 1).T
    return exponents.clamp(-30, 1).exp()


def hsic_row_terms(variables: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's share (v, v, n) of every pair's HSIC, and each centred kernel's mean diagonal.

    The matrices are built a block of rows at a time, so memory stays linear in n.
    """

    def kernel(block: Tensor) -> Tensor:
        return (block[:, :, None] - variables[:, None]).square_().neg_().exp_()

    size = max(1, _MAX_BLOCK_CELLS // variables.numel())
    blocks = variables.split(size, 1)
    row_means = torch.cat([kernel(block).mean(-1) for block in blocks], 1)
    overall = row_means.mean(-1, keepdim=True)
    terms = []
    for block, block_means in zip(blocks, row_means.split(size, 1), strict=True):
        centred = kernel(block).sub_(block_means[..., None]).sub_((row_means - overall)[:, None])
        terms.append(torch.einsum("aij,bij->abi", centred, centred))
    return torch.cat(terms, -1) / variables.shape[1], 1 - overall[:, 0]
