"""Declared queries. A query can only be made from an Index, so the indexes to deploy are known in full."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from afterword.common.store.documents import Row

DOCUMENT_ID = "__name__"
MAX_AMONG_VALUES = 30


class SortField(NamedTuple):
    name: str
    is_descending: bool


@dataclass(frozen=True)
class Index:
    """One shape of query on top-level fields. Declare each as a module constant.

    `order` names fields, with `-` for descending. Ties go by document id in the last field's direction,
    unless `order` ends with DOCUMENT_ID. As in Firestore, a row without an order field is left out, and
    types sort apart: null, booleans, numbers, times, strings.

    `among` names a field, or DOCUMENT_ID, that must hold one of a few strings. It stands alone, and such a query
    is billed for the rows that exist, where getting each by its path is billed for all.

    SQLite index names are hashes of this class's `repr`, so renaming a field rebuilds every embedded index.
    """

    collection: str
    equal: tuple[str, ...] = ()
    contains: str | None = None
    order: tuple[str, ...] = ()
    among: str | None = None

    declared: ClassVar[set[Index]] = set()
    is_group: ClassVar[bool] = False

    def __post_init__(self) -> None:
        assert not (self.among and (self.equal or self.contains or self.order))
        if self.equal or self.contains or self.order or self.among not in (None, DOCUMENT_ID):
            self.declared.add(self)

    @cached_property
    def sort_fields(self) -> list[SortField]:
        """The order fields, ending with the document id."""
        fields = [SortField(name.removeprefix("-"), name.startswith("-")) for name in self.order]
        if not fields or fields[-1].name != DOCUMENT_ID:
            fields.append(SortField(DOCUMENT_ID, bool(fields) and fields[-1].is_descending))
        return fields

    def build_query(
        self,
        parent: str,
        *equal: Any,
        contains: str | None = None,
        among: Sequence[str] = (),
        low: Any = None,
        high: Any = None,
        after: tuple[Any, ...] | None = None,
        limit: int | None = None,
        fields: tuple[str, ...] | None = None,
    ) -> Query:
        """Rows under the document `parent` ("" for a top-level collection).

        `low` and `high` are inclusive bounds on the first order field, and match only values of their own
        type. `after` is a cursor. `fields` limits what is fetched of each row.
        """
        assert len(equal) == len(self.equal) and (contains is None) == (self.contains is None)
        assert 0 < len(among) <= MAX_AMONG_VALUES if self.among else not among
        if fields is not None:
            fields = tuple({*fields, *(name for name, _ in self.sort_fields[:-1])})
        parent = "" if self.is_group else parent
        return Query(self, parent, equal, contains, low, high, after, limit, fields, tuple(among))

    def build_cursor(self, row: Row) -> tuple[Any, ...]:
        """The values of the order fields, then the id."""
        document_id = row.path if self.is_group else row.id
        return tuple(document_id if name == DOCUMENT_ID else row.data[name] for name, _ in self.sort_fields)


@dataclass(frozen=True)
class GroupIndex(Index):
    """A query over every collection named `collection`, at any depth, with at most one ascending order field.

    The `parent` of its queries is ignored, and a document's path takes the role of its id.
    """

    is_group: ClassVar[bool] = True

    def __post_init__(self) -> None:
        assert not (self.equal or self.contains or self.among) and len(self.order) <= 1
        assert not self.sort_fields[0].is_descending
        super().__post_init__()


@dataclass(frozen=True, slots=True)
class Query:
    index: Index
    parent: str
    equal: tuple[Any, ...]
    contains: str | None
    low: Any
    high: Any
    after: tuple[Any, ...] | None
    limit: int | None
    fields: tuple[str, ...] | None
    among: tuple[str, ...]

    @property
    def is_unfiltered_first_page(self) -> bool:
        """Whole rows from the start of the collection, with no filter."""
        restrictions = (self.contains, self.low, self.high, self.after, self.fields)
        is_filtered = self.equal or self.among or any(restriction is not None for restriction in restrictions)
        return not is_filtered and not self.index.is_group

    @property
    def collection_path(self) -> str:
        return f"{self.parent}/{self.index.collection}" if self.parent else self.index.collection


def build_collection_query(parent: str, collection: str, **options: Any) -> Query:
    """A whole collection in id order, which needs no index. Takes the options of `Index.build_query`."""
    return Index(collection).build_query(parent, **options)


@dataclass(frozen=True)
class Expiry:
    """Declares that rows may be removed some time after the timestamp in `field`. Readers still check it."""

    collection: str
    field: str

    declared: ClassVar[set[Expiry]] = set()

    def __post_init__(self) -> None:
        self.declared.add(self)


@dataclass(frozen=True)
class Unindexed:
    """Exempts a field from Firestore's automatic indexes; by default, every field that no declared Index uses.

    Exempt a whole collection only if it is ours alone, since Omi's backend has queries that we do not know.
    """

    collection: str
    field: str = "*"

    declared: ClassVar[set[Unindexed]] = set()

    def __post_init__(self) -> None:
        self.declared.add(self)
