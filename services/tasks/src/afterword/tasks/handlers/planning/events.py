"""Handlers for the events that planning subscribes to."""

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.events_pb2 import RecurrenceSeen
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.recurrence import process_recurrence_signal


async def handle_recurrence_seen(dependencies: PlanningDependencies, owner: Owner, event: RecurrenceSeen) -> None:
    await process_recurrence_signal(dependencies, owner, event.signal_id)
