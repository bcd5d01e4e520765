"""The review repository, for Afterword's and Omi's reviews."""

from collections.abc import Iterable, Sequence

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Row, build_collection_query
from afterword.memory.domain import reviews
from afterword.memory.domain.reviews import Review
from afterword.memory.storage import layout
from afterword.memory.storage.queries import has_rows, list_rows_among, list_rows_containing


async def get_review(account: Account, review_id: str) -> Review | None:
    row = await account.get(account.build_path(layout.REVIEWS, review_id))
    return _decode_row(row) if row else None


async def list_reviews(account: Account) -> list[Review]:
    return list(map(_decode_row, await account.scan(build_collection_query(account.root, layout.REVIEWS))))


async def list_reviews_by_status(account: Account, statuses: Iterable[str]) -> list[Review]:
    queries = [layout.REVIEWS_BY_STATUS.build_query(account.root, status) for status in statuses]
    return [_decode_row(row) for query in queries for row in await account.scan(query)]


def save_review(tx: AccountTransaction, review_id: str, review: Review) -> None:
    tx.put(tx.build_path(layout.REVIEWS, review_id), review)


async def redact_reviews_citing(tx: AccountTransaction, memory_ids: Sequence[str]) -> None:
    """Remove the text from every review that cites one of `memory_ids`, and the hash from their own reviews."""
    if not await has_rows(tx, layout.REVIEWS):
        return
    rows = await list_rows_among(tx, layout.REVIEWS_BY_FACT, memory_ids)
    rows += await list_rows_containing(tx, layout.REVIEWS_BY_REFERENCE, memory_ids)
    for row in rows:
        redacted = reviews.redact_review(row.data)
        if reviews.get_fact_id(row.data) in memory_ids:
            redacted["source_content_hash"] = None
        tx.put(row.path, redacted)


def _decode_row(row: Row) -> Review:
    review_id = str(row.data.get("review_id") or row.id)
    status = str(row.data.get("status") or "pending")
    return row.data | {"review_id": review_id, "status": status}
