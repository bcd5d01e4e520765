"""Sends a transcript to a server and prints the resulting conversation, memories and tasks."""

import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import httpx
import tzlocal
from rich.console import Console
from rich.text import Text

from afterword.cli.connection import parse_response
from afterword.cli.terminal import sanitize_text
from afterword.common.clock import parse_time
from afterword.transcripts import (
    MAX_BYTES,
    DateOrder,
    ParseOptions,
    Transcript,
    TranscriptParseError,
    chats,
    parse_transcript,
)
from afterword.transcripts.request import build_request_body
from afterword.transcripts.speakers import resolve_owners

PAGE_SIZE = 500
LABEL_WIDTH = 13
STYLES = {"Title": "bold", "Note": "yellow", "Id": "dim"}


@dataclass(frozen=True)
class IngestOptions:
    me: Sequence[str] = ()
    start: datetime | None = None
    """Without a zone, it is in `zone`."""
    zone: ZoneInfo | None = None
    """By default the file's, or else the account's, or else this computer's."""
    language: str | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    solo: bool = False
    """A file with one speaker, or with no names, is the owner's speech."""
    restore_deleted: bool = False
    """Restore the conversation if the owner has deleted it."""


def ingest_file(
    client: httpx.Client, path: Path, options: IngestOptions | None = None, console: Console | None = None
) -> str:
    """Send one file, print its title, memories and tasks, and return the conversation's id.

    Raises TranscriptParseError for an invalid file, and ClickException if the server rejects it.
    """
    options = options or IngestOptions()
    console = console or Console()
    content, modified_at = _read_file(path)
    parse_options = ParseOptions(options.encoding, options.date_order, not options.start, modified_at)
    transcript = parse_transcript(content, path.name, parse_options)
    owners = resolve_owners(transcript, options.me, solo=options.solo)
    zone = options.zone or parse_time_zone(transcript.fields.get("time_zone")) or _get_default_time_zone(client)
    overrides = {"time_zone": zone.key, "language": options.language, "restore_deleted": options.restore_deleted}

    def send_transcript(batch: Transcript) -> dict[str, Any]:
        start = options.start
        if start and batch.started_at and transcript.started_at:  # A later batch of a chat keeps its distance.
            start += batch.started_at - transcript.started_at
        body = build_request_body(batch, owners, start, zone, modified_at)
        body |= {key: value for key, value in overrides.items() if value}
        return dict(parse_response(client.post("/v1/conversations/from-segments", json=body)))

    responses = (
        _send_chat(client, transcript, send_transcript) if transcript.is_appendable else [send_transcript(transcript)]
    )
    is_start_assumed = not (options.start or transcript.started_at)
    console.print(Text(str(path), "dim"), soft_wrap=True)
    for created in responses:
        notes = _list_notes(created, transcript, owners)
        for conversation_id in _get_conversation_ids(created):
            for heading, lines in _fetch_report(client, conversation_id, zone, notes, is_start_assumed).items():
                _print_section(console, heading, lines)
    console.print()
    return str(responses[-1]["id"])


def _read_file(path: Path) -> tuple[bytes, datetime]:
    """The content, cut off one byte after `MAX_BYTES`, and the modification time."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1), min(datetime.fromtimestamp(path.stat().st_mtime, UTC), datetime.now(UTC))
    except OSError as error:
        raise TranscriptParseError(str(error.strerror).lower()) from None


def _send_chat(
    client: httpx.Client, chat: Transcript, send_batch: Callable[[Transcript], dict[str, Any]]
) -> list[dict[str, Any]]:
    """Send the messages that are not stored yet. Returns the new conversations' responses, or else the last replay's.

    A batch's id depends on its first message only, so a replay finds the conversation of an earlier, shorter export.
    """
    responses, index = [], 0
    while index < len(chat.turns):
        batch = chats.select_batch(chat, index)
        responses.append(created := send_batch(batch))
        stored_count = _count_stored_messages(client, batch, created) if created.get("replayed") else len(batch.turns)
        if not stored_count:  # It was deleted. Its length is unknown, so any later message could be a deleted one.
            return [*(response for response in responses[:-1] if not response.get("replayed")), created]
        index += stored_count
    return [response for response in responses if not response.get("replayed")] or responses[-1:]


def _count_stored_messages(client: httpx.Client, batch: Transcript, created: dict[str, Any]) -> int:
    texts: list[str] = []
    for conversation_id in _get_conversation_ids(created):
        response = client.get(f"/v1/conversations/{conversation_id}")
        if response.status_code != 404:
            texts += [segment["text"] for segment in parse_response(response)["transcript_segments"]]
    matched_count = chats.count_stored_messages(batch.turns, texts)
    # An edited message no longer matches, but it still counts, unless a merge added other segments.
    return matched_count if created.get("successor_ids") else max(matched_count, len(texts))


def _get_conversation_ids(created: dict[str, Any]) -> list[str]:
    return list(created.get("successor_ids") or [created["id"]])


def _list_notes(created: dict[str, Any], transcript: Transcript, owners: set[str] | None) -> list[str]:
    if created.get("successor_ids"):
        return ["Sent before and since merged or split, so nothing was added."]
    if created.get("replayed"):
        return ["Sent before, so nothing was added."]
    notes = list(transcript.notes)
    if owners == {""}:
        notes.append("No speaker is named, so all of it counts as yours.")
    elif owners == set():
        notes.append("No speaker is known to be you, so it adds no memories. Use --solo for a recording of you alone.")
    if created.get("model_failed"):
        notes.append(
            "The language model failed, so the built-in extractor was used. "
            "The conversation will be processed again when the model is back."
        )
    return notes


def parse_time_zone(name: Any) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, TypeError, OSError:
        return None


def _get_default_time_zone(client: httpx.Client) -> ZoneInfo:
    profile = client.get("/v1/users/profile")
    if profile.is_success and (zone := parse_time_zone(profile.json().get("time_zone"))):
        return zone
    try:
        return parse_time_zone(tzlocal.get_localzone_name()) or ZoneInfo("UTC")
    except LookupError:
        return ZoneInfo("UTC")


def _fetch_report(
    client: httpx.Client, conversation_id: str, zone: ZoneInfo, notes: list[str], is_start_assumed: bool
) -> dict[str, list[str]]:
    due_caveat = ", from an assumed start" if is_start_assumed else ""
    start_caveat = ", assumed from the time that the file was saved" if is_start_assumed else ""

    def format_time(timestamp: str) -> str:
        return parse_time(timestamp).astimezone(zone).strftime("%a %d %b %Y, %H:%M")

    def format_task(row: dict[str, Any]) -> str:
        return str(row["description"]) + (
            f" (due {format_time(row['due_at'])}{due_caveat})" if row.get("due_at") else ""
        )

    response = client.get(f"/v1/conversations/{conversation_id}")
    if response.status_code == 404:
        return {"Note": ["Sent before and since deleted, so nothing was added. To restore it, name this file itself."]}
    conversation = parse_response(response)
    summary = conversation["structured"]
    report = {
        "Title": [summary["title"]],
        "When": [f"{format_time(conversation['started_at'])} ({zone.key}){start_caveat}"],
        "Speakers": [", ".join(dict.fromkeys(map(_format_speaker, conversation["transcript_segments"])))],
        "Summary": _format_overview(summary["overview"]),
    }
    if conversation["discarded"]:
        notes = [*notes, "It is kept as discarded, so lists omit it."]
    memories = client.get("/v3/memories", params={"limit": PAGE_SIZE})
    tasks = client.get("/v1/action-items", params={"conversation_id": conversation_id, "limit": PAGE_SIZE})
    if conversation["status"] == "processing" or not (memories.is_success and tasks.is_success):
        notes = [*notes, "It is stored, and its memories and tasks will follow."]
    else:
        accepted_tasks = tasks.json()["action_items"]
        accepted_descriptions = {row["description"] for row in accepted_tasks}
        memory_contents = [row["content"] for row in memories.json() if conversation_id in _get_source_ids(row)]
        report["Memories"] = memory_contents or ["(none)"]
        report["Tasks"] = [format_task(row) for row in accepted_tasks] or ["(none)"]
        report["Mentioned"] = [
            format_task(row) for row in summary["action_items"] if row["description"] not in accepted_descriptions
        ]
    return report | {"Note": notes, "Id": [conversation_id]}


def _print_section(console: Console, heading: str, lines: list[str]) -> None:
    """Wraps on a terminal only, so that a script gets each item on one line. Control characters are removed."""
    width = max(console.width - LABEL_WIDTH, 20) if console.is_terminal else sys.maxsize
    label = f"  {heading}"
    for line in lines:
        for part in textwrap.wrap(sanitize_text(line), width):
            console.print(
                Text.assemble((label.ljust(LABEL_WIDTH), "cyan"), (part, STYLES.get(heading, ""))), soft_wrap=True
            )
            label = ""


def _format_overview(overview: str) -> list[str]:
    """The Markdown overview as plain lines, without the action items, which the report lists with their status."""
    text = re.sub(r"(?ms)^## Action items$.*?(?=^## |\Z)", "", overview)
    text = re.sub(r"(?m)^#+ (.*)", r"\1:", text)
    return re.sub(r"\\([^\w\s]|_)", r"\1", text).splitlines()


def _format_speaker(segment: dict[str, Any]) -> str:
    name = segment.get("speaker_name") or f"Speaker {segment['speaker_id']}"
    return f"{name} (you)" if segment["is_user"] else name


def _get_source_ids(memory: dict[str, Any]) -> set[str | None]:
    return {memory["conversation_id"], *(evidence.get("source_id") for evidence in memory["evidence"])}
