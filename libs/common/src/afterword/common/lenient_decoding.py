"""Decodes historical documents, in which one malformed value must not make the others unreadable."""

from typing import Any

from google.protobuf import message_factory
from google.protobuf.message import Message

from afterword.common.codec import storage_codec
from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError
from afterword.common.store import Document


def decode_leniently[M: Message](message_type: type[M], data: Document, cipher: Cipher | None = None) -> M:
    """Decode a document, omitting each value, at any depth, that cannot be decoded."""
    try:
        return storage_codec.decode(message_type, data, cipher)
    except MalformedValueError:
        return storage_codec.decode(message_type, _drop_malformed_values(message_type.DESCRIPTOR, data, cipher), cipher)


def _drop_malformed_values(descriptor: Any, data: Document, cipher: Cipher | None) -> Document:
    valid_fields = {}
    for name in data.keys() & descriptor.fields_by_name.keys():
        value = data[name]
        nested_descriptor = descriptor.fields_by_name[name].message_type
        if nested_descriptor and nested_descriptor.full_name.startswith("afterword."):
            if isinstance(value, dict):
                value = _drop_malformed_values(nested_descriptor, value, cipher)
            elif isinstance(value, list):
                value = [
                    _drop_malformed_values(nested_descriptor, element, cipher)
                    for element in value
                    if isinstance(element, dict)
                ]
        try:
            storage_codec.decode(message_factory.GetMessageClass(descriptor), {name: value}, cipher)
        except MalformedValueError:
            continue
        valid_fields[name] = value
    return valid_fields
