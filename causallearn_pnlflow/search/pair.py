"""Which of two variables causes the other."""

from collections.abc import Iterable

import torch
from numpy.typing import ArrayLike

from ..inputs import read_pair, screen_for_search
from ..interop.pair_graph import DirectionFit, PairGraph
from ..options import RandomState, as_device, as_seed
from ..recipes import PaperRecipe, paper_settings
from .fast_fitter import FastFitter
from .fitter import Mechanism
from .paper_fitter import PaperFitter


def cafpono_pair(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    recipe: str | PaperRecipe = "fast",
    node_names: Iterable[str] | None = None,
    random_state: RandomState = 0,
    device: str | torch.device = "cpu",
) -> PairGraph:
    """Find which of two variables causes the other."""
    table = read_pair(x, y, node_names)
    screen_for_search(table)
    columns = table.varying_columns()
    paper, seed, device = paper_settings(recipe), as_seed(random_state), as_device(device)
    ordered = table.select(columns)
    fitter = (
        PaperFitter(ordered, paper, seed, device) if paper else FastFitter(ordered, seed, device)
    )
    fits = fitter.fit([Mechanism(1, (0,)), Mechanism(0, (1,))])
    score, _ = fitter.compare(*fits)
    tests = fitter.dependence(fits, [0, 1])
    forward, backward = (
        DirectionFit(
            noise=fit.noise.cpu().numpy(),
            hsic=float(tests.statistic[cause, cause]),
            p_value=float(tests.p_value[cause, cause]),
            log_likelihood=float(fit.log_likelihood.mean()),
        )
        for cause, fit in enumerate(fits)
    )
    if columns[0] == 1:
        score, forward, backward = -score, backward, forward
    return PairGraph(table.names, score, "directed", forward, backward)
