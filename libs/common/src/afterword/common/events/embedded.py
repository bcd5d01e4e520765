"""Events in a SQLite queue, with one row for each subscriber of each message."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from afterword.common.events import ACK_DEADLINE_SECONDS, Delivery, EventBus, Topic
from afterword.common.sqlite.database import SqliteDatabase

FORMAT_VERSION = 1
POLL_SECONDS = 0.2
SCHEMA = """
CREATE TABLE messages (
    number INTEGER PRIMARY KEY AUTOINCREMENT, subscription TEXT NOT NULL, due REAL NOT NULL, payload BLOB NOT NULL
);
CREATE INDEX messages_due ON messages (subscription, due)
"""
_SELECT_DUE_SQL = "SELECT number FROM messages WHERE subscription = ? AND due <= ? ORDER BY due LIMIT ?"


class SqliteEventBus(EventBus):
    def __init__(self, file: Path) -> None:
        self._database = SqliteDatabase(file, SCHEMA, FORMAT_VERSION)
        self._publish_signals: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    async def publish(self, topic: Topic, payloads: Sequence[bytes]) -> None:
        subscriptions = [topic.get_subscription_name(subscriber) for subscriber in topic.subscribers]
        rows = [(subscription, time.time(), payload) for subscription in subscriptions for payload in payloads]
        if rows:
            await self._database.write(
                lambda connection: connection.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows).close()
            )
        for subscription in subscriptions:
            self._publish_signals[subscription].set()

    async def pull(self, topic: Topic, subscriber: str, limit: int) -> list[Delivery]:
        subscription = topic.get_subscription_name(subscriber)
        now = time.time()
        publish_signal = self._publish_signals[subscription]
        publish_signal.clear()
        if not self._database.read(_SELECT_DUE_SQL, (subscription, now, 1)):
            with suppress(TimeoutError):  # Only a publish in this process ends the wait early.
                async with asyncio.timeout(POLL_SECONDS):
                    await publish_signal.wait()
            return []
        claim_sql = f"UPDATE messages SET due = ? WHERE number IN ({_SELECT_DUE_SQL}) RETURNING payload, number"
        rows = await self._database.write(
            lambda connection: connection.execute(
                claim_sql, (now + ACK_DEADLINE_SECONDS, subscription, now, limit)
            ).fetchall()
        )
        return [Delivery(payload, str(number)) for payload, number in rows]

    async def acknowledge(self, topic: Topic, subscriber: str, delivery: Delivery) -> None:
        await self._database.write(
            lambda connection: connection.execute("DELETE FROM messages WHERE number = ?", [delivery.ack_id]).close()
        )

    async def verify(self, topic: str, subscription: str = "") -> None:
        """A no-op: the embedded queue has no topic or subscription resources."""

    async def close(self) -> None:
        await self._database.close()
