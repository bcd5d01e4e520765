import io
import struct
import wave

import av
import numpy as np
import pytest

from afterword.conversations.domain.chunks import encrypt_frame
from services.conversations.tests.factories import (
    PCM_BYTES_PER_SECOND,
    START_TIME,
    build_row,
    build_segment,
    compute_time,
    merge_conversations,
    seed_audio,
    seed_conversations,
)
from services.conversations.tests.inspection import CONVERSATIONS_URL, get_conversation, get_error, list_blob_names

AUDIO_FILE_URL = "/v1/sync/audio/a/f"


def generate_tone(hertz, seconds):
    return (np.sin(np.arange(16_000 * seconds) * 2 * np.pi * hertz / 16_000) * 9000).astype("<i2").tobytes()


def detect_frequency(samples):
    return round(np.abs(np.fft.rfft(samples)).argmax() * 16_000 / len(samples), -1)


def encode_opus(pcm):
    encoder = av.CodecContext.create("libopus", "w")
    encoder.sample_rate = 16_000
    encoder.layout = "mono"
    encoder.format = "s16"
    frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], "s16", "mono")
    frame.sample_rate = 16_000
    packets = [bytes(packet) for packet in [*encoder.encode(frame), *encoder.encode(None)]]
    return struct.pack("<II", len(packets), len(pcm)) + b"".join(
        struct.pack("<H", len(packet)) + packet for packet in packets
    )


async def test_every_chunk_encoding_is_decoded_and_a_corrupt_chunk_becomes_silence(cluster, ana):
    cipher = cluster.get_cipher("ana")
    start_timestamp = START_TIME.timestamp()
    chunks = {
        "{0:.3f}.bin": generate_tone(300, 1),
        "{0:.3f}.enc": encrypt_frame(generate_tone(400, 1), cipher),
        "{0:.3f}.opus": encode_opus(generate_tone(500, 1)),
        "{0:.3f}.opus.enc": encrypt_frame(encode_opus(generate_tone(600, 1)), cipher),
        "{0:.3f}.batch.enc": b"\0\0\0\x05junk!",
        "{0:.3f}-{1:.3f}.batch.bin": generate_tone(700, 1),
    }
    for second, (name, content) in enumerate(chunks.items()):
        await cluster.blobs.put(
            f"chunks/ana/a/{name.format(start_timestamp + second, start_timestamp + second + 0.5)}", content
        )
    await seed_conversations(
        cluster,
        "ana",
        build_row("a", audio_files=[{"id": "f", "chunk_timestamps": [start_timestamp + index for index in range(6)]}]),
    )
    with wave.open(io.BytesIO((await ana.get(AUDIO_FILE_URL)).content)) as wav_file:
        assert wav_file.getparams()[:4] == (1, 2, 16_000, 6 * 16_000)
        samples_by_second = np.frombuffer(wav_file.readframes(6 * 16_000), "<i2").reshape(6, -1)
    assert [detect_frequency(samples) for samples in samples_by_second] == [300, 400, 500, 600, 0, 700]


async def test_any_range_of_a_file_can_be_read(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"))
    first, second = await seed_audio(cluster, "ana", "a", [0, 2], 1)
    full_response = await ana.get(AUDIO_FILE_URL)
    assert full_response.content[44:] == first + bytes(PCM_BYTES_PER_SECOND) + second
    assert full_response.headers["content-disposition"] == 'attachment; filename="conversation_a_audio_f.wav"'
    assert full_response.headers["accept-ranges"] == "bytes"
    assert full_response.headers["cache-control"] == "public, max-age=3600"
    total_size = len(full_response.content)
    ranges = {"0-9": (0, 10), "40-50": (40, 51), "32000-70000": (32_000, 70_001), "40000-40001": (40_000, 40_002)}
    ranges |= {"96000-": (96_000, total_size), "-5": (total_size - 5, total_size), "9-999999": (9, total_size)}
    for byte_range, (start, end) in ranges.items():
        response = await ana.get(AUDIO_FILE_URL, headers={"Range": f"bytes={byte_range}"})
        assert response.status_code == 206
        assert response.headers["content-range"] == f"bytes {start}-{end - 1}/{total_size}"
        assert response.content == full_response.content[start:end]
    for byte_range in (f"{total_size}-", "9-3", "-0"):
        response = await ana.get(AUDIO_FILE_URL, headers={"Range": f"bytes={byte_range}"})
        assert (response.status_code, response.headers["content-range"]) == (416, f"bytes */{total_size}")


async def test_missing_audio_returns_a_specific_error(cluster, ana):
    await seed_conversations(
        cluster,
        "ana",
        build_row("none"),
        build_row("a", audio_files=[{"id": "f", "chunk_timestamps": [1.0]}, {"id": "g"}]),
    )
    assert get_error(await ana.get(AUDIO_FILE_URL)) == (404, "Audio chunks not found in storage")
    assert get_error(await ana.get("/v1/sync/audio/a/g")) == (500, "Audio file has no chunk timestamps")
    assert get_error(await ana.get("/v1/sync/audio/a/h")) == (404, "Audio file not found in conversation")
    assert (await ana.json("POST", "/v1/sync/audio/none/precache"))["message"] == "No audio files in conversation"
    urls = await ana.json("GET", "/v1/sync/audio/a/urls")
    assert {audio["status"] for audio in [*urls["audio_files"], urls["conversation_audio"]]} == {"unavailable"}


@pytest.mark.parametrize("timeline", ["abutting", "wall_clock"])
async def test_each_merged_segment_maps_to_its_own_audio_through_an_expiring_link(cluster, ana, timeline):
    for name, start_seconds, frequencies in (("a", 0, (300, 400, 900)), ("b", 600, (500, 600, 900))):
        await seed_conversations(
            cluster,
            "ana",
            build_row(
                name,
                start_seconds,
                [build_segment(str(frequencies[index]), 2 * index + 0.5, 2 * index + 2) for index in range(2)],
            ),
        )
        for index, hertz in enumerate(frequencies):
            await cluster.blobs.put(
                f"chunks/ana/{name}/{compute_time(start_seconds + 2 * index).timestamp():.3f}.bin",
                generate_tone(hertz, 2),
            )
    result = await merge_conversations(cluster, ana, "ab", timeline=timeline)
    anonymous_client = cluster.create_client()
    assert (await ana.json("POST", f"/v1/sync/audio/{result['id']}/precache"))["audio_file_count"] == 2
    await cluster.wait_until_idle()
    urls = await ana.json("GET", f"/v1/sync/audio/{result['id']}/urls")
    conversation_audio = urls["conversation_audio"]
    link = urls["conversation_audio"]["signed_url"]
    assert conversation_audio["status"] == "cached"
    assert conversation_audio["captured_duration"] == 12
    assert urls["poll_after_ms"] is None
    assert (await get_conversation(ana, result["id"]))["conversation_audio"]["spans"] == conversation_audio["spans"]
    mp3 = (await anonymous_client.get(link)).content
    with av.open(io.BytesIO(mp3)) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    for segment in result["transcript_segments"]:
        span = next(
            span for span in conversation_audio["spans"] if 0 <= segment["start"] - span["wall_offset"] < span["len"]
        )
        position = round(16_000 * (span["artifact_offset"] + segment["start"] - span["wall_offset"]))
        assert detect_frequency(samples[position : position + 16_000]) == int(segment["text"])
    assert (await anonymous_client.get(link, headers={"Range": "bytes=100-199"})).content == mp3[100:200]
    assert (await anonymous_client.get(urls["audio_files"][1]["signed_url"])).content[44:][:64_000] == generate_tone(
        500, 2
    )
    (stored,) = await cluster.blobs.list("playback/ana/")
    assert mp3[1000:1040] not in await cluster.blobs.get(stored.name)

    for invalid_link in (link[:-1], link[: link.rindex("/") + 1] + "é"):
        assert get_error(await anonymous_client.get(invalid_link)) == (403, "The link is not valid")
    await ana.delete(f"{CONVERSATIONS_URL}/{result['id']}")
    assert (await anonymous_client.get(link)).status_code == 404
    assert await list_blob_names(cluster, "ana") == []
    cluster.advance_clock(minutes=61)
    assert get_error(await anonymous_client.get(link)) == (403, "The link has expired")
