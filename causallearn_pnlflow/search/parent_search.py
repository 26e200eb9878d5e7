"""The best parents for a column among some candidates, by penalised likelihood."""

import math
from collections.abc import Sequence
from heapq import nlargest

import torch
from scipy.special import chdtri
from torch import Tensor

from ..independence.query import Query
from ..interop.constraints import Constraints
from ..mechanisms.additive_screen import AdditiveScreen, column_units
from ..mechanisms.scales import SCORES
from ..mechanisms.stack import ParentSet
from ..numerics.passes import sum_over_rows
from ..numerics.ranks import normal_scores
from .local_score import LocalScore
from .stacks import positions, stacks

# Log prior odds against each edge.
_EDGE_COST = 3.0
_MAX_PARENTS = 10
_MAX_STACKED_PARENTS = 512
_HINT_LEVEL = 0.01
# In a wide table, a shortlist takes this many columns for their own score, and as many additions.
_SHORTLISTED = 8


class ParentSearch:
    """Scores are log posterior odds against having no parents. Each is computed once.

    The quick score assumes an additive h and Gaussian noise. The full score uses `fit`.
    """

    def __init__(self, score: LocalScore, constraints: Constraints) -> None:
        scores = torch.stack([column.effects[SCORES] for column in score.columns])
        causes = torch.stack([column.causes[SCORES] for column in score.columns])
        self._scores, self._fit, self._constraints = scores, score.fits, constraints
        self._screen = AdditiveScreen(scores, causes)
        waves = column_units(causes, 3)[:, 1:]
        self._waves = (waves - waves.mean(-1, keepdim=True)).flatten(0, 1).float()
        roots = [ParentSet(j, ()) for j in range(len(scores))]
        self._quick = dict.fromkeys(roots, 0.0)
        self._full = dict.fromkeys(roots, 0.0)
        self._hints = {root: self._joint_causes(scores[root.effect]) for root in roots}
        self._climbed: dict[ParentSet, ParentSet] = {}
        self._shortlists = [set(range(len(scores))) - {j} for j in range(len(scores))]
        if len(scores) > 2 * _SHORTLISTED + 1:
            self._shortlists = self._narrowed_shortlists()

    def quick_parents(self, candidates: Sequence[ParentSet]) -> list[ParentSet]:
        """Add or drop one parent at a time while the quick score rises, for all at once."""
        candidates = [self._optional(candidate) for candidate in candidates]
        climbing = {
            c: ParentSet(c.effect, self._constraints.required_parents(c.effect))
            for c in candidates
            if c not in self._climbed
        }
        while climbing:
            moves = {c: _neighbours(current, c.parents) for c, current in climbing.items()}
            self._score_quickly([move for options in moves.values() for move in options])
            for candidate, options in moves.items():
                best = max(options, key=self._quick.__getitem__)
                if best == climbing[candidate]:
                    self._climbed[candidate] = climbing.pop(candidate)
                else:
                    climbing[candidate] = best
        return [self._climbed[candidate] for candidate in candidates]

    def full_parents(self, candidates: Sequence[ParentSet]) -> list[ParentSet]:
        """The quick choice, extended by parents that its noise hints at while the score rises."""
        chosen = self.quick_parents(candidates)
        self._score_fully(chosen)
        while True:
            trials = [self._extended(m, c.parents) for m, c in zip(chosen, candidates, strict=True)]
            self._score_fully(trials)
            better = [
                max(pair, key=self._full.__getitem__) for pair in zip(chosen, trials, strict=True)
            ]
            if better == chosen:
                return chosen
            chosen = better

    def quick_scores(self, candidates: Sequence[ParentSet]) -> list[float]:
        """The quick score of each column's best parents."""
        return [self._quick[mechanism] for mechanism in self.quick_parents(candidates)]

    def full_scores(self, candidates: Sequence[ParentSet]) -> list[float]:
        """The full score of each column's best parents."""
        return [self._full[mechanism] for mechanism in self.full_parents(candidates)]

    def log_bayes_factors(self, queries: Sequence[Query]) -> list[float]:
        """The full score's evidence that x is a parent of y, beside the given ones."""
        without = [ParentSet(y, given) for _, y, given in queries]
        with_x = [ParentSet(y, tuple(sorted((x, *given)))) for x, y, given in queries]
        self._score_fully(without + with_x)
        return [
            self._full[a] - self._full[b] + _EDGE_COST for a, b in zip(with_x, without, strict=True)
        ]

    def _narrowed_shortlists(self) -> list[set[int]]:
        """Each column's best predictors, the runners-up, and the columns that it predicts.

        Children can hide a parent among the best predictors, but not when each is scored alone.
        """
        everything = [ParentSet(j, tuple(sorted(s))) for j, s in enumerate(self._shortlists)]
        blankets = self.quick_parents(everything)
        shortlists = []
        for candidate, (effect, blanket) in zip(everything, blankets, strict=True):
            shortlist = {*blanket, *(other.effect for other in blankets if effect in other.parents)}
            outsiders = [j for j in self._optional(candidate).parents if j not in blanket]
            for base in ((), blanket):
                trials = {ParentSet(effect, tuple(sorted((*base, j)))): j for j in outsiders}
                self._score_quickly(list(trials))
                shortlist.update(
                    trials[m] for m in nlargest(_SHORTLISTED, trials, self._quick.__getitem__)
                )
            shortlists.append(shortlist)
        return shortlists

    def _optional(self, candidate: ParentSet) -> ParentSet:
        """The candidates that are shortlisted, and neither forbidden nor required."""
        effect, required = candidate.effect, self._constraints.required_parents(candidate.effect)
        listed = self._shortlists[effect].intersection(candidate.parents).difference(required)
        return ParentSet(effect, self._constraints.allowed_parents(effect, listed))

    def _score_quickly(self, mechanisms: Sequence[ParentSet]) -> None:
        fresh = [mechanism for mechanism in mechanisms if mechanism not in self._quick]
        for stack in stacks(fresh, _MAX_STACKED_PARENTS):
            effects, parents = positions(stack, self._scores.device)
            gains = self._screen.gains(effects, parents) - _EDGE_COST * parents.shape[1]
            self._quick.update(zip(stack, gains.tolist(), strict=True))

    def _score_fully(self, mechanisms: Sequence[ParentSet]) -> None:
        fresh = sorted(set(mechanisms) - self._full.keys())
        for mechanism, fit in zip(fresh, self._fit(fresh), strict=True):
            gain = fit.evidence + 2.5 * len(mechanism.parents)
            self._full[mechanism] = gain - _EDGE_COST * len(mechanism.parents)
            self._hints[mechanism] = self._joint_causes(normal_scores(fit.noise))

    def _joint_causes(self, noise: Tensor) -> list[set[int]]:
        """Pairs of columns whose products predict the noise, strongest first.

        An additive score cannot see parents that act only together.
        """
        n_columns = len(self._scores)
        moments, chance = sum_over_rows(_product_moments, self._waves, noise.float())
        strength = (moments.square() / chance).view(n_columns, 2, n_columns, 2)
        strength = strength.sum((1, 3)).triu(1).flatten()
        threshold = chdtri(4, _HINT_LEVEL / max(1, math.comb(n_columns, 2)))
        places = strength.argsort(descending=True)[: int((strength > threshold).sum())]
        return [set(divmod(place, n_columns)) for place in places.tolist()]

    def _extended(self, mechanism: ParentSet, candidates: Sequence[int]) -> ParentSet:
        parents = set(mechanism.parents)
        allowed = set(self._constraints.allowed_parents(mechanism.effect, candidates))
        for hint in self._hints[mechanism]:
            if hint <= allowed and len(parents) < len(parents | hint) <= _MAX_PARENTS:
                return ParentSet(mechanism.effect, tuple(sorted(parents | hint)))
        return mechanism


def _product_moments(waves: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    weighted = waves * noise
    return weighted @ waves.T, weighted.square() @ waves.square().T


def _neighbours(current: ParentSet, candidates: Sequence[int]) -> list[ParentSet]:
    """The mechanism itself, then each that has one candidate more or fewer."""
    parents = set(current.parents)
    toggled = candidates if len(parents) < _MAX_PARENTS else sorted(parents & set(candidates))
    return [current, *(ParentSet(current.effect, tuple(sorted(parents ^ {j}))) for j in toggled)]
