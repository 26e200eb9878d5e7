from functools import partial

import numpy as np
import pandas as pd
import pytest
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

from causallearn_pnlflow import (
    cafpono_order,
    edge_stability,
    load_graph,
    metrics,
    prune_order,
    simulate,
)

search = partial(cafpono_order, environments="site", show_progress=False)


def edges(graph):
    return set(graph.to_frame().query("directed")[["source", "target"]].itertuples(False, None))


def shifted(graph):
    return {
        (label, name) for name in graph.shifts for label in graph.shifts.index[graph.shifts[name]]
    }


def gaussian_chain(rng, act=lambda natural, e: natural, sizes=(300, 300)):
    """a --> b --> c, which no single environment orients. `act` makes b in the second."""
    site = np.repeat(["control", "treated"], sizes)
    a, e, f = rng.normal(size=(3, len(site)))
    b = np.where(site == "treated", act(a + e, e), a + e)
    return pd.DataFrame({"c": b + f, "b": b, "a": a, "site": site})


ACTIONS = {
    "cut": lambda natural, e: 1 + e,
    "held": lambda natural, e: 1.5,
    "level": lambda natural, e: natural + 2,
    "spread": lambda natural, e: natural + 2 * e,
    "gain": lambda natural, e: 3 * natural,
}


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("targets", [None, {"control": [], "treated": "b"}])
def test_an_experiment_orients_what_observation_cannot(action, targets, rng):
    graph = search(gaussian_chain(rng, ACTIONS[action]), targets=targets)
    assert edges(graph) == {("a", "b"), ("b", "c")}
    assert ("b", "c") in edges(graph.decided())
    assert shifted(graph) == {("treated", "b")}
    assert "b shifts in: treated" in repr(graph)


def test_a_change_of_shape_alone_is_a_shift(rng):
    bimodal = lambda natural, e: natural - e + 0.95 * np.sign(e) + 0.3 * np.roll(e, 1)  # noqa: E731
    assert shifted(search(gaussian_chain(rng, bimodal, (900, 500)))) == {("treated", "b")}


def test_environments_that_do_not_differ_leave_the_doubt(rng):
    graphs = [search(gaussian_chain(rng)) for _ in range(5)]
    assert not any(map(shifted, graphs))
    assert sum(len(edges(graph.decided())) for graph in graphs) <= 2
    assert "no mechanism shifts" in repr(graphs[0])


@pytest.mark.parametrize("indep_test", ["lcit", "fisherz"])
@pytest.mark.parametrize("n_sites", [3, 100])
def test_the_environment_is_no_hidden_cause(indep_test, n_sites, rng):
    site = np.arange(max(600, 30 * n_sites)) % n_sites
    data = pd.DataFrame(rng.normal(size=(len(site), 2)) + 3 * site[:, None] / n_sites)
    data[["u", "v", "w"]] = rng.normal(size=(len(site), 3))
    options = {"indep_test": indep_test, "environments": site, "show_progress": False}
    assert not edges(cafpono_order(data, **options))
    assert not edges(prune_order(data, range(5), **options))
    # Sites that take turns would pass for a shared season, which is no edge either.
    assert edges(cafpono_order(data.sample(frac=1, random_state=0), show_progress=False))


def test_batch_effects_on_every_column():
    data, _, truth = simulate.experiments(5, 150, 3, intervention="none", batch_effects=1.5)
    graph = search(data, environments="environment")
    assert metrics.compare(truth, graph).shd == 0
    assert graph.shifts.any().all()


def test_kinds_gaps_and_knowledge(rng):
    data = gaussian_chain(rng, ACTIONS["level"], (500, 200))
    risk = 2 * data["a"] + 3 * (data["site"] == "treated") + rng.logistic(size=700)
    data["ill"] = np.where(risk > 1, "yes", "no")
    data["c"] = data["c"].mask(rng.random(700) < 0.2)
    knowledge = BackgroundKnowledge().add_forbidden_by_node(GraphNode("ill"), GraphNode("a"))
    graph = search(data, missing="drop", background_knowledge=knowledge)
    assert edges(graph) == {("a", "b"), ("b", "c"), ("a", "ill")}
    assert shifted(graph) == {("treated", "b"), ("treated", "ill")}


def test_shifts_are_saved_under_any_labels(rng, tmp_path):
    data = gaussian_chain(rng, ACTIONS["level"])
    labels = [(site, 7) for site in data.pop("site")]
    graph = search(data, environments=labels).with_alpha(0.01)
    graph.save(tmp_path / "graph.json")
    assert shifted(load_graph(tmp_path / "graph.json")) == {(("treated", 7), "b")}
    assert cafpono_order(data, show_progress=False).shifts is None


@pytest.mark.parametrize("by_name", [True, False])
def test_stability_resamples_within_environments(by_name, rng):
    data, seen = gaussian_chain(rng, ACTIONS["level"], (400, 100)), []

    def recording(rows, environments):
        seen.append(pd.Series(environments).value_counts().to_dict())
        return search(rows, environments=environments)

    recording = partial(recording, environments="site" if by_name else data.pop("site"))
    found = edge_stability(data, recording, n_resamples=2, show_progress=False)
    assert seen == [{"control": 200, "treated": 50}] * 2
    assert found.frequencies.loc["b", "c"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"environments": "place"}, "'place'"),
        ({"targets": {"treatd": ["b"]}}, "'treatd'"),
        ({"targets": {"treated": ["z"]}}, r"targets\['treated'\].*'z'"),
        ({"environments": None, "targets": {}}, "targets needs environments"),
        ({"environments": ["tiny"] * 5 + ["large"] * 595}, "'tiny' has 5"),
        ({"environments": [0] * 300 + [1] * 300}, "repeated in 'site'"),
        ({"recipe": "paper"}, "environments needs recipe='fast'"),
    ],
)
def test_errors_name_their_cause(options, message, rng):
    with pytest.raises(ValueError, match=message):
        search(gaussian_chain(rng), **options)


def test_the_simulator_acts_on_its_targets():
    data, targets, _ = simulate.experiments(4, 50, 3, intervention="hold")
    constant = data.groupby("environment").nunique() == 1
    assert {label: row.index[row].tolist() for label, row in constant.iterrows()} == targets


@pytest.mark.parametrize("targets", [None, {"control": "b", "treated": "b", "other": "b"}])
def test_one_environment_stays_as_the_reference(targets, rng):
    unmeasured = gaussian_chain(rng).assign(site="other", b=np.nan)
    data = pd.concat([gaussian_chain(rng, ACTIONS["level"]), unmeasured], ignore_index=True)
    found = search(data, missing="drop", targets=targets).shifts["b"]
    assert found.to_dict() == {"control": False, "treated": True, "other": False}


def two_sites(draw, rng):
    """x --> y, and both move so far that the sites barely overlap."""
    site = np.repeat([0, 1], 400)
    x = 1.5 * draw(rng) + 2.7 * site
    return pd.DataFrame({"x": x, "y": x + draw(rng) + 2.7 * site, "site": site})


# With seed 5, a flow is fitted to rows that leave most of its terms constant.
@pytest.mark.parametrize("seed", [0, 5])
def test_sites_that_barely_overlap_keep_the_direction(seed):
    graph = search(two_sites(lambda rng: rng.uniform(-1, 1, 800), np.random.default_rng(seed)))
    assert edges(graph.decided()) == {("x", "y")}
    assert shifted(graph) == {(1, "x"), (1, "y")}


def test_a_gaussian_pair_that_shifts_everywhere_stays_undecided(rng):
    graph = search(two_sites(lambda rng: rng.normal(0, 0.4, 800), rng))
    assert graph.get_num_edges() == 1
    assert not edges(graph.decided())


def far_chain(a, rng):
    """a --> b --> c. The second site changes b's level, and leaves c's mechanism alone."""
    site = np.repeat([0, 1], 500)
    b = a + 0.5 * np.abs(rng.normal(size=1000)) + 2 * site
    return pd.DataFrame({"a": a, "b": b, "c": b + rng.uniform(size=1000), "site": site})


@pytest.mark.parametrize("seed", [0, 1])
def test_a_few_rows_of_overlap_put_no_blame_on_a_child(seed):
    rng = np.random.default_rng(seed)
    a = rng.exponential(size=1000) + np.repeat([0, 5], 500)
    assert shifted(search(far_chain(a, rng))) == {(1, "a"), (1, "b")}


def test_a_shift_that_a_pooled_curve_could_follow_is_reported(rng):
    a = rng.standard_t(4, size=1000) + np.repeat([0, 6], 500)
    assert shifted(search(far_chain(a, rng))) == {(1, "a"), (1, "b")}


def test_a_curve_that_each_site_sees_a_part_of_is_no_shift(rng):
    site = np.repeat([0, 1], 400)
    x = rng.uniform(-1.5, 1.5, 800) + 8 * site
    data = pd.DataFrame({"x": x, "y": 4 * np.tanh(x / 2) + rng.uniform(-1, 1, 800), "site": site})
    assert shifted(search(data)) == {(1, "x")}
