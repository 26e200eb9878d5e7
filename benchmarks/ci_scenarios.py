"""Conditional independence problems. Each draw is a table whose columns are x, y, then z."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit

Array = np.ndarray

Z_LAWS: dict[str, Callable[[Generator, tuple[int, int]], Array]] = {
    "gaussian": lambda rng, size: rng.normal(size=size),
    "uniform": lambda rng, size: rng.uniform(-(3**0.5), 3**0.5, size),
    "skewed": lambda rng, size: rng.exponential(size=size) - 1,
}
_INNER = [lambda v: v, np.tanh, np.square, lambda v: np.sin(2 * v), np.abs]
_OUTER = [lambda v: v, lambda v: v**3, lambda v: np.tanh(v / 2), np.exp]


def _unit(values: Array) -> Array:
    return (values - values.mean()) / values.std()


def _pick(options: list[Callable[[Array], Array]], values: Array, rng: Generator) -> Array:
    return options[rng.integers(len(options))](values)


def _additive(z: Array, rng: Generator) -> Array:
    return _unit(np.sum([_unit(_pick(_INNER, column, rng)) for column in z.T], axis=0))


def _noise(z: Array, rng: Generator) -> Array:
    return rng.normal(size=(2, len(z)))


# In the nulls, x and y share one function of z, so whatever a test fails to remove is common to
# both. That is the hardest case for holding a level.
def _post_nonlinear(noise_level: float) -> Callable[[Array, Generator], list[Array]]:
    def draw(z: Array, rng: Generator) -> list[Array]:
        latents = _additive(z, rng) + noise_level * _noise(z, rng)
        return [_pick(_OUTER, latent, rng) for latent in latents]

    return draw


def _single_index(z: Array, rng: Generator) -> list[Array]:
    signal = _unit(_pick(_INNER[1:], _unit(z @ rng.uniform(0.5, 1, z.shape[1])), rng))
    return [_pick(_OUTER, latent, rng) for latent in signal + 0.5 * _noise(z, rng)]


def _shared_spread(z: Array, rng: Generator) -> list[Array]:
    spread = 0.2 + 2 * expit(2 * _additive(z, rng))
    return list(0.5 * _additive(z, rng) + spread * _noise(z, rng))


def _interaction(z: Array, rng: Generator) -> list[Array]:
    signal = _unit(z[:, 0] * z[:, 1]) + np.sin(z[:, 0] + z[:, -1])
    return list(signal + 0.5 * _noise(z, rng))


def _heavy_tails(z: Array, rng: Generator) -> list[Array]:
    return list(_additive(z, rng) + 0.5 * rng.standard_t(1.5, size=(2, len(z))))


def _discretise(latent: Array, kind: int, rng: Generator) -> Array:
    return [
        (latent > 0).astype(float),
        np.digitize(latent, [-1, -0.3, 0.3, 1]).astype(float),
        rng.poisson(np.exp(latent.clip(max=3))).astype(float),
        np.maximum(latent - 0.6, 0),
    ][kind]


def _discrete_xy(z: Array, rng: Generator) -> list[Array]:
    latents = _additive(z, rng) + 0.7 * _noise(z, rng)
    return [_discretise(latent, rng.integers(4), rng) for latent in latents]


def _discrete_z(z: Array, rng: Generator) -> list[Array]:
    for column in z.T:
        column[:] = _discretise(_unit(column), rng.integers(4), rng)
    return _post_nonlinear(0.5)(z + 0.25, rng)


def _effect(
    link: Callable[[Array, Array, Array], Array],
) -> Callable[[Array, Generator], list[Array]]:
    def draw(z: Array, rng: Generator) -> list[Array]:
        own, other = _noise(z, rng)
        x = 0.5 * _additive(z, rng) + own
        return [x, 0.5 * _additive(z, rng) + link(_unit(x), other, z[:, 0] - np.median(z[:, 0]))]

    return draw


def _binary_effect(z: Array, rng: Generator) -> list[Array]:
    x, y = _effect(lambda x, e, _: 0.15 * x + e)(z, rng)
    return [x, (y > 0).astype(float)]


MECHANISMS = {
    "post-nonlinear": _post_nonlinear(0.5),
    "single index": _single_index,
    "shared spread": _shared_spread,
    "interaction": _interaction,
    "low noise": _post_nonlinear(0.05),
    "heavy tails": _heavy_tails,
    "discrete x, y": _discrete_xy,
    "discrete z": _discrete_z,
    "no effect": _effect(lambda x, e, _: e),
    "weak monotone": _effect(lambda x, e, _: 0.1 * x + e),
    "even": _effect(lambda x, e, _: 0.1 * x**2 + e),
    "spread only": _effect(lambda x, e, _: np.exp(0.12 * x) * e),
    "binary effect": _binary_effect,
    "sign flips with z": _effect(lambda x, e, z: 0.2 * np.sign(z) * x + e),
}


@dataclass(frozen=True)
class Scenario:
    mechanism: str
    n_given: int
    z_law: str = "gaussian"
    n_rows: int = 1000

    def draw(self, seed: int) -> Array:
        rng = np.random.default_rng([seed, *repr(self).encode()])
        z = Z_LAWS[self.z_law](rng, (self.n_rows, self.n_given))
        x, y = MECHANISMS[self.mechanism](z, rng)
        return np.column_stack([x, y, z])


NULLS = [
    *(
        Scenario(mechanism, n_given, z_law)
        for mechanism, sizes in {
            "post-nonlinear": (1, 3, 10),
            "low noise": (1, 3),
            "shared spread": (3,),
            "interaction": (2,),
        }.items()
        for n_given in sizes
        for z_law in Z_LAWS
    ),
    *(Scenario("single index", n_given) for n_given in (3, 10)),
    *(Scenario("shared spread", n_given) for n_given in (1, 10)),
    *(Scenario("interaction", n_given) for n_given in (5, 10)),
    *(
        Scenario(mechanism, n_given)
        for mechanism in ("heavy tails", "discrete x, y", "discrete z")
        for n_given in (1, 3)
    ),
    *(
        Scenario(mechanism, n_given, n_rows=n_rows)
        for mechanism, n_given in (("post-nonlinear", 3), ("low noise", 1), ("shared spread", 3))
        for n_rows in (200, 5000)
    ),
    # The alternatives without their effect. Power means little where a test rejects these.
    *(Scenario("no effect", n_given) for n_given in (1, 3, 10)),
]
ALTERNATIVES = [
    Scenario(mechanism, n_given)
    for mechanism in ("weak monotone", "even", "spread only", "binary effect", "sign flips with z")
    for n_given in (1, 3, 10)
]
