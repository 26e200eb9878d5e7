"""Parents that no quick score can propose, since they leave the effect's additive mean alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from scipy.special import chdtri
from torch import Tensor

from ..interop.constraints import Constraints
from ..mechanisms.basis import N_WAVES, Basis, Block
from ..mechanisms.interactions import product_strengths, product_threshold
from ..mechanisms.scales import NORMAL_SCORES
from ..mechanisms.stack import ParentSet
from ..numerics.ranks import normal_scores
from .local_score import LocalScore
from .stepwise import MAX_PARENTS

_N_PAIRS = 2
# A varying spread must earn a dozen nats, so a weaker sign of one is not worth a fit.
_SPREAD_LEVEL = 1e-4
# Pairs are scanned for so many of their later columns at a time, which skips most mirror images.
_SCAN_WIDTH = 64


class _Scan(NamedTuple):
    """The pairs whose products best predict a set's noise, among the first columns."""

    n_columns: int
    strongest: list[tuple[float, tuple[int, int]]]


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
        score, fresh = self._score, [own for own in graph if own not in self._found]
        effects = [own for own in fresh if own.parents and score.fittable(own)]
        noises = {own: fit.noise for own, fit in zip(effects, score.fits(effects), strict=True)}
        for own in fresh:
            noise = noises.get(own, score.columns[own.effect].effects[NORMAL_SCORES])
            self._found[own] = self._enlarged(own, noise, score.rows(own))
        by_shifts = score.hints(graph, self._constraints)
        return [hint for own in graph for hint in self._found[own]] + by_shifts

    @cached_property
    def _waves(self) -> Tensor:
        columns = self._score.columns
        basis = Basis(tuple(Block.of(column, len(columns)) for column in columns))
        waves = basis.waves(torch.stack([column.causes for column in columns])[None])
        return waves * torch.stack([column.known for column in columns])[:, None]

    def _enlarged(self, own: ParentSet, noise: Tensor, rows: Tensor) -> list[ParentSet]:
        (j, parents), d = own, len(self._score.columns)
        barred = torch.from_numpy(self._constraints.forbidden[:, j] | self._constraints.precedes[j])
        barred[j] = True
        pairs = self._strongest_pairs(own, noise, rows, barred)
        added: list[tuple[int, ...]] = [
            pair for strength, pair in pairs if strength > product_threshold(d)
        ]
        spreads = _spread_strengths(self._waves[0], noise, rows).cpu()
        spreads[barred] = spreads[list(parents)] = 0
        if spreads.max() > chdtri(N_WAVES, _SPREAD_LEVEL):
            added.append((int(spreads.argmax()),))
        enlarged = (tuple(sorted({*parents, *columns})) for columns in added)
        return [ParentSet(j, larger) for larger in enlarged if len(larger) <= MAX_PARENTS]

    def _strongest_pairs(
        self, own: ParentSet, noise: Tensor, rows: Tensor, barred: Tensor
    ) -> list[tuple[float, tuple[int, int]]]:
        """Of columns that may be parents, and are not both parents already."""
        (done, strongest), d = self._scans.get(own, _Scan(0, [])), len(barred)
        present = torch.zeros_like(barred)
        present[list(own.parents)] = True
        for first in range(done, d, _SCAN_WIDTH):
            end = min(first + _SCAN_WIDTH, d)
            products = product_strengths(self._waves[:, :end], noise[None], rows[None], first)
            useless = barred[:end, None] | barred[first:end]
            useless |= present[:end, None] & present[first:end]
            top = products[0].cpu().masked_fill_(useless, 0).flatten().topk(min(_N_PAIRS, end))
            places = (divmod(place, end - first) for place in top.indices.tolist())
            found = zip(top.values.tolist(), ((i, first + k) for i, k in places), strict=True)
            strongest = sorted([*strongest, *found], reverse=True)[:_N_PAIRS]
        self._scans[own] = _Scan(d, strongest)
        return strongest


def _spread_strengths(waves: Tensor, noise: Tensor, rows: Tensor) -> Tensor:
    """How well each column's waves (d, f, n) predict the noise's size, as a chi-square (d,)."""
    sizes, centred = normal_scores(noise[rows]).square().clamp(max=6), torch.zeros_like(noise)
    centred[rows] = sizes - sizes.mean()
    means = waves @ (rows.to(waves) / len(sizes))
    products = (waves - means[..., None]).mul_(centred)
    return (products.sum(-1).square() / products.square_().sum(-1).clamp(min=1e-12)).sum(-1)
