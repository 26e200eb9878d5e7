from itertools import permutations

import numpy as np
import pytest
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

from causallearn_pnlflow import PaperRecipe, cafpono_order, prune_order, simulate
from causallearn_pnlflow.interop.constraints import read_constraints

RECIPES = ["fast", PaperRecipe(epochs=5, pruning_epochs=5)]


def know(tiers=(), forbid=(), require=()):
    knowledge = BackgroundKnowledge()
    for tier, names in enumerate(tiers):
        for name in names:
            knowledge.add_node_to_tier(GraphNode(name), tier)
    for pair in forbid:
        knowledge.add_forbidden_by_node(*map(GraphNode, pair))
    for pair in require:
        knowledge.add_required_by_node(*map(GraphNode, pair))
    return knowledge


def search(data, knowledge, **options):
    return cafpono_order(data, background_knowledge=knowledge, show_progress=False, **options)


def test_masks_agree_with_the_hosts_own_queries():
    names = ["X1", "X10", "X2", "Y", "Z"]
    knowledge = know([["Z"], ["X1", "X10"]], [("Y", "Z")], [("Z", "X2")])
    knowledge.add_forbidden_by_pattern("X", "Y").add_required_by_pattern("X1", "X2")
    knowledge.forbid_within_tier(1)
    masks = read_constraints(knowledge, names)
    for i, j in permutations(range(5), 2):
        nodes = GraphNode(names[i]), GraphNode(names[j])
        assert masks.forbidden[i, j] == knowledge.is_forbidden(*nodes)
        assert masks.required[i, j] == knowledge.is_required(*nodes)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("indep_test", ["lcit", "cam", None])
def test_arbitrary_knowledge_is_obeyed(recipe, indep_test, rng):
    data = simulate.graph(5, 200, random_state=rng).data.assign(flat=1)
    for _ in range(3):
        a, b, c, d, e, f = rng.permutation(data.columns).tolist()
        knowledge = know([[a], [c, d]], [(a, c), (e, f), (f, e)], [(b, c), (d, e)])
        with pytest.warns(UserWarning, match="Constant"):
            graph = search(data, knowledge, recipe=recipe, indep_test=indep_test)
        place, column = graph.order.index, data.columns.get_loc
        assert place(a) < min(place(c), place(d))
        for found in [graph] if indep_test is None else [graph, graph.with_alpha(1e-300)]:
            edges = set(found.to_networkx().edges)
            assert {(b, c), (d, e)} <= edges
            assert not edges & {(a, c), (e, f), (f, e)}
            assert all(place(i) < place(j) for i, j in edges)
        assert np.isnan(graph.p_values[column(a), column(c)])


def test_a_forbidden_edge_does_not_force_an_order(chain):
    graph = search(chain, know(forbid=["ac", "ba"]))
    assert graph.order == ["a", "b", "c"]
    assert graph == search(chain, None)


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        (know(["a", "z"], ["ya"]), "unknown nodes: 'y', 'z'"),
        (know().add_forbidden_by_pattern("z", "a"), "'z' matches none"),
        (know(forbid=["ab"], require=["ab"]), "also forbidden.*'a' --> 'b'"),
        (know(["b", "a"], require=["ab"]), "also forbidden.*'a' --> 'b'"),
        (know(require=["ab", "bc", "ca"]), "cycle: 'c' --> 'a' --> 'b' --> 'c'"),
        (know(require=["aa"]), "cycle: 'a' --> 'a'"),
        (know(["c", "a"], require=["ab", "bc"]), "and the tiers form a cycle"),
        ("knowledge.txt", "read_knowledge"),
    ],
)
def test_bad_knowledge_is_named_before_any_fitting(chain, knowledge, message, capsys):
    with pytest.raises((ValueError, TypeError), match=message):
        cafpono_order(chain, background_knowledge=knowledge)
    assert capsys.readouterr().err == ""


def test_a_given_order_must_agree_with_the_knowledge(chain):
    with pytest.raises(ValueError, match="puts 'c' before 'b'"):
        prune_order(chain, list("abc"), background_knowledge=know(require=["cb"]))
