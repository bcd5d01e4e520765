"""Checks random conversation operations and owner edits, with faulty event delivery, against a model."""

import asyncio
import itertools
import random
from collections import Counter
from contextlib import suppress

import pytest

from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_RETRACTED
from afterword.common.errors import UnavailableError
from services.tasks.tests.factories import TASKS_URL, build_time, list_candidates, list_tasks, resolve_candidate
from services.tasks.tests.fake_source_service import build_extracted_task, install_fake_sources, sync_sources

ITEM_VARIANTS = [{}, {}, {"capture_kind": "direct_request"}, {"concrete_deliverable": False}]


@pytest.fixture(autouse=True)
def sources(monkeypatch):
    return install_fake_sources(monkeypatch)


class RandomHistory:
    """A random sequence of operations. Each commitment has a unique word, which is also the id of its segment."""

    def __init__(self, seed, sources, cluster, replica):
        self.rng = random.Random(seed)
        self.sources = sources
        self.cluster = cluster
        self.replica = replica
        self.user = cluster.sign_in(f"user{seed}")
        self.names = (f"w{seed}x{number}" for number in itertools.count())
        self.live_ids = []
        self.all_ids = []
        self.fields_by_word = {}
        self.removed_words = set()
        self.modified_task_ids = {}

    def build_item(self, word, **fields):
        """Build the commitment identified by `word`, with a random wording and due time."""
        text = self.rng.choice(["Send the {}", "Send the {} back", "send {}"]).format(word)
        due = self.rng.choice([{}, {"due_at": build_time(1)}])
        return build_extracted_task(
            text, word, **self.fields_by_word.setdefault(word, self.rng.choice(ITEM_VARIANTS)), **due, **fields
        )

    def add_conversations(self, count):
        ids = [next(self.names) for _ in range(count)]
        self.live_ids += ids
        self.all_ids += ids
        return ids

    def remove_conversations(self, count):
        self.rng.shuffle(self.live_ids)
        return [self.live_ids.pop() for _ in range(count)]

    def record_conversation(self):
        self.sources.set_extraction(
            *self.add_conversations(1), *(self.build_item(next(self.names)) for _ in range(self.rng.randint(1, 4)))
        )

    def reprocess_conversation(self):
        """Extract every previous item again, with its old id or a new one, and at most one new item."""
        conversation_id = self.rng.choice(self.live_ids)
        items = [
            self.build_item(item.source_segment_ids[0], **self.rng.choice([{}, {"id": item.id}]))
            for item in self.sources.list_items(conversation_id)
        ]
        self.sources.set_extraction(
            conversation_id, *items, *(self.build_item(next(self.names)) for _ in range(self.rng.randint(0, 1)))
        )

    def merge_conversations(self):
        if len(self.live_ids) > 1:
            old = self.remove_conversations(2)
            self.sources.merge_sources(*self.add_conversations(1), *old)

    def split_conversation(self):
        [old] = self.remove_conversations(1)
        second = {segment_id for segment_id in sorted(self.sources.segments[old]) if self.rng.random() < 0.5}
        self.sources.split_source(old, *self.add_conversations(2), second)

    def retract_conversation(self):
        if len(self.live_ids) > 1:
            self.sources.update_source(*self.remove_conversations(1), state=SOURCE_STATE_RETRACTED)

    async def apply_owner_action(self):
        """Complete or delete a random task, or accept or reject a random Candidate."""
        tasks = await list_tasks(self.user)
        pending = await list_candidates(self.user, status="pending")
        choice = self.rng.choice(["complete", "delete", "accept", "reject"])
        if choice in ("complete", "delete") and tasks:
            task = self.rng.choice(sorted(tasks, key=get_word))
            if choice == "delete":
                await self.user.json("DELETE", f"{TASKS_URL}/{task['id']}")
                self.removed_words.add(get_word(task))
            else:
                await self.user.json("PATCH", f"{TASKS_URL}/{task['id']}", {"completed": True})
                self.modified_task_ids[get_word(task)] = task["id"]
        elif choice in ("accept", "reject") and pending:
            candidate = self.rng.choice(sorted(pending, key=get_word))
            receipt = await resolve_candidate(self.user, candidate, choice)
            if choice == "reject":
                self.removed_words.add(get_word(candidate))
            else:
                self.modified_task_ids[get_word(candidate)] = receipt["task_id"]

    async def deliver_with_faults(self):
        """Deliver new and old events concurrently to two replicas, injecting failures before and after commits."""

        def inject_fault(call):
            if call.name == "documents.commit" and call.touches(f"users/{self.user.uid}/") and self.rng.random() < 0.12:
                raise UnavailableError("Storage is unavailable")

        async def deliver_event(replica, conversation_id):
            with suppress(UnavailableError):
                await sync_sources(replica, self.user, conversation_id)

        spy = self.cluster.spy
        ids = [*self.all_ids[-2:], *self.rng.choices(self.all_ids, k=2)]
        spy.before.append(inject_fault)
        spy.after.append(inject_fault)
        await asyncio.gather(
            *(
                deliver_event(replica, conversation_id)
                for conversation_id in ids
                for replica in (self.cluster, self.replica)
                if self.rng.random() < 0.6
            )
        )
        spy.before.remove(inject_fault)
        spy.after.remove(inject_fault)


def get_word(record):
    return (record.get("provenance") or record["evidence_refs"])[0]["transcript_segment_ids"][0]


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.scale) for seed in range(8, 100))])
async def test_no_commitment_is_lost_duplicated_or_revived(sources, cluster, seed):
    history = RandomHistory(seed, sources, cluster, await cluster.start_replica("tasks"))
    history.record_conversation()
    steps = [
        history.record_conversation,
        history.reprocess_conversation,
        history.reprocess_conversation,
        history.merge_conversations,
        history.merge_conversations,
        history.split_conversation,
    ]
    for _ in range(20):
        history.rng.choice(steps * 3 + [history.retract_conversation])()
        await history.deliver_with_faults()
        await history.apply_owner_action()
    await sync_sources(cluster, history.user, *history.rng.sample(history.all_ids, len(history.all_ids)))

    tasks = await list_tasks(history.user)
    pending = await list_candidates(history.user, status="pending")
    conversation_by_word = {
        item.source_segment_ids[0]: conversation_id
        for conversation_id in history.live_ids
        for item in sources.list_items(conversation_id)
    }
    assert Counter(map(get_word, tasks + pending)) == Counter(conversation_by_word.keys() - history.removed_words)
    for task in tasks:
        assert task["conversation_id"] == conversation_by_word[get_word(task)]
        assert task["id"] == history.modified_task_ids.get(get_word(task), task["id"])
