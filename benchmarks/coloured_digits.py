"""Coloured MNIST: accuracy when the colour that predicted the label in training is reversed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import affine_transform
from sklearn.datasets import load_digits

from causallearn_pnlflow import InvariantClassifier

from .harness import Row, Run, show
from .plotting import plot_lines
from .public_data import read_mnist

WEIGHTS = [0, 0.3, 1, 10, 100, 1000]
LABEL_NOISE = 0.25
# How often the colour disagrees with the label, in two training environments and the test one.
COLOUR_NOISE = np.array([0.1, 0.2, 0.9])


class Coloured(NamedTuple):
    pixels: np.ndarray
    labels: np.ndarray
    environments: np.ndarray


def stand_in_digits() -> tuple[np.ndarray, np.ndarray]:
    """60,000 distortions of scikit-learn's digits, to choose defaults without looking at MNIST."""
    rng, digits = np.random.default_rng(0), load_digits()
    rows = rng.integers(len(digits.images), size=60_000)
    matrices = 0.75 * np.eye(2) + rng.normal(0, 0.07, (len(rows), 2, 2))
    offsets = 3.5 - 6.5 * matrices.sum(-1) + rng.normal(0, 0.4, (len(rows), 2))
    images = [
        affine_transform(image, matrix, offset, (14, 14), order=1)
        for image, matrix, offset in zip(digits.images[rows], matrices, offsets, strict=True)
    ]
    return np.array(images) / 16, digits.target[rows]


def colour(images: np.ndarray, digits: np.ndarray, seed: int, n_draws: int = 1) -> Coloured:
    """10,000 test digits, and 50,000 others whose environment, label and colour are drawn."""
    rng = np.random.default_rng(seed)
    training, test = np.split(rng.permutation(60_000), [50_000])
    rows = np.concatenate([*(rng.permutation(training) for _ in range(n_draws)), test])
    environments = np.repeat([0, 1, 2], [25_000 * n_draws, 25_000 * n_draws, 10_000])
    labels = (digits[rows] >= 5) ^ (rng.random(len(rows)) < LABEL_NOISE)
    red = labels ^ (rng.random(len(rows)) < COLOUR_NOISE[environments])
    grey = images.reshape(len(images), -1).astype(np.float32)[rows]
    return Coloured(np.hstack([grey * red[:, None], grey * ~red[:, None]]), labels, environments)


def accuracies(
    source: tuple[np.ndarray, np.ndarray], n_seeds: int, n_draws: int = 1, **settings: float
) -> Iterator[Row]:
    for seed in range(n_seeds):
        pixels, labels, environments = colour(*source, seed, n_draws)
        seen = environments < 2
        model = InvariantClassifier(random_state=seed, **settings)
        model.fit(pixels[seen], labels[seen], environments[seen])
        right = 100 * (model.predict(pixels) == labels)
        yield {"training": right[seen].mean(), "reversed colours": right[~seen].mean()}


def main() -> None:
    run = Run(__doc__)
    mnist, curves = read_mnist(run.data), {}
    # The paper draws its examples afresh throughout training.
    fresh = run.measure("digits MNIST redrawn", accuracies(mnist, 3, n_draws=8))
    show("MNIST drawn eight times: accuracy (%) by seed", fresh)
    for name, source, n_seeds in (("stand-in", stand_in_digits(), 1), ("MNIST", mnist, 3)):
        runs = {
            w: run.measure(f"digits {name} {w}", accuracies(source, n_seeds, invariance_weight=w))
            for w in WEIGHTS
        }
        means = pd.DataFrame({weight: rows.mean() for weight, rows in runs.items()})
        show(f"{name} drawn once: accuracy (%) by weight, mean of {n_seeds} seeds", means)
        curves[f"accuracy on {name} (%)"] = means.T.rename_axis("invariance_weight")
    plot_lines(curves, run.out / "coloured_digits.png", xscale="symlog", xlim=(0, None))


if __name__ == "__main__":
    main()
