"""Which rows a resample gets."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from ..inputs.options import check_count
from ..inputs.sampling_units import sampling_units
from ..inputs.table import MIN_ROWS, Codes, Table

# With fewer, the subsamples would be much the same.
_MIN_BLOCKS = 4


class Subsampler(NamedTuple):
    """Draws blocks of rows without replacement, from each stratum on its own.

    A block is a run of neighbouring rows, or one of the `sampling_units` if those are given.
    """

    strata: list[np.ndarray]  # each one's rows
    sizes: list[int]  # how many to draw from each
    block_size: int
    sampling_units: Codes | None

    @classmethod
    def of(
        cls, table: Table, fraction: object, block_size: int, codes: Codes | None = None
    ) -> "Subsampler":
        """Check the options. `codes` numbers each row's stratum."""
        if not isinstance(fraction, Real) or not 0 < float(fraction) < 1:
            raise ValueError(f"sample_fraction must be strictly between 0 and 1, not {fraction!r}.")
        codes = np.zeros(len(table.values), int) if codes is None else codes
        strata = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
        sizes, fewest = [int(float(fraction) * len(rows)) for rows in strata], min(map(len, strata))
        where = " of the smallest environment" if len(strata) > 1 else ""
        if min(sizes) < MIN_ROWS:
            raise ValueError(
                f"A subsample would have {min(sizes)} of the {fewest} rows{where}, and needs at "
                f"least {MIN_ROWS}. Raise sample_fraction."
            )
        if check_count("block_size", block_size, 1) * _MIN_BLOCKS > fewest:
            raise ValueError(
                f"block_size={block_size} leaves under {_MIN_BLOCKS} blocks in the {fewest} "
                f"rows{where}."
            )
        if block_size > 1 and table.clusters is not None:
            raise ValueError(
                "Whole clusters are drawn, so clusters and block_size exclude each other."
            )
        together = sampling_units(table) if block_size == 1 and table.dependence else None
        return cls(strata, sizes, int(block_size), together)

    @property
    def size(self) -> int:
        """The rows in each subsample."""
        return sum(self.sizes)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Positions, in increasing order."""
        drawn = []
        # A unit has one turn in all strata, so that one which spans several stays together.
        shared = (
            None
            if self.sampling_units is None
            else rng.permutation(self.sampling_units.max() + 1)[self.sampling_units]
        )
        for rows, size in zip(self.strata, self.sizes, strict=True):
            if shared is None:
                # A random start lets the blocks' ends fall anywhere.
                blocks = (np.arange(len(rows)) + rng.integers(self.block_size)) // self.block_size
                turns = rng.permutation(blocks[-1] + 1)[blocks]
            else:
                turns = shared[rows]
            drawn.append(rows[turns.argsort(kind="stable")[:size]])
        return np.sort(np.concatenate(drawn))
