import pickle

import pytest
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc

from causallearn_pnlflow import cafpono_order, read_knowledge, to_graph, with_lags


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "k.txt").write_text(text)
        return read_knowledge(tmp_path / "k.txt")

    return read


@pytest.fixture
def linked(rng):
    return rng.normal(size=(200, 2)).cumsum(1)


@pytest.mark.parametrize("search", [pc, fci])
def test_a_search_without_names_raises(search, read, linked):
    cases = [(linked, read(f"forbiddirect\n{rule}")) for rule in ("a b", "a *", "lab_* y")]
    for table, knowledge in [*cases, with_lags(linked, 1), with_lags({"a": linked[:, 0]}, 1)]:
        values = table if table is linked else table.to_numpy()
        for own in (knowledge, pickle.loads(pickle.dumps(knowledge))):
            with pytest.raises(ValueError, match="node_names"):
                search(values, background_knowledge=own, show_progress=False)


@pytest.mark.parametrize(
    ("rules", "names"),
    [("X1 X2", None), ("X1 X*", None), ("lab_* y", [" lab_b", "y "]), ('" a" *', ["a", "b"])],
)
def test_knowledge_holds_whatever_spaces_are_around_names(rules, names, read, linked):
    options = {"node_names": names, "show_progress": False}
    for search in (pc, cafpono_order):
        found = search(linked, background_knowledge=read(f"forbiddirect\n{rules}"), **options)
        assert to_graph(found).to_numpy().tolist() == [[0, 0], [1, 0]]


def test_the_way_out_for_columns_that_are_really_called_x1_and_x2(read, rng):
    data, names = rng.normal(size=(200, 3)).cumsum(1), ["X1", "X2", "y"]
    knowledge = read("forbiddirect\ny *\nX1 X1")
    for search in (pc, cafpono_order):
        found = search(data, background_knowledge=knowledge, node_names=names, show_progress=False)
        assert to_graph(found).to_numpy()[[1, 2], [2, 1]].tolist() == [1, 0]
