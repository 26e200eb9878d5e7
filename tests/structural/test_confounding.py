import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import OrderedGraph, ResultGraph, fit_model, load_model
from causallearn_pnlflow.results.hidden_causes import HiddenCause
from causallearn_pnlflow.structural.confounding import Confounding
from causallearn_pnlflow.structural.system import Equation, System

NAMES = ["dose", "level", "pain", "sleep"]


@pytest.fixture(scope="module")
def data():
    """Each edge of dose --> level --> pain has slope 1. Stress acts on all but the dose."""
    stress, *noise = np.random.default_rng(0).normal(size=(5, 1000))
    level = noise[0] + stress + noise[1]
    columns = noise[0], level, level + 2 * stress + noise[2], 2 * stress + noise[3]
    return pd.DataFrame(dict(zip(NAMES, columns, strict=True)))


@pytest.fixture(scope="module")
def graph():
    dag, causes = np.diag([1, 1, 0], 1), [HiddenCause(("level", "pain", "sleep"), 0.9)]
    fits = dict.fromkeys(NAMES, 0.5)
    return OrderedGraph(
        NAMES, NAMES, 1 - dag, 0.01, 0 * dag, dag, fits, dag, dag, None, None, causes
    )


@pytest.fixture(scope="module")
def confounded(data, graph):
    return fit_model(data, graph)


def slope(model, treatment, outcome):
    return model.effect(treatment, outcome, [1], reference=0).iloc[0]


def test_confounded_questions_are_refused_by_name(confounded, data, tmp_path):
    confounded.save(tmp_path / "model.json")
    twins = load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(confounded))
    for model in (confounded, *twins):
        with pytest.raises(ValueError, match=r"effect of 'level' on 'pain' is confounded.*H1"):
            slope(model, "level", "pain")
        with pytest.raises(ValueError, match="sample with 'level' set is confounded"):
            model.sample(5, {"level": 1})
        with pytest.raises(ValueError, match=r"counterfactual with 'dose' set.*of 'pain'"):
            model.counterfactual(data[:2], {"dose": 1})
        with pytest.raises(ValueError, match="to_dowhy is confounded"):
            model.to_dowhy()
        assert model.sample(5).equals(confounded.sample(5))
        assert slope(model, "dose", "pain").equals(slope(confounded, "dose", "pain"))
        assert "hidden cause H1 of: level, pain, sleep" in repr(model)


def test_the_other_answers_are_right(confounded, data):
    # The mechanism of pain given the level alone would make the second of these 1.67.
    for outcome in ("level", "pain"):
        found = slope(confounded, "dose", outcome)
        assert found["mean"] == pytest.approx(1, abs=0.2)
        assert found["low"] < 1 < found["high"]
    assert slope(confounded, "sleep", "pain")["mean"] == 0
    # Those of sleep with the dose, the level and pain, which its own mechanism would leave at 0.
    # The dose is a root too, so it keeps the chance correlation that the rows have.
    true = [data["dose"].corr(data["sleep"]), 2 / 15**0.5, 6 / 60**0.5]
    np.testing.assert_allclose(confounded.sample(5000).corr()["sleep"][:3], true, atol=0.06)
    trial = confounded.sample(5000, {"dose": 1})
    np.testing.assert_allclose(trial.mean(), [1, 1, 1, 0], atol=0.25)
    assert confounded.counterfactual(data[:3], {"sleep": 0})["pain"].equals(data["pain"][:3])


def test_hidden_nodes_give_the_same_model_and_removing_them_lifts_the_refusal(
    confounded, data, graph
):
    nodes = graph.with_hidden()
    assert slope(fit_model(data, nodes), "dose", "pain").equals(slope(confounded, "dose", "pain"))
    nodes.remove_node(nodes.get_node("H1"))
    assert slope(fit_model(data, nodes), "level", "pain")["low"] > 1.4


def test_a_path_through_a_latent_node_is_an_edge(data):
    graph = nx.DiGraph([("dose", "uptake"), ("uptake", "level")])
    graph.nodes["uptake"]["observed"] = "no"
    model = fit_model(data, graph)
    assert model.graph == ResultGraph(["dose", "level"], [[0, 1], [0, 0]])
    assert model.graph.hidden_causes.empty


def system_of(dag):
    equations = [Equation(np.flatnonzero(own).tolist(), None, 0, 0.0) for own in dag.T]
    return System([None] * len(dag), equations)


def moments(weights, variances, do):
    """Of a linear Gaussian system whose column `do` is set to 1, or of one left alone."""
    kept = np.arange(len(weights)) != do
    mixing = np.linalg.inv(np.eye(len(weights)) - weights * kept)
    return ~kept @ mixing, mixing.T @ np.diag(variances * kept) @ mixing


def test_no_answer_that_is_allowed_is_wrong_in_exact_linear_systems():
    rng, d, verdicts = np.random.default_rng(0), 5, []
    for _ in range(60):
        dag = np.triu(rng.random((d, d)) < 0.4, 1)
        causes = {name: rng.choice(d, rng.integers(2, 4), False).tolist() for name in "GH"}
        edges = np.pad(dag, (0, 2))
        edges[d, causes["G"]] = edges[d + 1, causes["H"]] = True
        true = edges * rng.uniform(0.5, 1.5, edges.shape)
        seen = moments(true, np.ones(d + 2), -1)[1][:d, :d]
        confounding = Confounding(system_of(dag), list(causes.items()))
        joint = confounding.joint_dag()
        assert not confounding.misdrawn(system_of(joint), [], range(d))
        for fitted in (dag, joint):
            weights = np.zeros((d, d))
            for j, own in enumerate(fitted.T):
                weights[own, j] = np.linalg.solve(seen[np.ix_(own, own)], seen[own, j])
            variances = np.diag(seen - seen @ weights)
            for do in range(d):
                answers = moments(weights, variances, do), moments(true, np.ones(d + 2), do)
                for asked in (*([j] for j in range(d)), list(range(d))):
                    ours, right = (
                        np.r_[m[asked], c[np.ix_(asked, asked)].flat] for m, c in answers
                    )
                    allowed = not confounding.misdrawn(system_of(fitted), [do], asked)
                    verdicts.append((allowed, np.allclose(ours, right)))
    allowed, correct = np.transpose(verdicts)
    assert correct[allowed].all()
    assert allowed[correct].mean() > 0.98
