"""The push notifications for a merge or split. An event requests one, and its content is fetched at delivery."""

import hashlib

from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.common.v1.push_source_service_pb2 import Push
from afterword.api.conversations.v1.merge_service_pb2 import REPLACEMENT_STATE_ABANDONED, Replacement
from afterword.common.accounts.transaction import AccountTransaction
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.storage import conversations, replacements
from afterword.conversations.storage.schema import is_live

MERGE_COMPLETED = "merge_completed"
MERGE_FAILED = "merge_failed"


def publish_merge_completed(tx: AccountTransaction, plan: Replacement) -> None:
    """One for each result, so that released clients fetch both parts of a split."""
    for result_id in plan.result_ids:
        tx.publish(PushRequested(publisher="conversations", kind=MERGE_COMPLETED, subject_id=f"{plan.id}:{result_id}"))


def publish_merge_failed(tx: AccountTransaction, plan: Replacement) -> None:
    tx.publish(PushRequested(publisher="conversations", kind=MERGE_FAILED, subject_id=plan.id))


async def get_merge_notification(
    dependencies: ConversationDependencies, owner: Owner, kind: str, subject_id: str
) -> Push | None:
    """None if the notification no longer applies."""
    account = await dependencies.accounts.open_account(owner)
    replacement_id, _, result_id = subject_id.partition(":")
    plan = await replacements.get_replacement(account, replacement_id)
    if plan is None:
        return None
    source_ids = ",".join(plan.source_ids)
    if kind == MERGE_FAILED and plan.state == REPLACEMENT_STATE_ABANDONED:
        data = {"conversation_ids": source_ids}
    elif kind == MERGE_COMPLETED and is_live(await conversations.get_row(account, result_id)):
        data = {"merged_conversation_id": result_id, "removed_conversation_ids": source_ids}
    else:
        return None
    digest = hashlib.md5(f"{account.uid}:{kind}:{result_id or plan.id}".encode(), usedforsecurity=False).hexdigest()
    return Push(data={"type": kind, **data}, collapse_key=digest[:16])
