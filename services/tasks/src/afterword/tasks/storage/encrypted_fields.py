"""The encryption rules of this service's collections. A field that is not exempted here is encrypted.

The cutover of tasks is one way, so these rules are the same with and without an upstream.
"""

from afterword.common.accounts.idempotency import MUTATION_RECEIPTS
from afterword.common.encryption import Collection
from afterword.tasks.storage import action_items, candidates
from afterword.tasks.storage.legacy import staged_rows
from afterword.tasks.storage.planning import goals, workstreams
from afterword.tasks.storage.planning.collections import COLLECTIONS as PLANNING_COLLECTIONS

ENCRYPTED_COLLECTIONS = (
    Collection(
        action_items.COLLECTION,
        plaintext=("owner", "priority"),
        # `idempotency_key` is an unkeyed hash of the description, so it would confirm a guess.
        despite_index=("description", "idempotency_key"),
        lookup_field="description",
    ),
    Collection(candidates.COLLECTION, plaintext=("subject_kind", "proposed_action")),
    Collection(candidates.ALIASES),
    Collection(staged_rows.COLLECTION),
    Collection(MUTATION_RECEIPTS),
    Collection("task_intelligence_control", only=()),
    *map(Collection, PLANNING_COLLECTIONS),
    Collection(workstreams.EVENTS.name, parents=(goals.GOALS.name, workstreams.WORKSTREAMS.name)),
    Collection(goals.HISTORY.name, parents=(goals.GOALS.name,)),
    Collection(workstreams.ARTIFACTS.name, parents=(workstreams.WORKSTREAMS.name,)),
    Collection(workstreams.ARTIFACT_HEADS, parents=(workstreams.WORKSTREAMS.name,)),
    Collection(workstreams.CHECKPOINTS.name, parents=(workstreams.WORKSTREAMS.name,)),
)
