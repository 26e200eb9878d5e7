"""The fast recipe's evidence on which of two columns causes the other."""

import math
import warnings
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor

from ..independence.edge_tests import bayes_factor_p_value
from ..independence.hsic import Hsic, hsic
from ..independence.query import Query
from ..inputs.names import quoted
from ..inputs.sampling_units import variance_of_sum
from ..inputs.table import Floats, Table
from ..mechanisms.common_cause import MAX_ROWS, common_cause_evidence
from ..mechanisms.fitted import FittedMechanism, NumericMechanism
from ..mechanisms.parameters import Fit
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.scales import MEASURED, NORMAL_SCORES
from ..numerics.ranks import normal_scores
from ..numerics.threads import one_blas_thread
from ..results.pair_graph import DirectionFit, PairEvidence
from .effective_rows import deflated_evidence
from .labels import with_labels_as_classes
from .local_score import LocalScore
from .pair_probability import direction_probability, pair_features
from .ties import blend_scores, match_ties

_BOTH_WAYS = [ParentSet(1, (0,)), ParentSet(0, (1,))]
# Two equally good models still differ by chance in their complexity, by about this many nats, which
# the rows' own differences do not show.
_CHANCE_ERROR = 2.0
# Columns with the same ranks would give a line infinite evidence.
_MAX_CORRELATION = 0.995
# Where the data cannot say, a trace of the score still forces one direction in either column order.
_TIE_BREAK = 1e-9


@one_blas_thread()
def compare_directions(pair: Table, model: str, seed: int, device: torch.device) -> PairEvidence:
    """The score is the difference in evidence, in units of its standard error (Vuong 1989)."""
    model = _usable_model(pair, model)
    scorer = partial(LocalScore, seed=seed, device=device, model=model, same_weights=True)
    score = with_labels_as_classes(
        _local_score(pair, model, seed, device), scorer, _BOTH_WAYS[::-1]
    )
    fits = score.fits(_BOTH_WAYS)
    floored = _at_least_a_line(score, fits)
    statistic = _vuong(score, floored)
    if all(column.kind.categorical for column in score.columns):
        # Either direction can describe any table of counts, so only their priors differ.
        statistic *= _TIE_BREAK
    elif (matched := match_ties(pair, score.columns)) is not pair:
        evened = _local_score(matched, "pnl", seed, device)
        on_equal_ties = _vuong(evened, evened.fits(_BOTH_WAYS))
        statistic = blend_scores(pair, statistic, on_equal_ties)
    statistic = statistic or _TIE_BREAK * _vuong(score, fits)

    tests = _noise_tests(score, fits)
    forward, backward = (_direction(pair, score, cause, tests) for cause in (0, 1))
    cause, lead = int(statistic < 0), _common_cause_lead(score, floored)
    features = pair_features(score.columns[cause], score.columns[1 - cause])
    probability = float(direction_probability(statistic, features, lead))
    independence = _independence(score, fits)
    return PairEvidence(
        statistic, 1.0, forward, backward, independence, probability, lead, features
    )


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
    table = pair.ranked() if model == "pnl" else pair
    return LocalScore(table, seed, device, model=model, same_weights=True)


def _noise_tests(score: LocalScore, fits: list[Fit]) -> Hsic:
    noise = normal_scores(torch.stack([fit.noise for fit in fits]))
    causes = torch.stack([column.effects[NORMAL_SCORES] for column in score.columns])
    tests = hsic(noise, causes, score.table.dependence)
    return Hsic(*(field.diagonal() for field in tests))


def _vuong(score: LocalScore, fits: list[Fit]) -> float:
    forward, backward = fits
    leads = ((forward.gains - backward.gains) * score.shares[0]).cpu().numpy()
    variance = len(leads) * leads.var(ddof=1)
    if score.table.dependence:
        variance = max(variance, variance_of_sum(leads, score.table))
    # A categorical effect has a row of weights for each class, and each adds to the chance error.
    n_curves = max(len(torch.atleast_2d(fit.parameters.weights)) for fit in fits)
    variance += (_CHANCE_ERROR * n_curves) ** 2
    return float((forward.evidence - backward.evidence) / variance**0.5)


def _at_least_a_line(score: LocalScore, fits: list[Fit]) -> list[Fit]:
    """Each fit, or the gains and evidence of a line with Gaussian noise if those are higher.

    A pair that is Gaussian on any two of its columns' scales has no direction. The mechanisms try
    only some pairs of scales, so they can find such a line one way and miss it the other way.
    """
    first, second = score.columns
    if first.kind.tied or second.kind.tied:
        return fits
    a, b = (list(own) for own in zip(*product(first.scales, second.scales), strict=True))
    lines = _normal_pair(first.effects[a], second.effects[b]) + first.offsets[a] + second.offsets[b]
    gains = lines[lines.sum(1).argmax()]
    shares = score.shares[0]
    price = math.log(shares.sum()) / 2
    line = fits[0]._replace(gains=gains, complexity=price, evidence=float(gains @ shares) - price)
    return [fit if fit.evidence >= line.evidence else line for fit in fits]


def _normal_pair(first: Tensor, second: Tensor) -> Tensor:
    """Each row's log density, for pairs of standardised columns (m, n) that are jointly normal."""
    squares, products = first**2 + second**2, 2 * first * second
    r = (products.sum(1) / squares.sum(1)).clamp(-_MAX_CORRELATION, _MAX_CORRELATION)[:, None]
    left = 1 - r**2
    return (r * products - squares) / (2 * left) - (2 * math.pi * left.sqrt()).log()


def _common_cause_lead(score: LocalScore, fits: list[Fit]) -> float:
    """The nats by which a hidden common cause beats the better direction."""
    if any(column.kind.categorical for column in score.columns):
        # Classes are populations already, so the rival would only restate a direction.
        return -math.inf
    # Evenly spaced ranks cover the range, whatever the order of the rows.
    ranked = score.columns[0].effects[NORMAL_SCORES].cpu().numpy().argsort()
    rows = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), MAX_ROWS)).round().astype(int)]
    best = max(float(fit.gains.cpu().numpy()[rows].sum()) - fit.complexity for fit in fits)
    share = float(score.shares[0].mean())
    return share * (common_cause_evidence(score.columns, rows, to_beat=best) - best)


def _independence(score: LocalScore, fits: list[Fit]) -> float:
    """HSIC's test, or the fits' evidence if it is stronger: the kernel misses fine detail."""
    queries, evidence = [Query(0, 1, ()), Query(1, 0, ())], np.array([fit.evidence for fit in fits])
    bound = bayes_factor_p_value(deflated_evidence(score, queries, evidence).max())
    if bound < 1e-20:
        return bound
    first, second = (_standardised(column.causes[NORMAL_SCORES]) for column in score.columns)
    return min(float(hsic(first, second, score.table.dependence).p_value), bound)


def _standardised(scores: Tensor) -> Tensor:
    return ((scores - scores.mean()) / scores.std()).clamp(-5, 5)[None]


def _direction(pair: Table, score: LocalScore, cause: int, tests: Hsic) -> DirectionFit:
    (fit,), (mechanism, _) = score.fits([_BOTH_WAYS[cause]]), score.mechanism(_BOTH_WAYS[cause])
    noise, scores = fit.noise.cpu().numpy(), score.columns[1 - cause].effects[NORMAL_SCORES]
    baseline = -(float(scores @ scores) / len(scores) + math.log(2 * math.pi)) / 2
    by_units = fit.parameters.scale == MEASURED and isinstance(mechanism, NumericMechanism)
    modelled, given = score.table.values.T[[cause, 1 - cause]], pair.values[:, 1 - cause]
    causes, median_noise = score.columns[cause].causes.cpu(), np.sort(noise)[(len(noise) - 1) // 2]
    return DirectionFit._deferring(
        partial(_curves, mechanism, causes, modelled, given, median_noise),
        model="location-scale" if by_units else "pnl",
        noise=noise.copy(),
        hsic=float(tests.statistic[cause]),
        p_value=float(tests.p_value[cause]),
        log_likelihood=baseline + fit.evidence / len(noise),
    )


def _curves(
    mechanism: FittedMechanism, causes: Tensor, modelled: Floats, given: Floats, median_noise: float
) -> tuple[Floats, Floats]:
    """From the cause and effect as `modelled`: the transform, and the median in `given` units."""
    cause, effect = modelled[:1], modelled[1]
    if isinstance(mechanism, NumericMechanism):
        transformed = mechanism.transform(effect)
        # The fit saw these `causes`. The mechanism's coding gives a tied cause other scores.
        h, log_spread = mechanism.parameters.h_and_log_spread(causes[None, None])
        median = (h + log_spread.exp() * median_noise).numpy()
    else:
        transformed, median = effect.copy(), mechanism.effect(np.zeros_like(cause), cause)
    # The transform is increasing, so its sorted values pair off with the user's.
    return transformed, np.interp(median, np.sort(transformed), np.sort(given))
