"""The outer loop, which adds hidden causes to a search one at a time while the evidence rises."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from ...mechanisms.parent_sets import ParentSet, adjacency
from ..climbs import Climb
from ..local_score import LocalScore
from ..replicates import BOOTSTRAP_SPREAD
from .likelihood import log_likelihoods
from .posterior import Draw, HiddenPosterior
from .proposals import proposals, replaces_edges

_MAX_CAUSES = 6
# The nats a row that a trial may be behind after each step of EM, before the first climb and before
# any other. What is still to come seldom wins back more.
_FIRST_REACHES, _LATER_REACHES = (0.09, 0.06, 0.04), (0.035, 0.03, 0.025)
# Climbs end once the lead is so many standard errors, or has risen by fewer nats than chance gives.
_MAX_CLIMBS, _DECISIVE, _LEAST_RISE = 3, 2.0, 10.0
# One cause is a cheap summary of many weak edges. On simulated tables of those with nothing hidden,
# the best proposal seldom leads by this many nats.
_PRICE = 12.0
_LIKELIHOOD_SHARE = 0.25


class Stage(NamedTuple):
    """A search whose last column is a hidden cause."""

    climb: Climb
    probability: float  # that it beats the search before it


class _Trial(NamedTuple):
    """A graph with a hidden cause as its last column, and that cause's posterior."""

    graph: Sequence[ParentSet]
    posterior: HiddenPosterior


def stages(climb: Climb, rng: np.random.Generator) -> Iterator[Stage]:
    """Each has one more hidden cause than the last, and is likelier than not to beat it."""
    n_observed = len(climb.prices)
    for _ in range(_MAX_CAUSES):
        if not (stage := _next_stage(climb, n_observed, rng)):
            return
        yield stage
        climb = stage.climb


def _next_stage(before: Climb, n_observed: int, rng: np.random.Generator) -> Stage | None:
    trials = [_Trial(own.graph, own.posterior) for own in proposals(before, n_observed)]
    last = -np.inf
    for n_climbs in range(_MAX_CLIMBS):
        for reach in _LATER_REACHES if n_climbs else _FIRST_REACHES:
            trials = _contenders(before, trials, reach, rng)
        if len(trials) > 1:
            # Only one gets the climb, and a slow starter may yet overtake.
            trials = _contenders(before, trials, reach, rng)
        if not trials:
            return None
        graph, posterior = trials[0]
        draw = _drawn(posterior, before.score, rng)
        after = before.with_root(before.score.with_root(draw.table, draw.column), graph, rng)
        if not replaces_edges(before.best_graph, graph := after.best_graph):
            return None
        information = posterior.information(draw.points)
        lead, error = _lead(before, after.score, graph, len(graph) - 1, information)
        if lead > _DECISIVE * error or lead < last + _LEAST_RISE:
            break
        trials, last = [_Trial(graph, posterior)], lead
    return Stage(after, float(ndtr(lead / error))) if lead > 0 else None


@torch.inference_mode()
def _contenders(
    before: Climb, trials: Sequence[_Trial], reach: float, rng: np.random.Generator
) -> list[_Trial]:
    """After a step of stochastic EM, the trials that could still win, the best first.

    The children are fitted in full to a draw, and those fits give the next posterior. The bound
    rises by what that saves on the same draw, so the step is judged without further fits.
    """
    score, first = before.score, len(before.prices)
    draws = [_drawn(trial.posterior, score, rng) for trial in trials]
    # One score holds all the draws, so that their fits are stacked and shared out together.
    for draw in draws:
        score = score.with_root(draw.table, draw.column)
    score([own for k, trial in enumerate(trials) for own in _placed(trial.graph, first + k)])
    leads, stepped = [], []
    for hidden, ((graph, posterior), draw) in enumerate(zip(trials, draws, strict=True), first):
        better = _updated(posterior, score, _placed(graph, hidden), hidden)
        was, now = (own.information(draw.points) for own in (posterior, better))
        # Steps of EM shrink by about half, so this one and the rest add twice its rise.
        to_come = 2 * max(0, float((was - now).sum()))
        leads.append(_lead(before, score, graph, hidden, was)[0] + to_come)
        stepped.append(_Trial(graph, better))
    least = max([0, *leads]) - reach * len(score.turns)
    return [stepped[k] for k in np.argsort(leads)[::-1] if leads[k] > least]


def _drawn(posterior: HiddenPosterior, score: LocalScore, rng: np.random.Generator) -> Draw:
    uniforms = rng.random((2, len(score.turns)))[:, score.turns]
    return posterior.draw(posterior.prior.new_tensor(uniforms))


def _placed(graph: Sequence[ParentSet], hidden: int) -> list[ParentSet]:
    """With the graph's last column moved to a later place among a score's columns."""
    last = len(graph) - 1
    moved = [*range(last), hidden]
    return [ParentSet(moved[j], tuple(moved[i] for i in parents)) for j, parents in graph]


def _updated(
    posterior: HiddenPosterior, score: LocalScore, graph: Sequence[ParentSet], hidden: int
) -> HiddenPosterior:
    children = [own for own in graph if hidden in own.parents and score.fittable(own)]
    points, total = posterior.causes, torch.zeros_like(posterior.shares)
    for own, fit in zip(children, score.fits(children), strict=True):
        parents, effect = score.parent_columns(own, fit), score.columns[own.effect]
        each = log_likelihoods(fit, effect, parents, score.columns[hidden], points)
        total.addcmul_(each, score.rows(own).to(each))
    return HiddenPosterior.of(posterior.learnt_prior(), total)


def _lead(
    before: Climb, score: LocalScore, graph: Sequence[ParentSet], hidden: int, information: Tensor
) -> tuple[float, float]:
    """The nats by which a graph with a hidden cause beats the best without, and their error.

    The bound charges the children's parameters as if the hidden values were known, which is too
    much. So part of the lead is taken from the likelihood alone.
    """
    placed = _placed(graph, hidden)
    paid = _gap_scale(score, placed, hidden) * score.block_sums(information)
    blocks = score.block_gains(placed).sum(0) - score.block_gains(before.best_graph).sum(0) - paid
    evidence = sum(score(placed)) - sum(score(before.best_graph)) - paid.sum()
    # Edges' prices may count against the cause, but never for it.
    prices = before.root_prices
    extra = prices[adjacency(graph)].sum() - prices[:-1, :-1][adjacency(before.best_graph)].sum()
    evidence -= max(0, extra)
    lead = evidence + _LIKELIHOOD_SHARE * (blocks.sum() - evidence) - _PRICE
    return lead, BOOTSTRAP_SPREAD * float(blocks.std() * len(blocks) ** 0.5)


def _gap_scale(score: LocalScore, graph: Sequence[ParentSet], hidden: int) -> float:
    """With gaps, each child's gain is scaled up to the whole table, so what it cost must be too."""
    children = [own for own in graph if hidden in own.parents]
    scales = [len(score.turns) / max(1, score.n_rows(own)) for own in children]
    if min(scales) == max(scales):
        return scales[0]
    gains = score.gains([(own, own.toggled(hidden)) for own in children])
    return float(np.average(scales, weights=[max(1, gain.evidence) for gain in gains]))
