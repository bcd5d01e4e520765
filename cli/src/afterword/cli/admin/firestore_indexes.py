"""Turns declared queries, expiries and exemptions into the content of `firestore.indexes.json`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from afterword.common.store import DOCUMENT_ID, Expiry, Index, Unindexed

CONTAINS = "CONTAINS"
ASCENDING = "ASCENDING"
DESCENDING = "DESCENDING"
_GROUP_INDEX = {"order": ASCENDING, "queryScope": "COLLECTION_GROUP"}


class Column(NamedTuple):
    field: str
    mode: str
    """CONTAINS, ASCENDING or DESCENDING."""


def build_index_definitions(
    indexes: Iterable[Index], expiries: Iterable[Expiry], exemptions: Iterable[Unindexed]
) -> dict[str, Any]:
    composite_indexes: set[tuple[str, tuple[Column, ...]]] = set()
    single_field_modes: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    group_fields: set[tuple[str, str]] = set()
    for index in indexes:
        if index.is_group:
            group_fields.add((index.collection, index.order[0]))
            continue
        for columns in _list_required_indexes(index):
            first_column = columns[0]
            if len(columns) == 1 and first_column.field != DOCUMENT_ID:
                single_field_modes[index.collection, first_column.field].add(first_column.mode)
            else:
                composite_indexes.add((index.collection, columns))
    ttl_fields = {(expiry.collection, expiry.field) for expiry in expiries}
    exempt_fields = {(exemption.collection, exemption.field) for exemption in exemptions}
    # A queried field needs its own override where a wildcard exempts the whole collection.
    reindexed_fields = {
        (collection, field) for collection, field in single_field_modes if (collection, "*") in exempt_fields
    }
    for collection, field in group_fields:
        if exempt_fields.isdisjoint({(collection, "*"), (collection, field)}):
            # An override replaces the automatic indexes, which Omi's queries may need.
            single_field_modes[collection, field] |= {ASCENDING, DESCENDING}
    return {
        "indexes": [
            {
                "collectionGroup": collection,
                "queryScope": "COLLECTION",
                "fields": [{"fieldPath": column.field, **_encode_mode(column.mode)} for column in columns],
            }
            for collection, columns in sorted(composite_indexes)
        ],
        "fieldOverrides": [
            {
                "collectionGroup": collection,
                "fieldPath": field,
                **({"ttl": True} if (collection, field) in ttl_fields else {}),
                "indexes": [
                    {**_encode_mode(mode), "queryScope": "COLLECTION"}
                    for mode in sorted(single_field_modes[collection, field])
                ]
                + ([_GROUP_INDEX] if (collection, field) in group_fields else []),
            }
            for collection, field in sorted(ttl_fields | exempt_fields | reindexed_fields | group_fields)
        ],
    }


def _list_required_indexes(index: Index) -> list[tuple[Column, ...]]:
    """The columns of each Firestore index that the queries of `index` need."""
    if index.among:
        return [(Column(index.among, ASCENDING),)]
    filters = [Column(field, ASCENDING) for field in index.equal]
    if index.contains:
        filters.append(Column(index.contains, CONTAINS))
    *order, id_column = [Column(field, DESCENDING if descends else ASCENDING) for field, descends in index.sort_fields]
    if not order and id_column.mode == ASCENDING:  # Firestore joins single-field indexes for filters alone.
        return [(column,) for column in filters]
    if not order and len(filters) == 1 and index.equal:  # A descending index orders equal values by descending id.
        return [(Column(index.equal[0], DESCENDING),)]
    if order and order[-1].mode == id_column.mode:  # An index implicitly ends with the id, in that same direction.
        return [(*filters, *order)]
    return [(*filters, *order, id_column)]


def _encode_mode(mode: str) -> dict[str, str]:
    return {"arrayConfig" if mode == CONTAINS else "order": mode}
