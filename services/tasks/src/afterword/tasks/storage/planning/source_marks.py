"""Reads the marks that record which revision of each conversation this service has synchronized."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.common.accounts.transaction import Account
from afterword.sync.conversation_sync import get_marks_collection


class SourceMark(NamedTuple):
    revision: int | None
    replaced: bool | None


async def get_source_marks(account: Account, conversation_ids: Sequence[str]) -> list[SourceMark | None]:
    """Read these before fetching the conversations, and again in the transaction that saves data derived from them.

    Equal results show that no merge or delete happened in between.
    """
    collection = get_marks_collection("tasks")
    paths = [account.build_path(collection, conversation_id) for conversation_id in conversation_ids]
    rows = await account.get_many(paths)
    return [SourceMark(row.data.get("revision"), row.data.get("replaced")) if row else None for row in rows]
