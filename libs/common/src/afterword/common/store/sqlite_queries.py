"""Translates queries to SQL over the `keys` column, which holds a sort key for each top-level field."""

import hashlib
import struct
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from afterword.common.store.query import DOCUMENT_ID, Expiry, Index, Query

MAX_KEY_CHARACTERS = 256
_MAX_CHARACTER = "\U0010ffff"
_SIGN_BIT = 2**63
_ALL_BITS = 2**64 - 1

# The first character of a sort key gives its type, in Firestore's type order.
_NULL_PREFIX = "0"
_BOOLEAN_PREFIX = "1"
_NUMBER_PREFIX = "2"
TIMESTAMP_PREFIX = "3"
_STRING_PREFIX = "4"
_OTHER_PREFIX = "5"


class SqlFragment(NamedTuple):
    sql: str
    parameters: Sequence[Any] = ()


def encode_sort_key(value: Any) -> str:
    """Return a string whose text order is Firestore's order of `value`."""
    if isinstance(value, str):
        return _STRING_PREFIX + value[:MAX_KEY_CHARACTERS]
    if value is None:
        return _NULL_PREFIX
    if isinstance(value, bool):
        return _BOOLEAN_PREFIX + ("1" if value else "0")
    if isinstance(value, datetime):
        return TIMESTAMP_PREFIX + value.astimezone(UTC).isoformat(timespec="microseconds")
    if isinstance(value, int | float):
        bits = int.from_bytes(struct.pack(">d", value + 0.0))  # The addition turns -0.0 into 0.0.
        ordered_bits = bits ^ (_ALL_BITS if bits & _SIGN_BIT else _SIGN_BIT)
        return f"{_NUMBER_PREFIX}{ordered_bits:016x}"
    return _OTHER_PREFIX  # Bytes, arrays and maps sort last, and are never compared.


def is_sqlite_index_required(index: Index) -> bool:
    """False if the primary key or the `members` table serves the queries of `index`."""
    has_field_terms = bool(index.equal) or len(index.sort_fields) > 1 or index.among not in (None, DOCUMENT_ID)
    return index.is_group or (has_field_terms and not index.contains)


def build_index_name(declaration: Index | Expiry) -> str:
    return "declared_" + hashlib.sha256(repr(declaration).encode()).hexdigest()[:16]


def build_create_index(declaration: Index | Expiry) -> str:
    """Return the statement that creates the partial index for `declaration`, unless it exists."""
    if isinstance(declaration, Expiry):
        columns = [build_column(declaration.field)]
    elif declaration.is_group:
        columns = [build_order_by(declaration)]
    else:
        filter_fields = [declaration.among] if declaration.among else declaration.equal
        columns = ["folder", *map(build_column, filter_fields), build_order_by(declaration)]
    return (
        f"CREATE INDEX IF NOT EXISTS {build_index_name(declaration)} ON documents ({', '.join(columns)}) "
        f"WHERE {build_collection_condition(declaration.collection)}"
    )


def build_column(field_name: str) -> str:
    return "id" if field_name == DOCUMENT_ID else f"json_extract(keys, {_quote_literal('$.' + field_name)})"


def _build_sort_column(index: Index, field_name: str) -> str:
    return "(folder || '/' || id)" if index.is_group and field_name == DOCUMENT_ID else build_column(field_name)


def build_collection_condition(collection: str) -> str:
    """SQLite uses a partial index only if its condition appears in the query as a literal, not as a parameter."""
    return f"collection = {_quote_literal(collection)}"


def build_order_by(index: Index) -> str:
    return ", ".join(
        f"{_build_sort_column(index, field.name)} {'DESC' if field.is_descending else 'ASC'}"
        for field in index.sort_fields
    )


def build_from_where(query: Query, index_name: str | None) -> SqlFragment:
    """Return the FROM and WHERE clauses of `query`. `index_name` is None unless `is_sqlite_index_required`."""
    index = query.index
    table = "documents"
    conditions = [] if index.is_group else [SqlFragment("folder = ?", [query.collection_path])]
    if index.contains:
        table += " NOT INDEXED"  # The few matching members drive the query, by row number.
        subquery = "SELECT document FROM members WHERE folder = ? AND field = ? AND value = ?"
        parameters = [query.collection_path, index.contains, encode_sort_key(query.contains)]
        conditions.append(SqlFragment(f"number IN ({subquery})", parameters))
    elif index_name:
        table += f" INDEXED BY {index_name}"
        conditions.append(SqlFragment(build_collection_condition(index.collection)))
    conditions += _build_field_conditions(query)
    where = _join_fragments(" AND ", conditions)
    return SqlFragment(f"FROM {table} WHERE {where.sql}", where.parameters)


def _build_field_conditions(query: Query) -> list[SqlFragment]:
    index = query.index
    conditions = [
        SqlFragment(f"{build_column(name)} = ?", [encode_sort_key(value)])
        for name, value in zip(index.equal, query.equal, strict=True)
    ]
    # The range condition already excludes rows that lack the first order field, and the last is the document id.
    conditions += [SqlFragment(f"{build_column(field.name)} IS NOT NULL") for field in index.sort_fields[1:-1]]
    if index.among:
        keys = [_encode_operand(index.among, value) for value in query.among]
        conditions.append(SqlFragment(f"{build_column(index.among)} IN ({', '.join('?' * len(keys))})", keys))
    if not index.among or query.after or query.low or query.high:
        conditions.append(_build_range_condition(query))
    if query.after:
        conditions.append(_build_cursor_condition(index, query.after))
    return conditions


def _build_range_condition(query: Query) -> SqlFragment:
    """Combine `low`, `high` and the cursor into one range on the first order field, so that SQLite can seek."""
    field = query.index.sort_fields[0]
    lower_bounds = [""]
    upper_bounds = [_MAX_CHARACTER]
    for value, bounds in ((query.low, lower_bounds), (query.high, upper_bounds)):
        if value is None:
            continue
        key = _encode_operand(field.name, value)
        bounds.append(key)
        if field.name != DOCUMENT_ID:  # A bound matches only values of its own type.
            type_prefix = key[0]
            lower_bounds.append(type_prefix)
            upper_bounds.append(type_prefix + _MAX_CHARACTER)
    if query.after:
        cursor_bounds = upper_bounds if field.is_descending else lower_bounds
        cursor_bounds.append(_encode_operand(field.name, query.after[0]))
    return SqlFragment(
        f"{_build_sort_column(query.index, field.name)} BETWEEN ? AND ?", [max(lower_bounds), min(upper_bounds)]
    )


def _build_cursor_condition(index: Index, cursor: tuple[Any, ...]) -> SqlFragment:
    """Match the rows that tie with `cursor` on some leading fields and follow it on the next.

    The unary `+` stops SQLite from choosing an index for these terms.
    """
    ties: list[SqlFragment] = []
    alternatives = []
    for field, value in zip(index.sort_fields, cursor, strict=True):
        column = _build_sort_column(index, field.name)
        parameters = [_encode_operand(field.name, value)]
        follows = SqlFragment(f"+{column} {'<' if field.is_descending else '>'} ?", parameters)
        alternatives.append(_join_fragments(" AND ", [*ties, follows]))
        ties.append(SqlFragment(f"+{column} = ?", parameters))
    condition = _join_fragments(" OR ", alternatives)
    return SqlFragment(f"({condition.sql})", condition.parameters)


def _join_fragments(separator: str, fragments: Sequence[SqlFragment]) -> SqlFragment:
    parameters = [parameter for fragment in fragments for parameter in fragment.parameters]
    return SqlFragment(separator.join([fragment.sql for fragment in fragments]), parameters)


def _encode_operand(field_name: str, value: Any) -> str:
    return str(value) if field_name == DOCUMENT_ID else encode_sort_key(value)


def _quote_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
