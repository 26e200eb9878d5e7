"""From how often replicates find an arrow to how often such an arrow is true.

Replicates allow for sampling error alone. Hidden causes, measurement error and selection make
false arrows that every replicate finds. Two logistic regressions allow for those: one for whether
an edge exists, and one for how far its direction can be trusted,

    P(i --> j) = P(edge) * (1/2 + trust * (share of the edge's replicates with i --> j - 1/2)).

The trust lies between 0 and 1, so a direction moves towards one half and never across it.
`benchmarks.calibrate_graphs` fits the weights, on simulations alone.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..inputs.table import MIN_ROWS, Floats
from ..interop.constraints import Mask
from ..interop.job import Job
from .replicates import N_REPLICATES, Support

EDGE_WEIGHTS = {
    "constant": -0.17,
    "edge odds": 0.55,
    "gain": 0.09,
    "triangles": -0.45,
    "table's triangles": -0.51,
}
TRUST_WEIGHTS = {
    "constant": -0.06,
    "direction odds": 0.30,
    "gain": 0.36,
    "collider": 1.79,
    "table's discrete share": -2.75,
}
# If three columns are never seen together, any two of their three edges would explain the pairs.
_UNCHECKED_CHANCE = 2 / 3


def arrow_probabilities(support: Support, job: Job) -> Floats:
    """The probability of each arrow, shape (d, d). What the constraints settle stays certain."""
    features, constraints = edge_features(support), job.constraints
    i, j = features["source"].to_numpy(), features["target"].to_numpy()
    if job.hidden:
        edge, direction = chances(features, EDGE_WEIGHTS, TRUST_WEIGHTS)
    else:
        # In the textbook model, sampling error is the only error.
        edge, direction = expit(features[["edge odds", "direction odds"]].to_numpy().T)
    unchecked = _unchecked(support, i, j)
    edge[unchecked] = edge[unchecked].clip(max=_UNCHECKED_CHANCE)
    direction[(constraints.forbidden | constraints.precedes.T)[j, i]] = 1
    probabilities = np.zeros_like(support.frequencies)
    probabilities[i, j], probabilities[j, i] = edge * direction, edge * (1 - direction)
    return np.where(constraints.required, 1.0, probabilities)


def chances(
    features: pd.DataFrame, edge_weights: Mapping[str, float], trust_weights: Mapping[str, float]
) -> tuple[Floats, Floats]:
    """That each edge exists, and that it then points from its source to its target."""
    edge, trust = (
        expit(features[list(weights)].to_numpy(float) @ list(weights.values()))
        for weights in (edge_weights, trust_weights)
    )
    return edge, 0.5 + trust * (expit(features["direction odds"].to_numpy()) - 0.5)


def edge_features(support: Support) -> pd.DataFrame:
    """A row for each edge that some replicate has, pointing its commoner way."""
    arrows = support.frequencies
    edges, half = arrows + arrows.T, 0.5 / N_REPLICATES
    i, j = np.nonzero((edges > 0) & ((arrows > arrows.T) | np.triu(arrows == arrows.T)))
    # Finitely many replicates never show that anything is certain, so each side gets half of one.
    edge_odds = logit((edges[i, j] + half) / (1 + 2 * half))
    triangles = np.log1p((edges @ edges)[i, j])
    apart = 1 - edges - np.eye(len(edges))
    features = {
        "source": i,
        "target": j,
        "constant": 1.0,
        "edge odds": edge_odds,
        "direction odds": np.log((arrows[i, j] + half) / (arrows[j, i] + half)),
        "gain": np.log1p(np.fmax(support.gains[i, j], 0)),
        # A hidden cause joins all its children to each other.
        "triangles": triangles,
        "table's triangles": triangles @ edges[i, j] / max(half, edges[i, j].sum()),
        # Another parent of the target, which is not joined to the source, orients the edge
        # whatever the mechanisms are.
        "collider": -np.expm1(-(apart @ arrows)[i, j]),
        "table's discrete share": np.mean([kind.tied for kind in support.kinds]),
    }
    return pd.DataFrame(features)


def _unchecked(support: Support, sources: np.ndarray, targets: np.ndarray) -> Mask:
    """Whether each edge has a neighbour that could explain it, but is never seen with its ends."""
    joined, observed = support.frequencies + support.frequencies.T > 0.5, support.observed
    gappy = ~observed.all(0)
    unchecked = np.zeros(len(sources), dtype=bool)
    for k, (i, j) in enumerate(zip(sources, targets, strict=True) if gappy.any() else ()):
        rivals = observed[:, (joined[i] | joined[j]) & gappy][observed[:, i] & observed[:, j]]
        unchecked[k] = (rivals.sum(0) < MIN_ROWS).any()
    return unchecked
