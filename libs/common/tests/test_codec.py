from datetime import UTC, datetime

import pytest

from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.common.codec import rest_codec, storage_codec
from afterword.common.crypto import get_cipher
from afterword.common.errors import MalformedValueError
from tests.contract import fixture_loader
from tests.harness.clients import SECRETS

CIPHER = get_cipher(SECRETS["ENCRYPTION_SECRET"], "ana")


def test_rest_encoding_includes_every_field_except_internal_ones():
    request_json = {
        "user_title": "x",
        "created_at": "2026-01-01T12:00:00",
        "external_data": {"n": [1, 1.5]},
        "unknown": 1,
    }
    message = rest_codec.decode(Conversation, request_json)
    encoded = rest_codec.encode(message)
    assert not message.HasField("user_title") and not {"user_title", "folder_name", "unknown"} & encoded.keys()
    assert encoded["created_at"] == datetime(2026, 1, 1, 12, tzinfo=UTC)
    assert [encoded[name] for name in ("language", "starred", "photos", "status")] == [None, False, [], "completed"]
    assert repr(encoded["external_data"]) == "{'n': [1, 1.5]}"


def test_storage_encoding_encrypts_sealed_fields_and_round_trips():
    message = storage_codec.decode(
        Conversation, {"source_text": "marzipan", "visibility": "no such value", "language": None}
    )
    document = storage_codec.encode(message, CIPHER)
    assert "marzipan" not in str(document) and "language" not in document and document["visibility"] == "private"
    assert storage_codec.decode(Conversation, document, CIPHER) == message
    with pytest.raises(MalformedValueError, match="source_text: cannot be decrypted"):
        storage_codec.decode(Conversation, document, get_cipher(SECRETS["ENCRYPTION_SECRET"], "ben"))


@pytest.mark.parametrize(
    ("document", "location"),
    [
        ({"id": 5}, ("id",)),
        ({"starred": "yes"}, ("starred",)),
        ({"created_at": "0001-01-01T00:00:00+05:00"}, ("created_at",)),
        ({"photos": {}}, ("photos",)),
        ({"geolocation": {"latitude": float("nan")}}, ("geolocation", "latitude")),
        ({"transcript_segments": [{"speaker_id": 2**31}]}, ("transcript_segments", "speaker_id")),
        ({"transcript_segments": [{"speaker_id": True}]}, ("transcript_segments", "speaker_id")),
    ],
)
def test_malformed_value_error_has_the_field_location(document, location):
    with pytest.raises(MalformedValueError) as error:
        storage_codec.decode(Conversation, document)
    assert error.value.location == location


def test_cipher_decrypts_values_that_omi_encrypted():
    fixture = fixture_loader.load_fixture("historical_conversations")
    cipher = get_cipher(fixture["test_secret"], fixture["uid"])
    (sample,) = (
        conversation for conversation in fixture["conversations"] if conversation["name"] == "encrypted_compressed"
    )
    decrypted = [cipher.decrypt_text(photo["base64"]) for photo in sample["stored_photos"]]
    assert decrypted == [photo["base64"] for photo in sample["expected_photos"]]
