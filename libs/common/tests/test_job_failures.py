"""Fairness between accounts, and jobs and events that hang or kill their process."""

import asyncio
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from afterword.api.common.v1.event_pb2 import Event
from afterword.api.conversations.v1.events_pb2 import ConversationDeleted, ConversationProcessed
from afterword.common.accounts.fence import build_background_owner
from afterword.common.background import jobs
from afterword.common.background.backlog import Backlog
from afterword.common.errors import UnavailableError
from afterword.common.events import get_topic
from afterword.common.store import Write, build_collection_query, run_transaction
from tests.harness.clients import wait_until

TABLE = jobs.JOB_TABLES["tasks"]
MAX_RESTARTS = 12


@pytest.fixture
def short_intervals(monkeypatch):
    monkeypatch.setattr(jobs, "RENEW_SECONDS", 0.01)
    monkeypatch.setattr(jobs, "MAX_IDLE_RENEWALS", 5)


async def store_jobs(factory, kind, uid="ana", count=1, payload=None, first_key=0):
    """Store jobs that are not yet due, so that only a poll finds them."""
    service = factory.create_service(label="setup")
    run_at = factory.get_time() + timedelta(minutes=1)

    async def enqueue_jobs(tx):
        for key in range(first_key, first_key + count):
            service.jobs.enqueue(tx, build_background_owner(uid, 0), kind, payload, key=str(key), run_at=run_at)

    await run_transaction(factory.backend.documents, enqueue_jobs)
    factory.clock_offset += timedelta(minutes=1)


async def list_jobs(store):
    return [row.data for row in await store.scan(build_collection_query("", TABLE.collection))]


async def wait_for_dead_letters(factory, store):
    async def advance_and_query():
        factory.clock_offset += timedelta(seconds=2)
        return await store.query(TABLE.dead_letter_index.build_query(""))

    return await wait_until(advance_and_query, 15)


async def block_forever(*_):
    await asyncio.Future()


@pytest.mark.both_backends
async def test_a_backlog_in_one_account_does_not_starve_another_accounts_retries(factory, store):
    service = factory.create_service()
    finished = asyncio.Event()

    async def fail_twice(job):
        if job.attempt < 3:
            raise UnavailableError("dependency is down")
        finished.set()

    service.jobs.register_handler("slow", block_forever)
    service.jobs.register_handler("flaky", fail_twice)
    await store_jobs(factory, "slow", count=2 * jobs.POLL_PAGE_SIZE + 10)
    await store_jobs(factory, "flaky", uid="ben")
    await factory.start_service(service)
    await asyncio.wait_for(finished.wait(), 15)
    assert {job["uid"] for job in await list_jobs(store) if job["attempts"] == 0} == {"ana"}


async def test_a_poll_does_not_reread_a_whole_backlog(factory):
    service = factory.create_service()
    service.jobs.register_handler("slow", block_forever)
    await store_jobs(factory, "slow", count=4 * jobs.POLL_PAGE_SIZE)
    factory.clock_offset += timedelta(seconds=30)
    await service.jobs.poll()
    factory.spy.reads.clear()
    await service.jobs.poll()
    assert factory.spy.reads.total() < 2 * jobs.POLL_PAGE_SIZE


async def test_a_job_that_only_polls_becomes_a_dead_letter(factory, store, short_intervals):
    service = factory.create_service()
    failure_counts = []

    async def poll_forever(job):
        failure_counts.append(job.failures)
        while not await service.documents.get("rows/never"):
            await asyncio.sleep(0.01)

    service.jobs.register_handler("work", poll_forever)
    await store_jobs(factory, "work")
    await factory.start_service(service)
    (dead,) = await wait_for_dead_letters(factory, store)
    assert failure_counts == list(range(jobs.MAX_FAILURES))
    assert dead.data["error"].startswith("JobStalledError") and "poll_forever" in dead.data["error"]


async def test_a_hung_job_that_ignores_cancellation_becomes_a_dead_letter(factory, store, short_intervals, monkeypatch):
    monkeypatch.setattr(jobs, "CANCEL_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(jobs, "MAX_FAILURES", 1)
    service = factory.create_service()
    released = asyncio.Event()

    async def ignore_cancellation(job):
        while not released.is_set():
            with suppress(asyncio.CancelledError):
                await released.wait()

    service.jobs.register_handler("work", ignore_cancellation)
    await store_jobs(factory, "work")
    await factory.start_service(service)
    try:
        assert len(await wait_for_dead_letters(factory, store)) == 1
    finally:
        released.set()


async def test_a_long_job_that_makes_progress_runs_once(factory, store, short_intervals):
    service = factory.create_service()
    attempts = []
    renewals = []
    factory.spy.after.append(
        lambda call: call.name == "documents.commit" and call.touches("jobs_") and renewals.append(1)
    )

    async def write_through_many_renewals(job):
        attempts.append(job.attempt)
        while len(renewals) < 10 * jobs.MAX_IDLE_RENEWALS:
            await service.documents.commit([Write("rows/a", {})])

    service.jobs.register_handler("work", write_through_many_renewals)
    await store_jobs(factory, "work")
    await factory.start_service(service)
    await wait_until(lambda: is_drained(store))
    assert attempts == [1]


async def is_drained(store):
    return not await list_jobs(store)


async def run_until_no_crash(factory, store):
    """Restart a service whose `crashing` job ends the process before `healthy` jobs finish. Count the crashes."""
    for crash_count in range(MAX_RESTARTS):
        label = f"process {crash_count}"
        service = factory.create_service(label=label)

        async def kill_process(job, label=label):
            await asyncio.sleep(0.05)
            factory.spy.dead.add(label)
            await block_forever()

        async def has_crashed_or_finished(label=label):
            return label in factory.spy.dead or all("dead_at" in job for job in await list_jobs(store))

        service.jobs.register_handler("crashing", kill_process)
        service.jobs.register_handler("healthy", lambda job: asyncio.sleep(0.3))
        await factory.start_service(service)
        await wait_until(has_crashed_or_finished)
        await service.stop()
        if label not in factory.spy.dead:
            return crash_count
        factory.clock_offset += jobs.LEASE_DURATION
    return MAX_RESTARTS


async def test_job_that_crashes_its_process_becomes_a_dead_letter_and_other_jobs_finish(factory, store):
    await store_jobs(factory, "crashing")
    await store_jobs(factory, "healthy", uid="ben", count=2)
    crash_count = await run_until_no_crash(factory, store)
    assert [(job["kind"], "dead_at" in job) for job in await list_jobs(store)] == [("crashing", True)]
    assert crash_count == jobs.MAX_CRASHES
    backlog = Backlog("tasks", store, factory.get_time)
    assert await backlog.replay_dead_letter((await backlog.list_dead_letters())[0].id)
    service = factory.create_service()
    service.jobs.register_handler("crashing", lambda job: asyncio.sleep(0))
    await factory.start_service(service)
    await wait_until(lambda: is_drained(store))


async def test_graceful_stops_are_not_failures(factory, store):
    await store_jobs(factory, "work")
    failure_counts = asyncio.Queue()

    async def report_and_block(job):
        failure_counts.put_nowait(job.failures)
        await block_forever()

    for _ in range(MAX_RESTARTS):
        service = factory.create_service()
        service.jobs.register_handler("work", report_and_block)
        await factory.start_service(service)
        assert await asyncio.wait_for(failure_counts.get(), 15) == 0
        await service.stop()


async def test_store_outages_that_outlast_the_lease_are_not_failures(factory, store, monkeypatch):
    monkeypatch.setattr(jobs, "RENEW_SECONDS", 0.01)
    monkeypatch.setattr(jobs, "OUTAGE_RETRY_SECONDS", 0.01)
    service = factory.create_service()
    failure_counts = []

    async def start_outage(job):
        failure_counts.append(job.failures)
        if len(failure_counts) < MAX_RESTARTS:
            factory.spy.inject_failure("documents.commit", "jobs_", times=3)
            factory.clock_offset += jobs.LEASE_DURATION
            await block_forever()

    service.jobs.register_handler("work", start_outage)
    await store_jobs(factory, "work")
    await factory.start_service(service)
    await wait_until(lambda: is_drained(store))
    assert failure_counts == [0] * MAX_RESTARTS


async def test_retry_forever_job_never_becomes_a_dead_letter(factory, store):
    service = factory.create_service()
    attempts = []

    async def fail_until_limit(job):
        attempts.append(job.attempt)
        if len(attempts) <= jobs.MAX_FAILURES:
            raise ValueError

    async def advance_and_check():
        factory.clock_offset += timedelta(minutes=1)
        return await is_drained(store)

    service.jobs.register_handler("work", fail_until_limit, retry_forever=True)
    await store_jobs(factory, "work")
    (row,) = await store.query(build_collection_query("", TABLE.collection))
    await store.commit([Write(row.path, {"holder": "a killed process", "crashes": jobs.MAX_CRASHES - 1}, merge=True)])
    await factory.start_service(service)
    await wait_until(advance_and_check)
    assert len(attempts) == jobs.MAX_FAILURES + 1


async def test_draining_deletes_more_jobs_than_one_commit_holds(factory, store):
    for key in range(12):
        await store_jobs(factory, "work", payload={"ids": "x" * 1_000_000}, first_key=key)
    assert await factory.create_service().jobs.delete_account_jobs("ana")
    assert await is_drained(store)


async def test_failing_topic_does_not_block_other_topics_in_the_outbox(factory, store, owner):
    crashed = factory.create_service("conversations", label="crashed")
    factory.spy.inject_failure("events.publish", service="crashed")
    factory.spy.inject_failure("events.publish", get_topic(ConversationDeleted.DESCRIPTOR).name)
    for event, count in ((ConversationDeleted(), 650), (ConversationProcessed(), 1)):

        async def publish_copies(tx, event=event, count=count):
            for _ in range(count):
                tx.publish(event)

        await crashed.accounts.run_transaction(owner, publish_copies)
        factory.clock_offset += timedelta(minutes=1)
    await factory.start_service(factory.create_service("conversations"))

    async def has_only_the_failing_topic():
        topics = Counter(
            row.data["topic"] for row in await store.scan(build_collection_query("", "outbox_conversations"))
        )
        return topics == {get_topic(ConversationDeleted.DESCRIPTOR).name: 650}

    await wait_until(has_only_the_failing_topic, 10)
    assert len(factory.spy.published) == 1


async def publish_events(factory, uid, count, age=timedelta()):
    events = [Event(id=f"{uid}{number}", uid=uid, occurred_at=datetime.now(UTC) - age) for number in range(count)]
    await factory.backend.events.publish(
        get_topic(ConversationDeleted.DESCRIPTOR), [event.SerializeToString() for event in events]
    )


async def test_slow_events_of_one_account_do_not_starve_another_accounts(factory):
    service = factory.create_service()
    timed_out_uids = []
    handled = asyncio.Event()

    async def handle_event(owner, event):
        if owner.uid == "ben":
            return handled.set()
        try:
            await block_forever()
        finally:
            timed_out_uids.append(owner.uid)

    service.events.register_handler(ConversationDeleted, handle_event)
    await publish_events(factory, "ana", 60)
    await publish_events(factory, "ben", 1)
    await factory.start_service(service)
    await asyncio.wait_for(handled.wait(), 15)
    assert len(timed_out_uids) < 16


async def test_an_event_that_may_be_a_redelivery_runs_as_a_job_so_that_its_crashes_are_counted(factory, store):
    service = factory.create_service()
    stored_jobs = asyncio.Queue()

    async def handle_event(owner, event):
        stored_jobs.put_nowait(await list_jobs(store))

    service.events.register_handler(ConversationDeleted, handle_event)
    await publish_events(factory, "ana", 1, age=timedelta(seconds=10))
    await factory.start_service(service)
    assert [job["attempts"] for job in await asyncio.wait_for(stored_jobs.get(), 15)] == [1]
