"""The tasks that planning may show to a caller."""

from collections.abc import Iterable
from itertools import islice

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.common.accounts.transaction import Account
from afterword.tasks.app import visibility
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.domain.disclosure import can_read_task
from afterword.tasks.domain.task import is_open
from afterword.tasks.storage import action_items


async def list_open_tasks(dependencies: PlanningDependencies, account: Account, limit: int) -> list[ActionItem]:
    """The first `limit` open, unlocked tasks that the caller can read, in due order."""
    cached_tasks = await dependencies.task_cache.get(account)
    tasks = (entry.record for entry in cached_tasks.list_entries(action_items.INCOMPLETE))
    open_tasks = (task for task in tasks if is_open(task) and not task.is_locked and can_read_task(account.owner, task))
    return list(islice(open_tasks, limit))


def filter_detail_tasks(owner: Owner, tasks: Iterable[ActionItem]) -> list[ActionItem]:
    """Omit deleted, locked and withheld tasks from the detail of a goal or a workstream."""
    return visibility.filter_tasks(owner, (task for task in tasks if not task.deleted and not task.is_locked))
