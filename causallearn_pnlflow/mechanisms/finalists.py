"""Choose which families of a numeric effect deserve a learnt noise law.

Every family gets a Gaussian fit, whose noise is then appraised by a histogram. Only the leaders are
enlarged, and only those that could still win go on.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..numerics.cdf_flow import GRID
from ..numerics.noise_law import rough_log_likelihood
from .design import Design
from .families import Regression, Stack, plain_families
from .interactions import with_interactions
from .scales import MEASURED, NORMAL_SCORES
from .spread import with_varying_spread

# How far behind the leader a family may be and go on: in nats, plus nats per row.
_MARGIN, _MARGIN_PER_ROW = 6.0, 0.004
_MAX_FINALISTS = 2
# The distance between ranks at each point, times the rows.
_RANK_SPACING = math.sqrt(2 * math.pi) * np.exp(GRID**2 / 2)
_EVIDENCE = attrgetter("evidence")


class Candidate(NamedTuple):
    """A family's Gaussian fit, its noise, and a rough figure for its evidence."""

    regression: Regression
    noise: Tensor
    evidence: float

    def could_reach(self, evidence: float) -> bool:
        """Whether a finer fit might have so much."""
        return self.evidence + _MARGIN + _MARGIN_PER_ROW * self.regression.design.n_rows >= evidence


def candidates(
    designs: Sequence[Design], scales: Sequence[Collection[int]], to_beat: Sequence[float]
) -> list[list[Candidate]]:
    """Each design's families on its own scales, given any evidence that it has on others."""
    found: dict[int, list[Candidate]] = {id(design): [] for design in designs}

    def enter(regressions: Sequence[Regression]) -> None:
        for own in _appraised(regressions):
            found[id(own.regression.design)].append(own)

    def leaders(*families: str, scale: int | None = None) -> Iterator[Candidate]:
        for each in found.values():
            rivals = [c for c in each if c.regression.family in families]
            rivals = [c for c in rivals if scale in (None, c.regression.scale)]
            if rivals and rivals[0].regression.design.parents:
                yield max(rivals, key=_EVIDENCE)

    enter(plain_families(designs, scales))
    if curved := list(leaders("additive", "post-nonlinear")):
        regressions, noises, _ = zip(*curved, strict=True)
        enter(with_interactions(regressions, torch.stack(noises)))
    if measured := [*leaders("linear", scale=MEASURED), *leaders("additive", scale=MEASURED)]:
        regressions, noises, evidence = zip(*measured, strict=True)
        best = {
            k: max([own, *map(_EVIDENCE, found[k])]) for k, own in zip(found, to_beat, strict=True)
        }
        shortfalls = np.subtract([best[id(own.design)] for own in regressions], evidence)
        enter(with_varying_spread(regressions, torch.stack(noises), shortfalls))
    return list(found.values())


def finalists(candidates: Sequence[Candidate], to_beat: float = -math.inf) -> list[Candidate]:
    """Those that could still win."""
    ranked = sorted(candidates, key=_EVIDENCE, reverse=True)[:_MAX_FINALISTS]
    return [own for own in ranked if own.could_reach(max(to_beat, ranked[0].evidence))]


def _appraised(regressions: Sequence[Regression]) -> list[Candidate]:
    """The sum of `continuous.jacobian_gains` is taken on the flow's grid, and not on the rows."""
    if not regressions:
        return []
    stack = Stack(regressions)
    noise, (slopes, counts) = stack.noise(stack.weights), stack.jacobian
    evidence = rough_log_likelihood(noise, stack.row_weights)
    evidence += [own.design.offsets[own.scale] - own.occam - own.cost for own in regressions]
    slopes = stack.flows(stack.weights) @ slopes
    ranked = np.array([[(own.scale == NORMAL_SCORES) / own.design.n_rows] for own in regressions])
    roughness = np.log1p(_RANK_SPACING * ranked * np.maximum(slopes - 1, 0)) / 2
    evidence += ((np.log(slopes) + roughness) * counts).sum(1)
    if stack.row_precision is not None:
        evidence += (stack.row_precision.log() * stack.row_weights).sum(1).cpu().numpy()
    return list(map(Candidate, regressions, noise.unbind(), np.fmax(evidence, -np.inf).tolist()))
