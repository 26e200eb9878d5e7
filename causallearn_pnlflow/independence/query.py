"""What every conditional independence test is asked, in columns' positions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Query(NamedTuple):
    """Whether x is independent of y, given some other columns."""

    x: int
    y: int
    given: tuple[int, ...]


# Queries come in batches so that a test can share or stack the work.
Tester = Callable[[Sequence[Query]], list[float]]
