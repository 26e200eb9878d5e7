"""Conditional independence tests. Each gives a p-value per table of columns x, y, then z."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import torch
from causallearn.utils.cit import CIT
from joblib import parallel_config

from causallearn_pnlflow import PaperRecipe
from causallearn_pnlflow.independence.query import Query
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.paper.lcit import PaperLcit


def ask(name: str, table: np.ndarray, **options: object) -> float:
    """Build the test and put one query to it."""
    # FastKCI would otherwise take every core.
    with parallel_config("sequential"):
        return float(CIT(table, name, **options)(0, 1, range(2, table.shape[1])))


def _one_by_one(name: str, tables: Sequence[np.ndarray]) -> Iterable[float]:
    # RCIT and FastKCI draw from the global generator.
    np.random.seed(0)  # noqa: NPY002
    return map(partial(ask, name), tables)


def _paper(tables: Sequence[np.ndarray]) -> Iterable[float]:
    """The published LCIT, with every draw's flows trained in one stack."""
    width = tables[0].shape[1]
    starts = range(0, width * len(tables), width)
    wide = read_table(np.hstack(tables))
    tester = PaperLcit(wide, PaperRecipe(), 0, torch.device("cpu"), pruning=False)
    return tester([Query(j, j + 1, tuple(range(j + 2, j + width))) for j in starts])


CI_TESTS: dict[str, Callable[[Sequence[np.ndarray]], Iterable[float]]] = {
    "LCIT": partial(_one_by_one, "lcit"),
    "RCIT": partial(_one_by_one, "rcit"),
    "published LCIT": _paper,
    "KCI": partial(_one_by_one, "kci"),
    "FastKCI": partial(_one_by_one, "fastkci"),
}
