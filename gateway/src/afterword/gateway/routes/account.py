"""Export, import and deletion of a whole account."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import aclosing
from typing import cast

from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from afterword.api.privacy.v1 import account_service_pb2 as pb
from afterword.api.privacy.v1.account_service_pb2_grpc import AccountServiceStub
from afterword.common.errors import AfterwordError, InvalidArgumentError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.responses import encode_json
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.http.statuses import RequestTimeoutError, get_http_status

PROGRESS_MEDIA_TYPE = "application/x-ndjson"
MAX_DECLARED_SIZE = 2**62
log = logging.getLogger(__name__)
routes = RouteTable()

routes.forward_to(
    "DELETE /v1/users/delete-account",
    AccountServiceStub,
    "DeleteAccount",
    response_body={"status": "ok", "message": "Account deletion started"},
    ignored=["reason", "reason_details"],
)


@routes.register_handler("GET /v1/users/export", pb.ExportAccountRequest, limit_class="heavy")
async def export_account(context: RequestContext) -> Response:
    request = context.build_message(pb.ExportAccountRequest)
    responses = await _prefetch_first_item(context.get_stub(AccountServiceStub).ExportAccount(request))
    file_format = context.parameters["format"]
    headers = {"Content-Disposition": f'attachment; filename="omi-export.{file_format}"', "Cache-Control": "no-store"}
    chunks = (response.chunk async for response in responses)
    return _AbortableResponse(chunks, headers=headers, media_type=f"application/{file_format}")


@routes.register_handler("POST /v1/users/import", pb.ImportAccountRequest, limit_class="heavy", has_raw_body=True)
async def import_account(context: RequestContext) -> Response | pb.ImportAccountResponse:
    headers = context.request.headers
    if headers.get("content-type", "").startswith("multipart/"):
        raise InvalidArgumentError("Send the file itself as the request body, not as part of a form")

    max_bytes: asyncio.Future[int] = asyncio.Future()
    upload_errors: list[Exception] = []

    async def generate_requests() -> AsyncIterator[pb.ImportAccountRequest]:
        """Yield the header, wait for the service to return its size limit, then yield chunks up to just past it."""
        declared_size = min(int(headers.get("content-length", 0)), MAX_DECLARED_SIZE)
        yield context.build_message(pb.ImportAccountRequest, size=declared_size)
        remaining_bytes = await max_bytes
        try:
            async for chunk in context.request.stream():
                yield pb.ImportAccountRequest(chunk=chunk)
                remaining_bytes -= len(chunk)
                if remaining_bytes < 0:
                    return
        except (ClientDisconnect, RequestTimeoutError) as error:  # The service then rejects the truncated file.
            upload_errors.append(error)

    responses = aiter(context.get_stub(AccountServiceStub).ImportAccount(generate_requests()))
    try:
        first_response = await anext(responses)
        max_bytes.set_result(first_response.max_bytes)
    finally:
        max_bytes.cancel()  # If the service rejected the header, this ends `generate_requests`.
    try:
        updates = await _prefetch_first_item(responses)
    except AfterwordError as error:
        raise (upload_errors[0] if upload_errors else error) from None
    if PROGRESS_MEDIA_TYPE in headers.get("accept", ""):
        return _AbortableResponse(_generate_progress_lines(updates), media_type=PROGRESS_MEDIA_TYPE)
    return await anext(update async for update in updates if update.complete)


class _AbortableResponse(StreamingResponse):
    """An error leaves the response incomplete, so the server closes the connection and the client sees a failure."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        assert isinstance(self.body_iterator, AsyncGenerator)
        async with aclosing(self.body_iterator):
            await super().__call__(scope, receive, send)

    async def stream_response(self, send: Send) -> None:
        try:
            await super().stream_response(send)
        except AfterwordError as error:
            log.warning("an export failed midway", exc_info=error)


async def _prefetch_first_item[T](stream: AsyncIterable[T]) -> AsyncGenerator[T]:
    """Return all of `stream` once its first item has arrived, so that an earlier error can set the HTTP status."""
    items = cast(AsyncGenerator[T], stream)  # The streams of a ChannelPool are generators.
    first_item = await anext(items)

    async def generate_items() -> AsyncGenerator[T]:
        async with aclosing(items):
            yield first_item
            async for item in items:
                yield item

    return generate_items()


async def _generate_progress_lines(updates: AsyncIterator[pb.ImportAccountResponse]) -> AsyncIterator[bytes]:
    try:
        async for update in updates:
            yield encode_json(update) + b"\n"
    except AfterwordError as error:
        yield encode_json({"status": get_http_status(type(error)), "detail": error.detail}) + b"\n"
