"""WAV and MP3 encoding. MP3 uses the FFmpeg libraries that PyAV bundles."""

import struct
from typing import Any

import av

from afterword.conversations.domain.chunks import BYTES_PER_SECOND, SAMPLE_RATE

MP3_BITS_PER_SECOND = 48_000
WAV_HEADER_BYTES = 44


def build_wav_header(pcm_size: int) -> bytes:
    data_size = min(pcm_size, 2**32 - WAV_HEADER_BYTES)
    riff_header = struct.pack("<4sI4s", b"RIFF", data_size + 36, b"WAVE")
    format_chunk = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, SAMPLE_RATE, BYTES_PER_SECOND, 2, 16)
    return riff_header + format_chunk + struct.pack("<4sI", b"data", data_size)


class Mp3Encoder:
    """Constant bit rate, so that a player can seek by byte offset."""

    def __init__(self) -> None:
        self._encoder: Any = av.CodecContext.create("libmp3lame", "w")
        self._encoder.sample_rate = SAMPLE_RATE
        self._encoder.bit_rate = MP3_BITS_PER_SECOND
        self._encoder.layout = "mono"
        self._encoder.format = "s16p"

    def encode_pcm(self, pcm: bytes) -> bytes:
        if not pcm:
            return b""
        frame = av.AudioFrame("s16p", "mono", len(pcm) // 2)
        frame.sample_rate = SAMPLE_RATE
        frame.planes[0].update(pcm)
        return b"".join(map(bytes, self._encoder.encode(frame)))

    def flush_buffer(self) -> bytes:
        return b"".join(map(bytes, self._encoder.encode(None)))
