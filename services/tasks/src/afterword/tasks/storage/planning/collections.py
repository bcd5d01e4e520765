"""Planning's collections, grouped by how account deletion and conversation deletion treat them."""

from afterword.common.accounts.idempotency import MUTATION_RECEIPTS
from afterword.tasks.storage.planning import attention, chat, goals, recurrence, workstreams

COLLECTIONS = (
    goals.GOALS.name,
    workstreams.WORKSTREAMS.name,
    workstreams.INTENT_RECEIPTS,
    workstreams.ASSOCIATIONS,
    attention.INTERVENTIONS.name,
    attention.FEEDBACK.name,
    attention.OUTCOMES.name,
    attention.OVERRIDES.name,
    attention.PROJECTIONS.name,
    attention.EVALUATIONS.name,
    attention.CONTEXT_SNAPSHOTS.name,
    attention.OPEN_LOOP_SNAPSHOTS.name,
    attention.SNAPSHOT_RECEIPTS,
    chat.INTENTS.name,
    chat.DEFERRALS.name,
    chat.PROACTIVE_STATE.name,
    recurrence.INBOX.name,
)
"""Every top-level collection."""

REDACTED_COLLECTIONS = {
    MUTATION_RECEIPTS,
    workstreams.WORKSTREAMS.name,
    *(
        f"{collection.parent_collection}/{collection.name}"
        for collection in (goals.EVENTS, workstreams.EVENTS, workstreams.ARTIFACTS, workstreams.CHECKPOINTS)
    ),
}
"""Their rows are redacted when a cited conversation is deleted, so that sequences and versions have no gaps."""
RECOMPUTED_COLLECTIONS = {attention.PROJECTIONS.name, attention.EVALUATIONS.name}
"""Their rows are deleted with a cited conversation, and the next request recomputes them."""
TOMBSTONED_COLLECTIONS = {attention.INTERVENTIONS.name, chat.INTENTS.name, chat.DEFERRALS.name, recurrence.INBOX.name}
"""Their rows are deleted with a cited conversation, and leave a tombstone."""
CITING_COLLECTIONS = REDACTED_COLLECTIONS | RECOMPUTED_COLLECTIONS | TOMBSTONED_COLLECTIONS


def get_collection_pattern(relative_path: str) -> str:
    """Drop the ids from a path below the account: `workstreams/w1/events/e1` gives `workstreams/events`."""
    return "/".join(relative_path.split("/")[::2])
