"""Tensors that are kept only to save time."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache
from torch import Tensor

Value = TypeVar("Value")


class Store:
    """The latest dataclasses of tensors that fit in some bytes. Threads may share it."""

    def __init__(self, max_bytes: int) -> None:
        self._values: LRUCache[Hashable, Any] = LRUCache(max_bytes, _size_in_bytes)
        self._lock = Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The value under a key, which is computed if it is not there."""
        with self._lock:
            if key in self._values:
                return self._values[key]
        value = compute()
        if _size_in_bytes(value) <= self._values.maxsize:
            with self._lock:
                self._values[key] = value
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        """It arrives empty in a worker, and in the deep copies that pc makes of its test."""
        return Store, (self._values.maxsize,)


def _size_in_bytes(value: object) -> int:
    return sum(field.nbytes for field in vars(value).values() if isinstance(field, Tensor))
