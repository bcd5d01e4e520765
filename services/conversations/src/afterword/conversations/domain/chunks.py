"""Audio chunks: their file names, their encrypted frames, and their grouping into audio files."""

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from afterword.api.conversations.v1.audio_pb2 import AudioFile
from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError
from afterword.conversations.domain.timeline import seconds_to_timestamp
from afterword.conversations.domain.transcript import derive_id

SAMPLE_RATE = 16_000
BYTES_PER_SECOND = 2 * SAMPLE_RATE
FILE_GAP_SECONDS = 90
"""A longer gap between two chunks starts a new audio file."""
ASSUMED_OPUS_SECONDS = 5.0
FRAME_OVERHEAD_BYTES = 32
_FRAME_LENGTH_FORMAT = ">I"
_NAME_PATTERN = re.compile(
    r"(?P<first>\d{1,12}(?:\.\d+)?)(?:-(?P<last>\d{1,12}(?:\.\d+)?))?"
    r"(?P<suffix>(?:\.batch)?\.(?:bin|enc|opus|opus\.enc))"
)


@dataclass(frozen=True)
class Chunk:
    name: str
    """Its file name in the conversation that owns it."""
    size: int
    stored_conversation_id: str
    """The conversation under whose prefix the blob is stored. Differs from the owner until it is relocated."""
    stored_name: str
    """Its file name under that prefix."""
    track: int = 0

    @cached_property
    def _name_match(self) -> re.Match[str] | None:
        return _NAME_PATTERN.fullmatch(self.name)

    @property
    def is_playable(self) -> bool:
        """False for a blob with an unrecognised name, which moves with its conversation but is never played."""
        return self._name_match is not None

    @cached_property
    def timestamp(self) -> float:
        return round(float(self._name_match["first"]), 3) if self._name_match else 0.0

    @property
    def last_timestamp(self) -> float:
        """For a batch, the timestamp of its last chunk. Otherwise `timestamp`."""
        if self._name_match and self._name_match["last"]:
            return round(float(self._name_match["last"]), 3)
        return self.timestamp

    @property
    def end(self) -> float:
        """Estimated from `size`, so exact only for a single frame of PCM."""
        if ".opus" in self.name:
            return self.timestamp + ASSUMED_OPUS_SECONDS
        overhead_bytes = FRAME_OVERHEAD_BYTES if self.name.endswith(".enc") else 0
        return self.timestamp + max(0, self.size - overhead_bytes) / BYTES_PER_SECOND

    def build_next_name(self) -> str:
        """The name to try after a collision: one millisecond later, or prefixed if it has no timestamp."""
        if not self._name_match:
            return f"_{self.name}"
        last = f"-{self.last_timestamp + 0.001:.3f}" if self._name_match["last"] else ""
        return f"{self.timestamp + 0.001:.3f}{last}{self._name_match['suffix']}"


def build_encrypted_chunk_name(timestamp: float) -> str:
    return f"{timestamp:.3f}.enc"


def encrypt_frame(pcm: bytes, cipher: Cipher) -> bytes:
    ciphertext = cipher.encrypt(pcm)
    return struct.pack(_FRAME_LENGTH_FORMAT, len(ciphertext)) + ciphertext


def decrypt_frames(content: bytes, cipher: Cipher) -> bytes:
    """Raises MalformedValueError."""
    return b"".join(cipher.decrypt(frame) for frame in iterate_length_prefixed(content, _FRAME_LENGTH_FORMAT))


def iterate_length_prefixed(content: bytes, length_format: str) -> Iterator[bytes]:
    """Yield the items of `content`, each preceded by its length in `length_format`. Raises MalformedValueError."""
    prefix_size = struct.calcsize(length_format)
    offset = 0
    while offset < len(content):
        start = offset + prefix_size
        if start > len(content):
            raise MalformedValueError(f"the length prefix at byte {offset} is truncated")
        (length,) = struct.unpack_from(length_format, content, offset)
        offset = start + length
        yield content[start:offset]


def to_byte_offset(seconds: float) -> int:
    """The PCM offset of `seconds`, aligned to a sample boundary."""
    return 2 * round(seconds * SAMPLE_RATE)


def deduplicate_chunk_names(chunks: Iterable[Chunk]) -> list[Chunk]:
    """Rename each chunk whose timestamp is already in use to the next unused millisecond."""

    def get_key(chunk: Chunk) -> float | str:
        return chunk.timestamp if chunk.is_playable else chunk.name

    chunks_by_key: dict[float | str, Chunk] = {}
    colliding_chunks = []
    for chunk in chunks:
        if chunks_by_key.setdefault(get_key(chunk), chunk) is not chunk:
            colliding_chunks.append(chunk)
    for chunk in colliding_chunks:
        while get_key(chunk) in chunks_by_key:
            chunk = replace(chunk, name=chunk.build_next_name())
        chunks_by_key[get_key(chunk)] = chunk
    return list(chunks_by_key.values())


def assign_tracks(chunks: Iterable[Chunk], files: Iterable[AudioFile]) -> list[Chunk]:
    """Give each chunk the track of the file that lists its timestamp."""
    tracks = {round(timestamp, 3): file.track for file in files if file.track for timestamp in file.chunk_timestamps}
    return [replace(chunk, track=tracks[chunk.timestamp]) if chunk.timestamp in tracks else chunk for chunk in chunks]


def list_file_chunks(file: AudioFile, chunks: Iterable[Chunk]) -> list[Chunk]:
    """The chunks of `file` in playback order. A batch is included if it covers any of the file's timestamps."""
    timestamps = {round(timestamp, 3) for timestamp in file.chunk_timestamps}

    def is_in_file(chunk: Chunk) -> bool:
        if chunk.timestamp in timestamps:
            return True
        is_batch = chunk.timestamp < chunk.last_timestamp
        if not is_batch or chunk.track != file.track:
            return False
        return any(chunk.timestamp <= timestamp <= chunk.last_timestamp for timestamp in timestamps)

    file_chunks = (chunk for chunk in chunks if chunk.is_playable and is_in_file(chunk))
    return sorted(file_chunks, key=lambda chunk: chunk.timestamp)


def group_into_files(chunks: Iterable[Chunk], uid: str, conversation_id: str) -> list[AudioFile]:
    """Group consecutive chunks of each track. A file's id is stable while its first chunk stays the same."""
    playable_chunks = (chunk for chunk in chunks if chunk.is_playable)
    groups: list[list[Chunk]] = []
    for chunk in sorted(playable_chunks, key=lambda chunk: (chunk.track, chunk.timestamp)):
        if groups and _is_continuation(groups[-1][-1], chunk):
            groups[-1].append(chunk)
        else:
            groups.append([chunk])
    groups.sort(key=lambda group: group[0].timestamp)
    return [_build_audio_file(group, uid, conversation_id) for group in groups]


def _is_continuation(previous: Chunk, chunk: Chunk) -> bool:
    return previous.track == chunk.track and chunk.timestamp - previous.last_timestamp <= FILE_GAP_SECONDS


def _build_audio_file(chunks: Sequence[Chunk], uid: str, conversation_id: str) -> AudioFile:
    first_chunk = chunks[0]
    return AudioFile(
        id=derive_id(conversation_id, first_chunk.timestamp),
        uid=uid,
        conversation_id=conversation_id,
        chunk_timestamps=[chunk.timestamp for chunk in chunks],
        provider="gcp",
        started_at=seconds_to_timestamp(first_chunk.timestamp),
        duration=round(chunks[-1].end - first_chunk.timestamp, 6),
        track=first_chunk.track,
    )
