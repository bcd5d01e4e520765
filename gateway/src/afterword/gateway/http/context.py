"""What a route handler receives: an authenticated request whose parameters and body match the contract."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from typing import Any

import grpc
from google.protobuf.message import Message
from starlette.requests import Request

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.gateway.http.dependencies import GatewayDependencies
from afterword.gateway.http.input_mapping import InputMapping
from afterword.gateway.openapi.operation import Operation


@dataclass(frozen=True, slots=True)
class RequestContext:
    dependencies: GatewayDependencies
    request: Request
    operation: Operation
    mapping: InputMapping
    owner: Owner
    """Empty on a public route."""
    parameters: dict[str, Any]
    """Path, query and header parameters by their names in the contract; None if absent with no default."""
    body: Any
    zone: tzinfo = UTC
    """The zone of a date or time input that has no offset. Only MCP tools and the routes that we added change it."""

    @property
    def public_url(self) -> str:
        return (self.dependencies.settings.public_url or str(self.request.base_url)).rstrip("/")

    def get_stub[Stub](self, stub_type: Callable[[grpc.aio.Channel], Stub]) -> Stub:
        return self.dependencies.stubs.get_stub(stub_type)

    def get_input(self, name: str) -> Any:
        """The parameter or body property `name`, or None if it was not sent. Raises KeyError if it is undeclared."""
        if name in self.parameters:
            return self.parameters[name]
        if name not in self.operation.body_property_names:
            raise KeyError(f"{self.operation.name} has no input {name!r}")
        return (self.body or {}).get(name)

    def restrict_body(self, *, keep_nulls: bool = False) -> RequestContext:
        """A copy whose body has only the contract's properties, so that no other key reaches a field of a wider RPC."""
        return replace(self, body=self.operation.select_declared_properties(self.body, keep_nulls=keep_nulls))

    def build_message[**P, M: Message](self, message_type: Callable[P, M], /, *args: P.args, **values: P.kwargs) -> M:
        """Build one of the route's declared message types from the inputs; see `InputMapping.decode_inputs`.

        `values` replace the inputs of the same names, and None leaves a field unset. They are arguments of the
        generated constructor, so mypy checks their names and types.
        """
        overrides = message_type(*args, **values)
        message = self.mapping.decode_inputs(type(overrides), self.owner, self.parameters, self.body, skipped=values)
        for name, value in values.items():
            if value is not None:
                message.ClearField(name)  # The codec may have set the field's fallback value.
        message.MergeFrom(overrides)
        return message
