"""The use case that reports task completion rates."""

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.score_service_pb2 import GetScoresResponse
from afterword.tasks.app import visibility
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.domain.disclosure import is_restricted_task
from afterword.tasks.domain.scores import compute_scores, parse_score_date
from afterword.tasks.storage import action_items


async def get_scores(dependencies: TaskDependencies, owner: Owner, date_text: str) -> GetScoresResponse:
    """An empty `date_text` means today. Raises InvalidArgumentError."""
    account = await dependencies.accounts.open_account(owner)
    day = parse_score_date(date_text) if date_text else account.now.date()
    cached_tasks = await dependencies.task_cache.get(account)
    entries = visibility.filter_entries(
        owner, cached_tasks, cached_tasks.list_entries(action_items.ALL), is_restricted_task
    )
    return compute_scores([entry.sort_key for entry in entries], day)
