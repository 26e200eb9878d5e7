"""The colours and the treatment of names that all pictures share."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from ..inputs.table import Floats

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, ORANGE = "#0072B2", "#D55E00", "#E69F00"
GREY = "#8C8C8C"
_MAX_VECTOR_POINTS = 2000


def wrapped(name: str, width: int) -> str:
    """A name on as many lines as it needs. Draw it with ``parse_math=False``, for its dollars."""
    lines = [""]
    # Columns' names often have underscores where prose has spaces.
    for word in re.split(r"(?<=[_ -])", re.sub(r"\s", " ", name)):
        if len((lines[-1] + word).rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(part for line in lines for part in textwrap.wrap(line, width))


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


def axes_or_new(ax: object, size: tuple[float, float] | None = None) -> Axes:
    """The user's axes, or those of a new figure."""
    if ax is None:
        return plt.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be matplotlib's Axes, not {ax!r:.60}.")
    return ax


def scatter(ax: Axes, x: Floats, y: Floats, colour: str) -> None:
    """Points that grow fainter as they grow in number."""
    opacity = float(np.clip(12 / np.sqrt(len(x)), 0.05, 0.7))
    ax.plot(
        x,
        y,
        ".",
        color=colour,
        alpha=opacity,
        mew=0,
        rasterized=len(x) > _MAX_VECTOR_POINTS,
        zorder=0,
    )


def label_axes(ax: Axes, title: str, x: str, y: str) -> None:
    """Users' names stay text, whatever dollars they hold."""
    ax.set_title(title, fontsize="medium", loc="left")
    ax.set_xlabel(wrapped(x, 44), parse_math=False)
    ax.set_ylabel(wrapped(y, 44), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
