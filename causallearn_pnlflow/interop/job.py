"""Everything that a recipe needs to learn one graph, and what it gives back."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from tqdm.auto import tqdm

from ..inputs.environments import Environments
from ..inputs.table import Floats, Table
from .constraints import Constraints, Mask
from .edge_test_options import EdgeTestOptions

# Steps differ too much in length for a rate or a remaining time to mean anything.
_BAR = "{l_bar}{bar}| {n_fmt}/{total_fmt} {unit} [{elapsed}{postfix}]"


class Progress:
    """One bar that starts again at each stage of a search. It appears with the first stage."""

    def __init__(self, shown: bool) -> None:
        self._shown, self._n_fits = shown, 0
        self._bar: tqdm | None = None

    def begin(self, stage: str, total: int, unit: str) -> None:
        """Start a stage of `total` steps. It may end early, or come to `expect` more."""
        if not self._shown:
            return
        if self._bar is None:
            # Fits redraw the bar without a step, which tqdm allows only with miniters=0.
            self._bar = tqdm(desc=stage, total=total, unit=unit, bar_format=_BAR, miniters=0)
        else:
            self._bar.desc, self._bar.unit, self._bar.postfix = stage, unit, None
            self._bar.reset(total)

    def expect(self, steps: int) -> None:
        """Add steps to the stage."""
        if self._bar is not None:
            self._bar.total += steps
            self._bar.refresh()

    def update(self, steps: int = 1) -> None:
        """Count finished steps."""
        if self._bar is not None:
            self._bar.update(steps)

    def count_fits(self, n_fits: int) -> None:
        """Show that a long step is at work. How many fits it needs is not known beforehand."""
        self._n_fits += n_fits
        if self._bar is not None:
            self._bar.set_postfix_str(f"{self._n_fits:,} fits", refresh=False)
            self._bar.update(0)

    def close(self) -> None:
        """Leave the bar as it stands, if it appeared."""
        if self._bar is not None:
            self._bar.close()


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
