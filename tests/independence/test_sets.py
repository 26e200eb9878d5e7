import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import LCIT


@pytest.fixture
def frame(rng):
    z, *noise = rng.normal(size=(5, 150))
    return pd.DataFrame(dict(zip("abcd", np.sin(z) + noise, strict=True)) | {"z": z, "one": 1.0})


def test_any_spelling_and_order_give_one_answer(frame):
    test = LCIT(frame)
    expected = test([0, 1], [2, 3], [4])
    assert type(expected) is float
    assert test(np.array([3, 2]), frame.columns[:2], "z") == expected
    assert LCIT(frame.iloc[:, ::-1])(("c", "d"), {"b", "a"}, ["z"]) == pytest.approx(expected)
    assert test([0], ["c"]) == test([0, 5], 2) == test(0, 2)
    assert test([0, 1], 5) == 1


def test_sets_are_cached(frame, tmp_path, monkeypatch):
    queries = [([0, 1], 2), (0, [1, 2]), (0, 1, [2])]
    expected = [LCIT(frame)(*query) for query in queries]
    assert [LCIT(frame, cache_path=tmp_path / "c")(*query) for query in queries] == expected
    monkeypatch.delattr(LCIT, "_p_value")
    assert [LCIT(frame, cache_path=tmp_path / "c")(*query) for query in queries] == expected


def test_the_level_holds(rng):
    p_values = []
    for _ in range(15):
        z, *noise = rng.normal(size=(4, 150))
        a, b, c = z + 0.5 * np.array(noise)
        p_values.append(LCIT(np.column_stack([a, b**2, np.exp(c), z]))([0, 1], 2, [3]))
    assert np.sum(np.array(p_values) < 0.05) <= 2


@pytest.mark.parametrize("link", ["difference", "parity", "classes"])
def test_a_combination_is_found_where_no_column_shows_it(link, rng):
    e, classes = rng.normal(size=(4, 400)), rng.integers(3, size=(2, 400))
    *xs, y = {
        "difference": [e[0] + 0.02 * e[1], e[0] + 0.02 * e[2], e[1] - e[2] + 2 * e[3]],
        "parity": [*e[:3], np.sign(e[:3].prod(0)) + e[3]],
        "classes": np.array(list("uvw"))[[*classes, classes.sum(0) % 3]],
    }[link]
    test = LCIT({f"x{j}": x for j, x in enumerate(xs)} | {"y": y})
    assert test(range(len(xs)), "y") < 1e-4 < min(test(j, "y") for j in range(len(xs)))


def test_gaps_labels_and_clusters(frame, rng):
    frame = frame.assign(a=frame.a.mask(frame.index < 20), kind=rng.choice(list("uvw"), 150))
    test = LCIT(frame, missing="drop", clusters=np.arange(150) // 3)
    assert test(["a", "kind"], ["c", "z"]) < 0.01 < test(["a", "kind"], "c", ["z"])


@pytest.mark.parametrize(
    "query", [([0, 1], [1, 2]), ([0, 1], 2, [0]), ([[0, 1]], 2), (np.array([True, False]), 2)]
)
def test_a_bad_set_is_an_error(frame, query):
    with pytest.raises((TypeError, ValueError), match=r"position|different columns"):
        LCIT(frame)(*query)


def test_the_published_recipe_refuses_sets(frame):
    with pytest.raises(ValueError, match="recipe='fast'"):
        LCIT(frame, recipe="paper")([0, 1], 2)
