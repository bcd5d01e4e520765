import asyncio
import json
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path

import click
import uvloop

from afterword.cli.server.hosting import connect_backend
from afterword.common.background import outbox
from afterword.common.background.backlog import Backlog
from afterword.common.background.tasks import BackgroundTasks
from afterword.common.clock import get_system_time
from afterword.common.settings import SERVICES
from tests.chaos.faults import FaultInjector
from tests.chaos.history import RECORD_TYPES, Mutation, find_violations
from tests.chaos.injected_bugs import BUGS
from tests.chaos.users import ChaosUser, RunLog
from tests.harness import emulators
from tests.harness.process_cluster import COMMAND
from tests.harness.replicated_cluster import ReplicatedCluster

IDLE_TIMEOUT_SECONDS = 120
DELIVERY_TIMEOUT_SECONDS = 240
MIN_IDLE_SECONDS = 12
"""Exceeds the redelivery delay of an unacknowledged event."""


async def list_pending_work(documents):
    descriptions = []
    for name in SERVICES:
        backlog = Backlog(name, documents, get_system_time)
        for job in await backlog.list_stuck_jobs(timedelta()) + await backlog.list_dead_letters():
            descriptions.append(f"stuck job: {name} {job.data['kind']}, {job.data['uid']}, {job.data.get('error')}")
        descriptions += [
            f"unsent event: {row.data['topic']}"
            for row in await documents.scan(outbox.OUTBOX_INDEXES[name].build_query(""))
        ]
    return descriptions


async def read_final_lists(user):
    for record_type in RECORD_TYPES:
        records = await user.list_records(record_type, is_final=True)
        if records is None:
            yield f"failed to list the {record_type} of {user.uid}"
        elif record_type == "conversations":
            for conversation in records:
                if conversation["status"] != "completed":
                    yield f"stuck conversation: {conversation['id']} of {user.uid} is {conversation['status']}"


async def poll_final_lists(users, history):
    """Record every user's final lists, and return the problems of the last poll.

    The bus does not expose its backlog, so a missing memory or task has DELIVERY_TIMEOUT_SECONDS to arrive.
    """
    start_time = time.monotonic()
    while True:
        start_index = len(history)
        elapsed_seconds = time.monotonic() - start_time
        problems = [problem for user in users async for problem in read_final_lists(user)]
        relaxed_history = history[:start_index] + [replace(entry, is_final=False) for entry in history[start_index:]]
        is_awaiting_events = find_violations(history) and not find_violations(relaxed_history)
        if not is_awaiting_events or elapsed_seconds > DELIVERY_TIMEOUT_SECONDS:
            click.echo(f"waited for late events: {elapsed_seconds:.0f} s")
            return problems
        history[:] = relaxed_history
        await asyncio.sleep(5)


async def wait_until_idle(documents):
    """Wait until no work has been pending for MIN_IDLE_SECONDS. On timeout, return the pending work."""
    deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
    idle_since = time.monotonic()
    while True:
        if pending := await list_pending_work(documents):
            idle_since = time.monotonic()
        if time.monotonic() > min(idle_since + MIN_IDLE_SECONDS, deadline):
            return pending
        await asyncio.sleep(1)


def count_acknowledged_mutations(history):
    mutations = (entry for entry in history if isinstance(entry, Mutation))
    return Counter(f"{mutation.operation} {mutation.record_type}" for mutation in mutations if mutation.is_acknowledged)


def print_summary(log, fault_counts):
    mutation_count = sum(isinstance(entry, Mutation) for entry in log.history)
    acknowledged = count_acknowledged_mutations(log.history)
    click.echo(f"faults: {fault_counts.total()} {dict(fault_counts.most_common())}")
    click.echo(f"requests: {log.status_counts.total()} {dict(log.status_counts.most_common())}")
    click.echo(f"acknowledged changes: {acknowledged.total()} of {mutation_count} {dict(acknowledged.most_common())}")
    click.echo(f"reads checked: {len(log.history) - mutation_count}")


async def run_experiment(hosts, output_directory, fault_count, user_count, seed, fault_interval_seconds, bug_name):
    """Run the workload under faults, and return the invariant violations and the other problems."""
    settings = emulators.build_cloud_settings(hosts) | {"AFTERWORD_DATA": str(output_directory / "unused")}
    (output_directory / "settings.json").write_text(json.dumps(settings))
    command = [sys.executable, "-m", "tests.chaos.injected_bugs", bug_name] if bug_name else COMMAND
    log = RunLog()
    stop_event = asyncio.Event()
    background = BackgroundTasks()
    async with (
        ReplicatedCluster(settings, output_directory, command) as cluster,
        connect_backend(cluster.env) as backend,
    ):
        try:
            injector = FaultInjector(cluster, backend.events, seed)
            await injector.start_proxies()
            injector.start_event_recording(background)
            await cluster.start_all()
            users = [ChaosUser(cluster, f"user-{index}", seed, log) for index in range(user_count)]
            async with asyncio.TaskGroup() as group:
                for user in users:
                    group.create_task(user.run_workload(stop_event, mean_interval_seconds=user_count / 40))
                await injector.inject_faults(fault_count, fault_interval_seconds)
                stop_event.set()
            problems = await wait_until_idle(backend.documents)
            problems += await poll_final_lists(users, log.history)
            problems += [f"{replica.name} exited" for replica in cluster.replicas if replica.process.poll() is not None]
        finally:
            await background.stop()
            lines = (json.dumps(asdict(entry)) for entry in log.history)
            (output_directory / "history.jsonl").write_text("\n".join(lines))
    print_summary(log, injector.fault_counts)
    if count_acknowledged_mutations(log.history).total() < fault_count:
        problems.append(f"inconclusive run: fewer than {fault_count} mutations were acknowledged")
    return find_violations(log.history), problems + log.problems


@click.command()
@click.option("--faults", type=click.IntRange(1, 2000), default=200, show_default=True)
@click.option("--users", type=click.IntRange(2, 200), default=20, show_default=True)
@click.option("--seed", default=1, show_default=True, help="Seeds the choice of faults and actions, not their timing.")
@click.option("--pause", type=click.FloatRange(0.1, 10), default=1.2, show_default=True, help="Seconds between faults.")
@click.option("--plant", type=click.Choice(list(BUGS)), help="Inject a bug; succeed only if the checker detects it.")
def main(faults, users, seed, pause, plant):
    """Run two replicas of every part under load and faults, all on loopback, and check the history."""
    if not emulators.is_available():
        raise click.ClickException(emulators.MISSING_MESSAGE)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwinds the stack, which stops every replica.
    output_directory = Path(tempfile.mkdtemp(prefix="afterword-chaos-"))
    start_time = time.monotonic()
    timeout_seconds = 600 + 5 * faults * pause
    with emulators.run_emulators() as hosts:
        experiment = run_experiment(hosts, output_directory, faults, users, seed, pause, plant)
        violations, problems = uvloop.run(asyncio.wait_for(experiment, timeout_seconds))
    for line in (violations + problems)[:40]:
        click.echo(line)
    elapsed_seconds = time.monotonic() - start_time
    click.echo(f"{len(violations)} invariant violations and {len(problems)} other problems, in {elapsed_seconds:.0f} s")
    has_passed = bool(violations) if plant else not (violations or problems)
    if not has_passed:
        raise click.ClickException(f"The history and the logs are in {output_directory}")
    shutil.rmtree(output_directory)


if __name__ == "__main__":
    main()
