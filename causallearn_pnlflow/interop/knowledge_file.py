"""Tetrad's knowledge files."""

import re
from collections.abc import Collection, Iterable
from itertools import product
from typing import NamedTuple

from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

from ..results.files import FilePath, read_bytes
from .named_knowledge import dotted, named_knowledge

_DIRECT, _GROUPS = ("forbiddirect", "requiredirect"), ("forbiddengroup", "requiredgroup")
_SECTIONS = ("addtemporal", *_DIRECT, *_GROUPS)
_BY_SPACES = re.compile(r'"([^"]+)"|(\S+)')
_DELIMITERS = {
    **dict.fromkeys(["", "whitespace", "space"], _BY_SPACES),
    "comma": re.compile(r'"([^"]+)"|([^,\s][^,]*)'),
    "tab": re.compile(r'"([^"]+)"|(\S[^\t]*)'),
}
_TIER = re.compile(r"(\d{1,4})(\*?-?|-\*)(?:[\s,]+(.*))?")
# A rule for every pair among 500 columns would reach none of these.
_MAX_BYTES, _MAX_NAMES, _MAX_RULES = 2**25, 10_000, 10**6


def read_knowledge(path: FilePath, *, ignore: Iterable[str] = ()) -> BackgroundKnowledge:
    """Read a Tetrad knowledge file.

    Assumes UTF-8. Under ``addtemporal``, a line is a tier's number and then its names; ``1*``
    forbids edges within tier 1, and ``1-`` lets it cause only tier 2. Under ``forbiddirect`` and
    ``requiredirect``, a line is a cause and an effect. Under ``forbiddengroup`` and
    ``requiredgroup``, a line of causes is followed by a line of effects. A ``*`` in a name stands
    for any text, unless the name is in double quotes. ``/knowledge comma`` separates names by
    commas, and ``//`` starts a line of comment.

    As in Tetrad, ``blood.pressure`` stands for the column ``blood pressure``, and a required edge
    overrides a rule that forbids it. This package's searches still refuse one that points to an
    earlier tier.

    Parameters
    ----------
    path : str or Path
        The file, of at most 32 MiB, 10,000 names and a million rules.
    ignore : list of str
        Names to leave out, as after dropping those columns. A search still refuses any other name
        that it does not know.

    Returns
    -------
    BackgroundKnowledge
        For `cafpono_order`, `prune_order` or causal-learn's searches. Tiers keep their numbers. It
        goes by name, so ``pc`` and ``fci`` raise unless they get ``node_names``.

    Raises
    ------
    ValueError
        With the line that could not be read.
    """
    try:
        text = read_bytes(path, _MAX_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = 1 + error.object.count(b"\n", 0, error.start)
        raise ValueError(f"{path}, line {line_number}: not UTF-8. Save it as UTF-8.") from error
    if not isinstance(ignore, Iterable):
        raise TypeError(f"ignore must be a list of names, not {ignore!r}.")
    ignored = [ignore] if isinstance(ignore, str) else ignore
    reader = _Reader({str(name).strip() for name in ignored})
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
        try:
            if line and not line.startswith("//"):
                reader.read(line)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}: {line!r:.200}.") from None
    if reader.section is None:
        raise ValueError(f"{path} has none of the sections {', '.join(_SECTIONS)}.")
    try:
        return reader.finished()
    except ValueError as error:
        raise ValueError(f"{path}: {error}.") from None


class _Name(NamedTuple):
    text: str
    is_wildcard: bool

    @property
    def pattern(self) -> str:
        """The host anchors a pattern at its start alone."""
        parts = self.text.split("*") if self.is_wildcard else [self.text]
        return ".*".join(map(re.escape, parts)) + r"\Z"


class _Reader:
    """Builds the knowledge a line at a time."""

    def __init__(self, ignored: Collection[str]) -> None:
        self.section: str | None = None
        self._ignored, self._words, self._knowledge = (
            {*ignored, *map(dotted, ignored)},
            _BY_SPACES,
            named_knowledge(complete=False),
        )
        self._tiers: dict[_Name, int] = {}
        self._only_next: set[int] = set()
        self._causes: list[_Name] | None = None  # of a group that waits for its effects
        self._nodes: dict[str, GraphNode] = {}
        self._wildcards: dict[str, str] = {}
        self._n_rules = 0

    def read(self, line: str) -> None:
        first, *rest = line.lower().split(maxsplit=1)
        if first == "/knowledge":
            if (delimiter := "".join(rest)) not in _DELIMITERS:
                raise ValueError("names can be separated by whitespace, comma or tab")
            self._words = _DELIMITERS[delimiter]
        elif first.rstrip(",") == "tierstructure":
            raise ValueError("the section tierstructure is not supported")
        elif first in _SECTIONS:
            if rest:
                raise ValueError(f"{first} must stand alone on its line")
            self._refuse_half_a_group()
            self.section = first
        elif self.section == "addtemporal" and (tier := _TIER.fullmatch(line)):
            self._add_tier(int(tier[1]), tier[2], self._names(tier[3] or ""))
        elif self.section in _DIRECT and len(names := self._names(line)) == 2:
            self._add_rules(names[:1], names[1:], required=self.section == "requiredirect")
        elif self.section in _GROUPS and self._causes is None:
            self._causes = self._names(line)
        elif self._causes is not None:
            causes, self._causes = self._causes, None
            self._add_rules(causes, self._names(line), required=self.section == "requiredgroup")
        else:
            entry = {None: "", "addtemporal": "a tier's number and its names, or "}.get(
                self.section, "two names (in double quotes if they have spaces), or "
            )
            raise ValueError(f"expected {entry}one of the sections {', '.join(_SECTIONS)}")

    def finished(self) -> BackgroundKnowledge:
        """The host's tiers hold neither wildcards nor ``-``, so those become forbidden edges."""
        self._refuse_half_a_group()
        closed = self._knowledge.forbidden_within_tiers
        wildcards = {name: tier for name, tier in self._tiers.items() if name.is_wildcard}
        for name, tier in self._tiers.items():
            if name.is_wildcard or tier in self._only_next:
                barred = self._tiers
            elif not (barred := wildcards):
                continue
            last = tier + 1 if tier in self._only_next else float("inf")
            first = tier + (tier in closed)
            self._add_rules([name], [n for n, t in barred.items() if not first <= t <= last])
        # Our own searches also order the columns by these.
        self._knowledge.tier_patterns = {name.pattern: tier for name, tier in wildcards.items()}
        # A plain tuple, so that a pickle names no class of ours.
        self._knowledge.tetrad_file = (sorted(self._ignored), self._wildcards)
        return self._knowledge

    def _names(self, text: str) -> list[_Name]:
        names = []
        for in_quotes, bare in self._words.findall(text):
            if bare.endswith(","):
                raise ValueError(
                    "to separate names by commas, begin the file with /knowledge comma"
                )
            names.append(_Name((in_quotes or bare).strip(), "*" in bare))
            self._nodes.setdefault(names[-1].text, GraphNode(names[-1].text))
            if names[-1].is_wildcard and names[-1].text not in self._ignored:
                self._wildcards[names[-1].pattern] = names[-1].text
            if len(self._nodes) > _MAX_NAMES:
                raise ValueError(f"the file has over {_MAX_NAMES:,} names")
        return names

    def _add_tier(self, tier: int, marks: str, names: list[_Name]) -> None:
        for name in names:
            if name.text in self._ignored:
                continue
            if (former := self._tiers.setdefault(name, tier)) != tier:
                raise ValueError(f"{name.text!r:.100} is already in tier {former}")
            if not name.is_wildcard:
                self._knowledge.add_node_to_tier(self._nodes[name.text], tier)
        if "*" in marks:
            self._knowledge.forbid_within_tier(tier)
        if "-" in marks:
            self._only_next.add(tier)

    def _add_rules(self, causes: list[_Name], effects: list[_Name], required: bool = False) -> None:
        self._n_rules += len(causes) * len(effects)
        if self._n_rules > _MAX_RULES:
            raise ValueError(f"the file has over {_MAX_RULES:,} rules")
        host = self._knowledge
        by_node = host.add_required_by_node if required else host.add_forbidden_by_node
        by_pattern = host.add_required_by_pattern if required else host.add_forbidden_by_pattern
        for cause, effect in product(causes, effects):
            if cause.text in self._ignored or effect.text in self._ignored:
                continue
            if cause.is_wildcard or effect.is_wildcard:
                by_pattern(cause.pattern, effect.pattern)
            else:
                by_node(self._nodes[cause.text], self._nodes[effect.text])

    def _refuse_half_a_group(self) -> None:
        if self._causes is not None:
            raise ValueError(f"in {self.section}, a line of causes has no line of effects after it")
