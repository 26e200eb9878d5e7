"""Users' labels, as files keep them and as a `repr` shows them."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..inputs.names import abridged

_MAX_SHOWN = 6


def plain_label(label: object) -> Hashable:
    """A label that JSON keeps. A tuple comes back from it as a list, and a date becomes text."""
    if isinstance(label, list | tuple):
        return tuple(map(plain_label, label))
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)


def listed(labels: Sequence[object]) -> str:
    """Some environments, for a `repr`."""
    return abridged(list(map(str, labels)), _MAX_SHOWN)
