"""Maps a route's inputs (its parameters and body properties) to the fields of RPC messages, by name.

The codec skips a key that matches no field. `InputMapping.check_inputs` rules that out for every input of the contract.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message

from afterword.api.common.v1 import options_pb2
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.codec import rest_codec
from afterword.common.errors import FieldViolation, InvalidArgumentError, MalformedValueError, StartupError
from afterword.gateway.auth.authenticator import DEVICE_HEADERS
from afterword.gateway.openapi.schemas import Schema, collect_properties

type AnyDescriptor = Any
"""A Descriptor or FieldDescriptor. Protobuf's Python and native classes for them have no common type."""

FIELD_BY_HEADER = {"Idempotency-Key": "request_id", "X-Account-Generation": "account_generation"}
GATEWAY_FIELDS = ("owner", "update_mask")
"""Request fields that the gateway computes. No input can set them."""
CLIENT_HEADERS = (*DEVICE_HEADERS, "X-App-Version")
"""Declared once for all routes: authentication handles the device headers, and the version is ignored."""


class RouteDefinitionError(StartupError):
    """A route's declaration does not match the OpenAPI document or the protos."""


@dataclass(frozen=True, slots=True)
class InputMapping:
    """Declares the destination of each input. A nested body property is named by its path, as in `items.id`."""

    message_types: Sequence[type[Message]] = ()
    """The messages that are filled from the inputs."""
    body_field: str | None = None
    """The field of the first message type that receives the whole body."""
    handled: Collection[str] = ()
    """Inputs that the handler reads itself."""
    ignored: Collection[str] = ()
    """Inputs that the contract accepts and that have no effect."""

    def check_inputs(self, name: str, parameter_names: Collection[str], body_schema: Schema | None = None) -> None:
        """Raise RouteDefinitionError, citing `name`, unless each input has a field or is `handled` or `ignored`.

        A declaration that names no input is an error too, and so is an `ignored` input that has a field.
        """
        request_fields = self._collect_request_fields()
        inputs = [
            (parameter, FIELD_BY_HEADER.get(parameter, parameter) in request_fields) for parameter in parameter_names
        ]
        body_fields = self._collect_body_fields(name, request_fields, parameter_names)
        inputs += self._match_properties(body_schema or {}, body_fields)
        mapped = {path for path, has_field in inputs if has_field}
        unmapped = {path for path, has_field in inputs if not has_field}
        declared = {*self.handled, *self.ignored}

        type_names = ", ".join(message_type.__name__ for message_type in self.message_types)
        if unknown := declared - mapped - unmapped:
            raise RouteDefinitionError(f"{name}: handled or ignored names {sorted(unknown)}, which are not inputs")
        if forwarded := mapped.intersection(self.ignored):
            raise RouteDefinitionError(f"{name}: ignored names {sorted(forwarded)}, which are fields of [{type_names}]")
        if dropped := unmapped.difference(declared, CLIENT_HEADERS):
            raise RouteDefinitionError(
                f"{name}: inputs {sorted(dropped)} match no field of [{type_names}]; declare them as handled or ignored"
            )

    def decode_inputs[M: Message](
        self, message_type: type[M], owner: Owner, parameters: Mapping[str, Any], body: Any, skipped: Collection[str]
    ) -> M:
        """Fill each field of `message_type` that is not in `skipped` from the input of the same name.

        `update_mask` lists the body's keys that are fields, null ones included. Raises InvalidArgumentError for a
        value that does not fit its field.
        """
        if message_type not in self.message_types:
            raise TypeError(f"{message_type.__name__} is not among the message types that the route declares")
        body_field = self.body_field if message_type is self.message_types[0] else None
        values = _merge_inputs(parameters, {body_field: body} if body_field else body)
        for field_name in (*GATEWAY_FIELDS, *skipped):
            values.pop(field_name, None)
        try:
            message: Any = rest_codec.decode(message_type, values)
        except MalformedValueError as error:
            path = error.location[1:] if body_field else error.location
            raise InvalidArgumentError.from_violations(FieldViolation(error.problem, path)) from None

        fields = message_type.DESCRIPTOR.fields_by_name
        if "owner" in fields:
            message.owner.CopyFrom(owner)
        if "update_mask" in fields:
            body_fields = getattr(message, body_field).DESCRIPTOR.fields_by_name if body_field else fields
            message.update_mask.paths.extend(key for key in body or () if key in body_fields)
        decoded: M = message
        return decoded

    def _collect_request_fields(self) -> dict[str, AnyDescriptor]:
        return {
            field.name: field
            for message_type in self.message_types
            for field in message_type.DESCRIPTOR.fields
            if field.name not in GATEWAY_FIELDS and not _is_internal(field)
        }

    def _collect_body_fields(
        self, name: str, request_fields: Mapping[str, AnyDescriptor], parameter_names: Collection[str]
    ) -> Mapping[str, AnyDescriptor]:
        """The fields that top-level body properties can set. A parameter shadows the property of the same name."""
        if self.body_field is None:
            shadowed = {FIELD_BY_HEADER.get(parameter, parameter) for parameter in parameter_names}
            return {key: field for key, field in request_fields.items() if key not in shadowed}
        field = request_fields.get(self.body_field)
        if not field or not field.message_type or field.containing_type is not self.message_types[0].DESCRIPTOR:
            raise RouteDefinitionError(f"{name}: body_field {self.body_field!r} is not a message field of the request")
        fields: Mapping[str, AnyDescriptor] = field.message_type.fields_by_name
        return fields

    def _match_properties(
        self, schema: Schema, fields: Mapping[str, AnyDescriptor], prefix: str = ""
    ) -> Iterator[tuple[str, bool]]:
        """Yield the path of each property of `schema` at any depth, and whether it has a field."""
        for key, property_schema in collect_properties(schema):
            path = prefix + key
            field = fields.get(key)
            if field is None or _is_internal(field):
                yield path, False
                continue
            yield path, True
            if field.message_type and not _accepts_any_key(field.message_type) and path not in self.handled:
                yield from self._match_properties(property_schema, field.message_type.fields_by_name, f"{path}.")


def _merge_inputs(parameters: Mapping[str, Any], body: Any) -> dict[str, Any]:
    """Parameters take precedence even when absent, so that a body key cannot replace a path id or a header."""
    values = dict(body) if isinstance(body, dict) else {}
    for name, value in parameters.items():
        values[FIELD_BY_HEADER.get(name, name)] = value
    return values


def _is_internal(field: AnyDescriptor) -> bool:
    """Whether `rest_codec` skips `field`."""
    return field.has_options and bool(field.GetOptions().Extensions[options_pb2.internal])


def _accepts_any_key(descriptor: AnyDescriptor) -> bool:
    return bool(descriptor.full_name == "google.protobuf.Struct" or descriptor.GetOptions().map_entry)
