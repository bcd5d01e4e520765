"""Offset pagination."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice


@dataclass(frozen=True)
class Page[T]:
    items: list[T]
    has_more: bool = False


def build_page[T](items: Iterable[T], offset: int, limit: int) -> Page[T]:
    """Consumes `items` only up to the first item after the page."""
    window = list(islice(items, offset, offset + limit + 1))
    return Page(window[:limit], has_more=len(window) > limit)
