"""The fast recipe's evidence on which of two columns causes the other."""

import warnings

import numpy as np
import torch
from torch import Tensor

from ..independence.edge_tests import bayes_factor_p_value
from ..independence.hsic import Hsic, hsic
from ..inputs.names import quoted
from ..inputs.table import Table
from ..mechanisms.fitted import NumericMechanism
from ..mechanisms.scales import MEASURED, SCORES
from ..mechanisms.stack import Fit, ParentSet
from ..numerics.mixture import normal_log_density
from ..numerics.ranks import normal_scores
from ..results.pair_graph import DirectionFit, PairEvidence
from .local_score import LocalScore
from .ties import match_ties, tie_balance

_BOTH_WAYS = [ParentSet(1, (0,)), ParentSet(0, (1,))]
# Two equally good models still differ by chance in their complexity, by about this variance, which
# the rows' own differences do not show.
_CHANCE_VARIANCE = 4.0


def compare_directions(pair: Table, model: str, seed: int, device: torch.device) -> PairEvidence:
    """The score is the difference in evidence, in units of its standard error (Vuong 1989)."""
    model = _usable_model(pair, model)
    score = _local_score(pair, model, seed, device)
    fits = score.fits(_BOTH_WAYS)
    statistic = _vuong(fits)
    if (matched := match_ties(pair, score.columns)) is not pair:
        matched_statistic = _vuong(_local_score(matched, "pnl", seed, device).fits(_BOTH_WAYS))
        statistic = matched_statistic + tie_balance(pair) * (statistic - matched_statistic)
    tests = _noise_tests(score, fits)
    forward, backward = (_direction(pair, score, cause, tests) for cause in (0, 1))
    return PairEvidence(statistic, 1.0, forward, backward, _independence(score, fits))


def _usable_model(pair: Table, model: str) -> str:
    if model != "location-scale" or all(kind.has_units for kind in pair.kinds):
        return model
    j = next(j for j, kind in enumerate(pair.kinds) if not kind.has_units)
    warnings.warn(
        f"{pair.kinds[j].largest_tie:.0%} of {quoted([pair.names[j]])} is one value, which no "
        "location-scale model describes. Using model='pnl'.",
        stacklevel=5,
    )
    return "pnl"


def _local_score(pair: Table, model: str, seed: int, device: torch.device) -> LocalScore:
    return LocalScore(pair.ranked() if model == "pnl" else pair, seed, device, model=model)


def _noise_tests(score: LocalScore, fits: list[Fit]) -> Hsic:
    noise = normal_scores(torch.stack([fit.noise for fit in fits]))
    tests = hsic(noise, torch.stack([column.effects[SCORES] for column in score.columns]))
    return Hsic(*(field.diagonal() for field in tests))


def _vuong(fits: list[Fit]) -> float:
    forward, backward = fits
    variance = len(forward.gains) * float((forward.gains - backward.gains).var())
    return (forward.evidence - backward.evidence) / (variance + _CHANCE_VARIANCE) ** 0.5


def _independence(score: LocalScore, fits: list[Fit]) -> float:
    """HSIC's test, or the fits' evidence if it is stronger: the kernel misses fine detail."""
    bound = bayes_factor_p_value(max(fit.evidence for fit in fits))
    if bound < 1e-20:
        return bound
    first, second = (_standardised(column.causes[SCORES]) for column in score.columns)
    return min(float(hsic(first, second).p_value), bound)


def _standardised(scores: Tensor) -> Tensor:
    return ((scores - scores.mean()) / scores.std()).clamp(-5, 5)[None]


def _direction(pair: Table, score: LocalScore, cause: int, tests: Hsic) -> DirectionFit:
    (fit,), effect = score.fits([_BOTH_WAYS[cause]]), score.table.values[:, 1 - cause]
    mechanism, parents = score.mechanism(_BOTH_WAYS[cause])[0], score.table.values[None, :, cause]
    if isinstance(mechanism, NumericMechanism):
        transformed = mechanism.transform(effect)
        median = mechanism.unrounded(np.full(len(effect), float(fit.noise.median())), parents)
    else:
        transformed = effect
        median = mechanism.effect(np.zeros((1, len(effect))), parents)
    baseline = normal_log_density(score.columns[1 - cause].effects[SCORES]).mean()
    by_units = fit.parameters.scale == MEASURED and isinstance(mechanism, NumericMechanism)
    return DirectionFit(
        model="location-scale" if by_units else "pnl",
        noise=fit.noise.cpu().numpy(),
        hsic=float(tests.statistic[cause]),
        p_value=float(tests.p_value[cause]),
        log_likelihood=float(baseline) + fit.evidence / len(effect),
        transformed=transformed,
        # The score's table may hold ranks, which pair off with the user's values.
        fitted=np.interp(median, np.sort(effect), np.sort(pair.values[:, 1 - cause])),
    )
