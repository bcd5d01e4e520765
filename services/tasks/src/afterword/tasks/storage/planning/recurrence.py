"""Repository for `task_recurrence_inbox`, which has one receipt for each recurring matter."""

from afterword.api.tasks.v1.recurrence_pb2 import RecurrenceReceipt
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Index
from afterword.tasks.storage.planning.message_collection import MessageCollection

INBOX = MessageCollection(
    "task_recurrence_inbox", RecurrenceReceipt, required_fields=("loop_key", "status", "signal"), id_field="receipt_id"
)
RECEIPTS_BY_STATUS = Index(INBOX.name, equal=("account_generation", "status"))


async def get_receipt(account: Account, receipt_id: str) -> RecurrenceReceipt | None:
    return await INBOX.get_record(account, receipt_id)


async def list_pending_receipts(account: Account, generation: int, limit: int) -> list[RecurrenceReceipt]:
    query = RECEIPTS_BY_STATUS.build_query(account.root, generation, "pending", limit=limit)
    return await INBOX.list_records(account, query)


def save_receipt(tx: AccountTransaction, receipt: RecurrenceReceipt) -> None:
    INBOX.save_record(tx, receipt, receipt.receipt_id)
