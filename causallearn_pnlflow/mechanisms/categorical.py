"""The likelihood of a binary or nominal effect: a multinomial logit.

    P(class c) = exp(h_c(parents)) / sum over classes of exp(h(parents))

Each class has its own weights, and none is a reference, so that their order changes nothing.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..numerics.gaussian import update_strengths, with_diagonal
from ..numerics.newton import Evaluation, maximise
from ..numerics.passes import sum_over_rows, weighted_gram
from ..numerics.sums import running_sums
from .basis import Basis
from .codings import ClassCoding
from .columns import Column
from .families import CURVE_COST
from .interactions import asked_pairs
from .scales import MEASURED, NORMAL_SCORES
from .stack import Fit, Parameters, Stack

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


def n_logits(effect: Column) -> int:
    """How many classes get a logit."""
    return min(effect.n_levels, MAX_LOGITS)


def logit_likelihood(
    classes: Tensor, units: Tensor, row_weights: Tensor, weights: Tensor
) -> Evaluation:
    """For indicators (m, c, n) of the classes, units (m, p, n) and weights (m, c, p).

    The curvature keeps each class's own block. The blocks between classes can at most double it, as
    they do for two classes, and the steps are damped to allow for them.
    """
    log_shares = (weights @ units).log_softmax(1)

    def sums(shares: Tensor, classes: Tensor, units: Tensor, rows: Tensor) -> list[Tensor]:
        variances = (shares * (1 - shares) * rows[:, None]).float()
        single = units.float()
        distinct = variances.unbind(1)[: 1 if len(weights[0]) == 2 else None]
        blocks = torch.stack([(single * v[:, None]) @ single.mT for v in distinct], 1)
        return [((classes - shares) * rows[:, None]) @ units.mT, blocks.double()]

    def derivatives() -> tuple[Tensor, Tensor]:
        gradient, blocks = sum_over_rows(sums, log_shares.exp(), classes, units, row_weights)
        # Single precision is enough for a curvature, once its diagonal allows for the rounding.
        blocks.diagonal(0, -2, -1).mul_(1 + 1e-5)
        damping = max(1.5, len(weights[0]) / (len(weights[0]) - 1))
        return gradient, damping * blocks.expand(-1, len(weights[0]), -1, -1)

    return Evaluation(((log_shares * classes).sum(1) * row_weights).sum(-1), derivatives)


def fit_categorical(stack: Stack) -> Iterator[tuple[int, Fit]]:
    """Each member's place, with its fit by lines, by curves, and by any products that it needs."""
    size, members = (
        n_logits(stack.effects[0]),
        torch.arange(len(stack.effects), device=stack.device),
    )
    levels = torch.stack([effect.levels for effect in stack.effects]).clamp(max=size - 1)
    classes = (levels[:, None] == torch.arange(size, device=stack.device)[:, None]).double()
    baseline = classes.new_tensor(np.array([_log_shares(effect, size) for effect in stack.effects]))
    fit = partial(_fit, stack, classes, baseline)
    lines, curves = stack.basis.limited(0, MEASURED), stack.basis.limited(_N_COSINES)
    no_pairs = levels.new_empty(len(levels), 0, 2)
    fits, logits = fit("linear", lines, members, no_pairs, baseline[..., None].expand_as(classes))
    yield from fits
    # Two classes and binary parents leave too few weights to tune a prior on.
    if size > 2 or any(block.width > 1 for block in curves.blocks):
        fits, logits = fit("additive", curves, members, no_pairs, logits)
        yield from fits
    residuals = (classes - logits.softmax(1))[:, : min(size - 1, _N_CLASSES_ASKED)]
    for asking, pairs in asked_pairs(stack, members, residuals):
        pairs = pairs[:, :_MAX_PAIRS]
        with_products = curves._replace(n_pairs=pairs.shape[1])
        yield from fit("additive", with_products, asking, pairs, logits[asking])[0]


def _fit(
    stack: Stack,
    classes: Tensor,
    baseline: Tensor,
    family: str,
    basis: Basis,
    members: Tensor,
    pairs: Tensor,
    start: Tensor,
) -> tuple[list[tuple[int, Fit]], Tensor]:
    """The fits of some members and their logits (m, c, n), from those of a simpler fit.

    Only lines have a fixed prior.
    """
    classes, baseline, row_weights = classes[members], baseline[members], stack.row_weights[members]
    units, size = basis.units(stack.causes[members]), classes.shape[1]
    if basis.n_pairs:
        units = torch.cat([units, basis.products(stack.causes[members], pairs)], 1)
    targets = (start - start.mean(1, keepdim=True)) * row_weights[:, None]
    gram = with_diagonal(weighted_gram(units, row_weights), units.new_tensor(_START_RIDGE))
    weights = torch.linalg.solve(gram, targets @ units.mT, left=False)
    likelihood = partial(logit_likelihood, classes, units, row_weights)
    profiles = basis.profiles(stack.device)[1:]
    strengths = profiles.new_full((len(members), len(profiles)), _LINEAR_VARIANCE)
    for remaining in reversed(range(1 if family == "linear" else _PRIOR_ROUNDS)):
        variances = strengths @ profiles
        variances[:, 0] = _CONSTANT_VARIANCE
        posterior = maximise(
            likelihood, weights, 1 / variances[:, None], 0, 2 if remaining else _STEPS
        )
        weights = posterior.weights
        if remaining:
            factor = torch.linalg.cholesky(posterior.hessian[..., 1:, 1:])
            each = update_strengths(strengths[:, None], profiles[:, 1:], factor, weights[..., 1:])
            strengths = each.mean(1)
    # Adding one function to every logit changes nothing, so one class's worth is not spent.
    constant = (posterior.hessian[..., 0, 0] * _CONSTANT_VARIANCE).log() / 2
    complexity = (posterior.complexity - constant).sum(1) * (size - 1) / size
    complexity += CURVE_COST * (len(basis.blocks) * (family == "additive") + (basis.n_pairs > 0))
    log_shares = (weights @ units).log_softmax(1)
    gains, shares = ((log_shares - baseline[..., None]) * classes).sum(1), log_shares.exp()
    evidence = ((gains * row_weights).sum(-1) - complexity).tolist()
    fits = []
    for j, member in enumerate(members.tolist()):
        no_flow, noise = weights.new_empty(0), _latent_noise(stack.effects[member], shares[j])
        own = Parameters(family, MEASURED, basis, pairs[j], no_flow, weights[j], basis, None, None)
        fits.append((member, Fit(own, noise, gains[j], float(complexity[j]), evidence[j])))
    return fits, log_shares


def _log_shares(effect: Column, size: int) -> np.ndarray:
    assert isinstance(effect.coding, ClassCoding)
    return np.log(np.bincount(effect.coding.classes.clip(max=size - 1), effect.coding.shares))


def _latent_noise(effect: Column, shares: Tensor) -> Tensor:
    """Randomised quantile residuals (Dunn and Smyth 1996), which are normal if the model fits."""
    levels = effect.levels.clamp(max=len(shares) - 1)[None]
    own, through = (s.gather(0, levels)[0] for s in (shares, running_sums(shares, 0)))
    # A row's place among its ties is uniform, also within classes that share a logit.
    below, above = effect.shares
    place = (torch.special.ndtr(effect.effects[NORMAL_SCORES]) - below) / (above - below)
    return torch.special.ndtri((through - own * (1 - place)).clamp(1e-12, 1 - 1e-12))
