"""Parents that no quick score can propose, since they leave the effect's additive mean alone."""

from collections.abc import Sequence
from functools import cached_property

import torch
from scipy.special import chdtri
from torch import Tensor

from ..interop.constraints import Constraints
from ..mechanisms.basis import N_WAVES, Basis, Block
from ..mechanisms.interactions import product_strengths, product_threshold
from ..mechanisms.scales import SCORES
from ..mechanisms.stack import ParentSet
from ..numerics.ranks import normal_scores
from .local_score import LocalScore
from .stepwise import MAX_PARENTS

_N_PAIRS = 2
# A varying spread must earn a dozen nats, so a weaker sign of one is not worth a fit.
_SPREAD_LEVEL = 1e-4


class Hints:
    """Proposes larger parent sets from what is left in each set's noise."""

    def __init__(self, score: LocalScore, constraints: Constraints) -> None:
        self._score, self._constraints = score, constraints
        self._found: dict[ParentSet, list[ParentSet]] = {}

    @torch.inference_mode()
    def __call__(self, graph: Sequence[ParentSet]) -> list[ParentSet]:
        """With columns added that act only together, or on the spread, or through shifts."""
        score, fresh = self._score, [own for own in graph if own not in self._found]
        effects = [own for own in fresh if own.parents and score.fittable(own)]
        noises = {own: fit.noise for own, fit in zip(effects, score.fits(effects), strict=True)}
        for own in fresh:
            noise = noises.get(own, score.columns[own.effect].effects[SCORES])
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
        products = product_strengths(self._waves, noise[None], rows[None])[0].cpu()
        products[barred] = products[:, barred] = 0
        present = torch.tensor(parents, dtype=torch.long, device="cpu")
        products[present[:, None], present] = 0
        added: list[tuple[int, ...]] = [
            divmod(int(place), d)
            for strength, place in zip(*products.flatten().topk(min(_N_PAIRS, d)), strict=True)
            if strength > product_threshold(d)
        ]
        spreads = _spread_strengths(self._waves[0][..., rows], noise[rows]).cpu()
        spreads[barred] = spreads[list(parents)] = 0
        if spreads.max() > chdtri(N_WAVES, _SPREAD_LEVEL):
            added.append((int(spreads.argmax()),))
        enlarged = (tuple(sorted({*parents, *columns})) for columns in added)
        return [ParentSet(j, larger) for larger in enlarged if len(larger) <= MAX_PARENTS]


def _spread_strengths(waves: Tensor, noise: Tensor) -> Tensor:
    """How well each column's waves (d, f, n) predict the noise's size, as a chi-square (d,)."""
    sizes = normal_scores(noise).square().clamp(max=6)
    products = (waves - waves.mean(-1, keepdim=True)) * (sizes - sizes.mean())
    return (products.sum(-1).square() / products.square().sum(-1).clamp(min=1e-12)).sum(-1)
