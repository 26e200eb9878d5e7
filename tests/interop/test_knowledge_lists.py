import numpy as np
import pytest
from causallearn.search.ConstraintBased.PC import pc

from causallearn_pnlflow import cafpono_order, make_knowledge, read_knowledge, to_graph
from causallearn_pnlflow.interop.constraints import read_constraints


def test_it_says_what_a_file_says(tmp_path):
    text = 'addtemporal\n1 a "b c"\n2\n3 d\nforbiddirect\n"e*" a\nrequiredirect\na d'
    (tmp_path / "k.txt").write_text(text)
    made = make_knowledge([{"a", " b c"}, [], np.array(["d"])], {("e*", "a")}, [["a", "d"]])
    read, names = read_knowledge(tmp_path / "k.txt"), ["a", "b c", "d", "e*", "ee"]
    assert made.tier_value_map == read.tier_value_map
    assert np.array_equal(read_constraints(made, names), read_constraints(read, names))


def test_searches_follow_it_and_need_names(rng):
    data, knowledge = rng.normal(size=(200, 2)).cumsum(1), make_knowledge([["b"], ["a"]])
    options = {"background_knowledge": knowledge, "show_progress": False}
    for search in (pc, cafpono_order):
        found = search(data, node_names=["a", "b"], **options)
        assert to_graph(found).to_numpy().tolist() == [[0, 0], [1, 0]]
        with pytest.raises(ValueError, match="node_names"):
            search(data, **options)
    cafpono_order(data, background_knowledge=make_knowledge(), show_progress=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tiers": "ab"}, "'ab' in place of a list"),
        ({"tiers": ["age", "sex"]}, "'age' in place of a list"),
        ({"tiers": [[0], [1]]}, "0 in place of a name"),
        ({"forbidden": ("ab", "cd")}, "'ab' in place of a list"),
        ({"forbidden": {"a": "b"}}, "in place of a list"),
        ({"required": [{"a", "b"}]}, "in place of a list"),
        ({"required": [("a", "b", "c")]}, "cause, effect"),
        ({"tiers": [["a"], ["a "]]}, "both tiers 1 and 2"),
        ({"tiers": [["a"], ["b"]], "required": [("b", "a")]}, "also forbidden"),
        ({"forbidden": [("a", "b")], "required": [("a", "b")]}, "also forbidden"),
        ({"required": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"tiers": [["a"], ["b"]], "required": [("b", "c"), ("c", "a")]}, "cycle"),
    ],
)
def test_slips_and_contradictions_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_knowledge(**options)
