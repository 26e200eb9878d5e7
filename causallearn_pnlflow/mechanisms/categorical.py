"""The likelihood of a binary or nominal effect: a multinomial logit.

    P(class c) = exp(h_c(parents)) / sum over classes of exp(h(parents))

Each class has its own weights, and none is a reference, so that their order changes nothing.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..numerics.gaussian import Prior
from ..numerics.newton import Evaluation, maximise
from ..numerics.passes import sum_over_rows, weighted_gram
from ..numerics.ragged import Floats
from ..numerics.sums import running_sums
from .basis import Basis
from .codings import ClassCoding
from .columns import Column
from .design import Design
from .families import CURVE_COST
from .interactions import asked_pairs
from .parameters import Fit, Parameters
from .scales import MEASURED, NORMAL_SCORES

# The rarer classes share one logit, and split it in fixed proportions whatever the parents.
MAX_LOGITS = 20

# A standard deviation of a parent, or a change of its class, moves a log odds by about 2.
_LINEAR_VARIANCE = 2.0
# The constant is all but free, as the baseline's shares are.
_CONSTANT_VARIANCE = 1e4
_N_COSINES = 6
# The commonest classes speak for the rest on whether parents interact. Every class pays for a pair.
_N_CLASSES_ASKED, _MAX_PAIRS = 3, 3
_STEPS, _PRIOR_ROUNDS = 6, 3
# This keeps the starting weights small where units are nearly alike.
_START_RIDGE = 0.1


def logit_likelihood(
    classes: Tensor, units: Tensor, row_weights: Tensor, weights: Floats
) -> Evaluation:
    """For indicators (c, n) of the classes, units (p, n), and weights (c, p).

    The curvature keeps each class's own block. The blocks between classes can at most double it, as
    they do for two classes, and the steps are damped to allow for them.
    """
    size, log_shares = len(classes), _log_shares(units, weights)

    def sums(shares: Tensor, classes: Tensor, units: Tensor, rows: Tensor) -> list[Tensor]:
        variances, single = (shares * (1 - shares) * rows).float(), units.float()
        blocks = [(single * own) @ single.T for own in variances[: 1 if size == 2 else None]]
        return [((classes - shares) * rows) @ units.T, torch.stack(blocks).double()]

    def derivatives() -> tuple[Floats, list[Floats]]:
        gradient, blocks = sum_over_rows(sums, log_shares.exp(), classes, units, row_weights)
        # Single precision is enough for a curvature, once its diagonal allows for the rounding.
        blocks.diagonal(0, -2, -1).mul_(1 + 1e-5)
        damped = max(1.5, size / (size - 1)) * blocks.cpu().numpy()
        return gradient.cpu().numpy(), list(damped) * (size // len(damped))

    return Evaluation(
        ((log_shares * classes).sum(0, keepdim=True) @ row_weights).cpu().numpy(), derivatives
    )


def fit_categorical(design: Design) -> Fit:
    """The best of its fits by lines, by curves, and by any products that it needs."""
    effect = design.effect
    assert isinstance(effect.coding, ClassCoding)
    size = min(effect.n_levels, MAX_LOGITS)
    classes = (
        effect.levels.clamp(max=size - 1) == design.tensor(np.arange(size)[:, None])
    ).double()
    shares = np.bincount(effect.coding.classes.clip(max=size - 1), effect.coding.shares)
    baseline = design.tensor(np.log(shares)[:, None])
    fit, no_pairs = partial(_fit, design, classes, baseline), np.empty((0, 2), dtype=np.int64)
    lines, curves = design.basis.limited(0, MEASURED), design.basis.limited(_N_COSINES)
    fits = [fit("linear", lines, no_pairs, [], baseline.expand_as(classes))]
    # Two classes and binary parents leave too few weights to tune a prior on.
    if size > 2 or any(block.width > 1 for block in curves.blocks):
        fits.append(fit("additive", curves, no_pairs, [], fits[-1][1]))
    residuals = (classes - fits[-1][1].exp())[: min(size - 1, _N_CLASSES_ASKED), None]
    for _, pairs, products in asked_pairs([design], residuals, _MAX_PAIRS):
        basis = curves._replace(n_pairs=len(pairs))
        fits.append(fit("additive", basis, pairs, [products], fits[-1][1]))
    return max((own for own, _ in fits), key=lambda own: own.evidence)


def _fit(
    design: Design,
    classes: Tensor,
    baseline: Tensor,
    family: str,
    basis: Basis,
    pairs: np.ndarray,
    products: list[Tensor],
    start: Tensor,
) -> tuple[Fit, Tensor]:
    """A fit and its log shares (c, n), from those of a simpler fit.

    Only lines have a fixed prior.
    """
    size, row_weights = len(classes), design.row_weights
    additive = design.functions.index_select(0, design.tensor(design.places(basis)))
    units = torch.cat([additive, *products])
    targets = units @ ((start - start.mean(0)) * row_weights).T
    gram = weighted_gram(units, row_weights).cpu().numpy() + _START_RIDGE * np.eye(len(units))
    weights = np.linalg.solve(gram, targets.cpu().numpy()).T
    likelihood = partial(logit_likelihood, classes, units, row_weights)
    profiles, no_flow = basis.profiles()[None], np.zeros(weights.shape, dtype=bool)
    strengths = np.full(profiles.shape[1], _LINEAR_VARIANCE)
    for remaining in reversed(range(1 if family == "linear" else _PRIOR_ROUNDS)):
        strengths[0], max_steps = _CONSTANT_VARIANCE, 2 if remaining else _STEPS
        prior = Prior(profiles, np.tile(strengths, (size, 1)))
        posterior = maximise(likelihood, weights, 1 / prior.variances, no_flow, max_steps)
        weights = posterior.weights
        if remaining:
            strengths = prior.updated(posterior.factor, weights).strengths.mean(0)
    # Adding one function to every logit changes nothing, so one class's worth is not spent.
    constants = np.log(posterior.factor.pivots()[:, 0] ** 2 * _CONSTANT_VARIANCE) / 2
    complexity = float((posterior.complexity - constants).sum()) * (size - 1) / size
    complexity += CURVE_COST * (len(basis.blocks) * (family == "additive") + (basis.n_pairs > 0))
    log_shares = _log_shares(units, weights)
    gains = ((log_shares - baseline) * classes).sum(0)
    flow, by_class = units.new_empty(0), design.tensor(weights)
    own = Parameters(
        family, MEASURED, basis, design.tensor(pairs), flow, by_class, basis, None, None
    )
    noise = _latent_noise(design.effect, log_shares.exp())
    return Fit(own, noise, gains, complexity, float(gains @ row_weights) - complexity), log_shares


def _log_shares(units: Tensor, weights: Floats) -> Tensor:
    return (units.new_tensor(weights) @ units).log_softmax(0)


def _latent_noise(effect: Column, shares: Tensor) -> Tensor:
    """Randomised quantile residuals (Dunn and Smyth 1996), which are normal if the model fits."""
    levels = effect.levels.clamp(max=len(shares) - 1)[None]
    own, through = (s.gather(0, levels)[0] for s in (shares, running_sums(shares, 0)))
    # A row's place among its ties is uniform, also within classes that share a logit.
    below, above = effect.shares
    place = (torch.special.ndtr(effect.effects[NORMAL_SCORES]) - below) / (above - below)
    return torch.special.ndtri((through - own * (1 - place)).clamp(1e-12, 1 - 1e-12))
