"""Group mechanisms into stacks that can be fitted at once."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import torch
from torch import Tensor

from ..mechanisms.stack import ParentSet


def stacks(mechanisms: Iterable[ParentSet], max_parents: int) -> Iterator[list[ParentSet]]:
    """Lists of mechanisms of one size.

    Memory is bounded by allowing a stack `max_parents` parents in all.
    """
    ordered = sorted(set(mechanisms), key=lambda m: (len(m.parents), m))
    for n_parents, group in groupby(ordered, key=lambda m: len(m.parents)):
        members, size = list(group), max(1, max_parents // n_parents)
        for start in range(0, len(members), size):
            yield members[start : start + size]


def positions(stack: list[ParentSet], device: torch.device) -> tuple[Tensor, Tensor]:
    """A stack's effects (m,) and parents (m, size)."""
    effects, parents = zip(*stack, strict=True)
    return torch.tensor(effects, device=device), torch.tensor(parents, device=device)
