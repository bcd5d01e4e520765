"""Provides the payload of each kind of push that this service requests."""

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.common.v1.push_source_service_pb2 import Push
from afterword.common.errors import InvalidArgumentError
from afterword.tasks.app import reminders, shares
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.app.planning.nudges import NUDGE_PUSH_KIND, get_nudge_push


async def get_push(dependencies: TaskDependencies, owner: Owner, kind: str, subject_id: str) -> Push | None:
    """Return None if the push no longer applies. Raises InvalidArgumentError for an unknown `kind`."""
    if kind == NUDGE_PUSH_KIND:
        return await get_nudge_push(dependencies.planning, owner, subject_id)
    account = await dependencies.accounts.open_account(owner)
    if kind == shares.COMPLETION_PUSH_KIND:
        return await shares.get_completion_push(dependencies, account, subject_id)
    if kind in reminders.PUSH_KINDS:
        return await reminders.get_reminder_push(account, kind, subject_id)
    raise InvalidArgumentError(f"Unknown push kind {kind!r}")
