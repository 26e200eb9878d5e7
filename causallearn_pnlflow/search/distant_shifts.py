"""Shifts in environments whose parents lie beyond the range of all the others."""

from collections.abc import Sequence

import numpy as np

from ..inputs.table import MIN_ROWS
from ..interop.constraints import Mask
from ..mechanisms.extrapolation import cautious_surprise
from ..mechanisms.parent_sets import ParentSet
from .environment_score import EnvironmentScore
from .local_score import LocalScore

# One chance in a thousand. Half of an environment's distant rows must be this surprising.
_SURPRISE = 7.0


def with_distant_shifts(score: EnvironmentScore, graph: Sequence[ParentSet], shifted: Mask) -> Mask:
    """The shifts (d, environments), and those that no continuation of a mechanism would explain.

    A fit to all rows can bend to follow such a shift. So the mechanism is fitted again, where
    neither it nor its parents have moved.
    """
    shifted, codes = shifted.copy(), score.environments.codes
    whole = score.environments.restored(score.table)
    for j, parents in graph:
        moved, table = score.moved[list(parents)].any(0), whole.select([j, *parents])
        complete = table.observed.all(1) & ~shifted[j, codes]
        reference = table.on(complete & ~moved[codes])
        if len(reference.varying_columns()) <= len(parents) or len(reference.values) < MIN_ROWS:
            continue
        causes, seen = table.values[:, 1:], reference.values[:, 1:]
        numeric = [not kind.categorical for kind in table.kinds[1:]]
        outside = (causes < seen.min(0)) | (causes > seen.max(0))
        distant = complete & outside[:, numeric].any(1)
        counts = np.bincount(codes[distant], minlength=len(moved))
        if not len(suspects := np.flatnonzero(counts >= MIN_ROWS)):
            continue
        alone = LocalScore(reference, 0, score.device)
        own = ParentSet(0, tuple(range(1, len(parents) + 1)))
        mechanism, order = alone.mechanism(own)
        signal_to_noise = alone.fits([own])[0].signal_to_noise(len(seen))
        for k in suspects:
            values = table.values[distant & (codes == k)].T
            surprises = cautious_surprise(mechanism, values[0], values[order], signal_to_noise)
            shifted[j, k] = np.median(surprises) > _SURPRISE
    return shifted
