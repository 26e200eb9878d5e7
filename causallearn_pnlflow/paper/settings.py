"""The settings of the published recipe."""

from dataclasses import dataclass, fields

from ..inputs.options import check_count, check_size


@dataclass(frozen=True)
class PaperRecipe:
    """CAF-PoNo and LCIT as published. ``recipe="paper"`` means ``recipe=PaperRecipe()``.

    This recipe standardises columns and does not rank them, so it assumes that they have no
    wild outliers. Its authors chose the first three settings for each data set.

    Parameters
    ----------
    n_components, hidden_size, epochs, learning_rate, batch_size
        The post-nonlinear model: Gaussian CDFs in its flow, ReLU units in h, and Adam's settings.
    patience : int
        Any model stops after this many epochs without a better validation loss.
    lcit_components, lcit_epochs, lcit_learning_rate, lcit_batch_size
        The mixture-density networks of `LCIT`.
    pruning_components, pruning_epochs, pruning_learning_rate, pruning_batch_size
        The same networks when they prune an order.

    Examples
    --------
    >>> PaperRecipe(epochs=300).n_components
    12
    """

    n_components: int = 12
    hidden_size: int = 64
    epochs: int = 1000
    learning_rate: float = 1e-3
    batch_size: int = 128
    patience: int = 10
    lcit_components: int = 32
    lcit_epochs: int = 100
    lcit_learning_rate: float = 5e-3
    lcit_batch_size: int = 64
    pruning_components: int = 8
    pruning_epochs: int = 200
    pruning_learning_rate: float = 1e-2
    pruning_batch_size: int = 512

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int:
                check_count(field.name, value, 1)
            else:
                check_size(field.name, value, positive=True)
            # Plain Python numbers, so that equal recipes are written alike in a cache file.
            object.__setattr__(self, field.name, int(value) if field.type is int else float(value))
