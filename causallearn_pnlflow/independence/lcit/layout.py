"""The rows that a conditioning set can use, their parts, and the numbering of classes."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .columns import Column, GivenColumn, LcitColumn
from .regression import Conditioning, usable_rows
from .ties import Hashes, has_tied_classes, hash_rows, renumbered

# A regression holds some hundreds of numbers for each row. Beyond this many rows, each part of them
# gets its own, and the test pools their latents.
_MAX_ROWS_PER_FIT = 40_000


class RowLayout:
    """A conditioning set, arranged in a way that the order of the table's rows does not affect.

    Ties are broken by the given columns and any `tie_breakers`. A layout with none can serve every
    query that it `settles`. The table is never reordered: `rows` holds positions in it.
    """

    def __init__(
        self, given: Sequence[GivenColumn], tie_breakers: Sequence[LcitColumn] = ()
    ) -> None:
        self._given, self._tie_breakers = given, tie_breakers
        self._latest: dict[int, Conditioning] = {}

    def settles(self, tested: Sequence[LcitColumn]) -> bool:
        """Whether the given columns leave no tie that a test of these columns must break."""
        tied = [column for column in (*self._given, *tested) if has_tied_classes(column)]
        if not self._given:
            return not tied
        if any(has_tied_classes(column, self._hashes) for column in tied):
            return False
        n_rows = len(self._given[0].scores)
        return n_rows <= _MAX_ROWS_PER_FIT or self._n_distinct_rows == n_rows

    def numbered(self, column: Column) -> Column:
        """The column, with any equally common classes put in order."""
        return renumbered(column, self._hashes) if has_tied_classes(column) else column

    @cached_property
    def given(self) -> list[GivenColumn]:
        """The conditioning columns at all rows."""
        return [self.numbered(column) for column in self._given]

    @cached_property
    def parts(self) -> list[Tensor]:
        """The rows of each regression, in the table's order."""
        rows = usable_rows(self.given)
        if (n_parts := math.ceil(len(rows) / _MAX_ROWS_PER_FIT)) <= 1:
            return [rows]
        # Dealing the rows in turn shares equal ones evenly among the parts.
        dealt = rows[self._hashes[rows.cpu().numpy()].argsort()]
        return [dealt[k::n_parts].sort().values for k in range(n_parts)]

    @cached_property
    def rows(self) -> Tensor:
        """For each entry of a latent, its row in the table."""
        return torch.cat(self.parts)

    @cached_property
    def scores(self) -> Tensor:
        """The conditioning columns' normal scores at `rows`, shape (k, n)."""
        return torch.stack([column.scores.index_select(0, self.rows) for column in self.given])

    def conditioning(self, part: int) -> Conditioning:
        """For one of the parts. Only the latest is kept, since each is large."""
        if part not in self._latest:
            self._latest = {part: Conditioning(self.given, self.parts[part])}
        return self._latest[part]

    @cached_property
    def _hashes(self) -> Hashes:
        columns = [*self._given, *self._tie_breakers]
        return hash_rows(columns, break_symmetry=len(self._tie_breakers) > 0)

    @cached_property
    def _n_distinct_rows(self) -> int:
        return len(np.unique(self._hashes))
