"""Everything that a recipe needs to learn one graph, and what it gives back."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from tqdm.auto import tqdm

from ..inputs.environments import Environments
from ..inputs.table import Floats, Table
from .constraints import Constraints, Mask
from .edge_test_options import EdgeTestOptions


class Progress:
    """One bar for all the stages of a search. It appears with the first stage."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown

    def begin(self, stage: str) -> None:
        """Name the stage that the next steps belong to."""
        self._bar.set_description(stage)

    def update(self, steps: int = 1) -> None:
        """Count finished steps."""
        self._bar.update(steps)

    def close(self) -> None:
        """Finish the bar, if it appeared."""
        if "_bar" in vars(self):
            self._bar.close()

    @cached_property
    def _bar(self) -> tqdm:
        return tqdm(unit=" steps", disable=not self._shown)


class Job(NamedTuple):
    """The table holds only columns that vary, and every option has been checked."""

    table: Table
    constraints: Constraints
    indep_test: str | None
    alpha: float
    seed: int
    device: torch.device
    n_jobs: int | None
    progress: Progress
    environments: Environments | None = None
    hidden: bool = True
    own_past: Mask | None = None  # in a time series, whether column i is a lag of column j
    test_options: EdgeTestOptions = EdgeTestOptions()


class Findings(NamedTuple):
    """Of a job. Matrices (d, d) are as in `OrderedGraph`, and None if the recipe has none."""

    order: list[int]
    p_values: Floats
    kept: Mask
    noise_p_values: list[Floats]  # for each column, a test of its noise against each parent
    probabilities: Floats | None = None
    strengths: Floats | None = None
    eligible: Mask | None = None  # the edges that a small enough p-value keeps
    shifts: Mask | None = None  # (d, environments)
    hidden_causes: Sequence[tuple[list[int], float]] = ()  # each one's children and probability
