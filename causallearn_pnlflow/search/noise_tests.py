"""Whether each mechanism fits: its noise must be independent of its parents."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..independence.hsic import hsic
from ..inputs.dependence import Dependence
from ..inputs.table import Floats
from ..mechanisms.parameters import Fit
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.scales import NORMAL_SCORES
from ..numerics.ranks import normal_scores
from ..numerics.workers import run_tasks
from .local_score import LocalScore


def noise_p_values(
    score: LocalScore, graph: Sequence[ParentSet], n_jobs: int | None
) -> list[Floats]:
    """HSIC's test of each noise against each parent, both as normal scores."""

    def task(own: ParentSet, fit: Fit) -> partial[Floats]:
        rows = score.rows(own)
        causes = torch.stack([score.columns[j].effects[NORMAL_SCORES] for j in own.parents])
        among = score.table.dependence.select([own.effect, *own.parents])
        among = among.on(rows.cpu().numpy())
        return partial(_hsic_p_values, fit.noise[rows], causes[:, rows], among)

    fittable = [own for own in graph if own.parents and score.fittable(own)]
    tests = run_tasks(map(task, fittable, score.fits(fittable)), n_jobs)
    p_values = dict(zip(fittable, tests, strict=True))
    return [p_values.get(own, np.full(len(own.parents), np.nan)) for own in graph]


def _hsic_p_values(noise: Tensor, causes: Tensor, dependence: Dependence) -> Floats:
    return hsic(normal_scores(noise[None]), causes, dependence).p_value[0].cpu().numpy()
