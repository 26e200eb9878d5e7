import networkx as nx
import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import fit_model

gcm = pytest.importorskip("dowhy.gcm")


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setattr(gcm.config, "default_n_jobs", 1)
    monkeypatch.setattr(gcm.config, "show_progress_bars", False)
    gcm.util.general.set_random_seed(0)


@pytest.mark.parametrize("name", ["ill", "flag", "grade"])
def test_classes_are_measured_as_by_dowhys_own(name, model, clinic):
    own = gcm.StructuralCausalModel(nx.DiGraph([("marker", name)]))
    own.set_causal_mechanism("marker", gcm.EmpiricalDistribution())
    classifier = gcm.ml.create_logistic_regression_classifier()
    own.set_causal_mechanism(name, gcm.ClassifierFCM(classifier))
    gcm.fit(own, clinic)
    options = {"n_jobs": 1, "max_num_runs": 30, "tolerance": 0}
    sizes = {"num_samples_randomization": 100, "num_samples_baseline": 50}
    found = []
    for scm in (model.to_dowhy(), own):
        strength = gcm.arrow_strength(scm, name, clinic, **options)["marker", name]
        found.append(
            [strength, gcm.parent_relevance(scm, name, clinic, **sizes)[0]["marker", name]]
        )
    assert found[0][0] == pytest.approx(found[1][0], rel=0.2)
    assert found[0][1] == pytest.approx(found[1][1], abs=0.06)


@pytest.mark.parametrize("name", ["ill", "flag"])
def test_an_average_effect_on_two_classes_is_ours(name, model):
    doses = {"dose": lambda _: 5}, {"dose": lambda _: 4}
    theirs = gcm.average_causal_effect(model.to_dowhy(), name, *doses, num_samples_to_draw=9000)
    high, low = (model.sample(9000, {"dose": d})[name].isin(["yes", True]).mean() for d in (5, 4))
    assert theirs == pytest.approx(high - low, abs=0.03)


def test_a_point_mass_has_our_counterfactual():
    rng = np.random.default_rng(0)
    x = rng.normal(size=800)
    amounts = np.exp(1 - x / 2 + rng.normal(size=800) / 3)
    data = pd.DataFrame({"x": x, "y": (x + rng.logistic(size=800) > 0) * amounts})
    model, spent = fit_model(data, [[0, 1], [0, 0]]), data[data["y"] > 0]
    assert model._system.equations[1].parameters.occurrence
    for rows in (spent[:30], spent[:1]):
        theirs = gcm.counterfactual_samples(model.to_dowhy(), {"x": lambda x: x + 0.5}, rows)
        ours = model.counterfactual(rows, {"x": rows["x"] + 0.5})
        np.testing.assert_allclose(theirs["y"], ours["y"])


def test_dowhy_can_refit(clinic):
    data = clinic[["dose", "ward", "flag", "year"]][:100]
    graph = nx.DiGraph([("dose", "ward"), ("dose", "flag")])
    graph.add_node("year")
    config = gcm.model_evaluation.EvaluateCausalModelConfig(2, n_jobs=1)
    scm = fit_model(data, graph).to_dowhy()
    found = gcm.evaluate_causal_model(scm, data, evaluate_causal_structure=False, config=config)
    assert found.mechanism_performances["ward"].f1 > 0.3
    assert found.mechanism_performances["flag"].f1 > 0.5
    assert not found.pnl_assumptions["ward"][1]


def test_a_change_is_blamed_on_its_mechanism(clinic):
    old = clinic[["dose", "marker"]][:150]
    scm = fit_model(old, [[0, 1], [0, 0]]).to_dowhy()
    new = old.assign(marker=old["marker"] + 5)
    blame = gcm.distribution_change(
        scm, old, new, "marker", difference_estimation_func=lambda a, b: b.mean() - a.mean()
    )
    assert blame == pytest.approx({"dose": 0, "marker": 5}, abs=0.4)
    assert gcm.draw_samples(scm, 500)["marker"].mean() < old["marker"].mean() + 1
