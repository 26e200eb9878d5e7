"""The colours and the treatment of names that all pictures share."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, ORANGE = "#0072B2", "#D55E00", "#E69F00"
GREY = "#8C8C8C"


def wrapped(name: str, width: int) -> str:
    """A name on as many lines as it needs. Draw it with ``parse_math=False``, for its dollars."""
    return textwrap.fill(name, width)


class TickLabels(NamedTuple):
    """Names along an axis, and the inches that one of them may need."""

    texts: list[str]
    width: float
    height: float

    @classmethod
    def of(cls, names: Sequence[str]) -> "TickLabels":
        """Many names leave little height for each, so they wrap later."""
        texts = [wrapped(str(name), 28 if len(names) <= 12 else 48) for name in names]
        lines = [text.split("\n") for text in texts]
        longest = max(len(line) for text in lines for line in text)
        return cls(texts, 0.09 * longest, 0.16 + 0.17 * max(map(len, lines)))
