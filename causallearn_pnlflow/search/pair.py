"""Which of two variables causes the other."""

from collections.abc import Iterable

import torch
from numpy.typing import ArrayLike
from scipy.special import ndtr

from ..inputs.options import RandomState, as_device, as_seed, check_alpha, check_choice
from ..inputs.pairs import read_pair
from ..inputs.screening import screen_for_search
from ..inputs.stand_ins import StandIns
from ..mechanisms.fitting import MODELS
from ..paper.settings import PaperRecipe
from ..results.pair_graph import PairEvidence, PairGraph, Verdict
from .effective_rows import refuse_few_effective_rows
from .pair_probability import needed_probability
from .recipes import read_recipe


def cafpono_pair(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    alpha: float | None = 0.05,
    model: str = "auto",
    missing: str = "raise",
    stand_ins: StandIns = None,
    clusters: ArrayLike | str | int | None = None,
    recipe: str | PaperRecipe = "fast",
    node_names: Iterable[str] | None = None,
    random_state: RandomState = 0,
    device: str | torch.device = "cpu",
) -> PairGraph:
    """Find which of two variables causes the other, or that the data cannot say.

    Fits ``effect = g(h(cause) + noise)`` or ``effect = m(cause) + s(cause) * noise`` in both
    directions and weighs the evidence. Assumes no hidden common cause, and noise that is
    independent of the cause. Rows that repeat, or that resemble their neighbours, count for less.
    If too little is left to show a dependence, that is an error.

    The default method is this package's own design, on the model of CAF-PoNo (Hoang, Duong and
    Nguyen, 2024). ``recipe="paper"`` is the method that they published.

    Parameters
    ----------
    x, y : array-like
        Two columns of at least 30 rows, or one two-column table as `x`.
    alpha : float or None
        The level at which dependence must be shown. It also sets what directs the edge: with the
        fast recipe, 0.05 asks for a `probability` of 0.82 either way, and 0.01 for 0.88. With the
        published one, the score must be significant at this level.
        None always directs the edge, by the sign of the score.
    model : {"auto", "pnl", "location-scale"}
        The family of models. ``"auto"`` gives each direction the family with more evidence.
        With the fast recipe, ``"pnl"`` ignores increasing transforms of either column.
    missing : {"raise", "drop"}
        Refuse gaps, or leave out the rows that have one, which assumes that they arise at random.
        The fits' arrays then hold the complete rows.
    stand_ins : list or dict, optional
        The values that mean "no value", as in `cafpono_order`.
    clusters : array-like of shape (n,), str or int, optional
        A label per row, or a third column of `x` that holds them, as in `cafpono_order`.
    recipe : {"fast", "paper"} or PaperRecipe
        The fast recipe, or the published one, which has only the ``"pnl"`` family.
    node_names : list of two str, optional
        Defaults to the columns' names, or X1 and X2.
    random_state : int, numpy generator or None
        Seed of every draw, such as the order given to tied values.
    device : str or torch.device
        Where torch computes.

    Returns
    -------
    PairGraph
        The verdict, its probability, the score and both directions' fits.

    Examples
    --------
    >>> import numpy as np
    >>> dose, noise = np.random.default_rng(0).uniform(-1, 1, (2, 500))
    >>> graph = cafpono_pair(np.exp(3 * dose**2 + noise), dose, node_names=["response", "dose"])
    >>> graph.verdict, graph.cause, graph.model
    ('directed', 'dose', 'pnl')
    """
    table = read_pair(x, y, node_names, missing, stand_ins, clusters)
    alpha = None if alpha is None else check_alpha(alpha)
    check_choice("model", model, MODELS)
    method, seed, device = read_recipe(recipe), as_seed(random_state), as_device(device)
    method.check(table, missing)
    screen_for_search(table)

    columns = table.varying_columns()
    found = method.pair(table.select(columns), model, seed, device)
    score, forward, backward = found.score, found.forward, found.backward
    probability = found.probability
    if columns[0] == 1:
        score, forward, backward = -score, backward, forward
        probability = None if probability is None else 1 - probability

    verdict = _verdict(found, alpha)
    if verdict == "independent" and table.dependence.persistent.any():
        scores = table.ranked().values.T
        refuse_few_effective_rows(table, table.dependence.inflation(scores, scores)[0, 1])
    graph = PairGraph(
        table.names, score, verdict, forward, backward, alpha, probability, found.rival_lead > 0
    )
    graph._describe(table)
    graph.settings = {
        "model": model,
        "missing": missing,
        "recipe": method.description,
        "random_state": seed,
    }
    return graph


def _verdict(found: PairEvidence, alpha: float | None) -> Verdict:
    if alpha is None:
        return "directed"
    if found.independence_p_value > alpha:
        return "independent"
    if found.probability is None:
        error = found.standard_error
        doubtful = error > 0 and ndtr(-abs(found.score) / error) > alpha
    else:
        doubtful = max(found.probability, 1 - found.probability) < needed_probability(alpha)
    return "undecided" if doubtful or found.score == 0 else "directed"
