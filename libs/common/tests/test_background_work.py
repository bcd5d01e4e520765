"""The outbox, subscribers and jobs."""

import asyncio
from datetime import timedelta

import pytest

from afterword.api.conversations.v1.events_pb2 import ConversationDeleted
from afterword.common.background import jobs
from afterword.common.errors import FailedPreconditionError, UnavailableError
from afterword.common.store import build_collection_query
from tests.harness.clients import wait_until

pytestmark = pytest.mark.both_backends


def enqueue_job(service, owner, **options):
    async def add_job(tx):
        tx.enqueue_job("work", **options)

    return service.accounts.run_transaction(owner, add_job)


async def advance_until(factory, condition, step_seconds=0):
    """Wait for `condition()`, advancing the clock by `step_seconds` before each check."""

    async def advance_and_check():
        factory.clock_offset += timedelta(seconds=step_seconds)
        result = condition()
        return await result if asyncio.iscoroutine(result) else result

    return await wait_until(advance_and_check)


async def is_empty(store, collection):
    return not await store.query(build_collection_query("", collection))


async def test_event_is_delivered_after_a_bus_outage_and_a_handler_failure(factory, store, owner):
    publisher = factory.create_service("conversations")
    subscriber = factory.create_service("tasks")
    deliveries = []

    async def handle_event(event_owner, event):
        deliveries.append((event_owner.uid, event.conversation_id))
        if len(deliveries) == 1:
            raise RuntimeError

    async def publish_event(tx):
        tx.publish(ConversationDeleted(conversation_id="c1"))

    subscriber.events.register_handler(ConversationDeleted, handle_event)
    factory.spy.inject_failure("events.publish", times=1)
    await factory.start_service(publisher)
    await publisher.accounts.run_transaction(owner, publish_event)
    await advance_until(factory, lambda: is_empty(store, "outbox_conversations"), step_seconds=1)
    await factory.start_service(subscriber)
    await advance_until(factory, lambda: len(deliveries) >= 2)
    await advance_until(factory, lambda: is_empty(store, "jobs_tasks"))
    assert set(deliveries) == {("ana", "c1")}


async def test_failed_transaction_stores_no_event_or_job(factory, store, owner):
    async def write_and_fail(tx):
        tx.publish(ConversationDeleted())
        tx.enqueue_job("work")
        raise FailedPreconditionError("no")

    with pytest.raises(FailedPreconditionError):
        await factory.create_service().accounts.run_transaction(owner, write_and_fail)
    assert await is_empty(store, "outbox_tasks") and await is_empty(store, "jobs_tasks")


async def test_unavailable_errors_do_not_count_toward_the_dead_letter_limit(factory, store, owner):
    service = factory.create_service()
    attempts = []

    async def handle_job(job):
        attempts.append(job.attempt)
        raise (
            UnavailableError("dependency is down")
            if job.attempt <= jobs.MAX_FAILURES
            else ValueError("a person's words")
        )

    service.jobs.register_handler("work", handle_job)
    await factory.start_service(service)
    await enqueue_job(service, owner)
    (dead,) = await advance_until(
        factory, lambda: store.query(jobs.JOB_TABLES["tasks"].dead_letter_index.build_query("")), step_seconds=1
    )
    assert attempts == list(range(1, 2 * jobs.MAX_FAILURES + 1))
    assert dead.data["error"].startswith("ValueError") and "words" not in dead.data["error"]


async def test_killed_replicas_job_is_claimed_only_after_its_lease_expires(factory, store, owner):
    first = factory.create_service(label="first")
    second = factory.create_service()
    started = []

    async def block_forever(job):
        started.append("first")
        await asyncio.Future()

    async def record_start(job):
        started.append("second")

    first.jobs.register_handler("work", block_forever)
    second.jobs.register_handler("work", record_start)
    await enqueue_job(first, owner)
    await advance_until(factory, lambda: started)
    factory.spy.dead.add("first")
    await enqueue_job(second, owner)
    await factory.start_service(second)
    assert not await second.jobs.delete_account_jobs("ana")
    assert started == ["first"]
    await advance_until(factory, lambda: is_empty(store, "jobs_tasks"), step_seconds=1)
    assert started == ["first", "second"]


async def test_job_enqueued_while_running_runs_again_at_its_run_at(factory, store, owner):
    service = factory.create_service()
    rounds = []

    async def handle_job(job):
        rounds.append(job.payload["round"])
        if len(rounds) < 3:
            run_at = factory.get_time() + timedelta(hours=1) if len(rounds) == 2 else None
            await enqueue_job(service, job.owner, payload={"round": len(rounds)}, run_at=run_at)

    service.jobs.register_handler("work", handle_job)
    await factory.start_service(service)
    await enqueue_job(service, owner, payload={"round": 0})
    await advance_until(factory, lambda: len(rounds) == 2)
    await asyncio.sleep(0.5)
    assert rounds == [0, 1]
    await advance_until(factory, lambda: is_empty(store, "jobs_tasks"), step_seconds=600)
    assert rounds == [0, 1, 2]
