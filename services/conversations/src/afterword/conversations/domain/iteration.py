"""Lets the caller of a long computation control its loops, so that the domain needs no scheduler."""

from collections.abc import Iterable, Iterator
from typing import Protocol


class IteratorFactory(Protocol):
    """The type of every `iterate` parameter: `iter`, or a function that also pauses between the items."""

    def __call__[T](self, items: Iterable[T], /) -> Iterator[T]: ...
