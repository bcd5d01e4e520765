"""Converts between an aggregate and its document. We write only the encrypted, compressed layout."""

import zlib
from datetime import datetime

import msgspec
from google.protobuf.message import DecodeError

from afterword.api.conversations.v1.workings_pb2 import Workings
from afterword.common.codec import storage_codec
from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError
from afterword.common.store import Document
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.storage import schema
from afterword.conversations.storage.legacy.conversation_documents import decode_details, decode_transcript

COMPRESSION_LEVEL = 3


def decode_aggregate(
    conversation_id: str, data: Document, updated_at: datetime, cipher: Cipher
) -> ConversationAggregate:
    """Never raises: an undecodable value is omitted, and an undecodable transcript clears `is_readable`."""
    conversation = decode_details(conversation_id, data, cipher)
    conversation.updated_at.FromDatetime(updated_at)
    if not conversation.HasField("created_at"):
        has_start = conversation.HasField("started_at")
        conversation.created_at.CopyFrom(conversation.started_at if has_start else conversation.updated_at)
    try:
        segments = decode_transcript(conversation_id, data, cipher)
        return ConversationAggregate(conversation, segments, decrypt_workings(data, cipher))
    except ValueError, zlib.error:
        return ConversationAggregate(conversation, [], is_readable=False)


def encode_aggregate(
    aggregate: ConversationAggregate,
    cipher: Cipher,
    previous: ConversationAggregate | None = None,
    previous_data: Document | None = None,
) -> Document:
    """Given `previous` and its document, rewrites only changed fields and keeps unknown ones."""
    document = _encode_details(aggregate, cipher, previous, previous_data or {})
    if not aggregate.is_readable:
        return document
    if previous is None or aggregate.segments is not previous.segments:
        if previous_data and previous_data.get(schema.PROTECTION_LEVEL_FIELD) != schema.ENHANCED_LEVEL:
            document[schema.PLAINTEXT_PHOTOS_FIELD] = True
        compressed = zlib.compress(msgspec.json.encode(aggregate.segments), COMPRESSION_LEVEL)
        document[schema.TRANSCRIPT_FIELD] = cipher.encrypt_text(compressed.hex())
        document[schema.COMPRESSED_FIELD] = True
        document[schema.PROTECTION_LEVEL_FIELD] = schema.ENHANCED_LEVEL
    if previous is None or aggregate.workings != previous.workings:
        document[schema.WORKINGS_FIELD] = encrypt_workings(aggregate.workings, cipher)
    if aggregate.workings.loans or schema.LENDER_IDS_FIELD in document:
        document[schema.LENDER_IDS_FIELD] = sorted(aggregate.lender_ids)
    return document


def encrypt_workings(workings: Workings, cipher: Cipher) -> bytes:
    return cipher.encrypt(zlib.compress(workings.SerializeToString(), COMPRESSION_LEVEL))


def decrypt_workings(data: Document, cipher: Cipher) -> Workings:
    """Raises MalformedValueError."""
    if schema.WORKINGS_FIELD not in data:
        return Workings()
    try:
        return Workings.FromString(zlib.decompress(cipher.decrypt(data[schema.WORKINGS_FIELD])))
    except zlib.error, DecodeError, TypeError:
        raise MalformedValueError("cannot be decoded", (schema.WORKINGS_FIELD,)) from None


def _encode_details(
    aggregate: ConversationAggregate, cipher: Cipher, previous: ConversationAggregate | None, previous_data: Document
) -> Document:
    document = dict(previous_data)
    fields = storage_codec.encode(aggregate.conversation)
    previous_fields = storage_codec.encode(previous.conversation) if previous else {}
    has_sealed_text = "source_text" in fields or bool(aggregate.conversation.structured.decisions)
    encrypted_fields = storage_codec.encode(aggregate.conversation, cipher) if has_sealed_text else fields
    for name in (fields.keys() | previous_fields.keys()) - schema.SEPARATELY_STORED_FIELDS:
        if fields.get(name) != previous_fields.get(name):
            document[name] = encrypted_fields.get(name)
    stored_summary = previous_data.get("structured")
    if isinstance(stored_summary, dict):
        previous_summary = previous_fields["structured"]
        summary = fields["structured"]
        changes = {
            name: encrypted_fields["structured"][name]
            for name in summary
            if summary[name] != previous_summary.get(name)
        }
        document["structured"] = stored_summary | changes
        if "decisions" not in summary:
            document["structured"].pop("decisions", None)
    if previous and aggregate.conversation.apps_results != previous.conversation.apps_results:
        document.pop("plugins_results", None)  # Omi's older copy of `apps_results` would keep the replaced text.
    return document
