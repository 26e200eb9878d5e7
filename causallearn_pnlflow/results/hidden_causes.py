"""Unmeasured common causes, and the names that they take as nodes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class HiddenCause(NamedTuple):
    """An unmeasured common cause of some columns."""

    children: tuple[str, ...]
    probability: float


def as_hidden_causes(causes: Iterable[tuple[Sequence[str], float]]) -> tuple[HiddenCause, ...]:
    """In plain Python types, whether they come from a search or from a file."""
    return tuple(HiddenCause(tuple(children), float(chance)) for children, chance in causes)


def hidden_names(count: int, taken: Iterable[str]) -> list[str]:
    """H1, H2 and so on, with as many more H's as set them apart from the names that are taken."""
    names, taken = [f"H{k + 1}" for k in range(count)], set(taken)
    while taken.intersection(names):
        names = [f"H{name}" for name in names]
    return names
