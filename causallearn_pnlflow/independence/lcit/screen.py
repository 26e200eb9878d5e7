"""A rough test of many x against one y, which spares most of them a latent of their own.

Each x gets a plain latent, with no flow or spread, from one regression that all of them share. The
level rests on y's latent, whose functions have mean zero given z. At gaps, x's functions are set to
zero. If those gaps depend on y, its functions lose that mean on the rows that are left, and a small
p-value proves nothing.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from scipy.special import chdtrc
from torch import Tensor

from ...inputs.dependence import Dependence
from ...inputs.table import Floats
from ...numerics.cosines import cosines
from ..inflation import inflation
from .classes import grouped
from .columns import LcitColumn, spreads
from .dictionary import score_angles
from .latents import Latent, n_functions, ordered_functions, uncorrelated
from .regression import Conditioning
from .smoother import Smoother
from .statistic import CURVED, SIGN_FLIPS, kinds_of_pairs, row_weights

_MAX_CELLS = 2**16
# Each round of filling the gaps with the fit shrinks its error by their share of the rows.
_FILLING_ROUNDS = 2


def can_be_screened(column: LcitColumn) -> bool:
    """Not where classes share a group, or are so alike in size that the rows must order them."""
    if not column.nominal:
        return True
    classes = column.levels[column.levels >= 0]
    return len(classes.bincount().unique()) == column.n_levels == int(grouped(classes).max()) + 1


def screened_p_values(
    xs: Sequence[LcitColumn], y: Latent, parts: Iterable[Conditioning], dependence: Dependence
) -> Floats:
    """For columns that `can_be_screened`. y's latent holds the rows of each part in turn."""
    shapes = [x.n_levels if x.nominal else 0 for x in xs]
    alike = {shape: np.flatnonzero(np.equal(shapes, shape)) for shape in shapes}
    sums: dict[int, list[dict[float, Floats]]] = {shape: [] for shape in alike}
    start = 0
    for part in parts:
        rows, size = slice(start, start + len(part.rows)), max(1, _MAX_CELLS // len(part.rows))
        start = rows.stop
        own = Latent(y.functions[:, rows], y.leverage[rows], y.fitted_rank[rows], None, y.classes)
        among = dependence.on(part.rows.cpu().numpy())
        for shape, places in alike.items():
            batches = (places[at : at + size] for at in range(0, len(places), size))
            found = [_sums([xs[j] for j in batch], own, part, among) for batch in batches]
            sums[shape].append({k: np.concatenate([f[k] for f in found], 1) for k in found[0]})
    p_values = np.empty(len(xs))
    for shape, by_part in sums.items():
        p_values[alike[shape]] = _combined(
            {k: np.sum([f[k] for f in by_part], 0) for k in by_part[0]}
        )
    return p_values


def _combined(sums: dict[float, Floats]) -> Floats:
    """Weighted Sidak over the kinds, each of which is tested by its squared standardised sums."""
    waits, total = [], 0
    for share, (totals, variances) in sums.items():
        freedom = (variances > 1e-20).sum(1)
        p_values = chdtrc(freedom.clip(min=1), (totals**2 / variances.clip(min=1e-20)).sum(1))
        waits.append(-np.log1p(-p_values.clip(max=1 - 1e-12)) / share)
        total += share * (freedom > 0)
    return -np.expm1(-np.min(waits, 0) * np.where(total > 0, total, 1))


def _sums(
    xs: Sequence[LcitColumn], y: Latent, conditioning: Conditioning, dependence: Dependence
) -> dict[float, Floats]:
    """By each kind's share of the level, its sums and their variances: (2, xs, products)."""
    smoother, b = conditioning.plain_smoother, y.functions
    a, fitted = _plain_functions(xs, conditioning.rows, smoother)
    weights, overfit = row_weights(smoother.leverage, y.leverage)
    pairs = _products(a.mul_(weights), b)
    inflated = inflation(dependence, a.flatten(0, 1), b).cpu().numpy()
    factors = overfit * inflated.reshape(pairs[1].shape)
    pairs[1] *= factors
    roles = (a.shape[1], xs[0].nominal), (len(b), y.classes is not None)
    sums = {share: pairs[..., of_x, of_y] for share, of_x, of_y in kinds_of_pairs(*roles)}
    if conditioning.given and fitted is not None and y.classes is None:
        given = torch.stack([column.scores for column in conditioning.given])
        of_x = cosines(score_angles(fitted / spreads(fitted).clamp(min=1e-12)), 3)
        locations = torch.cat([cosines(math.pi * y.fitted_rank, 3).expand_as(of_x), of_x], 1)
        for share, of_z in ((CURVED, locations), (SIGN_FLIPS, given)):
            # Squared sums add up to a chi-square only if the functions in them are uncorrelated.
            of_z = uncorrelated(of_z - of_z.mean(-1, keepdim=True))
            sums[share] = _products(a[:, :1] * of_z, b[:1])[..., 0]
            sums[share][1] *= factors[:, 0, :1]
    return sums


def _plain_functions(
    xs: Sequence[LcitColumn], rows: Tensor, smoother: Smoother
) -> tuple[Tensor, Tensor | None]:
    """Centred functions (xs, functions, n), and the fits (xs, n) of ordered columns."""
    levels = torch.stack([x.levels for x in xs]).index_select(1, rows)
    seen = (levels >= 0)[:, None] if levels.min() < 0 else None
    if xs[0].nominal:
        marks = levels[:, None] == torch.arange(1, xs[0].n_levels, device=rows.device)[:, None]
        return uncorrelated(_residuals(marks.to(xs[0].scores), seen, smoother)), None
    scores = torch.stack([x.scores.index_select(0, rows) for x in xs])
    residuals = _residuals(scores[:, None], seen, smoother)[:, 0]
    continuous = scores.new_tensor([x.continuous for x in xs])[:, None] > 0
    standard = residuals / spreads(residuals).clamp(min=1e-12)
    functions = ordered_functions(torch.where(continuous, standard, scores).clamp_(-4, 4))
    functions = uncorrelated(_residuals(functions, seen, smoother))
    for own, x in zip(functions, xs, strict=True):
        own[n_functions(x) :] = 0
    return functions, scores - residuals


def _residuals(values: Tensor, seen: Tensor | None, smoother: Smoother) -> Tensor:
    """Of values (xs, functions, n), and zero where they are not `seen`."""
    if seen is None:
        values = values - values.mean(-1, keepdim=True)
        return values.sub_(smoother.smooth(values))
    totals = (values * seen).sum(-1, keepdim=True)
    values = (values - totals / seen.sum(-1, keepdim=True).clamp(min=1)) * seen
    fitted = smoother.smooth(values)
    for _ in range(_FILLING_ROUNDS):
        fitted = smoother.smooth(torch.where(seen, values, fitted))
    return (values - fitted) * seen


def _products(a: Tensor, b: Tensor) -> Floats:
    """Sums for functions (m, i, n) and (k, n), and the larger of two variances: (2, m, i, k)."""
    of_a, of_b = a.square(), b.square()
    variances = torch.maximum(of_a @ of_b.T, of_a.sum(-1, keepdim=True) * of_b.mean(-1))
    return torch.stack([a @ b.T, variances]).cpu().numpy()
