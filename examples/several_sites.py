"""Find a target's direct causes from three sites, and predict at a fourth."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from causallearn_pnlflow import InvariantRegressor, invariant_parents, simulate

data, sites, new_site, truth = simulate.environments("X4", mechanism="relu")
print(repr(invariant_parents(data, "X4", sites)))
print("True parents:", *truth.to_networkx().predecessors("X4"))

X, y = data.drop(columns="X4"), data["X4"]
# Only means are compared, so the bands need no calibration.
models = {
    "InvariantRegressor": InvariantRegressor(calibrate=False).fit(X, y, sites),
    "Gradient boosting": HistGradientBoostingRegressor(random_state=0).fit(X, y),
}
print("\nMean squared error at the new site")
for name, model in models.items():
    errors = model.predict(new_site[X.columns]) - new_site["X4"]
    print(f"  {name:20}{np.mean(errors**2):6.2f}")
