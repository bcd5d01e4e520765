"""Masks the text that a workstream copied from a locked or restricted task."""

import asyncio
from itertools import chain

from afterword.api.tasks.v1.workstream_pb2 import Workstream
from afterword.common.accounts.transaction import Account
from afterword.policy.redaction import WITHHELD_MARKER
from afterword.tasks.domain.disclosure import can_read_task
from afterword.tasks.domain.planning.workstreams import mask_locked_text, replace_borrowed_text
from afterword.tasks.storage import action_items


async def mask_workstream(account: Account, workstream: Workstream) -> Workstream:
    """Masking applies to the response and not to the stored row, so unlocking the task restores the text."""
    conversation_ids = {ref.id for ref in workstream.borrowed_from} if workstream.borrowed_fields else set()
    task_lists = await asyncio.gather(
        action_items.list_by_workstream(account, workstream.workstream_id),
        *(action_items.list_by_conversation(account, conversation_id) for conversation_id in conversation_ids),
    )
    tasks = list(chain.from_iterable(task_lists))
    restricted_tasks = [task for task in tasks if not can_read_task(account.owner, task)]
    return mask_locked_text(replace_borrowed_text(workstream, restricted_tasks, WITHHELD_MARKER), tasks)
