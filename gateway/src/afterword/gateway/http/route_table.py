"""Route tables. A route has its name in the contract, such as `GET /v1/action-items/{action_item_id}`.

Adding a route checks it against the OpenAPI document and the protos, so a mismatch stops the gateway at start-up.
"""

import sys
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, TypedDict, Unpack

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from afterword.common.codec import rest_codec
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.input_mapping import AnyDescriptor, InputMapping, RouteDefinitionError
from afterword.gateway.http.request_body import process_body
from afterword.gateway.openapi.operation import Operation
from afterword.gateway.settings import LimitClass

type Handler = Callable[[RequestContext], Awaitable[Any]]
"""Returns a Response; or a message, or JSON values that contain messages, to send as released JSON with status 200."""
type Renderer = Callable[[Any], Any]
"""Converts an RPC response to the result of a Handler."""


@dataclass(frozen=True)
class Route:
    operation: Operation
    mapping: InputMapping
    handler: Handler
    limit_class: LimitClass
    has_raw_body: bool
    is_event_stream: bool


class ForwardOptions(TypedDict, total=False):
    """The options of `RouteTable.register_handler` that apply to a forwarded route."""

    body_field: str
    ignored: Collection[str]
    limit_class: LimitClass
    requires_time_offset: bool


class RouteTable(list[Route]):
    def register_handler(
        self,
        name: str,
        *message_types: type[Message],
        body_field: str | None = None,
        handled: Collection[str] = (),
        ignored: Collection[str] = (),
        limit_class: LimitClass | None = None,
        requires_time_offset: bool = False,
        has_raw_body: bool = False,
        is_event_stream: bool = False,
    ) -> Callable[[Handler], Handler]:
        """Return a decorator that adds its function as the handler of the route `name`.

        - `message_types`, `body_field`, `handled` and `ignored` account for every input: see InputMapping.
        - `limit_class` defaults to `read` for GET and `write` otherwise. `heavy` is for model calls and long work.
        - `requires_time_offset` rejects a time in the body that has no offset, instead of reading it as UTC.
        - `has_raw_body` leaves reading the body, and limiting its size, to the handler.
        - `is_event_stream` charges an event-stream slot instead of a request slot, for a response that never ends.
        """
        method, path = name.split()
        try:
            operation = Operation(method, path, requires_time_offset=requires_time_offset)
        except KeyError:
            raise RouteDefinitionError(f"{name}: the OpenAPI document has no such operation") from None
        mapping = InputMapping(message_types, body_field, handled, ignored)
        mapping.check_inputs(name, operation.parameter_names, operation.body_schema)
        route_limit_class = limit_class or ("read" if method == "GET" else "write")

        def add_route(handler: Handler) -> Handler:
            self.append(Route(operation, mapping, handler, route_limit_class, has_raw_body, is_event_stream))
            return handler

        return add_route

    def forward_to(
        self,
        name: str,
        stub_type: type,
        rpc_name: str,
        *,
        response_field: str | None = None,
        render: Renderer | None = None,
        response_body: dict[str, Any] | None = None,
        **options: Unpack[ForwardOptions],
    ) -> None:
        """Add a route that calls one unary RPC, whose request is filled from the inputs.

        The route returns the RPC's response, or at most one of: its field `response_field`, `render(response)`, or the
        constant `response_body`. The parameter of `render` must be annotated with the response type.
        """
        rpc = _find_unary_rpc(name, stub_type, rpc_name)
        request_type = GetMessageClass(rpc.input_type)
        render_response = _build_renderer(name, GetMessageClass(rpc.output_type), response_field, render, response_body)

        @self.register_handler(name, request_type, **options)
        async def forward_request(context: RequestContext) -> Any:
            build_request = partial(context.build_message, request_type)
            request = await process_body(context.dependencies, context.request, build_request)
            return render_response(await getattr(context.get_stub(stub_type), rpc_name)(request))


def _find_unary_rpc(name: str, stub_type: type, rpc_name: str) -> AnyDescriptor:
    proto_module = sys.modules[stub_type.__module__.removesuffix("_grpc")]
    service = proto_module.DESCRIPTOR.services_by_name[stub_type.__name__.removesuffix("Stub")]
    rpc = service.methods_by_name.get(rpc_name)
    if rpc is None or rpc.client_streaming or rpc.server_streaming:
        raise RouteDefinitionError(f"{name}: {service.name} has no unary RPC {rpc_name!r}")
    return rpc


def _build_renderer(
    name: str,
    response_type: type[Message],
    response_field: str | None,
    render: Renderer | None,
    response_body: dict[str, Any] | None,
) -> Renderer:
    if sum(option is not None for option in (response_field, render, response_body)) > 1:
        raise RouteDefinitionError(f"{name}: response_field, render and response_body are mutually exclusive")
    if response_field is not None:
        return _build_field_getter(name, response_type, response_field)
    if render is not None:
        _check_renderer_annotation(name, response_type, render)
        return render
    return lambda response: response if response_body is None else response_body


def _build_field_getter(name: str, response_type: type[Message], field_name: str) -> Renderer:
    field = response_type.DESCRIPTOR.fields_by_name.get(field_name)
    if field is None:
        raise RouteDefinitionError(f"{name}: {response_type.__name__} has no field {field_name!r}")
    if field.message_type and field.message_type.full_name == "google.protobuf.Struct":
        return lambda response: rest_codec.encode(response)[field_name]  # The codec converts a Struct only as a field.
    return attrgetter(field_name)


def _check_renderer_annotation(name: str, response_type: type[Message], render: Renderer) -> None:
    """mypy checks the fields that `render` reads against its annotation, so the annotation must match the RPC."""
    parameter_name = render.__code__.co_varnames[0]
    annotation = render.__annotations__.get(parameter_name)
    if annotation is None or not issubclass(response_type, annotation):
        raise RouteDefinitionError(f"{name}: the parameter of render must be annotated as {response_type.__name__}")
