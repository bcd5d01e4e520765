"""Maps any message to released JSON or to a stored document, and back, from its descriptor alone.

Proto JSON would change enum names, nulls and 64-bit numbers, so the rules are ours:

- An enum is its lower-case name without the prefix. A Timestamp is a datetime; a Struct is a dict.
- An unset field is null in released JSON and left out of a document. Zero values are always written.
- Decoding ignores unknown keys, reads null as absent, and takes ISO text for a time.
- `options.proto` has the exceptions that a field can ask for.
"""

import base64
import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import msgspec
from google.protobuf import json_format, struct_pb2
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message

from afterword.api.common.v1 import options_pb2
from afterword.common.clock import EPOCH, parse_time, to_datetime
from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError

type Converter = Callable[[Any, Cipher | None], Any]
_OMITTED = object()


@dataclass(slots=True)
class _MessageMapping:
    """How one message type is mapped. `defaults` is what an empty message encodes to."""

    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)
    containers: list[tuple[str, type]] = dataclasses.field(default_factory=list)
    encoders: dict[FieldDescriptor, tuple[str, Converter | None]] = dataclasses.field(default_factory=dict)
    decoders: dict[str, Converter] = dataclasses.field(default_factory=dict)
    verbatim: dict[str, type] = dataclasses.field(default_factory=dict)
    """Fields whose values, when of this type, need no conversion."""
    fallbacks: dict[str, Any] = dataclasses.field(default_factory=dict)


class Codec:
    def __init__(self, *, for_storage: bool) -> None:
        self._for_storage = for_storage
        self._mappings: dict[Any, _MessageMapping] = {}

    def encode(self, message: Message, cipher: Cipher | None = None) -> dict[str, Any]:
        """With a cipher, fields marked `sealed` are encrypted."""
        mapping = self._mappings.get(message.DESCRIPTOR) or self._build_mapping(message.DESCRIPTOR)
        encoded = mapping.defaults.copy()
        for name, container in mapping.containers:
            encoded[name] = container()
        encoders = mapping.encoders
        for descriptor, value in message.ListFields():
            if descriptor in encoders:
                name, convert = encoders[descriptor]
                encoded[name] = convert(value, cipher) if convert else value
        return encoded

    def decode[M: Message](self, message_type: type[M], data: Mapping[str, Any], cipher: Cipher | None = None) -> M:
        """With a cipher, fields marked `sealed` are decrypted. Raises MalformedValueError for an invalid value."""
        try:
            return message_type(**self._decode_arguments(message_type.DESCRIPTOR, data, cipher))
        except UnicodeError:
            raise MalformedValueError("text is not valid Unicode") from None

    def _decode_arguments(self, descriptor: Any, data: Any, cipher: Cipher | None) -> dict[str, Any]:
        mapping = self._mappings.get(descriptor) or self._build_mapping(descriptor)
        arguments = mapping.fallbacks.copy()
        decoders = mapping.decoders
        verbatim = mapping.verbatim
        for name, value in _require_type(data, dict, "an object").items():
            if type(value) is verbatim.get(name):
                arguments[name] = value
            elif value is not None and name in decoders:
                try:
                    arguments[name] = decoders[name](value, cipher)
                except MalformedValueError as error:
                    raise MalformedValueError(error.problem, (name, *error.location)) from None
        return arguments

    def _build_mapping(self, descriptor: Any) -> _MessageMapping:
        mapping = _MessageMapping()
        for field in cast(Descriptor, descriptor).fields:
            if self._for_storage or not _get_option(field, options_pb2.internal):
                self._add_field(mapping, field)
        self._mappings[descriptor] = mapping
        return mapping

    def _add_field(self, mapping: _MessageMapping, field: FieldDescriptor) -> None:
        encode, decode = self._create_field_converters(field)
        mapping.encoders[field] = (field.name, encode)
        mapping.decoders[field.name] = decode
        if encode is None and isinstance(field.default_value, str | bool):
            mapping.verbatim[field.name] = type(field.default_value)
        default = _get_fallback(field)
        if default is None:
            default = self._get_default_value(field)
        else:
            mapping.fallbacks[field.name] = decode(default, None)
        if default is not _OMITTED:
            mapping.defaults[field.name] = default
        if isinstance(default, list | dict):
            mapping.containers.append((field.name, type(default)))

    def _get_default_value(self, field: FieldDescriptor) -> Any:
        absent = _OMITTED if self._for_storage else None
        if _get_option(field, options_pb2.omit_empty):
            return _OMITTED
        if _get_option(field, options_pb2.null_when_empty):
            return absent
        if field.is_repeated:
            return {} if _is_map(field) else []
        return absent if field.has_presence or field.enum_type else field.default_value

    def _create_field_converters(self, field: FieldDescriptor) -> tuple[Converter | None, Converter]:
        if _is_map(field):
            assert field.message_type
            return _create_map_converters(*self._create_value_converters(field.message_type.fields_by_name["value"]))
        return (
            _create_list_converters(*self._create_value_converters(field))
            if field.is_repeated
            else self._create_value_converters(field)
        )

    def _create_value_converters(self, field: FieldDescriptor) -> tuple[Converter | None, Converter]:
        if message_type := field.message_type:
            nested = (self.encode, lambda value, cipher: self._decode_arguments(message_type, value, cipher))
            return _WELL_KNOWN_CONVERTERS.get(message_type.full_name, nested)
        if field.enum_type:
            return _create_enum_converters(field.enum_type, _get_fallback(field))
        if _get_option(field, options_pb2.sealed):
            return _encrypt_text, _decrypt_text
        return None, _SCALAR_DECODERS[field.type]


rest_codec = Codec(for_storage=False)
storage_codec = Codec(for_storage=True)


@cache
def get_enum_names(enum: Any) -> dict[int, str]:
    """The released name of each value of an enum descriptor, apart from the unspecified one."""
    prefix = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", enum.name).upper() + "_"
    return {value.number: value.name.removeprefix(prefix).lower() for value in enum.values if value.number}


def _get_option(field: FieldDescriptor, extension: Any) -> Any:
    return field.GetOptions().Extensions[extension]


def _get_fallback(field: FieldDescriptor) -> Any:
    if not (text := _get_option(field, options_pb2.fallback)):
        return None
    return text if field.enum_type or field.type == field.TYPE_STRING else msgspec.json.decode(text)


def _is_map(field: FieldDescriptor) -> bool:
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def _require_type(value: Any, expected_type: type, type_description: str) -> Any:
    if not isinstance(value, expected_type):
        raise MalformedValueError(f"must be {type_description}")
    return value


def _create_list_converters(encode: Converter | None, decode: Converter) -> tuple[Converter, Converter]:
    return (
        lambda values, cipher: [encode(value, cipher) for value in values] if encode else list(values),
        lambda values, cipher: [decode(value, cipher) for value in _require_type(values, list, "a list")],
    )


def _create_map_converters(encode: Converter | None, decode: Converter) -> tuple[Converter, Converter]:
    return (
        lambda values, cipher: {key: encode(value, cipher) if encode else value for key, value in values.items()},
        lambda values, cipher: {
            key: decode(value, cipher) for key, value in _require_type(values, dict, "an object").items()
        },
    )


def _create_enum_converters(enum: EnumDescriptor, fallback: str | None) -> tuple[Converter, Converter]:
    names = get_enum_names(enum)
    numbers = {name: number for number, name in names.items()}

    def decode_enum(value: Any, _: Cipher | None) -> int:
        name = value if isinstance(value, str) and value in numbers else fallback
        if name is None:
            raise MalformedValueError(f"must be one of: {', '.join(numbers)}")
        return numbers[name]

    return lambda number, _: names.get(number, fallback), decode_enum


def _encrypt_text(text: str, cipher: Cipher | None) -> str:
    return cipher.encrypt_text(text) if cipher else text


def _decrypt_text(value: Any, cipher: Cipher | None) -> str:
    text: str = _require_type(value, str, "a string")
    return cipher.decrypt_text(text) if cipher else text


def _create_integer_decoder(bits: int) -> Converter:
    bound = 1 << (bits - 1)

    def decode_integer(value: Any, _: Cipher | None) -> int:
        if type(value) not in (int, float) or not -bound <= value < bound or value != int(value):
            raise MalformedValueError(f"must be an integer that fits in {bits} bits")
        return int(value)

    return decode_integer


def _decode_number(value: Any, _: Cipher | None) -> float:
    if type(value) not in (int, float) or not abs(value) <= math.nextafter(math.inf, 0):
        raise MalformedValueError("must be a finite number")
    return float(value)


def _decode_bytes(value: Any, _: Cipher | None) -> bytes:
    try:
        return (
            value if isinstance(value, bytes) else base64.b64decode(_require_type(value, str, "base64"), validate=True)
        )
    except ValueError:
        raise MalformedValueError("must be base64") from None


def _decode_timestamp(value: Any, _: Cipher | None) -> dict[str, int]:
    try:
        since_epoch = parse_time(value) - EPOCH
    except ValueError:
        raise MalformedValueError("must be an ISO 8601 time") from None
    return {"seconds": since_epoch.days * 86400 + since_epoch.seconds, "nanos": since_epoch.microseconds * 1000}


def _decode_struct(value: Any, _: Cipher | None) -> struct_pb2.Struct:
    try:
        return json_format.ParseDict(msgspec.to_builtins(_require_type(value, dict, "an object")), struct_pb2.Struct())
    except json_format.ParseError, OverflowError:
        raise MalformedValueError("must be plain JSON") from None


def _encode_struct_value(value: Any, _: Cipher | None = None) -> Any:
    """A Struct as JSON values. It holds every number as a double, so whole ones become integers again."""
    if isinstance(value, struct_pb2.Struct):
        return {key: _encode_struct_value(item) for key, item in value.items()}
    if isinstance(value, struct_pb2.ListValue):
        return [_encode_struct_value(item) for item in value.items()]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


_SCALAR_DECODERS: dict[int, Converter] = {
    FieldDescriptor.TYPE_STRING: lambda value, _: _require_type(value, str, "a string"),
    FieldDescriptor.TYPE_BOOL: lambda value, _: _require_type(value, bool, "true or false"),
    FieldDescriptor.TYPE_INT32: _create_integer_decoder(32),
    FieldDescriptor.TYPE_INT64: _create_integer_decoder(64),
    FieldDescriptor.TYPE_DOUBLE: _decode_number,
    FieldDescriptor.TYPE_FLOAT: _decode_number,
    FieldDescriptor.TYPE_BYTES: _decode_bytes,
}
_WELL_KNOWN_CONVERTERS: dict[str, tuple[Converter, Converter]] = {
    "google.protobuf.Timestamp": (lambda value, _: to_datetime(value), _decode_timestamp),
    "google.protobuf.Struct": (_encode_struct_value, _decode_struct),
}
