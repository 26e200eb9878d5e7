"""Which of two variables causes the other."""

import warnings
from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.special import ndtr

from ..independence.hsic import Hsic
from ..inputs.names import quoted
from ..inputs.options import RandomState, as_device, as_seed, check_alpha, check_choice
from ..inputs.readers import read_pair
from ..inputs.screening import screen_for_search
from ..inputs.table import Floats, Table
from ..paper.fitter import PaperFitter
from ..paper.settings import PaperRecipe, describe_recipe, paper_settings
from ..results.pair_graph import DirectionFit, PairGraph, Verdict
from .fast_fitter import MAX_TIE_FOR_UNITS, FastFitter
from .fitter import Fit, Fitter, Mechanism
from .ties import match_ties, tie_balance

_BOTH_WAYS = [Mechanism(1, (0,)), Mechanism(0, (1,))]


def cafpono_pair(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    alpha: float | None = 0.05,
    model: str = "auto",
    recipe: str | PaperRecipe = "fast",
    node_names: Iterable[str] | None = None,
    random_state: RandomState = 0,
    device: str | torch.device = "cpu",
) -> PairGraph:
    """Find which of two variables causes the other, or that the data cannot say.

    Fits ``effect = g(h(cause) + noise)`` or ``effect = m(cause) + s(cause) * noise`` in both
    directions and weighs the evidence. Assumes independent rows, no hidden common cause, and
    noise that is independent of the cause.

    Parameters
    ----------
    x, y : array-like
        Two columns of at least 30 rows, or one two-column table as `x`.
    alpha : float or None
        The level at which dependence, and then one direction over the other, must be shown.
        None always directs the edge, by the sign of the score.
    model : {"auto", "pnl", "location-scale"}
        The family of models. ``"auto"`` gives each direction the family with more evidence.
        With the fast recipe, ``"pnl"`` ignores increasing transforms of either column.
    recipe : {"fast", "paper"} or PaperRecipe
        The fast recipe, or the method exactly as published, which has only the ``"pnl"`` family.
    node_names : list of two str, optional
        Defaults to the columns' names, or X1 and X2.
    random_state : int, numpy generator or None
        Seed of every draw, such as the order given to tied values.
    device : str or torch.device
        Where torch computes.

    Returns
    -------
    PairGraph
        The verdict, the score and both directions' fits.

    Examples
    --------
    >>> import numpy as np
    >>> dose, noise = np.random.default_rng(0).uniform(-1, 1, (2, 500))
    >>> graph = cafpono_pair(np.exp(3 * dose**2 + noise), dose, node_names=["response", "dose"])
    >>> graph.verdict, graph.cause, graph.model
    ('directed', 'dose', 'pnl')
    """
    table = read_pair(x, y, node_names)
    alpha = None if alpha is None else check_alpha(alpha)
    check_choice("model", model, ("auto", "pnl", "location-scale"))
    paper, seed, device = paper_settings(recipe), as_seed(random_state), as_device(device)
    screen_for_search(table)

    columns = table.varying_columns()
    ordered = table.select(columns)
    settings = {"model": model, "recipe": describe_recipe(paper), "random_state": seed}
    model = _usable_model(ordered, model, paper)
    fitter = (
        PaperFitter(ordered, paper, seed, device)
        if paper
        else FastFitter(ordered, model, seed, device)
    )
    fits, tests = _fit_both_ways(fitter)
    score, standard_error = fitter.compare(fits, tests.statistic.diagonal())
    if not paper and (matched := match_ties(ordered, seed)) is not ordered:
        # A model of the rounding ignores the units, which are evidence unless ties are heavy.
        heavy = ordered.largest_ties.max() > MAX_TIE_FOR_UNITS
        judge = FastFitter(matched, model, seed, device, model_ties=heavy)
        matched_fits, matched_tests = _fit_both_ways(judge)
        matched_score = judge.compare(matched_fits, matched_tests.statistic.diagonal())[0]
        score = matched_score + tie_balance(ordered) * (score - matched_score)
    forward, backward = (
        DirectionFit(
            model=fit.model,
            noise=fit.noise.cpu().numpy(),
            hsic=float(tests.statistic[cause, cause]),
            p_value=float(tests.p_value[cause, cause]),
            log_likelihood=float(fit.log_likelihood.mean()),
            transformed=fit.transformed.cpu().numpy(),
            fitted=_median_in_units(fit, ordered.values[:, 1 - cause]),
        )
        for cause, fit in enumerate(fits)
    )
    if columns[0] == 1:
        score, forward, backward = -score, backward, forward

    verdict: Verdict = "directed"
    if alpha is not None:
        if fitter.independence(fits) > alpha:
            verdict = "independent"
        elif score == 0 or (standard_error > 0 and ndtr(-abs(score) / standard_error) > alpha):
            verdict = "undecided"
    graph = PairGraph(table.names, score, verdict, forward, backward, alpha)
    graph.settings = settings
    return graph


def _median_in_units(fit: Fit, effect: Floats) -> Floats:
    """The transform is increasing, so its sorted values pair off with the effect's."""
    transformed, median = fit.transformed.cpu().numpy(), fit.median.cpu().numpy()
    return np.interp(median, np.sort(transformed), np.sort(effect))


def _fit_both_ways(fitter: Fitter) -> tuple[list[Fit], Hsic]:
    fits = fitter.fit(_BOTH_WAYS)
    return fits, fitter.dependence(fits, [0, 1])


def _usable_model(pair: Table, model: str, paper: PaperRecipe | None) -> str:
    if paper and model == "location-scale":
        raise ValueError("model='location-scale' needs recipe='fast'; the paper has only 'pnl'.")
    if pair.largest_ties.max() <= MAX_TIE_FOR_UNITS:
        return model
    if model == "location-scale":
        warnings.warn(
            f"{pair.largest_ties.max():.0%} of {quoted([pair.names[pair.largest_ties.argmax()]])} "
            "is one value, which no location-scale model describes. Using model='pnl'.",
            stacklevel=3,
        )
    return "pnl"
