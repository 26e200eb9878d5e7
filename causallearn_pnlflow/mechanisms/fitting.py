"""Fit any column to any parents, with the likelihoods that its kind calls for."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from ..numerics.shared import Shared
from ..numerics.threads import one_blas_thread
from ..numerics.workers import run_tasks
from .basis import Block
from .categorical import fit_categorical
from .columns import Column
from .continuous import fit_continuous, fit_normal_lines
from .design import Design, designs
from .finalists import Candidate, candidates, finalists
from .interval import fit_intervals
from .parameters import Fit
from .parent_sets import ParentSet
from .scales import LOGS, MEASURED, NORMAL_SCORES
from .two_part import two_part_fit

# The scales that each choice of `model` allows.
MODELS = {
    "auto": {MEASURED, NORMAL_SCORES, LOGS},
    "pnl": {NORMAL_SCORES},
    "location-scale": {MEASURED},
}

# Parent sets times rows in one batch: enough to share the cost of a call, and within a CPU's cache.
_BATCH_ROWS = 2**15
# In nats. A histogram seldom misjudges one family against another by more.
_ROUGH_ERROR = 20.0
# Beside a point mass, this few other values teach no mechanism of their own.
_FEW_AMOUNTS = 15

Columns = Mapping[int, Column] | Sequence[Column]


def in_block_order(parent_set: ParentSet, columns: Columns) -> list[int]:
    """The parents in the order of their blocks, in which a fit's parameters hold them."""
    n_parents = len(parent_set.parents)
    return sorted(parent_set.parents, key=lambda j: Block.of(columns[j], n_parents))


def fit_all(
    columns: Shared[Column],
    parent_sets: Sequence[ParentSet],
    weights: Sequence[Tensor],
    model: str = "auto",
    n_jobs: int | None = 1,
) -> list[Fit]:
    """The best fit of each set, for its own weights on the rows. Each batch is a worker's task."""
    size = max(1, _BATCH_ROWS // len(weights[0])) if weights else 1

    def task(start: int) -> partial[list[Fit]]:
        batch = parent_sets[start : start + size]
        used = columns.among(j for effect, parents in batch for j in (effect, *parents))
        return partial(fit_batch, batch, used, weights[start : start + size], model)

    batches = run_tasks(map(task, range(0, len(parent_sets), size)), n_jobs)
    return [fit for batch in batches for fit in batch]


@one_blas_thread()
@torch.inference_mode()
@np.errstate(all="ignore")
def fit_batch(
    parent_sets: Sequence[ParentSet],
    columns: Columns,
    weights: Sequence[Tensor],
    model: str = "auto",
) -> list[Fit]:
    """The best fit of each parent set, for its weights (n,) on the rows. Gaps must weigh nothing.

    The sets share their columns' functions and some calls, but no fit depends on another.
    """
    parents = [[columns[j] for j in in_block_order(own, columns)] for own in parent_sets]
    batch = designs([columns[own.effect] for own in parent_sets], parents, weights)
    best = _fit_numeric([own for own in batch if not own.effect.kind.categorical], model)
    fits = [best.get(id(own)) or _finished(fit_categorical(own), own, 0.0) for own in batch]
    for place, fit in _in_two_parts(parent_sets, columns, weights, model):
        fits[place] = max(fits[place], fit, key=_evidence)
    return fits


def _fit_numeric(batch: Sequence[Design], model: str) -> dict[int, Fit]:
    """The best fit of each design, by its `id`."""
    scales = [MODELS[model] & {*own.effect.scales} or {NORMAL_SCORES} for own in batch]
    # On ranks, ties need a likelihood of their own. Measured values are spread over their cells.
    tied = []
    for design, own in zip(batch, scales, strict=True):
        if design.effect.kind.tied and NORMAL_SCORES in own:
            own.remove(NORMAL_SCORES)
            tied.append(design)
    lines, continuous, intervals = [], [], []
    floors = dict.fromkeys(map(id, batch), -math.inf)
    for line, *curves in candidates(tied, [[NORMAL_SCORES]] * len(tied), [-math.inf] * len(tied)):
        # A histogram of coarse ties understates a fit, so it cannot weigh a line against a curve.
        intervals += [line, *finalists(curves)]
        floors[id(line.regression.design)] = max(own.evidence for own in curves) - _ROUGH_ERROR
    to_beat = list(floors.values())
    for found, floor in zip(candidates(batch, scales, to_beat), to_beat, strict=True):
        continuous += finalists(found, floor)
        lines += _plain_rival(found)
    best = dict(_by_design(fit_normal_lines, lines))
    of_lines = {key: fit.evidence for key, fit in best.items()}
    for key, fit in chain(
        _by_design(fit_continuous, continuous), _by_design(fit_intervals, intervals)
    ):
        best[key] = max(best.get(key, fit), fit, key=_evidence)
    return {id(own): _finished(best[id(own)], own, of_lines.get(id(own), 0.0)) for own in batch}


def _plain_rival(found: Sequence[Candidate]) -> list[Candidate]:
    """The line in the normal scores, unless it is too far behind to limit even a fit's credit.

    The rough appraisal can miss this simplest family, and any parent would then seem to help, just
    by giving it another chance.
    """
    lines = [own for own in found if own.regression.scale == NORMAL_SCORES][:1]
    least = max((own.evidence for own in found), default=0) - _ROUGH_ERROR
    return [
        own for own in lines if own.could_reach(least - own.regression.design.effect.complexity)
    ]


def _by_design(
    fit: Callable[[Sequence[Candidate]], list[Fit]], entrants: Sequence[Candidate]
) -> Iterator[tuple[int, Fit]]:
    keys = [id(own.regression.design) for own in entrants]
    return zip(keys, fit(entrants) if entrants else [], strict=True)


def _evidence(fit: Fit) -> float:
    return fit.evidence


def _in_two_parts(
    parent_sets: Sequence[ParentSet], columns: Columns, weights: Sequence[Tensor], model: str
) -> Iterator[tuple[int, Fit]]:
    for effect in sorted({own.effect for own in parent_sets}):
        if not (parts := columns[effect].parts):
            continue
        amounts = torch.stack(list(weights)) * parts.amount.observed
        members = [
            k
            for k, own in enumerate(parent_sets)
            if own.effect == effect
            and len(parts.amount.levels[amounts[k] > 0].unique()) > _FEW_AMOUNTS
        ]
        if not members:
            continue
        sets = [parent_sets[k] for k in members]
        parents = {j: columns[j] for own in sets for j in own.parents}
        occurrences = fit_batch(
            sets, parents | {effect: parts.occurrence}, [weights[k] for k in members]
        )
        # Often most rows are at the atom, and they would only slow the amount's fit.
        rows = parts.amount.observed.nonzero()[:, 0]
        elsewhere = {j: c.on(rows) for j, c in (parents | {effect: parts.amount}).items()}
        fits = fit_batch(sets, elsewhere, list(amounts[members][:, rows]), model)
        for k, occurrence, amount in zip(members, occurrences, fits, strict=True):
            yield k, two_part_fit(parts, occurrence, amount, weights[k])


def _finished(fit: Fit, design: Design, normal_line: float) -> Fit:
    """Credit a fit with its effect's complexity, in the share that the parents explain.

    An odd distribution is more often made by a mechanism than given as a root's. This settles
    monotone pairs with little noise, whose two directions fit about equally well. But columns
    whose normal scores are jointly normal have no direction, however odd their distributions. So
    the credit is at most what the fit gains over the evidence of such a `normal_line`.
    """
    credit = -design.effect.complexity * math.expm1(-2 * max(0, fit.evidence) / design.n_rows)
    credit = min(credit, max(0, fit.evidence - normal_line))
    # A view would keep its whole batch alive.
    noise, gains = fit.noise.clone(), fit.gains.clone()
    return Fit(fit.parameters, noise, gains, fit.complexity - credit, fit.evidence + credit)
