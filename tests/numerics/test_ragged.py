import numpy as np
import torch

from causallearn_pnlflow.numerics.ragged import Cholesky, Functions, padded

SIZES = (3, 1, 7)


def test_factors_of_unequal_matrices_agree_with_numpy(rng):
    matrices = [root @ root.T for root in (rng.normal(size=(size, 9)) for size in SIZES)]
    diagonals, vectors = rng.uniform(size=(2, len(SIZES), max(SIZES)))
    factor = Cholesky(matrices, diagonals)
    totals = [own + np.diag(d[: len(own)]) for own, d in zip(matrices, diagonals, strict=True)]
    inverses = list(map(np.linalg.inv, totals))
    np.testing.assert_allclose(
        factor.solve(vectors), (padded(inverses) @ vectors[..., None])[..., 0]
    )
    np.testing.assert_allclose(
        factor.variances(), padded([own.diagonal() for own in inverses], 1.0)
    )
    np.testing.assert_allclose(factor.pivots().prod(1) ** 2, list(map(np.linalg.det, totals)))
    for whitened, total in zip(factor.whiten(totals), totals, strict=True):
        np.testing.assert_allclose(whitened.T @ whitened, total)


def test_an_indefinite_matrix_spoils_only_its_own_solution():
    solutions = Cholesky([-np.eye(2), 2 * np.eye(2)], np.zeros((2, 2))).solve(np.ones((2, 2)))
    np.testing.assert_allclose(solutions, [[np.nan, np.nan], [0.5, 0.5]])


def test_functions_are_combined_and_projected_at_their_places(rng):
    every = [rng.normal(size=(size + 2, 11)) for size in SIZES]
    places = [rng.permutation(size + 2)[:size] for size in SIZES]
    chosen = padded([own[at] for own, at in zip(every, places, strict=True)])
    functions = Functions([torch.tensor(own).split(4) for own in every], places)
    weights, values = rng.normal(size=(3, 7)), rng.normal(size=(3, 11))
    np.testing.assert_allclose(functions.combine(weights), np.einsum("mp,mpn->mn", weights, chosen))
    projected = functions.project(torch.tensor(values))
    np.testing.assert_allclose(projected, np.einsum("mn,mpn->mp", values, chosen))
