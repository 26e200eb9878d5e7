"""Keep a network as it was before it began to memorise its rows."""

import copy
import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

_HELD_OUT_SHARE = 0.15
# Fewer rows than the first cannot compare two models, and more than the second only cost time.
_MIN_HELD_OUT, _MAX_HELD_OUT = 15, 1000
_STEPS_PER_CHECK = 10
_ROWS_PER_PASS = 512
# A feature that resists a shift is often learnt late, and adds little to the pooled fit. So a later
# model is preferred unless its loss exceeds the best by this many standard errors.
_TOLERANCE = 1.0


def held_out_rows(classes: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.bool_]:
    """A random share of each class, or no rows at all of a tiny table."""
    held = np.zeros(len(classes), bool)
    share = min(_HELD_OUT_SHARE, _MAX_HELD_OUT / len(classes))
    for label in np.unique(classes):
        rows = rng.permutation(np.flatnonzero(classes == label))
        held[rows[: int(share * len(rows))]] = True
    return held & (held.sum() >= _MIN_HELD_OUT)


class Checkpoint:
    """The latest weights whose loss on held-out rows was about as low as any."""

    def __init__(self, inputs: Tensor, target: Tensor) -> None:
        self._batches = list(zip(*(t.split(_ROWS_PER_PASS) for t in (inputs, target)), strict=True))
        self._best: Tensor | None = None
        self._state: dict[str, Any] = {}

    @torch.no_grad()
    def update(self, model: nn.Module, steps_left: int) -> None:
        """Call after each step. After the last, the model gets the weights that were kept."""
        if steps_left % _STEPS_PER_CHECK:
            return
        losses = torch.cat([model.eval()(*batch).loss for batch in self._batches])
        model.train()
        if self._best is None or losses.mean() < self._best.mean():
            self._best = losses
        excess = losses - self._best
        if excess.mean() <= _TOLERANCE * excess.std() / math.sqrt(len(excess)):
            self._state = copy.deepcopy(model.state_dict())
        if not steps_left and self._state:
            model.load_state_dict(self._state)
