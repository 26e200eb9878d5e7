"""From searches that have hidden causes as columns, back to arrows among the observed columns.

A column that is measured with error has a hidden cause too: its own true value, to which its
effects respond. No fit tells that from a cause that was never measured. But a hidden cause that one
column follows closely is far more often that column's true value, so its arrows are credited to
that column.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit

from ...inputs.table import Floats
from ...interop.constraints import Mask
from ...mechanisms.columns import Column
from ...mechanisms.scales import NORMAL_SCORES
from ..climbs import Climb
from ..prices import pairwise_evidence
from ..replicates import Support, replicate
from .rounds import Stage

# A column that shares this much of its variance with a cause is as likely as not to measure it.
_EVEN_RELIABILITY, _RELIABILITY_SCALE = 0.68, 0.05
# Among several such columns, the effects have the more intricate distributions. This many nats of
# complexity divide a column's odds by e.
_COMPLEXITY_SCALE = 5.0
# A search that gets a smaller share of the replicates is not worth running them.
_LEAST_SHARE = 0.05
# However large its lead, a cause may stand for another fault, such as a selection of the rows.
_SUREST = 0.9


class Cause(NamedTuple):
    """A common cause that the search found likelier than not."""

    position: int  # among the last stage's columns
    children: list[int]
    probability: float  # that it exists, and that no one column is its measure
    closest: int  # the column that is likeliest to measure it

    def is_hidden(self, probabilities: Floats) -> bool:
        """False if the graph will show it, as arrows (d, d) from the column that measures it."""
        others = [j for j in self.children if j != self.closest]
        edges = (probabilities + probabilities.T)[self.closest, others]
        return self.probability > 0.5 or bool(np.median(edges) <= 0.5)


def shared_support(
    climb: Climb, stages: Sequence[Stage], rng: np.random.Generator
) -> tuple[Support, list[Cause]]:
    """The replicates are shared among the searches, by the chance that each one is the best."""
    reached = np.cumprod([1, *(stage.probability for stage in stages)])
    shares, d = reached - np.r_[reached[1:], 0], len(climb.prices)
    shares[:-1] *= shares[:-1] >= _LEAST_SHARE
    searches = [climb, *(stage.climb for stage in stages)]
    supports = {k: replicate(searches[k], rng) for k in np.flatnonzero(shares).tolist()}
    measuring = {k: _chances_of_measuring(searches[k], own, d) for k, own in supports.items()}
    parts = [_among_observed(own, measuring[k], _allowed(climb, d)) for k, own in supports.items()]
    weights = shares[shares > 0] / shares.sum()
    likeliest_first = [parts[k] for k in np.argsort(-weights)]
    support = likeliest_first[0]._replace(
        frequencies=np.average([part.frequencies for part in parts], 0, weights),
        gains=_first_known([part.gains for part in likeliest_first]),
        strengths=_first_known([part.strengths for part in likeliest_first]),
    )
    causes, last = [], supports[len(stages)]
    for k, chances in enumerate(measuring[len(stages)]):
        arrows = last.frequencies[d + k, :d]
        if reached[k + 1] > 0.5 and len(children := np.flatnonzero(arrows > 0.5).tolist()) > 1:
            probability = min(float(reached[k + 1] * (1 - chances.max())), _SUREST)
            causes.append(Cause(d + k, children, probability, int(chances.argmax())))
    return support, causes


def _among_observed(support: Support, measuring: Sequence[Floats], allowed: Mask) -> Support:
    """The first d columns' support, with the arrows of the causes that they measure."""
    d = len(allowed)
    frequencies, gains, strengths = (
        matrix[:d, :d].copy() for matrix in (support.frequencies, support.gains, support.strengths)
    )
    for hidden, chances in enumerate(measuring, d):
        added = np.outer(chances, support.frequencies[hidden, :d]) * allowed
        # An edge takes the gain and strength of whichever account of it is the commoner.
        edges = frequencies + frequencies.T
        sources, targets = np.nonzero(added > np.maximum(edges, added.T))
        for own, whole in ((gains, support.gains), (strengths, support.strengths)):
            own[sources, targets] = own[targets, sources] = whole[hidden, targets]
        frequencies += added * (1 - edges)
    kinds, observed = support.kinds[:d], support.observed[:, :d]
    return Support(frequencies, gains, strengths, kinds, observed)


def _chances_of_measuring(climb: Climb, support: Support, d: int) -> list[Floats]:
    """For each cause, the chances (d,) that each observed column measures it."""
    columns, causes = climb.score.columns[:d], climb.score.columns[d:]
    if not causes:
        return []
    shared = -np.expm1(-2 * pairwise_evidence(climb.score.ridges) / len(support.observed))[:, :d]
    plainness = np.exp([-own.complexity / _COMPLEXITY_SCALE for own in columns])
    may_cause, chances = _allowed(climb, d) | np.eye(d, dtype=bool), []
    for cause, arrows, with_cause in zip(
        causes, support.frequencies[d:, :d], shared[d:], strict=True
    ):
        reliabilities = np.nan_to_num([_correlation(cause, own) ** 2 for own in columns])
        # A fitted cause can drift towards one child by soaking up its noise. A true measure also
        # explains nearly as much of the other children as the cause does.
        by_cause = with_cause @ arrows - with_cause * arrows
        reliabilities = np.minimum(reliabilities, shared[:d] @ arrows / by_cause.clip(min=1e-9))
        close = arrows * expit((reliabilities - _EVEN_RELIABILITY) / _RELIABILITY_SCALE)
        # Knowledge may rule a column out as the cause of the other children.
        close *= may_cause[:, arrows > 0.5].all(1)
        odds = close * plainness
        chances.append(close.max() * odds / max(odds.sum(), np.finfo(float).tiny))
    return chances


def _correlation(cause: Column, column: Column) -> float:
    scores = torch.stack([cause.causes[NORMAL_SCORES], column.causes[NORMAL_SCORES]])
    return float(scores[:, column.known > 0].corrcoef()[0, 1])


def _allowed(climb: Climb, d: int) -> Mask:
    forbidden, _, precedes = climb.job.constraints
    return ~(forbidden | precedes.T)[:d, :d] & ~np.eye(d, dtype=bool)


def _first_known(matrices: Sequence[Floats]) -> Floats:
    stacked = np.array(matrices)
    return np.take_along_axis(stacked, np.isfinite(stacked).argmax(0)[None], 0)[0]
