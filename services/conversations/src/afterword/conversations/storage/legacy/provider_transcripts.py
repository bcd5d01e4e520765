"""The output of each speech-to-text provider, which Omi stored under some conversations, one document per segment."""

from afterword.api.conversations.v1.transcript_pb2 import TranscriptSegment
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.store import Query, Row, build_collection_query
from afterword.conversations.domain.transcript import parse_speaker_number
from afterword.conversations.storage.schema import build_conversation_path

COLLECTION_BY_PROVIDER = {
    "deepgram": "deepgram_streaming",
    "soniox": "soniox_streaming",
    "speechmatics": "speechmatics_streaming",
    "whisperx": "fal_whisperx",
    "prerecorded": "prerecorded",
}
COLLECTIONS = tuple(COLLECTION_BY_PROVIDER.values())


def build_segments_query(account: Account, conversation_id: str, collection: str) -> Query:
    return build_collection_query(build_conversation_path(account, conversation_id), collection)


async def list_segments(account: Account, conversation_id: str, provider: str) -> list[TranscriptSegment]:
    """In order of start time."""
    segments = []
    for row in await account.scan(build_segments_query(account, conversation_id, COLLECTION_BY_PROVIDER[provider])):
        segment = decode_leniently(TranscriptSegment, row.data)
        segment.id = segment.id or row.id
        speaker_number = parse_speaker_number(segment.speaker)
        if speaker_number is not None:
            segment.speaker_id = speaker_number
        segments.append(segment)
    return sorted(segments, key=lambda segment: segment.start)


def get_text(row: Row) -> str:
    text = row.data.get("text")
    return text if isinstance(text, str) else ""


def save_text(tx: AccountTransaction, row: Row, text: str) -> None:
    """Also clears the translations, which would keep the replaced text."""
    tx.put(row.path, row.data | {"text": text, "translations": []})
