"""Background knowledge that refuses a search whose nodes have lost their names."""

import re
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from causallearn.graph.GraphNode import GraphNode
from causallearn.graph.Node import Node
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

# What causal-learn calls an array's columns.
_MADE_UP = re.compile(r"X\d+")


class FromFile(NamedTuple):
    """What a Tetrad file's knowledge remembers of its reading."""

    ignored: list[str]
    wildcards: dict[str, str]  # each pattern, and how the file writes it


def from_file(knowledge: BackgroundKnowledge) -> FromFile | None:
    """None for any other knowledge, to which Tetrad's conventions do not apply."""
    fields = getattr(knowledge, "tetrad_file", None)
    return FromFile(*fields) if fields else None


def dotted(name: str) -> str:
    """A name as Tetrad writes it."""
    return name.replace(" ", ".")


def named_knowledge(*, complete: bool) -> BackgroundKnowledge:
    """Empty knowledge. With `complete`, its tiers are going to hold every column.

    The host's searches refuse a subclass, so it is the instance's two queries that are replaced.
    """
    knowledge = BackgroundKnowledge()
    for method in ("is_forbidden", "is_required"):
        setattr(knowledge, method, NamedQuery(knowledge, method, complete))
    return knowledge


@dataclass(eq=False)
class NamedQuery:
    """Takes the place of one of the knowledge's methods."""

    knowledge: BackgroundKnowledge
    method: str
    complete: bool

    def __call__(self, node1: Node, node2: Node) -> bool:
        """The host's answer, whatever spaces are around the names, and a file's as in Tetrad."""
        nodes = [GraphNode(str(node.get_name()).strip()) for node in (node1, node2)]
        if self._have_lost_names(nodes):
            if_real = " If those are real names, forbid X1 --> X1 (X1 X1 under forbiddirect)."
            raise ValueError(
                f"The background knowledge goes by name, and says nothing of {nodes[0].get_name()} "
                f"--> {nodes[1].get_name()}. Pass node_names=list(data) to the search, or it would "
                "ignore the knowledge." + ("" if self.complete else if_real)
            )
        if not from_file(self.knowledge):
            return getattr(BackgroundKnowledge, self.method)(self.knowledge, *nodes)
        spellings = ({node, GraphNode(dotted(node.get_name()))} for node in nodes)
        pairs = list(product(*spellings))
        required = any(BackgroundKnowledge.is_required(self.knowledge, *pair) for pair in pairs)
        if self.method == "is_required":
            return required
        return not required and any(
            BackgroundKnowledge.is_forbidden(self.knowledge, *pair) for pair in pairs
        )

    def _have_lost_names(self, nodes: list[Node]) -> bool:
        if self.complete:
            tiers = self.knowledge.tier_value_map
            return any(_is_made_up(node) and node not in tiers for node in nodes)
        # Every search of an array asks about this pair.
        first_pair = {node.get_name() for node in nodes} == {"X1", "X2"}
        return first_pair and not _suits_an_array(self.knowledge)


def _is_made_up(node: Node) -> bool:
    return _MADE_UP.fullmatch(node.get_name()) is not None


def _suits_an_array(knowledge: BackgroundKnowledge) -> bool:
    rules = knowledge.forbidden_rules_specs | knowledge.required_rules_specs
    nodes = [*knowledge.tier_value_map, *(node for rule in rules for node in rule)]
    patterns = knowledge.forbidden_pattern_rules_specs | knowledge.required_pattern_rules_specs
    # A bare wildcard fits any name, and so is no sign.
    spelt = [own.removesuffix(r"\Z").replace(".*", "1") for rule in patterns for own in rule]
    names = [node.get_name() for node in nodes] + spelt
    return not names or any(map(_MADE_UP.fullmatch, names))
