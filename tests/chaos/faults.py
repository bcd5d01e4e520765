"""Fault injection. Faults overlap, each ends on its own, and each returns whether it had any effect."""

import asyncio
import random
import signal
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial

from afterword.cli.admin.declarations import collect_topics
from afterword.common.background.jobs import LEASE_DURATION
from afterword.common.events import Topic
from afterword.common.settings import SERVICES
from tests.chaos.proxy import FaultProxy
from tests.harness.emulators import HOST_VARIABLES

STORE_VARIABLE, BUS_VARIABLE, BLOBS_VARIABLE = HOST_VARIABLES
RECORDING_SUBSCRIBER = "chaos"
MAX_FAULTY_REPLICAS = 3


class FaultInjector:
    def __init__(self, cluster, bus, seed):
        self._cluster = cluster
        self._bus = bus
        self._random = random.Random(seed)
        self._topics = [
            Topic(name, (*declaration["subscriptions"].values(), RECORDING_SUBSCRIBER))
            for name, declaration in collect_topics().items()
            if declaration["subscriptions"]
        ]
        self._service_replicas = [replica for replica in cluster.replicas if replica.part in SERVICES]
        self._proxies = {}
        self._recorded_events = []
        self._faulty_replicas = set()
        self.fault_counts = Counter()

    async def start_proxies(self):
        """Route each service replica to each emulator through a proxy of its own. Call before the replicas start."""
        for replica in self._service_replicas:
            for variable in HOST_VARIABLES:
                proxy = await self._cluster.resources.enter_async_context(FaultProxy(self._cluster.env[variable]))
                self._proxies[replica, variable] = proxy
                replica.settings[variable] = proxy.address

    def start_event_recording(self, background):
        for topic in self._topics:
            background.repeat(partial(self._record_events, topic), 0.5)

    async def inject_faults(self, count, mean_interval_seconds):
        """Start random faults until `count` of them have had an effect."""
        running_tasks = set()
        async with asyncio.TaskGroup() as group:
            while (finished_count := self.fault_counts.total()) < count:
                if finished_count + len(running_tasks) < count:
                    task = group.create_task(self._run_fault(self._choose_fault()))
                    running_tasks.add(task)
                    task.add_done_callback(running_tasks.discard)
                await asyncio.sleep(self._random.uniform(0, 2 * mean_interval_seconds))

    def _choose_fault(self):
        """Make a weighted choice that favours unused faults, so that a short run covers most types."""
        weights = {
            self.kill_replica: 25,
            self.suspend_replica: 4,
            self.disconnect_store: 14,
            self.drop_store_responses: 16,
            self.disconnect_bus: 10,
            self.drop_bus_responses: 6,
            self.disconnect_blobs: 3,
            self.duplicate_events: 12,
            self.reorder_events: 10,
        }
        unused_faults = [fault for fault in weights if not self.fault_counts[fault.__name__]]
        faults = unused_faults if unused_faults and self._random.random() < 0.5 else list(weights)
        return self._random.choices(faults, [weights[fault] for fault in faults])[0]

    async def _run_fault(self, fault):
        if await fault():
            self.fault_counts[fault.__name__] += 1

    async def kill_replica(self):
        async def kill_and_restart(replica):
            await self._cluster.stop(replica)
            await self._cluster.start(replica)

        return await self._apply_replica_fault(kill_and_restart)

    async def suspend_replica(self):
        """Suspend a replica for longer than LEASE, so that it resumes jobs whose leases have expired."""

        async def suspend_and_resume(replica):
            replica.process.send_signal(signal.SIGSTOP)
            try:
                await asyncio.sleep(LEASE_DURATION.total_seconds() + 2)
            finally:
                replica.process.send_signal(signal.SIGCONT)

        return await self._apply_replica_fault(suspend_and_resume)

    async def disconnect_store(self):
        return await self._apply_network_fault(STORE_VARIABLE, FaultProxy.block_connections)

    async def drop_store_responses(self):
        return await self._apply_network_fault(STORE_VARIABLE, FaultProxy.drop_responses)

    async def disconnect_bus(self):
        return await self._apply_network_fault(BUS_VARIABLE, FaultProxy.block_connections)

    async def drop_bus_responses(self):
        return await self._apply_network_fault(BUS_VARIABLE, FaultProxy.drop_responses)

    async def disconnect_blobs(self):
        return await self._apply_network_fault(BLOBS_VARIABLE, FaultProxy.block_connections)

    async def duplicate_events(self):
        """Publish a sample of all earlier events again, including those of deleted conversations and accounts."""
        events = self._random.sample(self._recorded_events, min(15, len(self._recorded_events)))
        for topic, payload in events:
            await self._bus.publish(topic, [payload])
        return bool(events)

    async def reorder_events(self):
        """Intercept a subscriber's events, and publish them again in reverse order after later events."""
        subscriber = self._random.choice(["memory", "tasks"])
        intercepted = []

        async def intercept_events(topic):
            with suppress(TimeoutError):
                async with asyncio.timeout(4):
                    while True:
                        deliveries = await self._bus.pull(topic, subscriber, 20)
                        intercepted.extend((topic, delivery) for delivery in deliveries)

        with ExitStack() as stack:
            for replica in self._cluster.list_replicas(subscriber):
                stack.enter_context(self._proxies[replica, BUS_VARIABLE].block_connections())
            await asyncio.gather(
                *(intercept_events(topic) for topic in self._topics if subscriber in topic.subscribers)
            )
        await asyncio.sleep(2)
        for topic, delivery in reversed(intercepted):
            await self._bus.publish(topic, [delivery.payload])
            await self._bus.acknowledge(topic, subscriber, delivery)
        return bool(intercepted)

    async def _record_events(self, topic):
        for delivery in await self._bus.pull(topic, RECORDING_SUBSCRIBER, 100):
            self._recorded_events.append((topic, delivery.payload))
            await self._bus.acknowledge(topic, RECORDING_SUBSCRIBER, delivery)

    async def _apply_replica_fault(self, fault):
        replica = self._random.choice(self._cluster.replicas)
        if replica in self._faulty_replicas or len(self._faulty_replicas) >= MAX_FAULTY_REPLICAS:
            return False
        self._faulty_replicas.add(replica)
        await fault(replica)
        self._faulty_replicas.remove(replica)
        return True

    async def _apply_network_fault(self, host_variable, fault):
        """Apply `fault` to one replica, to both replicas of one service, or to all service replicas."""
        target = self._random.choice(self._service_replicas)
        scopes = [[target], [target], self._cluster.list_replicas(target.part), self._service_replicas]
        with ExitStack() as stack:
            for replica in self._random.choice(scopes):
                stack.enter_context(fault(self._proxies[replica, host_variable]))
            await asyncio.sleep(self._random.uniform(0.3, 2.5))
        return True
