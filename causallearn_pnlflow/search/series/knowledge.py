"""What time, the user and the context say about the edges among a series' nodes."""

from collections.abc import Sequence

import numpy as np

from ...interop.constraints import BackgroundKnowledge, Constraints, Mask, read_constraints
from ...interop.lags import LagTable
from .context import ContextColumn


def own_past_of(lagged: LagTable) -> Mask:
    """Whether node i is a lag of node j, shape (d, d)."""
    columns, lags = map(np.array, zip(*lagged.nodes.values(), strict=True))
    return (columns[:, None] == list(lagged.nodes)) & (lags[:, None] > 0)


def node_constraints(lagged: LagTable, knowledge: BackgroundKnowledge | None) -> Constraints:
    """What a column may not cause, its lags may not either, unless such an edge is required."""
    names = list(lagged.nodes)
    of_time, given = read_constraints(lagged.knowledge, names), read_constraints(knowledge, names)
    inherited = own_past_of(lagged) @ given.forbidden & ~given.required
    forbidden = of_time.forbidden | given.forbidden | inherited
    # A tier may put a lag after a present value. That forbids their edge, and cannot reorder time.
    earlier = of_time.precedes | given.precedes & ~of_time.precedes.T
    return Constraints.checked(forbidden, given.required, earlier, names)


def with_context(
    constraints: Constraints, context: Sequence[ContextColumn], own_past: Mask
) -> Constraints:
    """The context's columns come first, and may cause only the present of a column with lags."""
    d = len(own_past)
    forbidden, required, precedes = (np.pad(mask, (0, len(context))) for mask in constraints)
    forbidden[d:, :d], forbidden[:, d:], precedes[d:, :d] = ~own_past.any(0), True, True
    np.fill_diagonal(forbidden, False)
    for k, own in enumerate(context):
        required[d + k, own.required_by] = True
    return Constraints(forbidden, required, precedes)
