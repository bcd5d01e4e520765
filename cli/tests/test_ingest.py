"""`afterword ingest` as a process, against a running server."""

import os
from datetime import UTC, datetime
from pathlib import Path

SAMPLE_DIRECTORY = Path(__file__).parents[2] / "libs" / "transcripts" / "tests" / "files"
LEASE_TRANSCRIPT = (
    "Ana López: I live in Ghent.\nBen: I am a pilot.\nAna López: I will send the lease on Friday at 5 pm.\n"
)


async def test_a_transcript_becomes_one_conversation_with_names_memories_and_tasks(cluster, ana, cli, tmp_path):
    (tmp_path / "lease.txt").write_text(LEASE_TRANSCRIPT)
    (tmp_path / "copy.txt").write_bytes(LEASE_TRANSCRIPT.replace("\n", "\r\n").encode("utf-16"))
    options = ["--user", "ana", "--me", "ana", "--start", "2030-03-04 10:00", "--time-zone", "Asia/Kathmandu"]
    result = await cli(
        "ingest", tmp_path / "lease.txt", tmp_path / "copy.txt", *options, cluster=cluster, COLUMNS="200"
    )
    assert result.returncode == 0, result.stderr
    first, second = result.stdout.split("copy.txt")
    assert "Ana López (you), Ben" in first and "(due Fri 08 Mar 2030, 17:00)" in first
    assert "Ghent" in first.partition("Memories")[2] and "pilot" not in first.partition("Memories")[2]
    assert "Sent before" in second and "Sent before" not in first

    (conversation,) = await ana.json("GET", "/v1/conversations")
    speaker_names = [segment["speaker_name"] for segment in conversation["transcript_segments"]]
    assert speaker_names == ["Ana López", "Ben", "Ana López"]
    (task,) = (await ana.json("GET", "/v1/action-items"))["action_items"]
    assert task["due_at"] == "2030-03-08T11:15:00Z"


async def test_ingesting_a_directory_skips_invalid_files_and_uses_each_files_modification_time(
    cluster, ana, cli, tmp_path
):
    await ana.json("POST", "/v1/users/fcm-token", {"fcm_token": "t", "time_zone": "Asia/Tokyo"})
    directory = tmp_path / "talks" / "march"
    directory.mkdir(parents=True)
    (directory / "a-broken.vtt").write_text("WEBVTT\n\n00:01.000 --> soon\nMe: Hello")
    (directory / "b-note.txt").write_text("I will renew my passport tomorrow at 9 am. [bold]")
    (directory / "c-meeting.txt").write_text(LEASE_TRANSCRIPT)
    (directory / "photo.jpg").write_bytes(b"\xff\xd8")
    (directory / "call.m4a").write_bytes(b"\0")
    modified_at = datetime(2026, 3, 2, 22, tzinfo=UTC).timestamp()
    for file in directory.iterdir():
        os.utime(file, (modified_at, modified_at))
    result = await cli("ingest", tmp_path / "talks", tmp_path / "absent.txt", "--user", "ana", cluster=cluster)
    assert result.returncode == 1
    assert "a-broken.vtt: line 3: expected times" in result.stderr
    assert "c-meeting.txt: which speaker are you? Give --me with one of Ana López, Ben" in result.stderr
    assert "skipped march/photo.jpg: not a transcript format" in result.stderr
    assert "skipped march/call.m4a: audio or video needs a transcript first" in result.stderr
    assert (
        "assumed from the time that the file was saved" in result.stdout and "from an assumed start)" in result.stdout
    )
    assert "absent.txt: no such file" in result.stderr and "3 of 4 files could not be sent" in result.stderr
    (conversation,) = await ana.json("GET", "/v1/conversations")
    assert conversation["finished_at"] == "2026-03-02T22:00:00Z"
    assert conversation["structured"]["action_items"][0]["due_at"] == "2026-03-04T00:00:00Z"


async def test_deleted_conversation_is_restored_by_naming_its_file_but_not_its_directory(cluster, ana, cli, tmp_path):
    directory = tmp_path / "transcripts"
    directory.mkdir()
    file = directory / "lease.txt"
    file.write_text(LEASE_TRANSCRIPT)
    options = ["--user", "ana", "--me", "ana"]
    await cli("ingest", file, *options, cluster=cluster)
    (conversation,) = await ana.json("GET", "/v1/conversations")
    await ana.json("DELETE", f"/v1/conversations/{conversation['id']}?cascade=true")

    assert "since deleted" in (await cli("ingest", directory, *options, cluster=cluster)).stdout
    assert await ana.json("GET", "/v1/conversations") == []

    output = (await cli("ingest", file, *options, cluster=cluster)).stdout
    assert "User lives in Ghent" in output and "Sent before" not in output
    assert len(await ana.json("GET", "/v1/conversations")) == 1
    assert len((await ana.json("GET", "/v1/action-items"))["action_items"]) == 1


async def test_title_and_start_come_from_the_file_and_unnamed_speech_has_no_owner(cluster, ana, cli):
    options = ["--user", "ana", "--time-zone", "UTC"]
    result = await cli("ingest", SAMPLE_DIRECTORY / "teams.docx", "--me", "Ilse", *options, cluster=cluster)
    assert "assumed" not in result.stdout and "(due Tue 17 Mar 2026" in result.stdout
    (conversation,) = await ana.json("GET", "/v1/conversations")
    assert (conversation["structured"]["title"], conversation["started_at"]) == ("Depot review", "2026-03-16T14:02:00Z")

    result = await cli("ingest", SAMPLE_DIRECTORY / "whisper-two-people.json", *options, cluster=cluster)
    assert "No speaker is known to be you" in result.stdout
    assert "Aberdeen" not in str(await ana.json("GET", "/v3/memories"))
    assert "invoice" not in str(await ana.json("GET", "/v1/action-items"))


async def test_longer_chat_export_adds_only_its_new_messages_and_restores_nothing(cluster, ana, cli, tmp_path):
    lines = (SAMPLE_DIRECTORY / "whatsapp-android.txt").read_text().splitlines(keepends=True)
    directory = tmp_path / "chats"
    directory.mkdir()

    async def send_export(line_count):
        (directory / "chat.txt").write_text("".join(lines[:line_count]))
        result = await cli("ingest", directory, "--user", "ana", "--me", "Dana", "--time-zone", "UTC", cluster=cluster)
        assert result.returncode == 0, result.stderr
        return result.stdout, await ana.json("GET", "/v1/conversations?include_discarded=true")

    await send_export(4)
    output, (second, first) = await send_export(7)
    assert (len(first["transcript_segments"]), len(second["transcript_segments"])) == (2, 3)
    assert second["started_at"] == "2027-01-07T20:03:00Z" and "Sent before" not in output

    await ana.json("DELETE", f"/v1/conversations/{second['id']}?cascade=true")
    output, conversations = await send_export(7)
    assert "since deleted" in output and [row["id"] for row in conversations] == [first["id"]]
