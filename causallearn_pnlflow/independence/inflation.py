"""How far dependent rows inflate the variance of a test's sum of products."""

from torch import Tensor

from ..inputs.dependence import Dependence


def inflation(dependence: Dependence, a: Tensor, b: Tensor) -> Tensor:
    """`Dependence.inflation` for tensors (m, n) and (k, n)."""
    if not dependence:
        return a.new_ones(len(a), len(b))
    return a.new_tensor(dependence.inflation(a.cpu().double().numpy(), b.cpu().double().numpy()))
