"""Resolves the subject of a Chat-first question to its task or goal."""

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.chat_first_pb2 import CHAT_SUBJECT_KIND_GOAL, CHAT_SUBJECT_KIND_TASK, ChatSubject
from afterword.api.tasks.v1.goal_pb2 import Goal
from afterword.common.accounts.transaction import Account
from afterword.tasks.storage import action_items
from afterword.tasks.storage.planning import goals

type SubjectEntity = ActionItem | Goal


async def get_subject_entity(account: Account, subject: ChatSubject) -> SubjectEntity | None:
    """Returns None if the entity is missing or deleted, or if `subject` is neither a task nor a goal."""
    if subject.kind == CHAT_SUBJECT_KIND_GOAL:
        return await goals.get_goal(account, subject.id)
    if subject.kind != CHAT_SUBJECT_KIND_TASK:
        return None
    task = await action_items.get_action_item(account, subject.id)
    return task if task and not task.deleted else None


def get_entity_conversation_id(entity: SubjectEntity | None) -> str | None:
    return (entity.conversation_id or None) if isinstance(entity, ActionItem) else None


def is_entity_locked(entity: SubjectEntity | None) -> bool:
    return isinstance(entity, ActionItem) and entity.is_locked
