"""`afterword up --demo`: ingests sample conversations, prints their memories and tasks, and merges two of them."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from rich.console import Console

from afterword.cli.connection import Connection, parse_response
from afterword.cli.ingestion import IngestOptions, ingest_file

USER = "demo"
SAMPLE_DIRECTORY = Path(__file__).with_name("samples")
AGE_MINUTES_BY_SAMPLE = {"1-breakfast.txt": 120, "2-garden-start.txt": 10, "3-garden-end.txt": 9}
MERGE_TIMEOUT_SECONDS = 60


def run_demo(data_directory: Path, url: str) -> None:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    now = datetime.now(UTC)
    with Connection(data_directory, url, None, USER).open_http_client() as client:
        if _list_conversations(client):
            console.print("The samples were sent on an earlier run.")
        else:
            ids = [
                ingest_file(
                    client, SAMPLE_DIRECTORY / name, IngestOptions(start=now - timedelta(minutes=minutes)), console
                )
                for name, minutes in AGE_MINUTES_BY_SAMPLE.items()
            ]
            console.print("The last two are one call that dropped. Merging them ...")
            _merge_conversations(client, ids[1:])
        for title, turn_count in _list_conversations(client).values():
            console.print(f"  {title} ({turn_count} turns)")
        token = client.headers["authorization"].removeprefix("Bearer ")
    console.print(f"\nTry it as the user `{USER}`, or browse {url}/docs\n")
    console.print(f"  TOKEN={token}")
    console.print(f'  curl -H "Authorization: Bearer $TOKEN" {url}/v3/memories\n')


def _list_conversations(client: httpx.Client) -> dict[str, tuple[str, int]]:
    conversations = parse_response(client.get("/v1/conversations", params={"statuses": "completed"}))
    return {row["id"]: (row["structured"]["title"], len(row["transcript_segments"])) for row in conversations}


def _merge_conversations(client: httpx.Client, ids: list[str]) -> None:
    previous_ids = _list_conversations(client).keys()
    parse_response(client.post("/v1/conversations/merge", json={"conversation_ids": ids}))
    deadline = time.monotonic() + MERGE_TIMEOUT_SECONDS
    while _list_conversations(client).keys() <= previous_ids and time.monotonic() < deadline:
        time.sleep(0.1)
