"""The likelihood of an effect with a point mass that has causes of its own (Cragg 1971).

    P(atom) = logit(parents),    p(y | y is not the atom) = any numeric mechanism

A detection limit is one mechanism that is cut off, which `interval` describes. But whether someone
smokes, and how much a smoker does, need not follow the same function.
"""

import torch
from torch import Tensor
from torch.special import ndtr, ndtri

from .columns import Parts
from .parameters import Fit
from .scales import NORMAL_SCORES


def two_part_fit(parts: Parts, occurrence: Fit, amount: Fit, row_weights: Tensor) -> Fit:
    """The parts' baselines multiply to the column's own, so their gains add.

    The fit of the amount holds only the rows that are not at the atom.
    """
    elsewhere = parts.amount.observed > 0
    noise, gains = (
        torch.zeros_like(row_weights).masked_scatter_(elsewhere, own)
        for own in (amount.noise, amount.gains)
    )
    below, above = parts.occurrence.shares
    own_chance = (occurrence.gains.exp() * (above - below)).clamp(max=1)
    # The noise is a randomised quantile residual, with the atom first.
    among_ties = (ndtr(parts.occurrence.effects[NORMAL_SCORES]) - below) / (above - below)
    ordered = noise[row_weights * elsewhere > 0].sort().values
    among_amounts = (torch.searchsorted(ordered, noise) + 0.5) / (len(ordered) + 1)
    share = torch.where(elsewhere, 1 - own_chance * (1 - among_amounts), own_chance * among_ties)
    return Fit(
        amount.parameters._replace(occurrence=occurrence.parameters),
        ndtri(share.clamp(1e-12, 1 - 1e-12)),
        occurrence.gains + gains,
        occurrence.complexity + amount.complexity,
        occurrence.evidence + amount.evidence,
    )
