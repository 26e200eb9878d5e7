import pickle
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from causallearn_pnlflow import cafpono_order, fit_model, load_model, plots
from causallearn_pnlflow.structural import system_fitter

assert_equal = pd.testing.assert_frame_equal


def test_samples_keep_dtypes_values_and_means(model, clinic):
    drawn = model.sample(8000)
    assert drawn.dtypes.equals(clinic.dtypes)
    assert drawn["visits"].min() == drawn["cost"].min() == 0
    assert set(drawn["region"]) == set(clinic["region"])
    numbers = clinic.select_dtypes(["number", "bool"])
    assert ((drawn[numbers.columns].mean() - numbers.mean()).abs() <= 0.07 * numbers.std()).all()
    assert (drawn["cost"] == 0).mean() == pytest.approx((clinic["cost"] == 0).mean(), abs=0.04)


def test_setting_a_column_changes_only_its_descendants(model):
    seen, done = model.sample(500), model.sample(500, {"dose": 5, "region": "east"})
    assert seen["age"].equals(done["age"])
    assert set(done["region"]) == {"east"}
    assert done["marker"].corr(done["age"]) < -0.7


def test_counterfactuals_follow_the_true_equations(model, clinic):
    rows = clinic[:200].assign(note="kept")
    assert_equal(model.counterfactual(rows, {}), rows)
    assert_equal(model.counterfactual(rows, {"dose": rows["dose"]}), rows)
    after = model.counterfactual(rows, {"dose": rows["dose"] + 1})
    assert after.dtypes.equals(rows.dtypes)
    assert_equal(after[["age", "region", "note"]], rows[["age", "region", "note"]])
    np.testing.assert_allclose(after["marker"] - rows["marker"], 2, atol=0.2)
    assert (after["visits"] >= rows["visits"]).mean() > 0.97
    assert not ((rows["ill"] == "yes") & (after["ill"] == "no")).any()
    assert model.counterfactual(rows.iloc[0], {"dose": 0.5}).index.tolist() == ["p0"]


def test_a_distorted_mechanism_is_inverted(rng):
    x, e = rng.uniform(-2, 2, 1000), rng.normal(size=1000)
    data = pd.DataFrame({"x": x, "y": np.exp(np.sin(2 * x) + 0.4 * e)})
    after = fit_model(data, [[0, 1], [0, 0]]).counterfactual(data, {"x": 0.6})
    assert np.abs(np.log(after["y"]) - np.sin(1.2) - 0.4 * e).mean() < 0.07


def test_effects_adjust_for_confounding_and_flag_extrapolation(model):
    effect = model.effect("dose", "marker", [3, 4, 30], reference=3)
    assert effect.columns.tolist() == ["value", "mean", "low", "high", "extrapolated"]
    assert effect["extrapolated"].tolist() == [False, False, True]
    assert (effect["low"] <= [0, 2, 54]).all()
    assert (effect["high"] >= [0, 2, 54]).all()
    assert 0.05 < effect["high"][1] - effect["low"][1] < 0.6
    narrower = model.effect("dose", "marker", [4], reference=3, level=0.5)
    assert effect["low"][1] < narrower["low"][0]
    assert not model.effect("marker", "dose", [1], reference=4)[["low", "high"]].any(axis=None)


def test_effects_speak_in_labels(model):
    effect = model.effect("region", "ill").set_index("value")
    assert effect.attrs["outcome"] == "share of ill = yes"
    assert effect["mean"].idxmax() == "east"
    assert model.effect("dose", "ill", [6.5])["high"][0] <= 1


def test_a_pruned_edge_is_no_confident_zero():
    covered = 0
    for seed in range(4):
        x, z, e = np.random.default_rng(seed).normal(size=(3, 400))
        data = pd.DataFrame({"x": x, "z": z, "y": z**2 + 0.08 * x + e})
        graph = cafpono_order(data, show_progress=False)
        assert not graph.to_networkx().has_edge("x", "y")
        effect = fit_model(data, graph).effect("x", "y", [1], reference=0).iloc[0]
        covered += effect["low"] < 0.08 < effect["high"]
    assert covered == 4


def test_an_undecided_direction_widens_the_interval(rng):
    data = pd.DataFrame(rng.normal(size=(600, 2)).cumsum(1), columns=["x", "y"])
    effect = fit_model(data, cafpono_order(data, show_progress=False)).effect(
        "x", "y", [1], reference=0
    )
    assert effect["low"][0] <= 0
    assert effect["high"][0] >= 1


def test_neither_threads_nor_an_interrupt_change_an_interval(rng, monkeypatch):
    data = pd.DataFrame(rng.normal(size=(100, 2)).cumsum(1), columns=["x", "y"])
    graph = cafpono_order(data, show_progress=False)
    alone, shared, interrupted = (fit_model(data, graph) for _ in range(3))

    def ask(model):
        return model.effect("x", "y", [1], reference=0)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(system_fitter, "fit_equations", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ask(interrupted)
    monkeypatch.undo()
    with ThreadPoolExecutor(3) as pool:
        assert all(map(ask(alone).equals, pool.map(ask, [shared, shared, interrupted])))


def test_a_child_is_not_blamed_for_its_parent(model, clinic):
    rows = clinic[:40]
    for origin, shock in (("dose", 12), ("marker", 6)):
        shocked = model.counterfactual(rows, {origin: rows[origin] + shock})
        assert (model.root_causes(shocked).idxmax(axis=1) == origin).mean() > 0.9
    # On ordinary rows a surprise is minus the log of a uniform number, whose mean is 1.
    assert model.root_causes(clinic)["marker"].mean() == pytest.approx(1, abs=0.1)


def test_log_density_is_the_true_one(model, clinic):
    mean = 2 * clinic["dose"] - 0.1 * clinic["age"] + (clinic["region"] == "east")
    found = model.log_density(clinic)
    assert found.index.equals(clinic.index)
    assert (found["marker"] - norm.logpdf(clinic["marker"], mean)).abs().mean() < 0.1
    np.testing.assert_allclose(np.exp(found["region"]), 1 / 3, atol=0.05)


def test_gaps(clinic, dag, rng):
    gappy = clinic.astype({"flag": "boolean"}).mask(rng.random(clinic.shape) < 0.1)
    with pytest.raises(ValueError, match="missing='drop'"):
        fit_model(gappy, dag)
    model = fit_model(gappy, dag, missing="drop")
    assert model.rows_used["dose"] == len(gappy[["age", "dose"]].dropna())
    assert model.root_causes(gappy).isna().equals(gappy.isna())
    after = model.counterfactual(gappy, {"dose": 4})
    assert after.drop(columns="dose").isna().equals(gappy.drop(columns="dose").isna())


def test_many_parents_and_exact_sums(rng):
    data = pd.DataFrame(rng.normal(size=(500, 25))).add_prefix("x")
    graph = nx.DiGraph((name, "total") for name in data)
    model = fit_model(data := data.assign(total=data.sum(axis=1)), graph)
    after = model.counterfactual(data, {"x3": 0})
    np.testing.assert_allclose(after["total"], data["total"] - data["x3"], atol=0.05)


@pytest.mark.parametrize("how", ["file", "pickle"])
def test_a_stored_model_gives_the_same_answers(how, model, clinic, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = (
        load_model(tmp_path / "model.json") if how == "file" else pickle.loads(pickle.dumps(model))
    )
    for question in (
        lambda m: m.sample(50),
        lambda m: m.counterfactual(clinic[:20], {"dose": 2}),
        lambda m: m.effect("dose", "cost", [2]),
        lambda m: m.root_causes(clinic[:20]),
    ):
        assert_equal(question(loaded), question(model))
    assert repr(loaded) == repr(model)


def test_dowhy_runs_on_our_mechanisms(model, clinic):
    from dowhy import gcm

    scm, rows = model.to_dowhy(), clinic[:30].reset_index(drop=True)
    theirs = gcm.counterfactual_samples(scm, {"dose": lambda dose: dose + 1}, rows)
    ours = model.counterfactual(rows, {"dose": rows["dose"] + 1})
    np.testing.assert_allclose(theirs["marker"], ours["marker"])
    same = gcm.counterfactual_samples(scm, {}, rows)
    for name in ("ill", "ward", "grade", "visits", "flag"):
        assert same[name].tolist() == rows[name].tolist()
    np.testing.assert_allclose(same["cost"], rows["cost"], rtol=1e-5)
    assert set(gcm.draw_samples(scm, 200)["ward"]) == set("abc")
    gcm.config.set_default_n_jobs(1)
    shocked = rows[:1].assign(marker=rows["marker"][0] + 9)
    blame = gcm.attribute_anomalies(scm, "marker", shocked, num_distribution_samples=200)
    assert max(blame, key=lambda name: blame[name][0]) == "marker"


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (nx.Graph([("age", "dose")]), "age --- dose"),
        (nx.DiGraph([("age", "dose"), ("dose", "ill"), ("ill", "age")]), "cycle: 'age' --> 'dose'"),
        (nx.DiGraph([("age", "dosis")]), "lacks: 'dosis'"),
    ],
)
def test_a_bad_graph_is_named(edges, message, clinic):
    with pytest.raises(ValueError, match=message):
        fit_model(clinic, edges)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda m, _: m.sample(5, {"region": "west"}), "never 'west'.*'north'"),
        (lambda m, _: m.sample(5, {"dosis": 1}), "'dosis'"),
        (lambda m, _: m.sample(5, {"dose": "high"}), "'dose' takes finite numbers"),
        (lambda m, _: m.sample(5, {"dose": [1, 2]}), "2 values of 'dose'"),
        (lambda m, _: m.sample(5, {"flag": 0.5}), "'flag' was never 0.5"),
        (lambda m, _: m.sample(5, {"year": 2021}), "never varied"),
        (lambda m, _: m.sample(10**8), "too many to draw"),
        (lambda m, _: m.sample(np.int64(2**62)), "too many to draw"),
        (lambda m, _: m.to_dowhy().causal_mechanism("age").draw_samples(10**8), "too many"),
        (lambda m, _: m.sample(5, {"dose": range(10**10)}), "10,000,000,000 values"),
        (lambda m, _: m.effect("dose", "ill", range(10**10)), "at most 10,000"),
        (lambda m, _: m.effect("dose", "ward"), "no mean"),
        (lambda m, _: m.effect("dose", "dose"), "both"),
        (lambda m, _: m.effect("dose", "ill", level=95), "level"),
        (lambda m, rows: m.root_causes(rows.drop(columns="age")), "lacks the columns 'age'"),
    ],
)
def test_a_bad_question_is_named(question, message, model, clinic):
    with pytest.raises((TypeError, ValueError), match=message):
        question(model, clinic)


def test_plots_draw_the_model(model, clinic):
    ax = plots.plot_effect(model, "dose", "marker", [2, 4, 12])
    np.testing.assert_allclose(np.diff(ax.lines[0].get_ydata()), [4, 16], rtol=0.1)
    assert "beyond the data" in [text.get_text() for text in ax.get_legend().get_texts()]
    panels = plots.plot_mechanism(model, "marker", clinic)
    assert [panel.get_xlabel() for panel in panels] == ["age", "region", "dose"]
    (panel,) = plots.plot_mechanism(model, "ward")
    np.testing.assert_allclose(sum(line.get_ydata() for line in panel.lines), 1)
    panels[0].figure.canvas.draw()
    plt.close("all")
