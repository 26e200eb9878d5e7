"""Fit any column to any parents, with the likelihoods that its kind calls for."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain

import torch
from torch import Tensor

from ..numerics.shared import Shared
from ..numerics.workers import run_tasks
from .basis import Block
from .categorical import fit_categorical, n_logits
from .columns import Column
from .continuous import fit_continuous, fit_normal_lines
from .families import Regression, linear
from .interval import fit_intervals
from .scales import LOGS, MEASURED, NORMAL_SCORES
from .stack import Fit, ParentSet, Stack
from .two_part import two_part_fit

# The scales that each choice of `model` allows.
MODELS = {
    "auto": {MEASURED, NORMAL_SCORES, LOGS},
    "pnl": {NORMAL_SCORES},
    "location-scale": {MEASURED},
}

# Units times rows in one stack: large enough to hide the cost of a call, and within a CPU's cache.
_MAX_STACK_CELLS = 2**20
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
    """The best fit of each set, for its own weights on the rows. Each stack is a worker's task."""

    def task(places: list[int]) -> partial[list[Fit]]:
        group = [parent_sets[k] for k in places]
        used = columns.among(j for effect, parents in group for j in (effect, *parents))
        return partial(fit_stack, group, used, torch.stack([weights[k] for k in places]), model)

    groups = list(stacks(parent_sets, columns))
    fits: dict[int, Fit] = {}
    for places, fitted in zip(groups, run_tasks(map(task, groups), n_jobs), strict=True):
        fits.update(zip(places, fitted, strict=True))
    return [fits[k] for k in range(len(parent_sets))]


def stacks(parent_sets: Sequence[ParentSet], columns: Columns) -> Iterator[list[int]]:
    """The places of parent sets that `fit_stack` can take at once."""
    groups: dict[tuple[Hashable, tuple[Block, ...]], list[int]] = {}
    for place, parent_set in enumerate(parent_sets):
        effect, n_parents = columns[parent_set.effect], len(parent_set.parents)
        blocks = tuple(sorted(Block.of(columns[j], n_parents) for j in parent_set.parents))
        kind = effect.kind
        sort = n_logits(effect) if kind.categorical else (kind.tied, kind.has_units)
        groups.setdefault((sort, blocks), []).append(place)
    for (_, blocks), group in groups.items():
        n_rows = len(columns[parent_sets[group[0]].effect].levels)
        cells = (16 + sum(block.width for block in blocks)) * n_rows
        size = max(1, _MAX_STACK_CELLS // cells)
        yield from (group[start : start + size] for start in range(0, len(group), size))


@torch.inference_mode()
def fit_stack(
    parent_sets: Sequence[ParentSet], columns: Columns, row_weights: Tensor, model: str = "auto"
) -> list[Fit]:
    """The best fit of each parent set, for weights (m, n) on the rows. Gaps must weigh nothing."""
    parents = [[columns[j] for j in in_block_order(s, columns)] for s in parent_sets]
    stack = Stack([columns[s.effect] for s in parent_sets], parents, row_weights)
    # The families' rough appraisal can miss this simplest one, and any parent would then seem to
    # help, just by giving it another chance.
    plain = NORMAL_SCORES in MODELS[model] and not stack.effects[0].kind.tied
    line_on = cache(partial(linear, stack))
    best = dict(fit_normal_lines(stack, line_on(NORMAL_SCORES))) if plain else {}
    lines = [best[k].evidence if plain else 0.0 for k in range(len(parent_sets))]
    for member, fit in chain(*_candidates(stack, MODELS[model], line_on)):
        if member not in best or fit.evidence > best[member].evidence:
            best[member] = fit
    fits = (best[member] for member in range(len(parent_sets)))
    finished = list(map(_finished, fits, stack.effects, stack.n_rows.tolist(), lines))
    for member, fit in _in_two_parts(parent_sets, columns, row_weights, model):
        finished[member] = max(finished[member], fit, key=lambda rival: rival.evidence)
    return finished


def _in_two_parts(
    parent_sets: Sequence[ParentSet], columns: Columns, row_weights: Tensor, model: str
) -> Iterator[tuple[int, Fit]]:
    for effect in sorted({own.effect for own in parent_sets}):
        if not (parts := columns[effect].parts):
            continue
        amounts = row_weights * parts.amount.observed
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
        occurrences = fit_stack(sets, parents | {effect: parts.occurrence}, row_weights[members])
        # Often most rows are at the atom, and they would only slow the amount's fit.
        rows = parts.amount.observed.nonzero()[:, 0]
        elsewhere = {j: c.on(rows) for j, c in (parents | {effect: parts.amount}).items()}
        fits = fit_stack(sets, elsewhere, amounts[members][:, rows], model)
        for k, occurrence, amount in zip(members, occurrences, fits, strict=True):
            yield k, two_part_fit(parts, occurrence, amount, row_weights[k])


def _finished(fit: Fit, effect: Column, n_rows: float, normal_line: float) -> Fit:
    """Credit a fit with its effect's complexity, in the share that the parents explain.

    An odd distribution is more often made by a mechanism than given as a root's. This settles
    monotone pairs with little noise, whose two directions fit about equally well. But columns
    whose normal scores are jointly normal have no direction, however odd their distributions. So
    the credit is at most what the fit gains over the evidence of such a `normal_line`.
    """
    credit = -effect.complexity * math.expm1(-2 * max(0, fit.evidence) / n_rows)
    credit = min(credit, max(0, fit.evidence - normal_line))
    # A view would keep its whole stack alive.
    noise, gains = fit.noise.clone(), fit.gains.clone()
    return Fit(fit.parameters, noise, gains, fit.complexity - credit, fit.evidence + credit)


def _candidates(
    stack: Stack, scales: set[int], lines: Callable[[int], Regression]
) -> Iterator[Iterator[tuple[int, Fit]]]:
    kind = stack.effects[0].kind
    if kind.categorical:
        yield fit_categorical(stack)
        return
    scales = scales if kind.has_units else {NORMAL_SCORES}
    if kind.tied and NORMAL_SCORES in scales:
        yield fit_intervals(stack)
        scales = scales - {NORMAL_SCORES}
    if scales:
        yield fit_continuous(stack, scales, lines)
