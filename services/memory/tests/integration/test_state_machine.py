"""Runs every mutation, in random order and with injected faults, against an in-memory model."""

import asyncio
import itertools
from dataclasses import dataclass, field
from enum import Enum, auto

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from afterword.api.common.v1.account_data_service_pb2 import ExportSectionRequest, RestoreSectionRequest
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from afterword.api.memory.v1 import memory_service_pb2 as pb
from afterword.api.memory.v1.maintenance_service_pb2 import MaintainMemoriesRequest, RepairMemoriesRequest
from afterword.api.memory.v1.maintenance_service_pb2_grpc import MaintenanceServiceStub
from afterword.api.memory.v1.memory_pb2 import MEMORY_LAYER_ARCHIVE
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.common.errors import NotFoundError, UnavailableError
from services.memory.tests.factories import NO_MAINTENANCE, build_fact, build_historical_row, build_omi_item_row
from services.memory.tests.inspection import read_collection, search_contents

VALID_STATES = {
    *itertools.product(["short_term"], ["active", "superseded"], ["pending", "processed", "blocked"]),
    *itertools.product(["long_term"], ["active", "superseded"], ["processed"]),
    *itertools.product(["archive"], ["active", "hidden"], ["processed"]),
}
CHANGES = [
    {"user_review": False},
    {"user_review": True},
    {"visibility": "public"},
    {"category": "workflow", "tags": {"values": ["t"]}},
    {"is_baseline": True},
    {"archived": True},
    {"archived": False},
]


class Fault(Enum):
    NONE = auto()
    BEFORE_COMMIT = auto()
    AFTER_COMMIT = auto()


faults = st.sampled_from([Fault.NONE, Fault.NONE, Fault.NONE, Fault.BEFORE_COMMIT, Fault.AFTER_COMMIT])
indexes = st.integers(0, 30)
unique_numbers = itertools.count()


@dataclass
class ExpectedMemory:
    content: str
    conversation_id: str = ""
    is_owner_modified: bool = False
    superseded_by: str = ""
    fields: dict = field(default_factory=dict)

    @property
    def is_listed(self):
        return self.fields.get("user_review", True) and not self.superseded_by

    @property
    def is_archived(self):
        return self.fields.get("archived", False)


class MemoryStateMachine(RuleBasedStateMachine):
    """`expected` holds the undeleted memories by id. No id in `deleted_ids` may ever be listed again."""

    def __init__(self, cluster, sources, loop):
        super().__init__()
        self.cluster = cluster
        self.sources = sources
        self.loop = loop
        self.expected = {}
        self.deleted_ids = set()
        self.facts_by_conversation = {}
        self.exported_records = []
        self.clear_cleanup_failure = None

    def run_on_loop(self, create_awaitable):
        """Hypothesis runs on a worker thread, and the cluster on `self.loop`."""

        async def await_result():
            return await create_awaitable()

        return asyncio.run_coroutine_threadsafe(await_result(), self.loop).result()

    def call_rpc(self, method, **fields):
        request = getattr(pb, f"{method}Request")(owner=self.user.owner, **fields)
        return self.run_on_loop(lambda: getattr(self.cluster.create_stub(MemoryServiceStub), method)(request))

    def try_mutation(self, method, fault, **fields):
        """Call `method` with `fault` injected. Return whether the mutation took effect."""

        def fail_commit(call):
            is_memory_commit = call.name == "documents.commit" and call.touches(f"users/{self.user.uid}/memory_")
            if is_memory_commit and not call.touches("/memories/"):
                raise UnavailableError("Storage is unavailable")

        spy = self.cluster.spy
        hooks = {Fault.BEFORE_COMMIT: spy.before, Fault.AFTER_COMMIT: spy.after, Fault.NONE: []}[fault]
        hooks.append(fail_commit)
        try:
            self.call_rpc(method, **fields)
        except UnavailableError:
            self.cluster.services["memory"].purger.evict_from_caches(self.user.uid)
            return fault is Fault.AFTER_COMMIT
        finally:
            hooks.remove(fail_commit)
        return True

    def select_id(self, index):
        memory_ids = [*self.expected, *sorted(self.deleted_ids)]
        return memory_ids[index % len(memory_ids)]

    def is_addressable(self, memory_id):
        return memory_id not in self.deleted_ids and not self.expected[memory_id].superseded_by

    def list_memories(self):
        response = self.call_rpc("ListMemories", limit=500, include_archive=True)
        return {memory.id: memory for memory in response.memories}

    def expect_created(self, content, **fields):
        (memory_id,) = [memory.id for memory in self.list_memories().values() if memory.content == content]
        self.expected.setdefault(memory_id, ExpectedMemory(content, **fields))
        return memory_id

    def expect_deleted(self, memory_ids):
        for memory_id in list(memory_ids):
            self.deleted_ids.add(memory_id)
            del self.expected[memory_id]

    def expect_reinstated(self, successor_ids):
        for memory in self.expected.values():
            if memory.superseded_by in successor_ids:
                memory.superseded_by = ""

    def sync_source(self, conversation_id):
        self.stop_failing_cleanups()
        facts = self.facts_by_conversation[conversation_id]
        self.run_on_loop(lambda: self.sources.sync_source(self.user, conversation_id, *facts))

    def stop_failing_cleanups(self):
        if self.clear_cleanup_failure:
            self.clear_cleanup_failure()
            self.clear_cleanup_failure = None
            self.cluster.advance_clock(seconds=5)

    @initialize()
    def create_account(self):
        async def seed_account():
            uid = f"u{next(unique_numbers)}"
            self.user = self.cluster.sign_in(uid)
            await self.cluster.seed_documents(
                build_historical_row("h1", uid=uid)
                | build_historical_row("h2", uid=uid)
                | build_historical_row("both", "Shadow", uid=uid)
                | build_omi_item_row("both", uid=uid)
            )

        self.run_on_loop(seed_account)
        self.expected = {memory_id: ExpectedMemory(f"Note {memory_id}") for memory_id in ("h1", "h2", "both")}

    @rule(fault=faults)
    def create_memory(self, fault):
        content = f"Note typed{next(unique_numbers)}"
        if self.try_mutation("CreateMemories", fault, memories=[{"content": content}] * 2):
            self.expect_created(content, is_owner_modified=True)

    @rule(index=indexes, change=st.sampled_from([*CHANGES, "edit"]), fault=faults)
    def update_memory(self, index, change, fault):
        memory_id = self.select_id(index)
        if change == "edit":
            change = {"content": f"Note edit{next(unique_numbers)}"}
        if not self.is_addressable(memory_id):
            with pytest.raises(NotFoundError):
                self.call_rpc("UpdateMemory", memory_id=memory_id, **change)
        elif self.try_mutation("UpdateMemory", fault, memory_id=memory_id, **change):
            memory = self.expected[memory_id]
            memory.is_owner_modified |= change != {"archived": False}
            memory.content = change.get("content", memory.content)
            memory.fields |= {"user_review": True, "archived": False} if "content" in change else change
            if change == {"user_review": False}:
                self.expect_reinstated({memory_id})

    @rule(first_index=indexes, second_index=indexes, fault=faults)
    def delete_memories(self, first_index, second_index, fault):
        memory_ids = {self.select_id(first_index), self.select_id(second_index)}
        if not all(map(self.is_addressable, memory_ids)):
            with pytest.raises(NotFoundError):
                self.call_rpc("DeleteMemories", memory_ids=memory_ids)
        elif self.try_mutation("DeleteMemories", fault, memory_ids=memory_ids):
            self.expect_deleted(memory_ids)
            self.expect_reinstated(memory_ids)

    @rule(spare_archive=st.booleans(), should_run=st.sampled_from([False, False, True]))
    def delete_all_memories(self, spare_archive, should_run):
        if should_run:
            self.call_rpc("DeleteAllMemories", spare_archive=spare_archive)
            self.expect_deleted(
                memory_id for memory_id, memory in self.expected.items() if not (spare_archive and memory.is_archived)
            )

    @rule()
    def capture_facts(self):
        conversation_id = f"c{next(unique_numbers)}"
        facts = [build_fact(conversation_id + suffix, f"Note {conversation_id}{suffix}") for suffix in "ab"]
        self.facts_by_conversation[conversation_id] = facts
        self.sync_source(conversation_id)
        for fact in facts:
            self.expect_created(fact.content, conversation_id=conversation_id)

    @rule()
    def capture_conflicting_facts(self):
        conversation_id = f"c{next(unique_numbers)}"
        facts = [
            build_fact(conversation_id + suffix, f"Note {suffix}", f"favorite_{conversation_id}", day)
            for day, suffix in enumerate("xy")
        ]
        self.facts_by_conversation[conversation_id] = facts
        self.sync_source(conversation_id)
        older_id, newer_id = (self.expect_created(fact.content, conversation_id=conversation_id) for fact in facts)
        self.run_maintenance()
        self.expected[older_id].superseded_by = newer_id

    @rule(index=indexes, mode=st.sampled_from(["new ids", "empty", "retract"]))
    def reprocess_conversation(self, index, mode):
        if not self.facts_by_conversation:
            return
        conversation_id = sorted(self.facts_by_conversation)[index % len(self.facts_by_conversation)]
        for fact in self.facts_by_conversation[conversation_id]:
            fact.id += "+"

        def is_retained(memory):
            return memory.is_owner_modified if mode == "empty" else memory.content.startswith("Note edit")

        if mode != "new ids":
            self.facts_by_conversation[conversation_id] = []
            removed_ids = [
                memory_id
                for memory_id, memory in self.expected.items()
                if memory.conversation_id == conversation_id and not is_retained(memory)
            ]
            self.expect_deleted(removed_ids)
            self.expect_reinstated(removed_ids)
        if mode == "retract":
            self.stop_failing_cleanups()
            self.run_on_loop(lambda: self.sources.retract_source(self.user, conversation_id))
            del self.facts_by_conversation[conversation_id]
        else:
            self.sync_source(conversation_id)

    @rule()
    def repair_one_memory(self):
        request = RepairMemoriesRequest(owner=self.user.owner, limit=1)
        self.run_on_loop(lambda: self.cluster.create_stub(MaintenanceServiceStub).RepairMemories(request))

    @rule()
    def run_maintenance(self):
        request = MaintainMemoriesRequest(owner=self.user.owner)
        self.run_on_loop(lambda: self.cluster.create_stub(MaintenanceServiceStub).MaintainMemories(request))
        for conversation_id in self.facts_by_conversation:  # A pair that a rejection had unlinked is compared again.
            comparable_ids = [
                memory_id
                for memory_id, memory in self.expected.items()
                if memory.conversation_id == conversation_id
                and "favorite" in memory.content
                and memory.is_listed
                and not memory.is_archived
            ]
            if len(comparable_ids) == 2:
                older_id, newer_id = comparable_ids
                self.expected[older_id].superseded_by = newer_id

    @rule()
    def restore_previous_exports(self):
        async def restore_and_export():
            stub = self.cluster.create_stub(AccountDataServiceStub, "memory")
            fields = {"owner": self.user.owner, "section": "memories"}
            restore_response = await stub.RestoreSection(RestoreSectionRequest(records=self.exported_records, **fields))
            assert restore_response.restored == 0
            async for response in stub.ExportSection(ExportSectionRequest(**fields)):
                self.exported_records += response.records

        self.run_on_loop(restore_and_export)

    @rule()
    def fail_cleanups(self):
        if not self.clear_cleanup_failure:
            path_prefix = f"users/{self.user.uid}/memories/"
            self.clear_cleanup_failure = self.cluster.spy.inject_failure("documents.commit", path_prefix)

    @invariant()
    def check_list_and_search_match_the_model(self):
        actual = self.list_memories()
        expected = {memory_id: memory for memory_id, memory in self.expected.items() if memory.is_listed}
        assert actual.keys() == expected.keys()
        for memory_id, memory in expected.items():
            assert actual[memory_id].content == memory.content
            assert (actual[memory_id].layer == MEMORY_LAYER_ARCHIVE) == memory.is_archived
            assert actual[memory_id].visibility == memory.fields.get("visibility", "private")
        searchable_contents = sorted(memory.content for memory in expected.values() if not memory.is_archived)
        assert sorted(self.run_on_loop(lambda: search_contents(self.user, "note", 100))) == searchable_contents

    @invariant()
    def check_stored_states_are_valid(self):
        rows = self.run_on_loop(lambda: read_collection(self.cluster, "memory_items", self.user.uid))
        for memory_id, row in rows.items():
            if memory_id in self.deleted_ids:
                assert row["status"] == "tombstoned"
                assert "content" not in row
            else:
                assert (row["tier"], row["status"], row["processing_state"]) in VALID_STATES

    def teardown(self):
        self.stop_failing_cleanups()


@pytest.mark.settings(**NO_MAINTENANCE)
async def test_no_sequence_of_mutations_and_faults_stores_an_invalid_state_or_restores_a_deleted_memory(
    cluster, sources
):
    loop = asyncio.get_running_loop()
    limits = settings(max_examples=12, stateful_step_count=20, suppress_health_check=list(HealthCheck))
    await asyncio.to_thread(
        run_state_machine_as_test, lambda: MemoryStateMachine(cluster, sources, loop), settings=limits
    )
