"""Work on a bounded number of rows at a time, so that temporaries stay small and in cache.

Rows are the last axis of every tensor.
"""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

RowFunction = Callable[..., Sequence[Tensor]]

_CPU_ROWS = 2048
# An accelerator pays for each operation launched, and has no small cache to stay within.
_ACCELERATOR_ROWS = 2**16
_MIN_SPLIT_GRAM = 64


def sum_over_rows(function: RowFunction, *tensors: Tensor) -> list[Tensor]:
    """The results of a function that sums over rows, as if it had seen them all at once."""
    passes = _passes(function, tensors)
    totals = list(next(passes))
    for parts in passes:
        for total, part in zip(totals, parts, strict=True):
            total += part
    return totals


def map_over_rows(function: RowFunction, *tensors: Tensor) -> Sequence[Tensor]:
    """The results of a function that treats each row on its own."""
    n_rows, size = tensors[0].shape[-1], _pass_size(tensors[0])
    if n_rows <= size:
        return function(*tensors)
    results: list[Tensor] = []
    for number, parts in enumerate(_passes(function, tensors)):
        results = results or [part.new_empty(*part.shape[:-1], n_rows) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[..., number * size : (number + 1) * size] = part
    return results


def gram(functions: Tensor) -> Tensor:
    """Inner products over rows: (..., p, n) -> (..., p, p).

    torch has no symmetric product, so a large one is split and its upper block is mirrored.
    """
    half = functions.shape[-2] // 2
    if 2 * half < _MIN_SPLIT_GRAM:
        return functions @ functions.mT
    top, bottom = functions[..., :half, :], functions[..., half:, :]
    (cross,) = sum_over_rows(lambda a, b: [a @ b.mT], bottom, top)
    return torch.cat(
        [torch.cat([gram(top), cross.mT], -1), torch.cat([cross, gram(bottom)], -1)], -2
    )


def weighted_gram(functions: Tensor, row_weights: Tensor) -> Tensor:
    """`gram` with weights on the rows: (p, n) and (n,) -> (p, p)."""
    if (row_weights == 1).all():
        return sum_over_rows(lambda rows: [gram(rows)], functions)[0]
    roots = row_weights.sqrt()
    return sum_over_rows(lambda rows, roots: [gram(rows * roots)], functions, roots)[0]


def _passes(function: RowFunction, tensors: Sequence[Tensor]) -> Iterator[Sequence[Tensor]]:
    size = _pass_size(tensors[0])
    if tensors[0].shape[-1] <= size:
        return iter([function(*tensors)])
    return map(function, *(tensor.split(size, -1) for tensor in tensors))


def _pass_size(tensor: Tensor) -> int:
    return _CPU_ROWS if tensor.is_cpu else _ACCELERATOR_ROWS
