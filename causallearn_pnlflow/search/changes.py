"""Small changes to a graph, each as the parent sets that it would bring in."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, chain
from operator import or_

from ..interop.constraints import Constraints
from ..mechanisms.parent_sets import ParentSet
from .pool import Places
from .stepwise import MAX_PARENTS, Choice, Stepwise

Change = tuple[ParentSet, ...]

N_CONTENDERS = 3


def changes(
    graph: Sequence[ParentSet], places: Places, stepwise: Stepwise, constraints: Constraints
) -> set[Change]:
    """A parent dropped or added, or two columns swapped, with parents that `stepwise` chooses.

    Each leaves the graph acyclic. Otherwise a column would seem to gain by taking its own
    descendants as parents, and most fits would go to such changes.
    """
    place, above = places.tolist(), lineages(graph, places)
    prefixes = list(accumulate((1 << j for j in places.argsort().tolist()), or_, initial=0))
    before, found, swaps = [prefixes[at] for at in place], set(drops(graph, constraints)), []
    stepwise(graph)
    for own in graph:
        j, contenders = own.effect, stepwise.contenders(own)
        if len(own.parents) < MAX_PARENTS:
            found.update([(own.toggled(i),) for i in contenders if place[i] < place[j]][:1])
        for i in (*own.parents, *contenders[:N_CONTENDERS]):
            early, late = (i, j) if place[i] < place[j] else (j, i)
            if constraints.precedes[early, late]:
                continue
            # The later column moves ahead, alone or with its ancestors, or the earlier back.
            for ahead in (before[early], before[early] | above[late], before[late]):
                shared = ahead & ~(1 << early | 1 << late)
                swaps.append(
                    (Choice(graph[late], shared), Choice(graph[early], shared | 1 << late))
                )
    # A swap's first half is a change by itself, in which others may replace a parent.
    alone = [*map(Choice, graph, before), *(first for first, _ in swaps)]
    best = stepwise.best(chain(alone, *swaps))
    found.update((best[choice],) for choice in alone)

    losses: list[dict[int, Choice]] = [{} for _ in graph]
    for own in graph:
        for i in own.parents:
            losses[i][own.effect] = Choice(own, before[own.effect] & ~(1 << i))
    for first, second in {*reversals(graph, constraints), *((best[a], best[b]) for a, b in swaps)}:
        # The column that now comes second is lost to the children that it would descend from.
        parents = {*first.parents, *second.parents} - {first.effect}
        ancestors = reduce(or_, (above[i] for i in parents), 0) & ~(1 << first.effect)
        lost = [choice for j, choice in losses[second.effect].items() if ancestors >> j & 1]
        # A loss that the constraints forbid was not among the swaps.
        if all(choice in best for choice in lost):
            found.add((first, second, *(best[choice] for choice in lost)))
    return found


def drops(graph: Sequence[ParentSet], constraints: Constraints) -> Iterator[Change]:
    """The set that lacks each edge, unless the edge is required."""
    for own in graph:
        yield from (
            (own.toggled(i),) for i in own.parents if not constraints.required[i, own.effect]
        )


def reversals(
    graph: Sequence[ParentSet], constraints: Constraints, *, covered: bool = False
) -> Iterator[Change]:
    """The two sets that reverse each edge. A covered one's ends share all other parents."""
    forbidden, _, precedes = constraints
    for own in graph:
        for i in own.parents:
            allowed = not (forbidden[own.effect, i] or precedes[i, own.effect])
            if allowed and not (covered and own.toggled(i).parents != graph[i].parents):
                yield own.toggled(i), graph[i].toggled(own.effect)


def lineages(graph: Sequence[ParentSet], places: Places) -> list[int]:
    """Each column with its ancestors, as the bits of an integer."""
    bits = [1 << j for j in range(len(graph))]
    for j in places.argsort().tolist():
        for parent in graph[j].parents:
            bits[j] |= bits[parent]
    return bits
