"""A mechanism's design matrix: every function of the rows that its families combine."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..numerics.cdf_flow import N_TERMS, flow_terms, grid_counts
from ..numerics.passes import weighted_gram
from ..numerics.ragged import Floats
from .basis import Basis, Block, parent_cosines, stacked_causes
from .columns import Column
from .scales import NORMAL_SCORES


class Design(NamedTuple):
    """An effect and its parents, on weighted rows.

    The functions are a constant, the effect on each scale, each parent's lines or indicators, each
    parent's cosines, and the flow's CDFs. So the simpler a family, the fewer it must read.
    """

    effect: Column
    parents: Sequence[Column]  # in the order of their blocks
    basis: Basis
    row_weights: Tensor  # (n,)
    n_rows: float
    functions: Tensor  # (f, n)
    gram: Floats  # (f, f), weighted
    counts: Floats  # of the rows at each point of the flow's grid
    offsets: Floats  # the weighted sum of the effect's, on each scale

    def places(self, basis: Basis, scale: int = NORMAL_SCORES, n_terms: int = 0) -> np.ndarray:
        """Among the functions, of a `limited` basis's units and then of the terms on a scale."""
        return _places(self.basis, _n_scales(self.effect), basis, scale, n_terms)

    def among(self, places: np.ndarray) -> tuple[list[Tensor], Floats]:
        """The functions up to the last of some places, and the Gram matrix of those at them."""
        gram = self.gram.take(places, 0).take(places, 1)
        return [self.functions[: max(places.tolist()) + 1]], gram

    def tensor(self, array: np.ndarray) -> Tensor:
        """On the rows' device."""
        return torch.as_tensor(array, device=self.row_weights.device)


def designs(
    effects: Sequence[Column], parents: Sequence[Sequence[Column]], weights: Sequence[Tensor]
) -> list[Design]:
    """A column is expanded only once, however many of them use it."""
    bases = [Basis(tuple(Block.of(column, len(own)) for column in own)) for own in parents]
    widths = [width for own in bases for nominal, width in own.blocks if not nominal]
    units = _units({id(c): c for own in parents for c in own}, max(widths, default=1) - 1)
    scores = {id(effect): effect.effects[NORMAL_SCORES] for effect in effects}
    cdfs = dict(zip(scores, flow_terms(torch.stack(list(scores.values())))[:, 1:], strict=True))
    row_weights, constant = torch.stack(list(weights)), torch.ones_like(weights[0])[None]
    counts = grid_counts(torch.stack([scores[id(effect)] for effect in effects]), row_weights)
    offsets = torch.stack([effect.offsets for effect in effects]) @ row_weights[..., None]
    each = zip(effects, parents, bases, weights, counts, offsets.cpu().numpy()[..., 0], strict=True)
    found = []
    for effect, columns, basis, rows, own_counts, own_offsets in each:
        n_scales = _n_scales(effect)
        lines, curves = [constant, effect.effects[:n_scales]], []
        for column, (nominal, width) in zip(columns, basis.blocks, strict=True):
            lines.append(units[id(column)] if nominal else column.causes[:n_scales])
            curves += [] if nominal else [units[id(column)][: width - 1]]
        functions = torch.cat(
            lines + curves + ([] if effect.kind.categorical else [cdfs[id(effect)]])
        )
        gram = weighted_gram(functions, rows).cpu().numpy()
        sums = gram, own_counts, own_offsets
        found.append(Design(effect, columns, basis, rows, float(gram[0, 0]), functions, *sums))
    return found


def _units(parents: dict[int, Column], n_cosines: int) -> dict[int, Tensor]:
    """Each one's cosines or indicators."""
    if not parents:
        return {}
    causes = stacked_causes(parents.values())
    units = dict(zip(parents, parent_cosines(causes, n_cosines)[0], strict=True))
    for key, column in parents.items():
        if (block := Block.of(column, 1)).nominal:
            units[key] = Basis((block,)).units(column.causes[None, None])[0, 1:]
    return units


def _n_scales(effect: Column) -> int:
    return 1 + max(effect.scales)


@cache
def _places(whole: Basis, n_scales: int, basis: Basis, scale: int, n_terms: int) -> np.ndarray:
    line, places = 1 + n_scales, [0]
    cosine = line + sum(width if nominal else n_scales for nominal, width in whole.blocks)
    for (nominal, width), used in zip(whole.blocks, basis.blocks, strict=True):
        if nominal:
            places += range(line, line + width)
            line += width
        else:
            places += [line + basis.scale, *range(cosine, cosine + used.width - 1)]
            line, cosine = line + n_scales, cosine + width - 1
    return np.array(places + [1 + scale, *range(cosine, cosine + N_TERMS - 1)][:n_terms])
