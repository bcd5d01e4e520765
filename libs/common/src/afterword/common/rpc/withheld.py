"""Counts what policy withheld from a response. The count crosses gRPC as trailing metadata."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

WITHHELD_TRAILER = "afterword-withheld-count"


@dataclass(slots=True)
class WithheldCounter:
    count: int = 0


_counter: ContextVar[WithheldCounter | None] = ContextVar("withheld_counter", default=None)


@contextmanager
def count_withheld() -> Iterator[WithheldCounter]:
    """Sum what `record_withheld` reports within the block, in this process or in the RPCs that the block makes."""
    counter = WithheldCounter()
    token = _counter.set(counter)
    try:
        yield counter
    finally:
        _counter.reset(token)


def record_withheld(count: int = 1) -> None:
    """Report that `count` records or sentences were omitted or masked. No effect outside `count_withheld`."""
    if counter := _counter.get():
        counter.count += count


def is_counting_withheld() -> bool:
    return _counter.get() is not None
