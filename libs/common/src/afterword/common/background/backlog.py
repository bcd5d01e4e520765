"""A service's unfinished work, for gauges and operator commands."""

from datetime import timedelta

from afterword.common.background import jobs, outbox
from afterword.common.clock import Clock
from afterword.common.settings import ServiceName
from afterword.common.store import DELETE, DocumentStore, Row, Transaction, run_transaction
from afterword.common.telemetry import meter

GAUGE_INTERVAL_SECONDS = 30
MAX_SAMPLED_JOBS = 200
_dead_letter_gauge = meter.create_gauge("afterword.jobs.dead", description="Dead letters waiting for an operator")
_job_age_gauge = meter.create_gauge("afterword.jobs.age", "s", "How long ago the oldest unfinished job should have run")
_outbox_age_gauge = meter.create_gauge("afterword.outbox.age", "s", "Age of the oldest event that is not yet published")


class Backlog:
    def __init__(self, service: ServiceName, store: DocumentStore, clock: Clock) -> None:
        self._service = service
        self._store = store
        self._clock = clock
        self._jobs = jobs.JOB_TABLES[service]

    async def list_dead_letters(self) -> list[Row]:
        return await self._store.scan(self._jobs.dead_letter_index.build_query(""))

    async def list_stuck_jobs(self, min_delay: timedelta) -> list[Row]:
        """Return the jobs that are still waiting, running or retrying `min_delay` after `run_at`, oldest first."""
        now = self._clock()
        active = await self._store.scan(self._jobs.due_index.build_query("", high=now + jobs.MAX_RETRY_DELAY))
        stuck = [row for row in active if row.data["run_at"] <= now - min_delay]
        return sorted(stuck, key=lambda row: row.data["run_at"])

    async def replay_dead_letter(self, job_id: str) -> bool:
        """Make the dead letter `job_id` due now, with its counts reset. Returns False if there is none."""

        async def reset_job(tx: Transaction) -> bool:
            row = await tx.get(self._jobs.build_path(job_id))
            now = self._clock()
            if not row or "dead_at" not in row.data:
                return False
            tx.update(row.path, {"run_at": now, "due_at": now, "attempts": 0, "failures": 0, "dead_at": DELETE})
            return True

        return await run_transaction(self._store, reset_job)

    async def record_gauges(self) -> None:
        """Costs a bounded number of reads, however long the backlog is."""
        now = self._clock()
        labels = {"service": self._service}
        active = self._jobs.due_index.build_query(
            "", high=now + jobs.MAX_RETRY_DELAY, limit=MAX_SAMPLED_JOBS, fields=("run_at",)
        )
        unpublished = outbox.OUTBOX_INDEXES[self._service].build_query("", limit=1, fields=())
        for gauge, query, field in ((_job_age_gauge, active, "run_at"), (_outbox_age_gauge, unpublished, "created_at")):
            oldest = min([now, *(row.data[field] for row in await self._store.query(query))])
            gauge.set((now - oldest).total_seconds(), labels)
        _dead_letter_gauge.set(await self._store.count(self._jobs.dead_letter_index.build_query("")), labels)
