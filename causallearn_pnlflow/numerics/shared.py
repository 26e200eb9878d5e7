"""Large values that many tasks read, which a worker process unpickles only once."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Self, TypeVar
from uuid import UUID, uuid4

import numpy as np

Value = TypeVar("Value")


class Shared(Mapping[int, Value]):
    """Values by position, which nobody may change.

    Pickling a column's tensors for each task costs about as much as the task. So each value is
    pickled once, and tasks carry only the bytes.
    """

    def __init__(self, values: Iterable[Value]) -> None:
        self._values, self._key = dict(enumerate(values)), uuid4()
        self._pickled: dict[int, np.ndarray] = {}

    def among(self, places: Iterable[int]) -> Self:
        """The same values at fewer positions, for a task that needs no others."""
        fewer = object.__new__(type(self))
        vars(fewer).update(vars(self), _values={place: self._values[place] for place in places})
        return fewer

    def __getitem__(self, place: int) -> Value:
        return self._values[place]

    def __iter__(self) -> Iterator[int]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        """It arrives as a plain dictionary."""
        for place in self._values.keys() - self._pickled.keys():
            self._pickled[place] = np.frombuffer(pickle.dumps(self._values[place]), np.uint8)
        return _received, (self._key, {place: self._pickled[place] for place in self._values})


def _received(key: UUID, pickled: Mapping[int, np.ndarray]) -> dict[int, object]:
    known = _known(key)
    for place in pickled.keys() - known.keys():
        known[place] = pickle.loads(pickled[place].data)
    return {place: known[place] for place in pickled}


# A search takes turns between the columns of its score and those of its test.
@lru_cache(2)
def _known(key: UUID) -> dict[int, object]:
    return {}
