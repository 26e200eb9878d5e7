import numpy as np
import torch

from causallearn_pnlflow.independence.lcit.columns import as_given, prepare_column
from causallearn_pnlflow.independence.lcit.pursuit import Pursuit
from causallearn_pnlflow.inputs.kinds import kind_of


def pursuit_along(values):
    levels = np.unique(values, return_inverse=True)[1]
    column = prepare_column(levels, kind_of(values), torch.device("cpu"))
    return Pursuit([as_given(column, values)])


def taken_for_labels(values, residual):
    residual = torch.as_tensor(residual)
    return bool(pursuit_along(values).missing_units(residual, residual))


def test_a_rounded_measurement_is_no_label_even_if_its_rare_values_are_noisy(rng):
    draws = [rng.normal(size=2000).round(2) for _ in range(20)]
    found = [taken_for_labels(z, (0.2 + z**2) * rng.normal(size=2000)) for z in draws]
    assert sum(found) <= 3


def test_labels_with_small_effects_are_found(rng):
    for n_labels in (5, 50, 300):
        labels = rng.integers(n_labels, size=2000)
        effects = 0.4 * np.resize([-1, 1], n_labels)
        assert taken_for_labels(labels.astype(float), effects[labels] + rng.normal(size=2000))


def test_a_residual_lacks_detail_only_where_its_mean_varies(rng):
    z, e = rng.normal(size=(2, 4000))
    lacks_detail = pursuit_along(z).lacks_detail
    assert lacks_detail(torch.as_tensor(e + 0.3 * np.sin(20 * z)))
    assert not lacks_detail(torch.as_tensor(e * np.exp(z)))
    assert not lacks_detail(torch.as_tensor(rng.standard_cauchy(4000)))
