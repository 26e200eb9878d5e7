"""Parents that act only together, which no additive score can propose."""

from collections.abc import Sequence

import torch

from ..interop.constraints import Constraints
from ..mechanisms.basis import Basis, Block
from ..mechanisms.interactions import product_strengths, product_threshold
from ..mechanisms.scales import SCORES
from ..mechanisms.stack import ParentSet
from .local_score import LocalScore
from .stepwise import MAX_PARENTS

_N_PAIRS = 2


@torch.inference_mode()
def interaction_hints(
    score: LocalScore, parent_sets: Sequence[ParentSet], constraints: Constraints
) -> list[ParentSet]:
    """Each set with the pairs of columns added whose products best predict its noise."""
    columns, d = score.columns, len(score.columns)
    basis = Basis(tuple(Block.of(column, d) for column in columns))
    factors = basis.waves(torch.stack([column.causes for column in columns])[None])
    factors *= torch.stack([column.known for column in columns])[:, None]
    effects = [own for own in parent_sets if own.parents and score.fittable(own)]
    noises = {own: fit.noise for own, fit in zip(effects, score.fits(effects), strict=True)}
    hints = []
    for own in parent_sets:
        (j, parents), rows = own, score.rows(own)
        noise = noises.get(own, columns[j].effects[SCORES])
        strengths = product_strengths(factors, noise[None], rows[None])[0].cpu()
        barred = torch.tensor(constraints.forbidden[:, j] | constraints.precedes[j])
        barred[j] = True
        strengths[barred] = strengths[:, barred] = 0
        strengths[torch.tensor(parents, dtype=torch.long)[:, None], list(parents)] = 0
        for strength, place in zip(*strengths.flatten().topk(min(_N_PAIRS, d)), strict=True):
            enlarged = tuple(sorted({*parents, *divmod(int(place), d)}))
            if strength > product_threshold(d) and len(enlarged) <= MAX_PARENTS:
                hints.append(ParentSet(j, enlarged))
    return hints
