"""Parents that no quick score can propose, since they leave the effect's additive mean alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import chdtri
from torch import Tensor

from ..interop.constraints import Constraints
from ..mechanisms.basis import N_WAVES, Basis, Block
from ..mechanisms.columns import Column
from ..mechanisms.interactions import product_strengths, product_threshold
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.scales import NORMAL_SCORES
from ..numerics.passes import sum_over_rows
from ..numerics.ranks import normal_scores
from .local_score import LocalScore
from .stepwise import MAX_PARENTS

_N_PAIRS = 2
# A varying spread must earn a dozen nats, so a weaker sign of one is not worth a fit.
_SPREAD_LEVEL = 1e-4
# Pairs are scanned for so many of their later columns at a time, which skips most mirror images.
_SCAN_WIDTH = 64
# Sets times waves times rows, in one scan.
_MAX_BATCH_CELLS = 2**21


class _Scan(NamedTuple):
    """The pairs whose products best predict a set's noise, among the first columns."""

    n_columns: int
    strongest: list[tuple[float, tuple[int, int]]]


_UNSCANNED = _Scan(0, [])


class Hints:
    """Proposes larger parent sets from what is left in each set's noise."""

    def __init__(self, score: LocalScore, constraints: Constraints) -> None:
        self._score, self._constraints = score, constraints
        self._found: dict[ParentSet, list[ParentSet]] = {}
        self._scans: dict[ParentSet, _Scan] = {}

    def resume(self, smaller: "Hints") -> None:
        """Take over from a score that lacks the last column, so that only its pairs are new."""
        self._scans.update(smaller._scans)

    @torch.inference_mode()
    def __call__(self, graph: Sequence[ParentSet]) -> list[ParentSet]:
        """With columns added that act only together, or on the spread, or through shifts."""
        fresh: dict[int, list[ParentSet]] = {}
        for own in graph:
            if own not in self._found:
                fresh.setdefault(self._scans.get(own, _UNSCANNED).n_columns, []).append(own)
        if fresh:
            waves = _waves(self._score.columns)
            size = max(1, _MAX_BATCH_CELLS // waves.numel())
            for done, sets in fresh.items():
                for start in range(0, len(sets), size):
                    self._enlarge(sets[start : start + size], waves, done)
        by_shifts = self._score.hints(graph, self._constraints)
        return [hint for own in graph for hint in self._found[own]] + by_shifts

    def _enlarge(self, sets: Sequence[ParentSet], waves: Tensor, done: int) -> None:
        """Find the hints of some sets, whose pairs among the first `done` columns are known."""
        score, (forbidden, _, precedes), d = self._score, self._constraints, len(waves)
        fitted = [own for own in sets if own.parents and score.fittable(own)]
        noises = {own: fit.noise for own, fit in zip(fitted, score.fits(fitted), strict=True)}
        noise = torch.stack(
            [noises.get(own, score.columns[own.effect].effects[NORMAL_SCORES]) for own in sets]
        ).float()
        rows = torch.stack([score.rows(own) for own in sets])
        barred = (forbidden.T | precedes | np.eye(d, dtype=bool))[[own.effect for own in sets]]
        present = np.zeros_like(barred)
        for row, own in zip(present, sets, strict=True):
            row[list(own.parents)] = True

        for first in range(done, d, _SCAN_WIDTH):
            end = min(first + _SCAN_WIDTH, d)
            products = product_strengths(waves[None, :end], noise, rows, first).cpu().numpy()
            products[barred[:, :end, None] | barred[:, None, first:end]] = 0
            products[present[:, :end, None] & present[:, None, first:end]] = 0
            for own, strengths in zip(sets, products, strict=True):
                strong = np.argwhere(strengths > product_threshold(d)).tolist()
                found = [(float(strengths[i, k]), (i, first + k)) for i, k in strong]
                found += self._scans.get(own, _UNSCANNED).strongest
                self._scans[own] = _Scan(end, sorted(found, reverse=True)[:_N_PAIRS])

        spreads = np.where(barred | present, 0, _spread_strengths(waves, noise, rows).cpu().numpy())
        for own, spread in zip(sets, spreads, strict=True):
            added: list[tuple[int, ...]] = [pair for _, pair in self._scans[own].strongest]
            if spread.max() > chdtri(N_WAVES, _SPREAD_LEVEL):
                added.append((int(spread.argmax()),))
            larger = (tuple(sorted({*own.parents, *columns})) for columns in added)
            self._found[own] = [ParentSet(own.effect, p) for p in larger if len(p) <= MAX_PARENTS]


def _waves(columns: Sequence[Column]) -> Tensor:
    """Shape (d, f, n). They cost less than one scan, so no climb keeps them."""
    basis = Basis(tuple(Block.of(column, len(columns)) for column in columns))
    waves = basis.waves(torch.stack([column.causes.float() for column in columns])[None])[0]
    return waves.mul_(torch.stack([column.known.float() for column in columns])[:, None])


def _spread_strengths(waves: Tensor, noise: Tensor, rows: Tensor) -> Tensor:
    """How well each column's waves (d, f, n) predict each noise's size, as chi-squares (m, d)."""
    sizes, shares = torch.zeros_like(noise), (rows / rows.sum(1, True).clamp(min=1)).to(noise)
    for size, own, used in zip(sizes, noise, rows, strict=True):
        squares = normal_scores(own[used].double()).square_().clamp_(max=6)
        size[used] = (squares - squares.mean()).float()

    def moments(waves: Tensor, sizes: Tensor, shares: Tensor) -> list[Tensor]:
        squares = sizes.square()
        return [shares @ waves.T, sizes @ waves.T, squares @ waves.T, squares @ waves.square().T]

    means, sums, first, second = sum_over_rows(moments, waves.flatten(0, 1), sizes, shares)
    # The variance of each sum, with the waves centred on the rows that count.
    chance = second - 2 * means * first + means.square() * sizes.square().sum(1, keepdim=True)
    return (sums.square() / chance.clamp(min=1e-3)).unflatten(1, waves.shape[:2]).sum(-1)
