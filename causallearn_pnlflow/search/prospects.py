"""Which changes to a graph are worth their full fits.

The quick score misses what a transform, a noise law or a product adds. That error is known at the
graph's own sets. A set that would replace one of them is expected to keep the error, in the share
that it keeps the evidence.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from ..mechanisms.parent_sets import ParentSet
from .changes import Change
from .stepwise import Stepwise

# A change that loses fewer nats than this may win in a replicate.
NEAR_TIE = 10.0
# The doubt about a set's score, as shares of two errors. One is that of the set it would replace.
# The other is the graph's usual one for so much new evidence, which is all that a root goes by.
_OF_OWN_ERROR, _OF_USUAL_ERROR = 0.4, 0.5


def promising(
    changes: Iterable[Change],
    graph: Sequence[ParentSet],
    scores: Mapping[ParentSet, float],
    quick: Stepwise,
    reach: float = 1.0,
) -> list[Change]:
    """The changes that lack some full `scores` and might nearly tie with the graph, best first.

    An expected loss counts in units of a near tie plus its doubt, and may be up to `reach`.
    """
    changes = [change for change in changes if not all(own in scores for own in change)]
    quick([*graph, *chain(*changes)])
    fresh = [own for own in set(chain(*changes)) if own not in scores]
    now, new = np.array(quick(graph)), np.array(quick(fresh))
    errors, effects = [scores[own] for own in graph] - now, [own.effect for own in fresh]
    usual = abs(errors).sum() / np.sqrt(now.clip(min=1)).sum()
    now, errors = now[effects], errors[effects]
    guesses = new + errors * (new / now.clip(min=1)).clip(0, 1)
    variances = (_OF_OWN_ERROR * errors) ** 2 + (_OF_USUAL_ERROR * usual) ** 2 * abs(new - now)
    expected = {**scores, **dict(zip(fresh, guesses.tolist(), strict=True))}
    variance = dict(zip(fresh, variances.tolist(), strict=True))

    def relative_loss(change: Change) -> float:
        loss = sum(scores[graph[own.effect]] - expected[own] for own in change)
        doubt = sum(variance.get(own, 0) for own in change) ** 0.5
        # A quick tie, as between Markov equivalent graphs, is settled by the errors alone.
        gap = abs(sum(quick[graph[own.effect]] - quick[own] for own in change))
        return min(loss / (NEAR_TIE + doubt), gap / NEAR_TIE)

    ranked = sorted((relative_loss(change), change) for change in changes)
    return [change for loss, change in ranked if loss <= reach]
