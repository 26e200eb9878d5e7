"""Columns' names: choosing them, and finding the columns that users refer to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral

import pandas as pd

_MAX_QUOTED = 30


def read_order(order: Iterable[str | int], names: Sequence[str]) -> list[int]:
    """Convert and check a list of names or positions that has every column once."""
    if isinstance(order, str | set | frozenset) or not isinstance(order, Iterable):
        raise TypeError(f"order must be a list of names or positions, not {order!r}.")
    positions = read_columns("order", list(order), names)
    counts = Counter(positions)
    if faults := [f"{name!r} {counts[j]} times" for j, name in enumerate(names) if counts[j] != 1]:
        raise ValueError(f"order must list every column once, but lists {', '.join(faults)}.")
    return positions


def read_columns(option: str, entries: Sequence[object], names: Sequence[str]) -> list[int]:
    """The positions of columns that are given by name (text) or by position (an integer)."""
    if isinstance(entries, str) or not isinstance(entries, Iterable):
        raise TypeError(f"{option} must be a list of names or positions, not {entries!r}.")
    entries = [entry.strip() if isinstance(entry, str) else entry for entry in entries]
    known: dict[object, int] = {key: j for j, name in enumerate(names) for key in (j, name.strip())}
    if unknown := [
        e
        for e in entries
        if isinstance(e, bool) or not isinstance(e, str | Integral) or e not in known
    ]:
        raise ValueError(
            f"{option} has unknown entries: {quoted(unknown)}. Use positions 0 to "
            f"{len(names) - 1} or the names {quoted(names)}."
        )
    if torn := [e for e in entries if known.get(str(e), known[e]) != known[e]]:
        raise ValueError(
            f"In {option}, {quoted(torn)} could be a position or another column's name. "
            "Give names as text."
        )
    return [known[entry] for entry in entries]


def quoted(names: Iterable[object]) -> str:
    """Names as they appear in messages, which stay short however many and long the names are."""
    return abridged([f"{name!r:.100}" for name in names], _MAX_QUOTED)


def abridged(texts: Sequence[str], limit: int) -> str:
    """The first few texts, and a count of the rest."""
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def choose_names(labels: pd.Index, node_names: Iterable[str] | None) -> tuple[str, ...]:
    """Unique names, without spaces around them: those given, the labels, or else X1..Xd."""
    if isinstance(node_names, str):
        raise TypeError(f"node_names must be a list of names, not the one string {node_names!r}.")
    if isinstance(node_names, set | frozenset):
        raise TypeError("node_names must be a list: a set has no order to match the columns by.")
    if not isinstance(node_names, Iterable | None):
        raise TypeError(f"node_names must be a list of names, not {node_names!r}.")
    if node_names is None:
        unlabelled = list(labels) == list(range(len(labels)))
        node_names = [f"X{j + 1}" for j in labels] if unlabelled else labels
    names = tuple(str(name).strip() for name in node_names)
    if len(names) != len(labels):
        raise ValueError(f"node_names has {len(names)} names for {len(labels)} columns.")
    if repeated := [f"{name!r} ({n} times)" for name, n in Counter(names).items() if n > 1]:
        raise ValueError(f"Duplicate column names: {', '.join(repeated)}. Rename them.")
    return names
