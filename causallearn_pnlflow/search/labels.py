"""Find the columns of a pair whose numbers are only labels for classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from ..inputs.kinds import Kind
from ..inputs.table import Table
from ..mechanisms.categorical import MAX_LOGITS
from ..mechanisms.stack import ParentSet
from .local_score import LocalScore


@dataclass(frozen=True, eq=False)
class _Relabelled(Table):
    """A table in which some columns are nominal, whatever their values suggest."""

    labelled: Sequence[int] = ()

    @cached_property
    def kinds(self) -> list[Kind]:
        return [
            kind._replace(name="nominal") if j in self.labelled else kind
            for j, kind in enumerate(super().kinds)
        ]


def with_labels_as_classes(score: LocalScore, model: str, seed: int) -> LocalScore:
    """The same score, or one in which the ordinal columns that fit better as classes are nominal.

    A cause with few values gets a free mean for each, whereas an ordinal effect must rise through
    its values in order. If that order means nothing, the column would always pass for the cause.
    """
    pair, device = score.table, torch.device(score.columns[0].levels.device)
    as_effects = {
        j: ParentSet(j, (1 - j,))
        for j, column in enumerate(score.columns)
        if column.kind.name == "ordinal" and column.n_levels <= MAX_LOGITS
    }
    if not as_effects:
        return score

    def relabelled(columns: Sequence[int]) -> LocalScore:
        table = _Relabelled(pair.values, pair.names, labelled=columns)
        return LocalScore(table, seed, device, model=model)

    trial = relabelled(list(as_effects))
    labelled = [j for j, own in as_effects.items() if trial([own])[0] > score([own])[0]]
    if not labelled:
        return score
    return trial if len(labelled) == len(as_effects) else relabelled(labelled)
