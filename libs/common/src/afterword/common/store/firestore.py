"""Documents in Firestore, through its raw protobuf messages, which cost a third of the client's wrappers."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import quote

import grpc
import msgspec
from google.cloud.firestore_v1.services.firestore.transports import FirestoreGrpcAsyncIOTransport
from google.cloud.firestore_v1.types import firestore
from google.protobuf.wrappers_pb2 import StringValue

from afterword.common.background.progress import record_progress
from afterword.common.errors import TooLargeError, UnavailableError
from afterword.common.retry import Backoff
from afterword.common.store.documents import DELETE, Row, Write
from afterword.common.store.firestore_values import decode_fields, encode_value
from afterword.common.store.port import ContentionError, DocumentStore, require_sizes_within_limits
from afterword.common.store.query import DOCUMENT_ID, Query
from afterword.common.store.sizes import MAX_TRANSACTION_BYTES

CALL_TIMEOUT_SECONDS = 20
RETRY_BACKOFF = Backoff(initial_seconds=0.1, max_seconds=1)
COMMIT_ATTEMPTS = {grpc.StatusCode.RESOURCE_EXHAUSTED: 5}
"""By status code. A throttled commit was not applied; after any other failure it may have been."""
READ_ATTEMPTS = COMMIT_ATTEMPTS | {grpc.StatusCode.UNAVAILABLE: 3, grpc.StatusCode.INTERNAL: 3}
MAX_EMULATOR_REQUEST_BYTES = 4 * 2**20
MIN_LIMIT_FOR_LIST_RPC = 5
CHANNEL_OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.max_reconnect_backoff_ms", 1000)]
_CONTENTION_CODES = {
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.ALREADY_EXISTS,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.ABORTED,
}
_SIZE_LIMIT_DETAILS = re.compile("maximum|longer than|too (big|large|many)|exceeds")


class FirestoreDocumentStore(DocumentStore):
    def __init__(self, project: str, emulator: str) -> None:
        self._database = f"projects/{project}/databases/(default)"
        self._root = f"{self._database}/documents"
        self._metadata = [
            ("google-cloud-resource-prefix", self._database),
            ("x-goog-request-params", f"database={quote(self._database, safe='')}"),
        ]
        self._max_request_bytes = MAX_EMULATOR_REQUEST_BYTES if emulator else MAX_TRANSACTION_BYTES
        if emulator:
            self._channel = grpc.aio.insecure_channel(emulator, CHANNEL_OPTIONS)
            self._metadata.append(("authorization", "Bearer owner"))  # The emulator's name for a server.
        else:
            self._channel = FirestoreGrpcAsyncIOTransport.create_channel(options=CHANNEL_OPTIONS)
        self._batch_get_rpc = self._create_method(self._channel.unary_stream, "BatchGetDocuments")
        self._run_query_rpc = self._create_method(self._channel.unary_stream, "RunQuery")
        self._run_aggregation_rpc = self._create_method(self._channel.unary_stream, "RunAggregationQuery")
        self._list_documents_rpc = self._create_method(self._channel.unary_unary, "ListDocuments")
        self._commit_rpc = self._create_method(self._channel.unary_unary, "Commit")

    async def get_many(self, paths: Sequence[str]) -> list[Row | None]:
        if not paths:
            return []
        names = [self._build_resource_name(path) for path in dict.fromkeys(paths)]
        request = firestore.BatchGetDocumentsRequest.pb()(database=self._database, documents=names)
        responses = await self._call_read_rpc(self._batch_get_rpc, request)
        rows = [self._decode_row(response.found) for response in responses if response.HasField("found")]
        rows_by_path = {row.path: row for row in rows}
        return [rows_by_path.get(path) for path in paths]

    async def query(self, query: Query) -> list[Row]:
        if query.limit and query.limit >= MIN_LIMIT_FOR_LIST_RPC and query.is_unfiltered_first_page:
            return await self._list_first_page(query, query.limit)
        request = firestore.RunQueryRequest.pb()(parent=self._build_resource_name(query.parent))
        self._fill_structured_query(query, request.structured_query)
        if query.fields is not None:
            for name in query.fields or (DOCUMENT_ID,):
                request.structured_query.select.fields.add(field_path=name)
        if query.limit is not None:
            request.structured_query.limit.value = query.limit
        return await self._run_query(request)

    async def count(self, query: Query) -> int:
        request = firestore.RunAggregationQueryRequest.pb()(parent=self._build_resource_name(query.parent))
        self._fill_structured_query(query, request.structured_aggregation_query.structured_query)
        request.structured_aggregation_query.aggregations.add(alias="rows").count.SetInParent()
        responses = await self._call_read_rpc(self._run_aggregation_rpc, request)
        return sum(
            response.result.aggregate_fields["rows"].integer_value
            for response in responses
            if response.HasField("result")
        )

    async def commit(self, writes: Sequence[Write], expected: Mapping[str, int | None] | None = None) -> None:
        require_sizes_within_limits(len(msgspec.msgpack.encode(write.apply_to(None))) for write in writes)
        request = firestore.CommitRequest.pb()(database=self._database)
        operations = {write.path: self._add_write(request, write) for write in writes}
        for path, version in (expected or {}).items():
            operation = operations[path] if path in operations else self._add_verify(request, path)
            if version is None:
                operation.current_document.exists = False
            else:
                operation.current_document.update_time.FromMicroseconds(version)
        if request.ByteSize() > self._max_request_bytes:  # gRPC would reject it with the code for throttling.
            raise TooLargeError("The change is larger than the store allows")
        try:
            await self._call_with_retries(self._commit_rpc, request, COMMIT_ATTEMPTS)
        except grpc.aio.AioRpcError as error:
            if error.code() in _CONTENTION_CODES:
                raise ContentionError from None
            if error.code() == grpc.StatusCode.INVALID_ARGUMENT and _SIZE_LIMIT_DETAILS.search(error.details() or ""):
                raise TooLargeError("The change is larger than the store allows") from None
            raise _translate_error(error) from error
        record_progress()

    async def list_descendants(self, path: str, limit: int) -> list[str]:
        is_collection = path.count("/") % 2 == 0
        request = firestore.RunQueryRequest.pb()(
            parent=self._build_resource_name(path.rpartition("/")[0] if is_collection else path)
        )
        query = request.structured_query
        query.from_.add(all_descendants=True)
        query.select.fields.add(field_path=DOCUMENT_ID)
        query.limit.value = limit
        if is_collection:  # Bounded by the lowest possible id in this collection and in the next possible one.
            min_document_id = "__id-9223372036854775808__"
            for operator, collection in (("GREATER_THAN_OR_EQUAL", path), ("LESS_THAN", path + "\0")):
                _add_filter(query, DOCUMENT_ID, operator).reference_value = self._build_resource_name(
                    f"{collection}/{min_document_id}"
                )
        return [row.path for row in await self._run_query(request)]

    async def list_group_paths(self, collection: str, after: str, limit: int) -> list[str]:
        request = firestore.RunQueryRequest.pb()(parent=self._root)
        query = request.structured_query
        query.from_.add(collection_id=collection, all_descendants=True)
        query.select.fields.add(field_path=DOCUMENT_ID)
        query.order_by.add(field={"field_path": DOCUMENT_ID}, direction="ASCENDING")
        query.limit.value = limit
        if after:
            query.start_at.values.add().reference_value = self._build_resource_name(after)
        return [row.path for row in await self._run_query(request)]

    async def delete_expired(self, now: datetime) -> None:
        """Firestore's TTL policies do this."""

    async def scrub(self) -> None:
        """Firestore's files are not ours."""

    async def close(self) -> None:
        await self._channel.close()

    @staticmethod
    def _create_method(create_callable: Any, name: str) -> Any:
        request = getattr(firestore, f"{name}Request").pb()
        response = getattr(firestore, f"{name}Response").pb()
        return create_callable(f"/google.firestore.v1.Firestore/{name}", request.SerializeToString, response.FromString)

    async def _call_read_rpc(self, method: Any, request: Any) -> list[Any]:
        try:
            return await self._call_with_retries(method, request, READ_ATTEMPTS)
        except grpc.aio.AioRpcError as error:
            raise _translate_error(error) from error

    async def _call_with_retries(
        self, method: Any, request: Any, max_attempts: Mapping[grpc.StatusCode, int]
    ) -> list[Any]:
        """The call's replies. A status code in `max_attempts` is retried with jittered exponential backoff."""
        attempt = 1
        while True:
            try:
                call = method(request, timeout=CALL_TIMEOUT_SECONDS, metadata=self._metadata)
                is_unary = method in (self._list_documents_rpc, self._commit_rpc)
                return [await call] if is_unary else [response async for response in call]
            except grpc.aio.AioRpcError as error:
                if attempt >= max_attempts.get(error.code(), 1):
                    raise
            await asyncio.sleep(RETRY_BACKOFF.compute_delay(attempt))
            attempt += 1

    async def _list_first_page(self, query: Query, limit: int) -> list[Row]:
        """A query streams a message for each row, which costs several times the CPU of this one reply."""
        request = firestore.ListDocumentsRequest.pb()(
            parent=self._build_resource_name(query.parent),
            collection_id=query.index.collection,
            order_by=", ".join(
                f"{name} {'desc' if is_descending else 'asc'}" for name, is_descending in query.index.sort_fields
            ),
            page_size=limit,
        )
        (page,) = await self._call_read_rpc(self._list_documents_rpc, request)
        rows = [self._decode_row(document) for document in page.documents]
        if page.next_page_token and len(rows) < limit:  # Firestore may return fewer than `page_size`.
            if not rows:
                raise UnavailableError("Storage is unavailable")
            rows += await self.query(replace(query, after=query.index.build_cursor(rows[-1]), limit=limit - len(rows)))
        return rows

    async def _run_query(self, request: Any) -> list[Row]:
        responses = await self._call_read_rpc(self._run_query_rpc, request)
        return [self._decode_row(response.document) for response in responses if response.HasField("document")]

    def _build_resource_name(self, path: str) -> str:
        return f"{self._root}/{path}" if path else self._root

    def _decode_row(self, document: Any) -> Row:
        updated = document.update_time
        version = updated.seconds * 1_000_000 + updated.nanos // 1000
        return Row(document.name[len(self._root) + 1 :], decode_fields(document.fields), version)

    def _fill_structured_query(self, query: Query, target: Any) -> None:
        """Write the collection, filters, order and cursor of `query` into the StructuredQuery `target`."""
        sort_fields = query.index.sort_fields
        target.from_.add(collection_id=query.index.collection, all_descendants=query.index.is_group)
        self._add_filters(query, target)
        for field in sort_fields:
            direction = "DESCENDING" if field.is_descending else "ASCENDING"
            target.order_by.add(field={"field_path": field.name}, direction=direction)
        for field, value in zip(sort_fields, query.after or (), strict=False):
            self._encode_operand(query, field.name, value, target.start_at.values.add())

    def _add_filters(self, query: Query, target: Any) -> None:
        def add_comparison(field_name: str, operator: str, value: Any) -> None:
            self._encode_operand(query, field_name, value, _add_filter(target, field_name, operator))

        index = query.index
        for name, value in zip(index.equal, query.equal, strict=True):
            if value is None:
                null_filter = _add_condition(target).unary_filter
                null_filter.field.field_path = name
                null_filter.op = "IS_NULL"
            else:
                add_comparison(name, "EQUAL", value)
        if index.among:
            choices = _add_filter(target, index.among, "IN").array_value.values
            for value in query.among:
                self._encode_operand(query, index.among, value, choices.add())
        if index.contains:
            add_comparison(index.contains, "ARRAY_CONTAINS", query.contains)
        range_field = index.sort_fields[0].name
        if query.low is not None:
            add_comparison(range_field, "GREATER_THAN_OR_EQUAL", query.low)
        if query.high is not None:
            add_comparison(range_field, "LESS_THAN_OR_EQUAL", query.high)

    def _encode_operand(self, query: Query, field_name: str, value: Any, target: Any) -> None:
        if field_name == DOCUMENT_ID:
            path = value if query.index.is_group else f"{query.collection_path}/{value}"
            target.reference_value = self._build_resource_name(path)
        else:
            encode_value(value, target)

    def _add_write(self, request: Any, write: Write) -> Any:
        if write.data is None:
            return request.writes.add(delete=self._build_resource_name(write.path))
        operation = request.writes.add(update={"name": self._build_resource_name(write.path)})
        for name, value in write.data.items():
            if value is not DELETE:
                encode_value(value, operation.update.fields[name])
        if write.merge:
            operation.update_mask.SetInParent()
            operation.update_mask.field_paths.extend(map(_quote_field_path, write.data))
        return operation

    def _add_verify(self, request: Any, path: str) -> Any:
        """Check a document without writing it.

        Firebase's web and mobile SDKs do this with `Write.verify`, field 5, which the Python messages lack.
        So the name is serialised as another message's field 1 and given the tag of field 5.
        """
        operation = request.writes.add()
        operation.MergeFromString(b"\x2a" + StringValue(value=self._build_resource_name(path)).SerializeToString()[1:])
        return operation


def _add_condition(query: Any) -> Any:
    query.where.composite_filter.op = "AND"
    return query.where.composite_filter.filters.add()


def _add_filter(query: Any, name: str, operator: str) -> Any:
    """Add a comparison, and return its value to be filled in."""
    comparison = _add_condition(query).field_filter
    comparison.field.field_path = name
    comparison.op = operator
    return comparison.value


def _quote_field_path(name: str) -> str:
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def _translate_error(error: grpc.aio.AioRpcError) -> Exception:
    if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
        return ValueError(f"Firestore refused the request: {error.details()}")
    return UnavailableError("Storage is unavailable")
