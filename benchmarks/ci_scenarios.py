"""Conditional independence problems. Each draw is a table whose columns are x, y, then z."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import expit

Array = np.ndarray
# A column drawn from a signal, and a signal drawn from z, which it may first change in place.
Response = Callable[[Array, Generator], Array]
Signal = Callable[[Array, Generator], Array]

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


def _rare(signal: Array, rng: Generator, share: float = 0.02) -> Array:
    """Events in about this share of the rows, at a rate that grows with the signal."""
    rate = np.exp(signal.clip(max=3))
    return (rng.random(signal.shape) < share * rate / rate.mean()).astype(float)


def _sparse(signal: Array, rng: Generator) -> Array:
    return _rare(signal, rng) * rng.exponential(50, signal.shape)


def _classes(signal: Array, rng: Generator, count: int = 5, decay: float = 0) -> Array:
    """Shuffled labels of classes whose odds follow the signal, and fall as a power of rank."""
    odds = np.outer(signal, rng.normal(size=count)) - decay * np.log(np.arange(1, count + 1))
    return rng.permutation(count)[(odds + rng.gumbel(size=odds.shape)).argmax(1)].astype(float)


def _signal(z: Array, rng: Generator) -> Array:
    return _additive(z, rng) if z.shape[1] else np.zeros(len(z))


def _measured(signal: Array, rng: Generator) -> Array:
    return signal + 0.5 * rng.normal(size=len(signal))


def _any_discrete(signal: Array, rng: Generator) -> Array:
    return _discretise(_measured(signal, rng), rng.integers(4), rng)


def _effects(column: Array, rng: Generator) -> Array:
    """An arbitrary effect for each distinct value."""
    levels, level_of_row = np.unique(column, return_inverse=True)
    return rng.normal(size=len(levels))[level_of_row]


def _sparse_z(z: Array, rng: Generator) -> Array:
    z[:] = _sparse(np.zeros_like(z), rng)
    return (2.0 * (z > 0) + np.log1p(z / 50)).sum(1)


def _nominal_z(count: int, decay: float = 0) -> Signal:
    """The first column becomes nominal, with strong effects, and the others stay continuous."""

    def signal(z: Array, rng: Generator) -> Array:
        z[:, 0] = _classes(np.zeros(len(z)), rng, count, decay)
        return 1.5 * _effects(z[:, 0], rng) + _signal(z[:, 1:], rng)

    return signal


def _crossed_z(z: Array, rng: Generator) -> Array:
    z[:, :2] = rng.integers(6, size=(len(z), 2))
    return _effects(6 * z[:, 0] + z[:, 1], rng)


def _class_slopes(z: Array, rng: Generator) -> Array:
    z[:, 0] = rng.integers(10, size=len(z))
    return _effects(z[:, 0], rng) * z[:, 1]


def _spread_by(signal: Array, rng: Generator) -> Array:
    return np.exp(signal / 2) * rng.normal(size=len(signal))


def _pair(
    x: Response, y: Response, signal_of: Signal = _signal, effect: Response | None = None
) -> Callable[[Array, Generator], list[Array]]:
    """Two responses to one function of z. An effect of x is added to what y responds to."""

    def draw(z: Array, rng: Generator) -> list[Array]:
        signal = signal_of(z, rng)
        cause = x(signal, rng)
        return [cause, y(signal + (effect(cause, rng) if effect else 0), rng)]

    return draw


def _shifts(size: float) -> Response:
    return lambda x, rng: size * _unit(_effects(x, rng))


_rare_classes = partial(_classes, count=10, decay=3)
_many_classes = partial(_classes, count=200, decay=0.5)

# Each has its mechanism, the sizes of z that are measured, and the table's nominal columns.
_KIND_NULLS = {
    "sparse x, y": (_pair(_sparse, _sparse), (0, 1, 3), ()),
    "rare binary x, y": (_pair(_rare, _rare), (0, 1, 3), ()),
    "sparse x": (_pair(_sparse, _measured), (0, 1), ()),
    "sparse z": (_pair(_measured, _measured, _sparse_z), (1, 3), ()),
    "sparse x, y, z": (_pair(_sparse, _sparse, _sparse_z), (2,), ()),
    "nominal x": (_pair(_classes, _measured), (0, 3), (0,)),
    "nominal x, y": (_pair(_classes, _classes), (0, 1, 3), (0, 1)),
    "rare classes x, y": (_pair(_rare_classes, _rare_classes), (0, 1), (0, 1)),
    "200 classes x": (_pair(_many_classes, _measured), (0, 1), (0,)),
    "200 classes x, y": (_pair(_many_classes, _many_classes), (0, 1), (0, 1)),
    "nominal z": (_pair(_measured, _measured, _nominal_z(8)), (1, 3), (2,)),
    "200 classes z": (_pair(_measured, _measured, _nominal_z(200, 1)), (1,), (2,)),
    "spread by class": (_pair(_spread_by, _spread_by, _nominal_z(30)), (1,), (2,)),
    "crossed classes": (_pair(_measured, _measured, _crossed_z), (2,), (2, 3)),
    "slopes by class": (_pair(_measured, _measured, _class_slopes), (2,), (2,)),
    "discrete x, y, nominal z": (_pair(_any_discrete, _any_discrete, _nominal_z(20)), (1, 3), (2,)),
    "nominal x, y, z": (_pair(_classes, _classes, _nominal_z(20)), (1, 2), (0, 1, 2)),
}
_KIND_ALTERNATIVES = {
    "sparse effect": (_pair(_sparse, _sparse, effect=lambda x, _: 3.0 * (x > 0)), (0, 1), ()),
    "class shifts": (_pair(_classes, _measured, effect=_shifts(0.1)), (0, 1), (0,)),
    "200 class shifts": (_pair(_many_classes, _measured, effect=_shifts(0.25)), (0, 1), (0,)),
    "class on class": (_pair(_classes, _classes, effect=_shifts(0.4)), (0, 1), (0, 1)),
    "rare class on class": (
        _pair(_rare_classes, _rare_classes, effect=_shifts(0.5)),
        (0, 1),
        (0, 1),
    ),
    "effect within classes": (
        _pair(_measured, _measured, _nominal_z(20), lambda x, _: 0.15 * x),
        (1,),
        (2,),
    ),
}
_KINDS = _KIND_NULLS | _KIND_ALTERNATIVES

MECHANISMS = {
    **{name: mechanism for name, (mechanism, _, _) in _KINDS.items()},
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

    @property
    def nominal(self) -> tuple[int, ...]:
        """The columns whose numbers are labels."""
        return _KINDS[self.mechanism][2] if self.mechanism in _KINDS else ()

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
# Sparse, rare and nominal columns.
KIND_NULLS, KIND_ALTERNATIVES = (
    [Scenario(name, n_given) for name, (_, sizes, _) in group.items() for n_given in sizes]
    for group in (_KIND_NULLS, _KIND_ALTERNATIVES)
)
