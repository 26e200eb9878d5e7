import inspect

import lingam
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from causallearn_pnlflow import to_graph
from causallearn_pnlflow.interop.host_tests import seeded_globally

# lingam calls its own dependencies in outdated ways.
pytestmark = pytest.mark.filterwarnings("ignore")


def lim(x):
    model = lingam.LiM(max_iter=5)
    model.fit(x, np.ones((1, 2)), only_global=True)
    return model


FITS = {
    "ABICLiNGAM": lambda x: lingam.ABICLiNGAM(beta=3.0, max_outer=4).fit(x),
    "BottomUpParceLiNGAM": lambda x: lingam.BottomUpParceLiNGAM(alpha=0.001).fit(x),
    "CAMUV": lambda x: lingam.CAMUV().fit(x),
    "DirectLiNGAM": lambda x: lingam.DirectLiNGAM().fit(x),
    "GroupDirectLiNGAM": lambda x: lingam.GroupDirectLiNGAM().fit(x, [[0], [1]]),
    "GroupLiNGAM": lambda x: lingam.GroupLiNGAM().fit(x),
    "HighDimDirectLiNGAM": lambda x: lingam.HighDimDirectLiNGAM().fit(x),
    "ICALiNGAM": lambda x: lingam.ICALiNGAM(0).fit(x),
    "LiM": lim,
    "MultiGroupCAMUV": lambda x: lingam.MultiGroupCAMUV().fit([x, x]),
    # It finds this pair confounded, so it is told the parents and writes its matrix.
    "RCD": lambda x: lingam.RCD()._estimate_adjacency_matrix(x, [{1}, set()], [set(), set()]),
    "RESIT": lambda x: lingam.RESIT(LinearRegression()).fit(x),
    "mLiNGAM": lambda x: lingam.mLiNGAM().fit(x),
}
CLASSES = dict(inspect.getmembers(lingam, inspect.isclass))


@pytest.mark.parametrize("name", FITS)
def test_arrows_keep_their_direction(name):
    cause, noise = np.random.default_rng(0).uniform(-1, 1, (2, 200))
    effect = (cause**3 * 3 if "CAMUV" in name else 1.5 * cause) + noise
    with seeded_globally(0):
        model = FITS[name](np.column_stack([effect, cause]))
    assert to_graph(model).to_numpy().tolist() == [[0, 0], [1, 0]]


@pytest.mark.parametrize("name", sorted(CLASSES.keys() - {*FITS, "VARLiNGAM"}))
def test_every_other_class_is_refused_by_name(name):
    with pytest.raises(TypeError, match=name):
        to_graph(object.__new__(CLASSES[name]))


def test_a_pair_that_could_not_be_ordered_may_be_cause_and_effect(rng):
    hidden, *noise = rng.uniform(-1, 1, (3, 300)) ** 3
    model = lingam.BottomUpParceLiNGAM(alpha=0.99).fit((hidden + noise).T)
    assert "X1 o-o X2" in repr(to_graph(model))


def test_an_unknown_class_is_not_guessed_at():
    class DirectLiNGAM:
        adjacency_matrix_ = np.eye(2, k=1)

    with pytest.raises(TypeError, match="DirectLiNGAM is no model"):
        to_graph(DirectLiNGAM())
