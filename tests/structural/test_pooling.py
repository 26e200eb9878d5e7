"""A model gives every new value a chance, and its file gives away no row's value."""

import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import fit_model, load_model


def numbers_in(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in numbers_in(item)]
    return [value] if isinstance(value, int | float) else []


def test_a_stored_model_holds_no_rows_value(rng, tmp_path):
    n = 40
    pay = np.exp(11 + 0.5 * rng.normal(size=(5, n)))
    pay[1, 1], pay[2, :8], pay[3, 0] = pay[1, 0], 0, 5e7
    columns = [pay[0], pay[1].round(-1), pay[2], pay[3], -pay[4]]
    data = pd.DataFrame(
        dict(zip(["exact", "rounded", "zeros", "wild", "debt"], columns, strict=True))
    )
    model = fit_model(
        data, nx.DiGraph([("exact", "rounded"), ("rounded", "zeros"), ("wild", "debt")])
    )
    assert set(model.kinds.values()) == {"continuous"}
    model.save(path := tmp_path / "model.json")
    stored = np.array(numbers_in(json.loads(path.read_bytes())))
    private = data.to_numpy()[data.to_numpy() != 0]
    for disguise in (private, private / 2):
        assert not np.isclose(stored[:, None], disguise, rtol=1e-6).any()
    pickled = pickle.dumps((model, model.to_dowhy()))
    assert not any(
        np.array(v, order).tobytes() in pickled for v in private for order in ("<f8", ">f8")
    )
    assert load_model(path).log_density(data).equals(model.log_density(data))
    ends = data["exact"].agg(["min", "max"]).tolist()
    beyond = model.effect("exact", "rounded", [*ends, 0, 1.5 * ends[1]])["extrapolated"]
    assert beyond.tolist() == [False, False, True, True]


COLUMNS = {
    "heaped": lambda y: np.r_[y[:4].round(2), y[4:].round(1)],
    "rating": lambda y: np.array([1, 2, 5, 10])[np.digitize(y, [-1, 0, 1])],
    "logs of counts": lambda y: np.log1p(np.exp(2 + y / 2).round()),
    "zeros and heaps": lambda y: np.r_[y[:30].round(2), y[30:].round(1)].clip(min=0),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_value_between_those_seen_has_a_chance(kind, rng):
    x, e = rng.uniform(-1, 1, (2, 500))
    data = pd.DataFrame({"x": x, "y": COLUMNS[kind](np.cbrt(x + e) + x + e)})
    model = fit_model(data, [[0, 1], [0, 0]])
    y = np.linspace(data["y"].min() - 1, data["y"].max() + 1, 3001)
    for cause in (0.0, 3.0):
        assert np.isfinite(model.log_density(pd.DataFrame({"x": cause, "y": y}))).all(axis=None)


def test_the_chances_of_seen_and_unseen_values_add_up_to_1(rng):
    model = fit_model({"y": rng.choice([1, 2, 5, 10], 200, p=[0.1, 0.5, 0.1, 0.3])}, [[0]])
    chances = np.exp(model.log_density({"y": np.arange(1, 11)})["y"].to_numpy())
    assert chances.sum() == pytest.approx(1)
    assert 0 < chances[[2, 3, 5, 6, 7, 8]].sum() < 2 / 200


def test_a_new_value_of_numbers_that_were_taken_as_classes_is_refused(rng):
    x, e = rng.normal(size=(2, 500))
    model = fit_model(
        {"x": x, "y": np.array([5, 1, 7, 2])[np.digitize(3 * x + e, [-2, 0, 2])]}, [[0, 1], [0, 0]]
    )
    with pytest.raises(ValueError, match="'y' was never 9"):
        model.log_density({"x": 0, "y": 9})
