"""The published recipe's fitter: Adam on 60% of the rows, evidence from the other 40%."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..independence.exact_hsic import exact_hsic, hsic_row_terms
from ..independence.hsic import Hsic
from ..inputs.table import Table
from ..mechanisms.parent_sets import ParentSet
from ..numerics.workers import run_tasks
from .model import PaperFit, fit_paper_model
from .networks import Member, stack_size
from .settings import PaperRecipe

_TRAINING_SHARE = 0.6


class PaperFitter:
    """Fits standardised columns. A model's seed comes from its columns' content."""

    def __init__(
        self,
        table: Table,
        recipe: PaperRecipe,
        seed: int,
        device: torch.device,
        n_jobs: int | None = 1,
    ) -> None:
        self._values, self._fingerprints = table.standardised().T, table.fingerprints
        self._recipe, self._seed, self._n_jobs = recipe, seed, n_jobs
        n_rows = len(table.values)
        rows = torch.as_tensor(np.random.default_rng(seed).permutation(n_rows), device=device)
        self._training, self._held_out = rows.tensor_split([round(_TRAINING_SHARE * n_rows)])

    def fit(self, parent_sets: Sequence[ParentSet]) -> list[PaperFit]:
        """Fit parent sets that each have at least one parent."""
        size = stack_size(self._values.shape[1], self._recipe.hidden_size)
        stacks = (parent_sets[start : start + size] for start in range(0, len(parent_sets), size))
        tasks = (
            partial(fit_paper_model, list(map(self._member, stack)), self._training, self._recipe)
            for stack in stacks
        )
        fits: list[PaperFit] = []
        for noise, log_likelihood, location in run_tasks(tasks, self._n_jobs):
            fits += map(PaperFit, noise, log_likelihood[:, self._held_out], location)
        return fits

    def dependence(self, fits: Sequence[PaperFit], columns: Sequence[int]) -> Hsic:
        """Exact HSIC of each fit's unscaled noise with each column, on the held-out rows."""
        return exact_hsic(*self._held_out_rows(fits, columns))

    def independence(self) -> float:
        """Exact HSIC's test of the two columns, on all rows."""
        columns = torch.as_tensor(self._values, device=self._training.device)
        return float(exact_hsic(columns[:1], columns[1:]).p_value)

    def compare(self, fits: Sequence[PaperFit], dependence: Tensor) -> tuple[float, float]:
        """Backward HSIC less forward HSIC (algorithm 1), and its first-order standard error."""
        terms = hsic_row_terms(torch.cat(self._held_out_rows(fits, [0, 1])))[0]
        difference = terms[1, 3] - terms[0, 2]
        standard_error = 2 * float(difference.std()) / math.sqrt(len(difference))
        return float(dependence[1] - dependence[0]), standard_error

    def _member(self, parent_set: ParentSet) -> Member:
        effect, parents = parent_set
        keys = [self._fingerprints[j] for j in (effect, *parents)]
        generator = np.random.default_rng([self._seed, *keys])
        return Member(self._values[effect], self._values[list(parents)], generator)

    def _held_out_rows(
        self, fits: Sequence[PaperFit], columns: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        noise = torch.stack([fit.noise for fit in fits])
        values = torch.as_tensor(self._values[list(columns)], device=noise.device)
        return noise[:, self._held_out], values[:, self._held_out]
