"""Decodes Omi's Opus chunks, through the FFmpeg libraries that PyAV bundles."""

import struct
from typing import Any

import av

from afterword.common.errors import MalformedValueError
from afterword.conversations.domain.chunks import SAMPLE_RATE, iterate_length_prefixed

_HEADER = struct.Struct("<II")


def decode_opus(content: bytes) -> bytes:
    """Return PCM. `content` is the packet count, the PCM size, and length-prefixed packets.

    Raises MalformedValueError.
    """
    decoder: Any = av.CodecContext.create("libopus", "r")
    decoder.layout = "mono"
    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)
    try:
        _, pcm_size = _HEADER.unpack_from(content)
        packets = filter(None, iterate_length_prefixed(content[_HEADER.size :], "<H"))
        frames = [frame for packet in packets for frame in decoder.decode(av.Packet(packet))]
        resampled = [output for frame in [*frames, None] for output in resampler.resample(frame)] if frames else []
    except struct.error, av.FFmpegError:
        raise MalformedValueError("is not Opus") from None
    return b"".join(bytes(frame.planes[0])[: 2 * frame.samples] for frame in resampled)[:pcm_size]
