"""Rivals to a shared mechanism, fitted within each environment.

There are two. The *adapted* rival starts from the shared fit's noise. Within each environment it
regresses that noise on the shared prediction h and on the parents, and gives the residuals their
own spread and distribution. That covers a changed level, gain, slope or shape. The *cut* rival
ignores the parents, and fits the column's distribution within each environment.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..numerics.mixture import normal_log_density
from ..numerics.noise_law import Placement, floored, histogram_bins
from ..numerics.sums import group_sums, running_sums
from .columns import Column
from .parameters import Fit
from .scales import MEASURED, NORMAL_SCORES

# A tied value fixes only an interval for its noise, and the noise is drawn at random within that.
# Such draws have no exact density, so a rival may not earn much by shrinking their spread.
_LEAST_DRAWN_SPREAD = 0.5
_LEAST_SPREAD = 1e-3


class Groups(NamedTuple):
    """The rows' environments and weights."""

    codes: Tensor  # (n,)
    n_groups: int
    weights: Tensor  # (n,)

    def sums(self, values: Tensor) -> Tensor:
        """Weighted, within each environment: (n,) -> (n_groups,)."""
        return group_sums(values * self.weights, self.codes, self.n_groups)

    @property
    def sizes(self) -> Tensor:
        """Each environment's total weight, raised to at least 1 to avoid division by zero."""
        return group_sums(self.weights, self.codes, self.n_groups).clamp(min=1)


class Rival(NamedTuple):
    """A model of each environment on its own."""

    gains: Tensor  # (n,), log likelihood over the column's baseline
    noise: Tensor  # (n,)
    complexity: Tensor  # (environments,), beyond that of a level and a spread


def best_rival(rivals: Sequence[Rival], groups: Groups) -> tuple[Rival, Tensor]:
    """In each environment the rival with the most evidence, and its place among them."""
    best = torch.stack([groups.sums(r.gains) - r.complexity for r in rivals]).nan_to_num(-1e300)
    by_group = best.argmax(0)
    places = by_group[groups.codes], by_group[groups.codes], by_group
    fields = map(torch.stack, zip(*rivals, strict=True))
    chosen = (field.gather(0, place[None])[0] for field, place in zip(fields, places, strict=True))
    return Rival(*chosen), by_group


def cut(column: Column, groups: Groups) -> Rival:
    """The column's own law in each environment, on whichever scale suits it there."""
    rivals = []
    for scale in column.scales:
        centred = column.effects[scale]
        centred = centred - (groups.sums(centred) / groups.sizes)[groups.codes]
        rivals += _laws(centred, column.offsets[scale], groups, [], 0, drawn=False)
    if column.kind.tied:
        log_shares, n_used = _frequencies(column.levels, column.n_levels, groups)
        gains = log_shares - (column.shares[1] - column.shares[0]).log()
        rivals.append(Rival(gains, rivals[0].noise, (n_used - 1) * groups.sizes.log() / 2))
    return best_rival(rivals, groups)[0]


def adapted(
    fit: Fit, effect: Column, parents: Sequence[Column], n_taught: Tensor, groups: Groups
) -> Rival:
    """A fit to `n_taught` rows, adapted to each environment. `parents` are in its blocks' order."""
    parameters, noise = fit.parameters, fit.noise
    trends, laws = [torch.ones_like(noise)], []
    numeric = parameters.log_density is not None and not parameters.occurrence
    drawn = not numeric or (effect.kind.tied and parameters.scale == NORMAL_SCORES)
    log_density = normal_log_density(noise)
    if numeric:
        assert parameters.log_density is not None
        table = floored(parameters.log_density, n_taught)[None]
        laws = [lambda values: Placement.of(values[None]).read(table)[0]]
        log_density = laws[0](noise)
    if drawn:
        # The shared fit puts a floor under a tied row's log likelihood. The rival needs the same
        # floor, or it would be credited with more on an outlier than the shared fit had lost.
        log_density = log_density.clamp(min=-n_taught.log())
    lines = [parent.causes[MEASURED] for parent in parents if parent.kind.name != "nominal"]
    if numeric and parents:
        h, log_spread = parameters.h_and_log_spread(torch.stack([p.causes for p in parents])[None])
        h = (h - h.mean()) / h.std().clamp(min=1e-12)
        trends = [term * (-log_spread).exp() for term in (trends[0], h, h.square(), *lines)]
    else:
        trends += lines
    residual, n_slopes = _less_trend(noise, torch.stack(trends, 1), groups)
    rivals = _laws(residual, fit.gains - log_density, groups, laws, n_slopes, drawn)
    return best_rival(rivals, groups)[0]


def _complexity(sizes: Tensor, n_slopes: Tensor | int, n_bins: Tensor | int = 0) -> Tensor:
    """The nats that slopes and a histogram's bins cost, beyond a level and a spread.

    A handful of rows can be fitted almost exactly by chance. The last term is the small-sample
    correction of Akaike's criterion, which grows as the parameters use up the rows.
    """
    k = 2 + n_slopes + n_bins
    return n_slopes * (sizes.log() / 2 + 1) + n_bins + k * (k + 1) / (sizes - k - 1).clamp(min=1)


def _less_trend(noise: Tensor, trends: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
    """The residuals of a regression in each environment, and how many slopes each one has.

    An environment uses the first of the trends (n, p), the first two or all, whichever has the
    most evidence. The first is its level.
    """
    p, sizes = trends.shape[1], groups.sizes[:, None]
    rows = torch.column_stack([trends, noise]) * groups.weights.sqrt()[:, None]
    parts = rows[groups.codes.argsort()].split(
        groups.codes.bincount(None, groups.n_groups).tolist()
    )
    gram = torch.stack([part.T @ part for part in parts])
    gram.diagonal(0, -2, -1).mul_(1 + 1e-8).add_(1e-6)
    factor = torch.linalg.cholesky_ex(gram).L
    # The factor's last row holds what each trend explains beyond the earlier ones.
    explained = factor[:, p, :p]
    left = (gram[:, p, p, None] - running_sums(explained.square(), 1)).clamp(min=1e-12)
    extra = torch.arange(p, device=noise.device)
    prices = _complexity(sizes, extra)
    costs = torch.where((extra < 2) | (extra == p - 1), sizes * left.log() / 2 + prices, torch.inf)
    chosen = costs.argmin(1, keepdim=True)
    used = (explained * (extra <= chosen))[..., None]
    weights = torch.linalg.solve_triangular(factor[:, :p, :p].mT, used, upper=True)[..., 0]
    return noise - (weights[groups.codes] * trends).sum(1), chosen[:, 0]


def _laws(
    centred: Tensor,
    offsets: Tensor,
    groups: Groups,
    shared: Sequence[Callable[[Tensor], Tensor]],
    n_slopes: Tensor | int,
    drawn: bool,
) -> list[Rival]:
    """Rival distributions of residuals, scaled by their spread in each environment.

    They are the Gaussian, each `shared` log density, and a histogram unless the residuals were
    `drawn` within ties. `offsets` turn a residual's log density into the row's gain.
    """
    spread = (groups.sums(centred.square()) / groups.sizes).sqrt()
    spread = spread.clamp(min=_LEAST_DRAWN_SPREAD if drawn else _LEAST_SPREAD)
    noise, offsets = centred / spread[groups.codes], offsets - spread.log()[groups.codes]
    plain = _complexity(groups.sizes, n_slopes)
    rivals = [Rival(law(noise) + offsets, noise, plain) for law in (normal_log_density, *shared)]
    if drawn:
        return rivals
    bins, widths = histogram_bins(noise)
    log_shares, n_used = _frequencies(bins, len(widths), groups)
    gains = log_shares - widths.log()[bins] + offsets
    return [*rivals, Rival(gains, noise, _complexity(groups.sizes, n_slopes, n_used))]


def _frequencies(levels: Tensor, n_levels: int, groups: Groups) -> tuple[Tensor, Tensor]:
    """The log share of each row's level in its environment, and how many levels each one has."""
    cells = groups.codes * n_levels + levels
    counts = group_sums(groups.weights, cells, groups.n_groups * n_levels).view(groups.n_groups, -1)
    log_shares = (counts.clamp(min=0.5) / groups.sizes[:, None]).log()
    return log_shares.flatten()[cells], (counts > 0).sum(1).to(log_shares)
