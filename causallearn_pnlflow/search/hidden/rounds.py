"""The outer loop, which adds hidden causes to a search one at a time while the evidence rises."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtr

from ...mechanisms.stack import ParentSet, adjacency
from ..climbs import Climb
from ..local_score import LocalScore
from ..replicates import BOOTSTRAP_SPREAD
from .likelihood import log_likelihoods
from .posterior import Draw, HiddenPosterior
from .proposals import children_of_last, proposals, replaces_edges

_MAX_CAUSES = 6
# How many of a round's proposals get full fits. Only the best of those gets a climb.
_N_TRIED = 3
_STEPS = 3
# One cause is a cheap summary of many weak edges. On simulated tables of those with nothing hidden,
# the best proposal seldom leads by this many nats.
_PRICE = 12.0
_LIKELIHOOD_SHARE = 0.25
# A climb and further steps seldom win back more than this many nats a row.
_REACH = 0.05


class Stage(NamedTuple):
    """A search whose last column is a hidden cause."""

    climb: Climb
    probability: float  # that it beats the search before it


class _Trial(NamedTuple):
    """A graph with a hidden cause, scored on one draw of it."""

    lead: float  # in nats, over the best graph without
    error: float
    graph: Sequence[ParentSet]
    posterior: HiddenPosterior
    draw: Draw
    score: LocalScore


def stages(climb: Climb, rng: np.random.Generator) -> Iterator[Stage]:
    """Each has one more hidden cause than the last, and is likelier than not to beat it."""
    n_observed = len(climb.prices)
    for _ in range(_MAX_CAUSES):
        if not (stage := _next_stage(climb, n_observed, rng)):
            return
        yield stage
        climb = stage.climb


def _next_stage(before: Climb, n_observed: int, rng: np.random.Generator) -> Stage | None:
    proposed = proposals(before, n_observed)[:_N_TRIED]
    trials = [_refitted(before, own.graph, own.posterior, rng) for own in proposed]
    best = max(trials, key=lambda trial: trial.lead, default=None)
    if not best or best.lead < -_REACH * len(best.draw.information):
        return None
    graph = before.with_root(best.score, best.graph, rng).best_graph
    if not replaces_edges(before.best_graph, graph):
        return None
    best = _refitted(before, graph, best.posterior, rng)
    after = before.with_root(best.score, graph, rng)
    if not replaces_edges(before.best_graph, after.best_graph):
        return None
    lead, error = _lead(before, best.score, after.best_graph, best.draw)
    return Stage(after, float(ndtr(lead / error))) if lead > 0 else None


@torch.inference_mode()
def _refitted(
    before: Climb, graph: Sequence[ParentSet], posterior: HiddenPosterior, rng: np.random.Generator
) -> _Trial:
    """Stochastic EM: fit the children in full to a draw, and take the posterior that they imply."""
    observed = before.score
    for remaining in reversed(range(_STEPS + 1)):
        uniforms = rng.random((2, len(observed.turns)))[:, observed.turns]
        draw = posterior.draw(posterior.prior.new_tensor(uniforms))
        score = observed.with_root(draw.table, draw.column)
        if not remaining:
            break
        children, total = (
            list(filter(score.fittable, children_of_last(graph))),
            0 * posterior.shares,
        )
        for own, fit in zip(children, score.fits(children), strict=True):
            parents, effect = score.parent_columns(own, fit), score.columns[own.effect]
            each = log_likelihoods(fit, effect, parents, score.columns[-1], posterior.causes)
            total += each * score.rows(own)
        posterior = HiddenPosterior.of(posterior.learnt_prior(), total)
    return _Trial(*_lead(before, score, graph, draw), graph, posterior, draw, score)


def _lead(
    before: Climb, score: LocalScore, graph: Sequence[ParentSet], draw: Draw
) -> tuple[float, float]:
    """The nats by which a graph with a hidden cause beats the best without, and their error.

    The bound charges the children's parameters as if the hidden values were known, which is too
    much. So part of the lead is taken from the likelihood alone.
    """
    children, hidden = children_of_last(graph), len(graph) - 1
    gains = score.gains([(own, own.toggled(hidden)) for own in children])
    # With gaps, each gain is scaled up to the whole table, so what it cost must be too.
    scales = [len(draw.information) / max(1, gain.n_rows) for gain in gains]
    scale = np.average(scales, weights=[max(1, gain.evidence) for gain in gains])
    information = scale * score.block_sums(draw.information)
    blocks = score.block_gains(graph).sum(0) - score.block_gains(before.best_graph).sum(0)
    blocks -= information
    evidence = sum(score(graph)) - sum(score(before.best_graph)) - information.sum()
    # Edges' prices may count against the cause, but never for it.
    prices = before.root_prices
    extra = prices[adjacency(graph)].sum() - prices[:-1, :-1][adjacency(before.best_graph)].sum()
    evidence -= max(0, extra)
    lead = evidence + _LIKELIHOOD_SHARE * (blocks.sum() - evidence) - _PRICE
    return lead, BOOTSTRAP_SPREAD * float(blocks.std() * len(blocks) ** 0.5)
