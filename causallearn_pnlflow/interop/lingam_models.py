"""The models of the lingam package and of causal-learn's copy of it.

They share the attribute ``adjacency_matrix_`` but not its meaning, so each is known by name.
"""

import numpy as np
from numpy.typing import NDArray

from ..results.host_graph import ARROW, CIRCLE, TAIL

_PACKAGES = ("lingam.", "causallearn.search.FCMBased.lingam.")

# In these a row is an effect, and NaN marks a pair with a hidden common cause.
_EFFECTS_IN_ROWS = (
    *("ABICLiNGAM", "CAMUV", "DirectLiNGAM", "GroupDirectLiNGAM", "HighDimDirectLiNGAM"),
    *("ICALiNGAM", "MultiGroupCAMUV", "RCD", "RESIT", "mLiNGAM"),
)
# In these too, but NaN marks a pair that could not be ordered. Either may cause the other.
_PARTLY_ORDERED = ("BottomUpParceLiNGAM", "GroupLiNGAM")
_CONVERTED = (*_EFFECTS_IN_ROWS, *_PARTLY_ORDERED, "LiM", "VARLiNGAM")

_CHOOSE = "Choose one from its adjacency_matrices_, and pass matrix.T != 0."
_REFUSED = {
    ("MultiGroupDirectLiNGAM", "MultiGroupRCD", "MultiGroupRESIT"): (
        f"holds a matrix for each group, and no one graph. {_CHOOSE}"
    ),
    ("LongitudinalLiNGAM", "LongitudinalRESIT"): (
        "holds matrices for each time point and lag, and no one graph."
    ),
    ("VARMALiNGAM",): "has effects of past noise, which no graph on the columns can show.",
    (
        *("ABICBootstrapResult", "BootstrapResult", "LongitudinalBootstrapResult"),
        *("LongitudinalRESITBootstrapResult", "TimeseriesBootstrapResult"),
        *("VARBootstrapResult", "VARMABootstrapResult"),
    ): "holds a result for each resample, and no one graph. Pass the fitted model.",
    ("LiNA", "MDLiNA"): (
        "has edges among latent factors, and none among the columns. For the factors' graph, pass "
        "model.adjacency_matrix_ != 0, in which a row causes a column."
    ),
}


def lingam_class(model: object) -> str | None:
    """The name of the object's class in lingam. A user's subclass counts as its base."""
    bases = (own for own in type(model).__mro__ if own.__module__.startswith(_PACKAGES))
    return next((own.__name__ for own in bases), None)


def lingam_marks(model: object) -> tuple[list[str], NDArray[np.int64]]:
    """A fitted model's nodes, named as an array's columns are, and its matrix of end marks."""
    kind = lingam_class(model)
    for kinds, reason in _REFUSED.items():
        if kind in kinds:
            raise TypeError(f"A {kind} {reason}")
    if kind not in _CONVERTED:
        raise TypeError(
            f"{type(model).__name__} is no model whose graph to_graph can read: libraries differ "
            "on which way a matrix points. Pass a 0/1 matrix in which a row causes a column."
        )
    attribute = "adjacency_matrices_" if kind == "VARLiNGAM" else "adjacency_matrix_"
    weights = getattr(model, attribute, None)
    if weights is None:
        raise ValueError(f"This {kind} has not been fitted. Call its fit method first.")
    weights = np.asarray(weights, dtype=float)
    names = [f"X{j + 1}" for j in range(weights.shape[-1])]
    if kind == "VARLiNGAM":
        if np.isnan(weights).any():
            raise ValueError("This VARLiNGAM has NaN among its weights, so its edges are unknown.")
        # Its edges all end in the present. The nodes are named as by `with_lags`.
        names += [f"{name}_lag{lag}" for lag in range(1, len(weights)) for name in names]
        weights = np.pad(np.hstack(list(weights)), ((0, len(names) - weights.shape[1]), (0, 0)))
    # LiM alone has a cause in each row.
    weights = weights if kind == "LiM" else weights.T
    unknown, edges = np.isnan(weights), np.nan_to_num(weights) != 0
    if edges.diagonal().any():
        raise ValueError(f"In this {kind} a column causes itself, so its fit has failed.")
    marks = np.where(edges, TAIL, np.where(edges.T, ARROW, 0))
    return names, np.where(unknown | unknown.T, CIRCLE if kind in _PARTLY_ORDERED else ARROW, marks)
