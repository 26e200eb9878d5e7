"""Choose each member's family of models by evidence.

Every family gets a Gaussian fit and a noise law. The joint fit costs more than both, so it is kept
for the families that could still win.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from ..numerics.gaussian import GaussianFit, Grams, Jacobian, fit_gaussian, weigh
from ..numerics.noise_law import NoiseLaw, Placement, fit_noise_law
from ..numerics.passes import gram, map_over_rows, sum_over_rows
from .cdf_flow import representative_rows
from .hidden_layer import hidden_layer
from .joint_fit import fit_jointly
from .models import Family, ModelFit

_PRIOR_ROUNDS = 3
# How far behind the leader a family may be and go on: in nats, plus nats per row.
_MARGIN, _MARGIN_PER_ROW = 6.0, 0.004
_MAX_STACKED_ROWS = 2**14


class _Heat(NamedTuple):
    """First fits of families that share a stack, in which member j of family f is at f * m + j."""

    positions: list[int]
    jacobian: Jacobian
    start: GaussianFit
    law: NoiseLaw
    evidence: Tensor


def fit_best_family(families: Sequence[Family], parents: Tensor) -> list[tuple[int, ModelFit]]:
    """For each member, the position of its best family and that fit, with fields (n,)."""
    units, shapes = hidden_layer(parents)
    kinds = groupby(range(len(families)), lambda f: families[f].driver is None)
    (own,) = sum_over_rows(lambda rows: [gram(rows)], units)
    heats = [_first_fits(families, list(kind), units, own, shapes) for _, kind in kinds]
    leaders = torch.cat([heat.evidence for heat in heats]).view(len(families), -1).amax(0)
    cutoffs = leaders - _MARGIN - _MARGIN_PER_ROW * parents.shape[-1]
    finalists: list[list[tuple[int, ModelFit]]] = [[] for _ in parents]
    for heat in heats:
        kept = (heat.evidence >= cutoffs.repeat(len(heat.positions))).nonzero()[:, 0]
        for stack in (
            kept.split(max(1, _MAX_STACKED_ROWS // parents.shape[-1])) if len(kept) else ()
        ):
            for member, position, fit in _final_fits(families, heat, stack, units):
                finalists[member].append((position, fit))
    return [max(fits, key=lambda f: float(f[1].log_likelihood.sum())) for fits in finalists]


def _first_fits(
    families: Sequence[Family], positions: list[int], units: Tensor, own: Tensor, shapes: Tensor
) -> _Heat:
    entrants = [families[f] for f in positions]
    terms, jacobian = [family.terms for family in entrants], _jacobian(entrants)
    grams = Grams(own.repeat(len(terms), 1, 1), *sum_over_rows(_term_grams, units, *terms))
    start = fit_gaussian(grams, jacobian, shapes, _PRIOR_ROUNDS, interim_steps=2)
    flow_weights = start.flow_weights.split(len(units))
    (noise,) = map_over_rows(
        lambda *rows: [torch.cat(list(map(weigh, flow_weights, rows)))], *terms
    )
    unit_weights = start.unit_weights.unflatten(0, (len(terms), -1)).transpose(0, 1)
    noise -= (unit_weights @ units).transpose(0, 1).flatten(0, 1)
    placement = Placement.of(noise)
    law = fit_noise_law(placement, steps=3)
    by_row = torch.cat([family.offsets for family in entrants]) + placement.read(law.log_density)
    evidence = start.log_evidence + by_row.addcmul_(noise, noise, value=0.5).sum(-1)
    return _Heat(positions, jacobian, start, law, evidence - law.complexity)


def _term_grams(units: Tensor, *terms: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([units @ t.mT for t in terms]), torch.cat([t @ t.mT for t in terms])


def _jacobian(families: Sequence[Family]) -> Jacobian:
    """On a few representative rows, where one column sets the slopes."""
    drivers = [family.driver for family in families if family.driver is not None]
    if not drivers:
        slopes = torch.cat([family.slopes for family in families])
        return Jacobian(slopes, torch.ones_like(slopes[0, 0]))
    rows, counts = representative_rows(torch.cat(drivers))
    chosen = zip(families, rows.chunk(len(families)), strict=True)
    return Jacobian(torch.cat([f.slopes.take_along_dim(r[:, None], -1) for f, r in chosen]), counts)


def _final_fits(
    families: Sequence[Family], heat: _Heat, stack: Tensor, units: Tensor
) -> Iterator[tuple[int, int, ModelFit]]:
    """Yield the member, the family's position and the fit, for some places in the heat's stack."""
    entries = [
        (place % len(units), heat.positions[place // len(units)]) for place in stack.tolist()
    ]
    terms = _stacked([families[f].terms[j] for j, f in entries])
    joint = fit_jointly(
        terms,
        _stacked([units[j] for j, _ in entries]),
        Jacobian(heat.jacobian.slopes[stack], heat.jacobian.counts),
        GaussianFit(*(field[stack] for field in heat.start)),
        NoiseLaw(*(field[stack] for field in heat.law)),
    )
    flows = weigh(joint.flow_weights, terms)
    for (j, f), flowed, noise, log_density, weights, complexity in zip(
        entries, flows, *joint, strict=True
    ):
        family = families[f]
        slope = weights @ family.slopes[j]
        log_likelihood = log_density + slope.log() + family.offsets[j] - complexity / len(noise)
        precision = slope if family.scales_noise else 1
        median = flowed - noise + noise.median()
        yield j, f, ModelFit(noise, log_likelihood, flowed / precision, median / precision)


def _stacked(members: list[Tensor]) -> Tensor:
    """Members with many rows come one at a time, and are too large to copy."""
    return members[0][None] if len(members) == 1 else torch.stack(members)
