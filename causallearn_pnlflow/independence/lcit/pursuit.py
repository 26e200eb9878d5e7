"""Find structure in a residual that the dictionary lacks: detail, labels, ridges, surfaces."""

import math
from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np
import torch
from scipy.special import chdtrc, chdtri, ndtr
from torch import Tensor

from ...inputs.table import Floats
from ...numerics.cosines import cosines
from ...numerics.sums import group_sums
from .classes import MAX_CLASSES, agreement, indicators
from .columns import GivenColumn, spreads
from .dictionary import Units, alike, curve_of_scores, join, score_angles, surface, views
from .ties import mid_ranks

_LEVEL = 0.003
_RIDGE_UNITS = 8
_RIDGE_STEPS = 5
_SURFACE_FACTORS = 7
_MAX_TRIPLE_COLUMNS = 6
_MAX_LABELS = 1000
_LABEL_LEVEL = 0.05
# The fit has used up some of the bins' freedom, so far fewer than this share are false alarms.
_DETAIL_LEVEL = 0.05
_DETAIL_BINS = 64
# Candidate ridges are judged on a grid of standardised values, whose cost does not grow with rows.
_GRID_STEP, _GRID_REACH = 0.125, 32
_GRID_ANGLES = math.pi * ndtr(_GRID_STEP * np.arange(-_GRID_REACH, _GRID_REACH + 1) / 1.6)
_GRID_UNITS = np.cos(np.outer(np.arange(_RIDGE_UNITS + 1), _GRID_ANGLES))


class Pursuit:
    """Holds the views of the given columns that every residual is compared with."""

    def __init__(self, given: Sequence[GivenColumn]) -> None:
        self._given, angles = given, torch.stack([column.angles for column in given])
        self._bins = (angles * (_DETAIL_BINS / math.pi)).long().clamp_(max=_DETAIL_BINS - 1)
        if len(given) > 1:
            self._coordinates = torch.stack([column.compressed for column in given])
            self._coordinates -= self._coordinates.mean(-1, keepdim=True)
            self._scatter = (self._coordinates @ self._coordinates.T).cpu().numpy()
            self._waves = cosines(angles, 3).flatten(0, 1)
            self._waves -= self._waves.mean(-1, keepdim=True)

    def lacks_detail(self, residual: Tensor) -> bool:
        """Whether the residual's mean differs between narrow bins of a column."""
        # Each bin is judged by its own rows' spread, so outliers cannot pass for detail.
        powers = torch.stack([residual, residual.square()])[:, None].expand(2, *self._bins.shape)
        totals, squares = group_sums(powers, self._bins, _DETAIL_BINS).cpu().numpy()
        explained = (totals**2 / (squares + 1e-12)).sum(1)
        chances = chdtrc((squares > 0).sum(1), explained)
        return bool(chances.min() < _DETAIL_LEVEL / len(chances))

    def missing_units(self, residual: Tensor, fitted: Tensor) -> list[Units]:
        """Blocks of units that the residual clearly follows, at most one of each kind."""
        if (spread := float(residual.std())) == 0:
            return []
        residual, fitted = (residual / spread).clamp_(-3, 3), (fitted - fitted.mean()).div_(spread)
        residual.sub_(residual.mean()).div_(max(float(residual.std()), 1e-12))
        found = [_labels(column, residual) for column in self._given if not column.nominal]
        if len(self._given) > 1:
            found += [self._ridge(residual, fitted), *self._surfaces(residual)]
            found.append(_by_class(self._given, residual))
        return [block for block in found if block is not None]

    def _ridge(self, residual: Tensor, fitted: Tensor) -> Units | None:
        """A function of one linear combination of the columns."""
        coordinates, k = self._coordinates, len(self._given)
        # A ridge shows as the fit's slope, or as the main curvature of the fit or of the residual.
        bends = torch.stack([(coordinates * own) @ coordinates.T for own in (fitted, residual)])
        curvatures = np.linalg.eigh(bends.cpu().numpy()).eigenvectors
        moments = (coordinates @ fitted).cpu().numpy()
        slope = np.linalg.solve(self._scatter + 1e-3 * np.eye(k), moments)
        starts = np.concatenate([slope[None], curvatures[..., 0], curvatures[..., -1]])
        variances = (starts @ self._scatter * starts).sum(1, keepdims=True) / (len(residual) - 1)
        indices = coordinates.new_tensor(starts / np.sqrt(variances.clip(min=1e-24))) @ coordinates
        explained = _explained_by_curves(indices, residual)
        if not _stands_out(explained.max(), _RIDGE_UNITS + k, 1):
            return None
        # The additive fit took part of the ridge, which is put back so that it can be aimed whole.
        return _aimed_ridge(indices[explained.argmax()], coordinates, residual + fitted)

    def _surfaces(self, residual: Tensor) -> list[Units]:
        """Joint functions of the pairs of columns, and of the triple, that explain the most."""
        given, waves, k = self._given, self._waves, len(self._given)
        pairs = list(combinations(range(k), 2))
        squares = _squared_scores(waves * residual, waves).reshape(k, 3, k, 3).sum((1, 3))
        count = _SURFACE_FACTORS if len(residual) >= 300 else 5
        blocks = [
            surface(*views([given[j] for j in pair]), count)
            for pair in sorted(pairs, key=squares.__getitem__, reverse=True)[:2]
            if _stands_out(squares[pair], 9, len(pairs))
        ]
        if 3 <= k <= _MAX_TRIPLE_COLUMNS:
            triples, slowest = list(combinations(range(k), 3)), waves[::3].unbind()
            products = torch.stack([slowest[a] * slowest[b] * slowest[c] for a, b, c in triples])
            explained = _squared_scores(products, residual[None])
            if _stands_out(explained.max(), 1, len(triples)):
                blocks.append(surface(*views([given[j] for j in triples[explained.argmax()]]), 3))
        return blocks


def _stands_out(explained: float, freedom: int, tries: int) -> bool:
    return bool(explained > chdtri(freedom, _LEVEL / tries))


def _squared_scores(a: Tensor, b: Tensor) -> Floats:
    """The squared sums of products of functions (m, n) and (k, n), over their variances."""
    sums, variances = (own.cpu().numpy() for own in (a @ b.T, a.square() @ b.square().T))
    return sums**2 / variances.clip(min=1e-12)


def _explained_by_curves(indices: Tensor, residual: Tensor) -> Floats:
    """The sum of squares that cosines of each standardised index (m, n) explain."""
    points = (indices / _GRID_STEP).add_(_GRID_REACH + 0.5).clamp_(0, 2 * _GRID_REACH).long()
    counts = (
        torch.stack([own.bincount(minlength=len(_GRID_ANGLES)) for own in points]).cpu().numpy()
    )
    totals = group_sums(residual.expand_as(points), points, len(_GRID_ANGLES)).cpu().numpy()
    grams = _GRID_UNITS * counts[:, None] @ _GRID_UNITS.T + 1e-3 * np.eye(len(_GRID_UNITS))
    moments = _GRID_UNITS @ totals[..., None]
    return (np.linalg.solve(grams, moments) * moments).sum((1, 2))


def _least_squares(units: Tensor, target: Tensor) -> Tensor:
    """The weights of units (p, n), beside a constant."""
    centred = units - units.mean(-1, keepdim=True)
    gram = centred @ centred.T
    gram.diagonal().add_(1e-3)
    return torch.linalg.solve(gram, centred @ target)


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
    return join([curve_of_scores(scores, min(32, n_rows // 12)), Units(spikes, groups)])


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


def _labels(column: GivenColumn, residual: Tensor) -> Units | None:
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


def _by_class(given: Sequence[GivenColumn], residual: Tensor) -> Units | None:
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


def _aimed_ridge(index: Tensor, coordinates: Tensor, target: Tensor) -> Units:
    """A curve in a linear combination of the coordinates, which Gauss-Newton steps turn."""
    frequencies = torch.arange(1, _RIDGE_UNITS + 1, device=index.device).to(index)
    for _ in range(_RIDGE_STEPS):
        angles = score_angles(index)
        units = cosines(angles, _RIDGE_UNITS)
        weights = _least_squares(units, target)
        rate = math.sqrt(math.pi / 2) / 1.6 * (-((index / 1.6) ** 2) / 2).exp()
        derivative = -(weights * frequencies) @ (frequencies[:, None] * angles).sin() * rate
        turn = _least_squares(torch.cat([units, derivative * coordinates]), target)
        index = index + turn[_RIDGE_UNITS:] @ coordinates
        index = index / index.std()
    ridge = curve_of_scores(index, 14)
    # Small errors of aim are linear in these units.
    steering = derivative * coordinates / derivative.std().clamp(min=1e-12)
    profiles = torch.block_diag(ridge.profiles, torch.full_like(steering[None, :, 0], 0.1))
    return Units(torch.cat([ridge.values, steering]), profiles)
