import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_iris

from causallearn_pnlflow import cafpono_order, simulate
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.inputs.screening import screen_for_search

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SIMULATED = simulate.graph(5, noise_level=0.3).data
RATINGS = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 3)).cumsum(1).round())


@pytest.mark.parametrize(
    "data",
    [
        SIMULATED.sort_values("X1"),
        SIMULATED.round(1).sort_values(["X2", "X3"]),
        RATINGS,
        RATINGS.sort_values([0, 1, 2]),
        RATINGS > 0,
        load_diabetes(as_frame=True, scaled=False).frame,
        load_iris(as_frame=True).frame,
    ],
)
def test_sound_tables_get_no_warning(data):
    assert screen_for_search(read_table(data)) is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(X1=d.X1.where(d.X1.rank() > 980, 0)), r"one value in 'X1' \(98%\)"),
        (lambda d: d.assign(id=d.index + 1), "'id' counts the rows"),
    ],
)
def test_a_symptom_is_named(change, message):
    with pytest.warns(UserWarning, match=message):
        screen_for_search(read_table(change(SIMULATED)))


def test_a_warning_points_at_the_callers_line(chain):
    with pytest.warns(UserWarning, match="Most rows") as caught:
        cafpono_order(chain.assign(b=chain.b.where(chain.b.rank() > 360, 0)), show_progress=False)
    assert caught[0].filename == __file__


def test_a_recoded_category_is_refused(rng):
    grade = rng.integers(5, size=100)
    with pytest.raises(ValueError, match="'grade' and 'name' are copies, recodings"):
        screen_for_search(read_table({"grade": grade, "name": np.array(list("qzamb"))[grade]}))


def test_a_formula_is_found_among_gaps(rng):
    data = SIMULATED.assign(total=SIMULATED.X1 + SIMULATED.X4)
    with pytest.raises(ValueError, match="'X1', 'X4', 'total' together"):
        screen_for_search(read_table(data.mask(rng.random(data.shape) < 0.1), None, "drop"))
