"""Find structure in a residual that the dictionary lacks: labels, ridges, surfaces, links."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations, permutations

import torch
from scipy.special import chdtrc, chdtri
from torch import Tensor

from ...numerics.cosines import cosines
from ...numerics.passes import sum_over_rows
from ...numerics.sums import group_sums
from .classes import MAX_CLASSES, agreement, indicators
from .columns import LcitColumn, spreads
from .dictionary import Units, alike, curve, join, score_angles, surface
from .ties import mid_ranks

_LEVEL = 0.003
_RIDGE_UNITS = 8
_RIDGE_STEPS = 5
_SURFACE_FACTORS = 7
_MAX_TRIPLE_COLUMNS = 6
_MAX_LABELS = 1000
_LABEL_LEVEL = 0.05


def missing_units(given: Sequence[LcitColumn], residual: Tensor, fitted: Tensor) -> list[Units]:
    """Blocks of units with which the residual is clearly correlated, at most one of each kind."""
    spread = float(residual.std())
    if spread == 0:
        return []
    residual, fitted = (residual / spread).clamp(-3, 3), fitted / spread
    residual = (residual - residual.mean()) / residual.std()
    found = [_labels(column, residual) for column in given if not column.nominal]
    if len(given) > 1:
        coordinates = torch.stack([column.compressed for column in given])
        found += [_ridge(coordinates, residual, fitted), *_surfaces(given, residual)]
        found.append(_by_class(given, residual))
    return [block for block in found if block is not None]


def _stands_out(explained: Tensor, freedom: int, tries: int) -> bool:
    return float(explained) > chdtri(freedom, _LEVEL / tries)


def _least_squares(
    inputs: Tensor, target: Tensor, units_of: Callable[[Tensor], Tensor] = lambda rows: rows
) -> tuple[Tensor, Tensor]:
    """Weights (..., p) and explained sum of squares (...), for the inputs' units (..., p, n)."""

    def sums(rows: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        units = units_of(rows)
        return units.sum(-1, keepdim=True), units @ units.mT, units @ values

    totals, gram, moments = sum_over_rows(sums, inputs, target - target.mean())
    gram -= totals * totals.mT / len(target)
    gram.diagonal(0, -2, -1).add_(1e-3)
    weights = torch.linalg.solve(gram, moments)
    return weights, (weights * moments).sum(-1)


def link_units(fitted: Tensor) -> Units:
    """Functions of the fit itself, and a free unit for each of its most extreme rows.

    With little noise, what the flow leaves of a distortion stands out, above all in the tails,
    where ranks are far apart. Rows with equal fits share their units, which must depend on z alone.
    """
    n_rows = len(fitted)
    scores = torch.special.ndtri(mid_ranks(fitted))
    per_group = max(1, min(8, n_rows // 100))
    ordered = scores.sort().values
    extremes = torch.cat([ordered[: 2 * per_group], ordered[-2 * per_group :]])
    spikes = (scores == extremes[:, None]).to(fitted)
    spikes *= 10 / spikes.sum(-1, keepdim=True).sqrt()
    groups = fitted.new_ones(4).diag().repeat_interleave(per_group, 1)
    return join([curve(scores, score_angles(scores), min(32, n_rows // 12)), Units(spikes, groups)])


def class_link_units(fitted: Tensor, classes: Tensor) -> Units:
    """Joint functions of the fit's mean in each class, and of the rest of the fit.

    A class near a floor or a ceiling responds less to the other columns. Its mean is flattened
    too, so no function of the whole fit can tell that.
    """
    counts = classes.bincount()
    between = (group_sums(fitted, classes, len(counts)) / counts)[classes]
    parts = torch.stack([between - between.mean(), fitted - between])
    parts = parts / spreads(parts).clamp(min=1e-6)
    return surface(parts, score_angles(parts), _SURFACE_FACTORS)


def _labels(column: LcitColumn, residual: Tensor) -> Units | None:
    """A unit for each value of a column that acts as a label, such as a site's number."""
    if not column.may_be_label or column.n_levels > min(_MAX_LABELS, len(residual) / 2):
        return None
    if _chance_of_agreement(column.levels, residual) > _LABEL_LEVEL:
        return None
    return alike(indicators(column.levels).to(residual))


def _chance_of_agreement(labels: Tensor, values: Tensor) -> float:
    alikeness, variances = agreement(labels, values[None])
    excess = alikeness.sum() / variances.mean().clamp(min=1e-12).sqrt()
    return float(chdtrc(len(variances), max(0.0, len(variances) + float(excess))))


def _by_class(given: Sequence[LcitColumn], residual: Tensor) -> Units | None:
    """The clearest effect that differs between classes: another column's slope, or its classes."""
    candidates = []
    for first, second in permutations(given, 2):
        if first.nominal and second.nominal:
            cells = (first.levels * second.n_levels + second.levels).unique(return_inverse=True)[1]
            if cells.max() < 2 * MAX_CLASSES:
                candidates.append((cells, torch.ones_like(residual)))
        elif first.nominal:
            candidates.append((first.levels, second.linear))
    chances = [_chance_of_agreement(labels, residual * factor) for labels, factor in candidates]
    if not chances or min(chances) > _LEVEL / len(chances):
        return None
    labels, factor = candidates[chances.index(min(chances))]
    return alike(indicators(labels) * factor)


def _ridge(coordinates: Tensor, residual: Tensor, fitted: Tensor) -> Units | None:
    """A function of one linear combination of the columns, aimed by Gauss-Newton steps."""
    # A ridge shows as the fit's slope, or as the main curvature of the fit or of the residual.
    surfaces = torch.stack([fitted - fitted.mean(), residual])[:, None]
    curvatures = torch.linalg.eigh((coordinates * surfaces) @ coordinates.T).eigenvectors
    slope = _least_squares(coordinates, fitted)[0]
    starts = torch.cat([slope[None], curvatures[..., 0], curvatures[..., -1]])
    indices = starts @ coordinates
    indices = indices / spreads(indices).clamp(min=1e-12)
    explained = _least_squares(
        indices, residual, lambda rows: cosines(score_angles(rows), _RIDGE_UNITS)
    )[1]
    if not _stands_out(explained.max(), _RIDGE_UNITS + len(coordinates), 1):
        return None
    index = indices[explained.argmax()]
    # The additive fit took part of the ridge, which is put back so that it can be aimed whole.
    target = residual + fitted
    frequencies = torch.arange(1, _RIDGE_UNITS + 1, device=index.device).to(index)
    for _ in range(_RIDGE_STEPS):
        angles = score_angles(index)
        units = cosines(angles, _RIDGE_UNITS)
        weights = _least_squares(units, target)[0]
        rate = math.sqrt(math.pi / 2) / 1.6 * (-((index / 1.6) ** 2) / 2).exp()
        derivative = -(weights * frequencies) @ (frequencies[:, None] * angles).sin() * rate
        turn = _least_squares(torch.cat([units, derivative * coordinates]), target)[0]
        index = index + turn[_RIDGE_UNITS:] @ coordinates
        index = index / index.std()
    ridge = curve(index, score_angles(index), 14)
    # Small errors of aim are linear in these units.
    steering = derivative * coordinates / derivative.std().clamp(min=1e-12)
    profiles = torch.block_diag(ridge.profiles, torch.full_like(steering[None, :, 0], 0.1))
    return Units(torch.cat([ridge.values, steering]), profiles)


def _surface_of(columns: Sequence[LcitColumn], count: int) -> Units:
    return surface(
        torch.stack([c.linear for c in columns]), torch.stack([c.angles for c in columns]), count
    )


def _surfaces(given: Sequence[LcitColumn], residual: Tensor) -> list[Units]:
    """Joint functions of the pairs of columns, and of the triple, that explain the most."""
    waves = cosines(torch.stack([column.angles for column in given]), 3)
    waves -= waves.mean(-1, keepdim=True)
    waves /= spreads(waves).clamp(min=1e-6)
    flat, k = waves.flatten(0, 1), len(given)
    weighted = flat * residual
    moments = (weighted @ flat.T).square()
    chance = (weighted.square_() @ flat.square().T).clamp(min=1e-12)
    explained = (moments / chance).view(k, 3, k, 3).sum((1, 3)).triu(1).flatten()
    count = _SURFACE_FACTORS if len(residual) >= 300 else 5
    blocks = [
        _surface_of([given[place // k], given[place % k]], count)
        for place in explained.topk(2).indices.tolist()
        if _stands_out(explained[place], 9, math.comb(k, 2))
    ]
    if 3 <= k <= _MAX_TRIPLE_COLUMNS:
        triples = list(combinations(range(k), 3))
        products = waves[:, 0][torch.tensor(triples, device=waves.device)].prod(1) * residual
        explained = products.sum(-1).square() / products.square().sum(-1).clamp(min=1e-12)
        if _stands_out(explained.max(), 1, len(triples)):
            blocks.append(_surface_of([given[j] for j in triples[int(explained.argmax())]], 3))
    return blocks
