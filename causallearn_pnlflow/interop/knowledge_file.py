"""Tetrad's knowledge files."""

import os
import re
from pathlib import Path

from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

_SECTIONS = ("addtemporal", "forbiddirect", "requiredirect")
_WORD = re.compile(r'"([^"]+)"|(\S+)')
_TIER = re.compile(r"(\d{1,4})(\*?)")


def read_knowledge(path: str | os.PathLike[str]) -> BackgroundKnowledge:
    """Read a Tetrad knowledge file.

    Assumes UTF-8. Under ``addtemporal``, a line is a tier's number and then its names; ``1*``
    forbids edges within tier 1. Under ``forbiddirect`` and ``requiredirect``, a line is a cause
    and an effect. Names with spaces go in double quotes, and ``//`` starts a line of comment.

    Parameters
    ----------
    path : str or Path
        The file.

    Returns
    -------
    BackgroundKnowledge
        For `cafpono_order`, `prune_order` or causal-learn's searches. Tiers keep their numbers.

    Raises
    ------
    ValueError
        With the line that could not be read.
    """
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = 1 + error.object.count(b"\n", 0, error.start)
        raise ValueError(f"{path}, line {line_number}: not UTF-8. Save it as UTF-8.") from error
    knowledge, section = BackgroundKnowledge(), None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("//") or line.lower() == "/knowledge":
            continue
        if line.lower() in _SECTIONS:
            section = line.lower()
            continue
        try:
            _add_line(knowledge, section, [a or b for a, b in _WORD.findall(line)])
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}: {line!r}.") from None
    if section is None:
        raise ValueError(f"{path} has none of the sections {', '.join(_SECTIONS)}.")
    return knowledge


def _add_line(knowledge: BackgroundKnowledge, section: str | None, words: list[str]) -> None:
    if section == "addtemporal" and (tier := _TIER.fullmatch(words[0])):
        _add_tier(knowledge, int(tier[1]), words[1:], closed=bool(tier[2]))
    elif section == "forbiddirect" and len(words) == 2:
        knowledge.add_forbidden_by_node(*map(GraphNode, words))
    elif section == "requiredirect" and len(words) == 2:
        knowledge.add_required_by_node(*map(GraphNode, words))
    else:
        entry = {None: "", "addtemporal": "a tier's number and its names, or "}.get(
            section, "two names (in double quotes if they have spaces), or "
        )
        raise ValueError(f"expected {entry}one of the sections {', '.join(_SECTIONS)}")


def _add_tier(knowledge: BackgroundKnowledge, tier: int, names: list[str], *, closed: bool) -> None:
    for name in names:
        if (former := knowledge.is_in_which_tier(GraphNode(name))) not in (-1, tier):
            raise ValueError(f"{name!r} is already in tier {former}")
        knowledge.add_node_to_tier(GraphNode(name), tier)
    if closed:
        knowledge.forbid_within_tier(tier)
