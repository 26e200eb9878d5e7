import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ttest_ind

from causallearn_pnlflow import estimate_effect
from causallearn_pnlflow.estimation import estimate
from causallearn_pnlflow.estimation.adjustment import Adjustment, Adjustments


def study(n=1250, seed=0):
    """`t` adds 1 + x to `y`, and is likelier where `x` is large."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, n))
    t = 1 * (rng.random(n) < expit(x))
    return pd.DataFrame({"x": x, "z": z, "t": t, "y": t * (1 + x) + x + z**2 + 0.5 * noise})


def contrast(data, columns=("x", "z"), **options):
    return estimate_effect(data, list(columns), "t", "y", [1], reference=0, **options)


def assert_holds(found, truth, width):
    table = found.table
    assert np.all((table["low"] <= truth) & (truth <= table["high"])), table
    assert np.all(table["high"] - table["low"] < width), table


@pytest.fixture(scope="module")
def adjusted():
    return contrast(study())


def test_confounding_is_removed_and_each_row_gets_its_effect(adjusted):
    assert_holds(adjusted, 1, 0.3)
    assert np.std(adjusted.individual[1] - study()["x"]) < 0.15
    assert adjusted.individual[1].mean() == pytest.approx(adjusted.table["mean"][0])
    before, after = adjusted.balance.loc["x"]
    assert before > 0.7
    assert abs(after) < 0.1


def test_units_and_the_order_of_rows_and_columns_change_nothing(adjusted):
    data = study().eval("x = 1000 * x + 5\ny = 1e200 * y").sort_values("z").iloc[:, ::-1]
    found = contrast(data)
    for name in ("mean", "low", "high"):
        assert found.table[name][0] / 1e200 == pytest.approx(adjusted.table[name][0], abs=1e-3)
    np.testing.assert_allclose(
        found.individual.sort_index() / 1e200, adjusted.individual, atol=0.01
    )


def test_the_seed_matters_little(adjusted):
    ends = ["low", "high"]
    np.testing.assert_allclose(
        contrast(study(), random_state=1).table[ends], adjusted.table[ends], atol=0.02
    )


def test_a_trial_gives_welchs_interval_and_the_textbook_robustness():
    data = study(300).eval("y = t + z")
    row = contrast(data, []).table.iloc[0]
    arms = [data["y"][data["t"] == value] for value in (1, 0)]
    assert row["mean"] == pytest.approx(arms[0].mean() - arms[1].mean())
    welch = ttest_ind(*arms, equal_var=False).confidence_interval()
    assert [row["low"], row["high"]] == pytest.approx(list(welch), abs=0.005)
    f = ttest_ind(*arms).statistic / np.sqrt(298)
    assert row["robustness"] == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2)


def test_intervals_count_clusters_and_keep_their_level():
    site, misses = np.arange(200) // 10, 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        data = {"t": site % 2, "y": rng.normal(size=20)[site] + rng.normal(size=200)}
        row = contrast(data, [], clusters=site, level=0.8).table.iloc[0]
        misses += not row["low"] < 0 < row["high"]
    assert 2 <= misses <= 10


def test_groups_come_sorted_and_the_treated_have_their_own_effect():
    data = study()
    side, treated = np.where(data["z"] > 0, "b", "a"), data["t"] == 1
    found = contrast(data, by=side, among=treated)
    assert found.table["group"].tolist() == ["a", "b"]
    assert_holds(found, 1 + data["x"][treated].mean(), 0.45)


def test_a_mask_of_a_covariate_is_a_subgroup():
    data = study()
    assert_holds(contrast(data, among=data["x"] < 0), 1 - np.sqrt(2 / np.pi), 0.4)


def test_gaps_that_follow_a_covariate_do_not_move_the_population():
    data, draws = study(), np.random.default_rng(1).random((2, 1250))
    data["y"] = data["y"].mask(draws[0] < expit(1.5 * data["x"] - 1))
    data["z"] = data["z"].mask(draws[1] < 0.1)
    with pytest.raises(ValueError, match="Missing values"):
        contrast(data)
    found = contrast(data, missing="drop")
    assert_holds(found, 1, 0.6)
    assert found.individual[1].isna().equals(data.isna().any(axis=1))


def test_a_bent_response_to_a_dose():
    x, own, noise = np.random.default_rng(0).normal(size=(3, 1250))
    dose, values = 0.6 * x + own, np.array([-1.5, 1.0])
    data = {"x": x, "t": dose, "y": np.sin(1.5 * dose) + x + 0.5 * noise}
    assert_holds(
        estimate_effect(data, ["x"], "t", "y", values, reference=0), np.sin(1.5 * values), 0.7
    )


def test_labelled_arms_and_a_yes_or_no_outcome():
    rng = np.random.default_rng(0)
    x = rng.random(1250) < 0.5
    arm = np.where(rng.random(1250) < 0.2 + 0.4 * x, "c", rng.choice(["a", "b"], 1250))
    cured = np.where(rng.random(1250) < 0.2 + 0.4 * x + 0.3 * (arm == "b"), "yes", "no")
    found = estimate_effect(
        {"x": x, "arm": arm, "cured": cured}, ["x"], "arm", "cured", list("abc")
    )
    assert_holds(found, np.array([0.4, 0.7, 0.4]), 0.15)


def test_a_confounder_with_hundreds_of_classes():
    rng = np.random.default_rng(0)
    shop = rng.integers(250, size=2000)
    quality = rng.normal(size=250)[shop]
    t = 1 * (rng.random(2000) < expit(quality))
    data = {"shop": pd.Categorical(shop), "t": t, "y": t + 3 * quality + rng.normal(size=2000)}
    assert_holds(contrast(data, ["shop"]), 1, 0.6)
    with pytest.raises(ValueError, match="Too little overlap"):
        contrast(data | {"t": shop % 2}, ["shop"])


def test_an_effect_that_changes_where_no_row_shows_it_stays_in_the_interval():
    data = study()
    data["t"] = data["t"].mask(data["x"] > 0.7, 1)
    effect = 1 + 2 * (data["x"] - 0.7).clip(lower=0)
    data["y"] = data["z"] - (1 - data["t"]) * effect
    found = contrast(data, ["x"])
    assert_holds(found, effect.mean(), 2)
    assert 0.6 < found.table["overlap"][0] < 0.9


@pytest.mark.parametrize("reference", [None, 0])
def test_no_overlap_is_refused(reference):
    data = study().eval("t = 1 * (x > 0)")
    with pytest.raises(ValueError, match="Too little overlap"):
        estimate_effect(data, ["x"], "t", "y", reference=reference)


@pytest.mark.parametrize(
    ("treatment", "options", "message"),
    [
        ("y", {}, "both the treatment and the outcome"),
        ("x", {"values": [9]}, "no overlap at x = 9"),
        ("t", {"values": [2]}, "was never 2"),
        ("t", {"by": "t"}, "pass their mask as among"),
        ("t", {"by": np.arange(100) // 2}, "in the group 0 .* too few for any overlap"),
        ("t", {"among": [0, 1, 2]}, "True or False for each of the 100 rows"),
        ("t", {"among": np.zeros(100, bool)}, "selects no row"),
        ("t", {"among": study(100)["y"] > 1}, "picks rows by their 'y'"),
    ],
)
def test_bad_questions_are_refused(treatment, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_effect(study(100), [], treatment, "y", **options)


def test_the_summary_says_which_rows_the_figures_are_for():
    data = study(200)
    for among, words in [
        (data["t"] == 1, f"for the {data['t'].sum()} rows in which t is 1,"),
        (data["x"] > 0, f"for the {(data['x'] > 0).sum()} rows that among selects"),
    ]:
        assert words in " ".join(repr(contrast(data, [], among=among)).split())
    assert "figures are for" not in repr(contrast(data, []))


def test_rows_cannot_be_picked_by_a_mediator_in_any_form():
    data = study(200).eval("m = t + z")
    data["grade"] = np.where(data["m"] > 1, "high", "low")
    graph = nx.DiGraph([("t", "m"), ("m", "y"), ("m", "grade")])
    for options in (
        {"among": data["m"] > 0},
        {"among": data["m"].abs() < 1},
        {"by": pd.qcut(data["m"], 3)},
        {"by": data["grade"]},
    ):
        with pytest.raises(ValueError, match=r"picks rows by their 'm'.* t can affect m"):
            estimate_effect(data, graph, "t", "y", **options)
    with pytest.raises(ValueError, match="by picks rows by their 'y'"):
        contrast(data, [], by=data["y"] > 1)
    assert len(estimate_effect(data, graph, "t", "y", by=data["x"] > 0).table) == 4


@pytest.mark.parametrize(
    ("weight", "basis", "answers"),
    [(0.02, "probabilities", True), (0.3, "probabilities", False), (0.02, "class", False)],
)
def test_only_an_unlikely_set_without_overlap_is_left_out(monkeypatch, weight, basis, answers):
    sets = Adjustments([Adjustment((), 1 - weight), Adjustment(("x",), weight)], basis)
    monkeypatch.setattr(estimate, "adjustment_sets", lambda *_: sets)
    data = study(200).eval("t = 1 * (x > 0)\nx = t")
    if not answers:
        with pytest.raises(ValueError, match="Too little overlap"):
            contrast(data)
        return
    found = contrast(data)
    assert found.adjustments["weight"].tolist() == [1]
    assert "Left out: sets of probability 0.02" in " ".join(repr(found).split())


def test_the_summary_says_which_label_is_counted():
    data = study(200)
    found = contrast(data.assign(y=np.where(data["y"] > 1, "alive", "dead")), [])
    assert "The mean is the share of y = dead." in repr(found)
