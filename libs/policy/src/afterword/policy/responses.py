"""Masks secrets in every string of a response. A field is masked unless its name exempts it."""

from collections.abc import Callable
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct, Value

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.rpc.withheld import record_withheld
from afterword.policy.access import can_read_secrets
from afterword.policy.secret_names import SecretKind, find_secret_names
from afterword.policy.secret_values import SecretValues
from afterword.policy.secrets import SECRET_MARKER, mask_secrets

# Identifiers, cursors and URLs that Afterword issues, and image data.
EXEMPT_FIELDS = frozenset({"id", "ids", "uid", "cursor", "token", "url", "signed_url", "base64", "scoring"})
EXEMPT_FIELD_SUFFIXES = ("_id", "_ids", "_uid", "_cursor", "_hash", "_key", "fingerprint")

type TextTransform = Callable[[str], str]


def mask_response(owner: Owner, response: Message) -> None:
    """The response filter that each service registers. Edits `response` in place."""
    if not can_read_secrets(owner):
        record_withheld(mask_message(response))


def mask_message(message: Message) -> int:
    """Mask the secrets in `message` in place, and return the number of strings that changed.

    A value that one string names as a secret is also masked where another string of `message` repeats it.
    """
    values = SecretValues()
    changed_count = transform_strings(message, lambda text: mask_secrets(text, values))
    if values:
        changed_count += transform_strings(message, lambda text: mask_secrets(text, values))
    return changed_count


def transform_strings(message: Message, transform: TextTransform) -> int:
    """Apply `transform` in place to each string that is not exempt, and return the number that changed."""
    if isinstance(message, Struct):
        return _transform_struct(message, transform)
    changed_count = 0
    for field, value in message.ListFields():
        if field.name in EXEMPT_FIELDS or field.name.endswith(EXEMPT_FIELD_SUFFIXES):
            continue
        if field.is_repeated:
            changed_count += _transform_container(field, value, transform)
        elif isinstance(value, Message):
            changed_count += transform_strings(value, transform)
        elif isinstance(value, str) and (transformed := transform(value)) != value:
            setattr(message, field.name, transformed)
            changed_count += 1
    return changed_count


def _transform_container(field: FieldDescriptor, container: Any, transform: TextTransform) -> int:
    is_map = field.message_type is not None and field.message_type.GetOptions().map_entry
    changed_count = 0
    for key in list(container) if is_map else range(len(container)):
        element = container[key]
        if isinstance(element, Message):
            changed_count += transform_strings(element, transform)
        elif isinstance(element, str) and (transformed := transform(element)) != element:
            container[key] = transformed
            changed_count += 1
    return changed_count


def _transform_struct(struct: Struct, transform: TextTransform) -> int:
    """The keys of a Struct are caller-supplied too, and one can name its value: `{"wifi_password": "tulip"}`."""
    changed_count = 0
    for key in list(struct.fields):
        value = struct.fields[key]
        if _is_secret_entry(key, value):
            value.string_value = SECRET_MARKER
            changed_count += 1
        else:
            changed_count += transform_strings(value, transform)
        if (masked_key := mask_secrets(key)) != key:
            struct.fields[masked_key].CopyFrom(value)
            del struct.fields[key]
            changed_count += 1
    return changed_count


def _is_secret_entry(key: str, value: Value) -> bool:
    is_scalar = value.WhichOneof("kind") in ("string_value", "number_value")
    if not is_scalar or value.string_value == SECRET_MARKER:
        return False
    names = find_secret_names(f"{key.replace('_', ' ')}:")
    return any(name.kind is not SecretKind.AMBIGUOUS and name.span.end == len(key) for name in names)
