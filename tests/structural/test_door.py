"""A model reads tables as the searches do."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import fit_model, load_model

assert_equal = pd.testing.assert_frame_equal
EDGE = nx.DiGraph([("x", "y")])


@pytest.fixture
def line(rng):
    return pd.DataFrame(rng.normal(size=(200, 2)).cumsum(1), columns=["x", "y"])


def test_a_fit_refuses_a_code_or_takes_it_for_a_gap(line):
    gaps = line.index < 10
    coded = line.assign(y=line["y"].mask(gaps, -999), note="?")
    with pytest.raises(ValueError, match=r"'y': \[-999\]"):
        fit_model(coded, EDGE)
    expected = fit_model(line.assign(y=line["y"].mask(gaps)), EDGE, missing="drop").sample(5)
    declared = {"y": -999, "note": "?"}
    assert_equal(fit_model(coded, EDGE, missing="drop", stand_ins=declared).sample(5), expected)
    real = fit_model(coded, EDGE, stand_ins=())
    assert np.isfinite(real.log_density(coded[:12])).all(axis=None)


@pytest.mark.parametrize("n_rows", [1, 5, 200])
@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("dose", -999),
        ("age", 999),
        ("age", -99),
        ("cost", -99),
        ("visits", 9999),
        ("marker", "?"),
        ("region", "N/A"),
    ],
)
def test_a_code_in_new_rows_is_refused_or_taken_for_a_gap(name, code, n_rows, model, clinic):
    rows = clinic[:n_rows]
    coded, gappy = (rows.assign(**{name: [cell, *rows[name].iloc[1:]]}) for cell in (code, np.nan))
    for ask in (
        model.log_density,
        model.root_causes,
        lambda rows, **options: model.counterfactual(rows, {"dose": 4}, **options),
    ):
        with pytest.raises((TypeError, ValueError), match="stand_ins") as refusal:
            ask(coded)
        assert str(code) in str(refusal.value)
        assert_equal(ask(coded, stand_ins=[code]), ask(gappy), check_dtype=False)


def test_real_values_in_new_rows_are_no_codes(model, clinic):
    row = clinic[:1]
    for name, value in (("age", 77), ("age", 88), ("marker", -1), ("marker", 99.3), ("dose", 7)):
        assert np.isfinite(model.root_causes(row.assign(**{name: value}))).all(axis=None)
    assert model.root_causes(row.assign(marker=999), stand_ins=()).iloc[0].idxmax() == "marker"


def test_spaces_around_names_and_labels_change_nothing(line):
    data = line.assign(x=np.where(line["x"] > 0, "high", "low"))
    padded = data.assign(x=data["x"].mask(data.index < 50, " " + data["x"])).add_suffix(" ")
    model, other = fit_model(data, EDGE), fit_model(padded, nx.DiGraph([(" x", "y")]))
    assert_equal(other.sample(5, {"x ": "low "}), model.sample(5, {"x": "low"}))
    assert_equal(model.log_density(padded), model.log_density(data))


def test_a_row_counter_is_isolated(line, tmp_path):
    data = line.sort_values("y").assign(visit=np.delete(np.arange(5001, 5203), [7, 90]))
    with pytest.warns(UserWarning, match="'visit' counts the rows"):
        model = fit_model(data, nx.DiGraph([("x", "y"), ("visit", "y"), ("x", "visit")]))
    model.save(tmp_path / "model.json")
    for own in (model, load_model(tmp_path / "model.json")):
        assert list(own.graph.to_networkx().edges) == [("x", "y")]
        assert_equal(own.log_density(data)[["x", "y"]], fit_model(data, EDGE).log_density(data))
        assert not own.root_causes(data.assign(visit=9999))["visit"].any()
        assert own.counterfactual(data, {"x": 0})["visit"].equals(data["visit"])
        assert own.sample(3)["visit"].tolist() == [0, 1, 2]
    for question in (("visit", "y"), ("visit", "y", [1]), ("x", "visit")):
        with pytest.raises(ValueError, match="counts the rows"):
            model.effect(*question)
