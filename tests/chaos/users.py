"""The workload: each user sends one operation at a time, retries as the apps do, and records the outcome."""

import asyncio
import json
import random
import string
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

import httpx

from afterword.common.tokens import Signer
from tests.chaos.history import MARKER_PATTERN, RECORD_TYPES, Mutation, Observation
from tests.operations.factories import build_conversation

LIST_URLS = {
    "memories": "/v3/memories?limit=1000",
    "tasks": "/v1/action-items?limit=500",
    "conversations": "/v1/conversations?limit=1000&statuses=processing,merging,completed,failed",
}
SEARCH_RESULT_KEYS = {
    "/memory/search": "items",
    "/v1/action-items/search": "action_items",
    "/v1/transcripts/search": "segments",
}
MAX_MARKERS = 200
"""An account is deleted at this size, so that one page always lists it completely."""


@dataclass
class RunLog:
    history: list = field(default_factory=list)
    status_counts: Counter = field(default_factory=Counter)
    problems: list = field(default_factory=list)
    """Responses that no injected fault explains."""


class StableRecord(NamedTuple):
    record_type: str
    marker: str
    id: str
    url: str


def extract_markers(record):
    return sorted(set(MARKER_PATTERN.findall(json.dumps(record).lower())))


def omit_previous_content(json_object):
    """An exported memory's ledger keeps the wording from before each edit, which is history and not deleted data."""
    return {key: value for key, value in json_object.items() if key != "previous_content"}


def is_retryable(response, url):
    """Whether `response` leaves the outcome of the request to `url` unknown."""
    if response is None or response.status_code in (503, 504):
        return True
    is_failed_account_deletion = response.status_code == 500 and url.endswith("delete-account")
    is_capture_in_progress = response.status_code == 409 and url.endswith("from-segments")
    return is_failed_account_deletion or is_capture_in_progress


class ChaosUser:
    def __init__(self, clients, uid, seed, log):
        self.uid = uid
        self._log = log
        self._random = random.Random(f"{seed} {uid}")
        self._http = clients.sign_in(uid)
        self._signer = Signer(clients.env["AFTERWORD_SERVICE_SECRET"], "user")
        self._used_markers = []
        self._is_wiping = False
        # Markers that are safe to mutate again. An interrupted request may still arrive, so its markers are excluded.
        self._stable_markers = set()
        self._pending_merges = []
        self._record_ids = {"memories": {}, "tasks": {}}

    async def run_workload(self, stop_event, mean_interval_seconds):
        weights = {
            self.add_memory: 12,
            self.add_task: 12,
            self.add_conversation: 12,
            self.edit_record: 8,
            self.delete_record: 10,
            self.merge_conversations: 5,
            self.reprocess_conversation: 2,
            self.delete_conversation: 5,
            self.list_records: 25,
            self.search_marker: 8,
            self.export_account: 1,
            self.delete_account: 0.5,
        }
        while not stop_event.is_set():
            action = self._random.choices(list(weights), list(weights.values()))[0]
            if len(self._used_markers) >= MAX_MARKERS:
                action = self.delete_account
            await action()
            await asyncio.sleep(self._random.uniform(0, 2 * mean_interval_seconds))

    async def add_memory(self):
        marker = self._create_marker()
        mutation = Mutation(self.uid, "add", "memories", [marker])
        body = {"content": f"Keeps a {marker}"}
        if response := await self._send_mutation(mutation, "POST", "/v3/memories", json=body):
            self._record_ids["memories"][marker] = response.json()["id"]

    async def add_task(self):
        """Send the request twice concurrently, with an idempotency key that other users also use."""
        marker = self._create_marker()
        request = {
            "json": {"description": f"Mend the {marker}"},
            "headers": {"Idempotency-Key": self._build_idempotency_key()},
        }
        response, _ = await asyncio.gather(
            self._send_mutation(Mutation(self.uid, "add", "tasks", [marker]), "POST", "/v1/action-items", **request),
            self._send_with_retries("POST", "/v1/action-items", max_attempts=1, **request),
        )
        if response:
            self._record_ids["tasks"][marker] = response.json()["id"]

    async def add_conversation(self):
        marker = self._create_marker()
        body = build_conversation(marker, client_session_id=self._build_idempotency_key())
        mutation = Mutation(self.uid, "add", "conversations", [marker])
        await self._send_mutation(mutation, "POST", "/v1/conversations/from-segments", json=body)

    async def edit_record(self):
        record = self._pop_stable_record()
        if record is None:
            return
        marker = self._create_marker()
        is_memory = record.record_type == "memories"
        body = {"value": f"Keeps a {marker}"} if is_memory else {"description": f"Mend the {marker}"}
        mutation = Mutation(self.uid, "edit", record.record_type, [marker], [record.marker])
        if await self._send_mutation(mutation, "PATCH", record.url, json=body):
            self._record_ids[record.record_type][marker] = record.id

    async def delete_record(self):
        if record := self._pop_stable_record():
            mutation = Mutation(self.uid, "delete", record.record_type, removed_markers=[record.marker])
            await self._send_mutation(mutation, "DELETE", record.url, already_applied_status=404)

    async def merge_conversations(self):
        sources = (await self._list_stable_conversations())[:2]
        if len(sources) < 2:
            return
        # The sources stay unstable until the result is listed, so no later request addresses a merged source.
        markers = set(extract_markers(sources))
        self._stable_markers -= markers
        self._pending_merges.append(markers)
        body = {"conversation_ids": [source["id"] for source in sources], "reprocess": self._random.random() < 0.5}
        mutation = Mutation(self.uid, "merge", "conversations")
        await self._send_mutation(mutation, "POST", "/v1/conversations/merge", max_attempts=1, json=body)

    async def reprocess_conversation(self):
        for conversation in (await self._list_stable_conversations())[:1]:
            url = f"/v1/conversations/{conversation['id']}/reprocess"
            await self._send_mutation(Mutation(self.uid, "reprocess", "conversations"), "POST", url, max_attempts=1)

    async def delete_conversation(self):
        for conversation in (await self._list_stable_conversations())[:1]:
            mutation = Mutation(self.uid, "delete", "conversations", removed_markers=extract_markers(conversation))
            await self._send_mutation(mutation, "DELETE", f"/v1/conversations/{conversation['id']}?cascade=true")

    async def delete_account(self):
        if self._is_wiping:
            await self.list_records()
            return
        mutation = Mutation(self.uid, "wipe", "account", removed_markers=self._used_markers)
        self._used_markers = []
        self._pending_merges = []
        self._record_ids = {"memories": {}, "tasks": {}}
        url = "/v1/users/delete-account"
        await self._send_mutation(mutation, "DELETE", url, max_attempts=600, already_applied_status=403, json={})
        self._is_wiping = True

    async def list_records(self, record_type=None, is_final=False):
        record_type = record_type or self._random.choice(RECORD_TYPES)
        response = await self._send_read(LIST_URLS[record_type])
        if response is None:
            return None
        records = response.json()["action_items"] if record_type == "tasks" else response.json()
        self._record_observation(f"list of {record_type}", record_type, records, is_final)
        return records

    async def search_marker(self):
        """Search for a recent marker of any user, live or deleted."""
        mutations = [entry for entry in self._log.history[-300:] if isinstance(entry, Mutation)]
        markers = [marker for mutation in mutations for marker in mutation.added_markers + mutation.removed_markers]
        if not markers:
            return
        url, records_key = self._random.choice(list(SEARCH_RESULT_KEYS.items()))
        if response := await self._send_read(f"{url}?query={self._random.choice(markers)}"):
            self._record_observation(url, None, response.json()[records_key])

    async def export_account(self):
        """An export is not a consistent snapshot, so it is checked like a search."""
        if response := await self._send_read("/v1/users/export"):
            exported = response.json(object_hook=omit_previous_content)
            self._record_observation(
                "export", None, [exported[name] for name in ("memories", "action_items", "conversations")]
            )

    async def _list_stable_conversations(self):
        """Return the completed conversations whose markers are all stable, in random order."""
        records = [
            conversation
            for conversation in await self.list_records("conversations") or []
            if conversation["status"] == "completed"
        ]
        for markers in (set(extract_markers(conversation)) for conversation in records):
            if markers in self._pending_merges:
                self._pending_merges.remove(markers)
                self._stable_markers |= markers
        records = [
            conversation for conversation in records if self._stable_markers.issuperset(extract_markers(conversation))
        ]
        return self._random.sample(records, len(records))

    def _pop_stable_record(self):
        """Remove a random stable memory or task from the known ids and return it, or return None."""
        record_type = self._random.choice(list(self._record_ids))
        markers = sorted(self._stable_markers & self._record_ids[record_type].keys())
        if not markers:
            return None
        marker = self._random.choice(markers)
        record_id = self._record_ids[record_type].pop(marker)
        collection_url = LIST_URLS[record_type].partition("?")[0]
        return StableRecord(record_type, marker, record_id, f"{collection_url}/{record_id}")

    def _create_marker(self):
        self._used_markers.append("zq" + "".join(self._random.choices(string.ascii_lowercase, k=9)))
        return self._used_markers[-1]

    def _build_idempotency_key(self):
        return f"key-{len(self._used_markers)}"

    def _record_observation(self, operation, record_type, records, is_final=False):
        markers = [marker for record in records for marker in extract_markers(record)]
        self._log.history.append(Observation(self.uid, operation, record_type, markers, is_final))

    async def _send_read(self, url):
        response, _ = await self._send_with_retries("GET", url, max_attempts=1)
        return response if response and response.is_success else None

    async def _send_mutation(self, mutation, method, url, max_attempts=4, already_applied_status=None, **request):
        response, was_retried = await self._send_with_retries(
            method, url, max_attempts, already_applied_status, **request
        )
        mutation.is_acknowledged = bool(
            response and (response.is_success or response.status_code == already_applied_status)
        )
        self._log.history.append(mutation)
        self._stable_markers -= set(mutation.removed_markers)
        if mutation.is_acknowledged and not was_retried:
            self._stable_markers.update(mutation.added_markers)
        return response if mutation.is_acknowledged else None

    async def _send_with_retries(self, method, url, max_attempts, already_applied_status=None, **request):
        """Return the first definitive response or None, and whether any attempt had an unknown outcome.

        `already_applied_status` is the error status that shows that an earlier attempt succeeded.
        """
        if self._is_wiping:  # Tokens issued before the wipe ends are rejected, so issue one for each request.
            self._http.headers["Authorization"] = f"Bearer {self._signer.issue(self.uid, timedelta(days=1))}"
        for attempt in range(max_attempts):
            response = await self._try_request(method, url, **request)
            if is_retryable(response, url):
                await asyncio.sleep(0.3)
                continue
            is_rejected_by_wipe = self._is_wiping and response.status_code == 403
            is_already_applied = attempt > 0 and response.status_code == already_applied_status
            if response.is_success:
                self._is_wiping = False
            elif not (is_rejected_by_wipe or is_already_applied):
                self._log.problems.append(f"{self.uid}: {method} {url}: {response.status_code} {response.text[:200]}")
            return response, attempt > 0
        return None, True

    async def _try_request(self, method, url, **request):
        """Return the response, or None if the connection failed or the response violates the contract."""
        response = None
        try:
            with suppress(httpx.TransportError):
                response = await self._http.request(method, url, **request)
        except AssertionError as contract_error:
            self._log.problems.append(str(contract_error))
        self._log.status_counts["no response" if response is None else response.status_code] += 1
        return response
