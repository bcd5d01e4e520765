"""Use cases that save a device's context and open-loop snapshots. A snapshot applies only to its own device."""

from afterword.api.tasks.v1.recommendation_service_pb2 import PutContextSnapshotRequest, PutOpenLoopSnapshotRequest
from afterword.api.tasks.v1.snapshot_pb2 import ContextSnapshot, OpenLoopSnapshot, SnapshotReceipt
from afterword.api.tasks.v1.workstream_pb2 import WORKSTREAM_STATUS_OPEN
from afterword.common.accounts.idempotency import Receipt, compute_request_hash, load_receipt
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.codec import storage_codec
from afterword.common.errors import InvalidArgumentError
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.app import job_kinds
from afterword.tasks.app.control import require_generation
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.fenced_requests import STALE_GENERATION_MESSAGE
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.planning import snapshots as rules
from afterword.tasks.domain.planning.subject_builder import SubjectBuilder
from afterword.tasks.storage.planning import attention, workstreams
from afterword.tasks.storage.planning.message_collection import MessageCollection


async def put_context_snapshot(
    dependencies: PlanningDependencies, request: PutContextSnapshotRequest
) -> SnapshotReceipt:
    """Replace the calling device's context snapshot. Idempotent by `request_id`."""
    snapshot = request.snapshot
    device_id = rules.resolve_device_scope(request.owner.device_id, snapshot.device_id)

    async def apply_snapshot(tx: AccountTransaction) -> SnapshotReceipt:
        generation = await require_generation(tx, request.account_generation, STALE_GENERATION_MESSAGE)
        row_id = attention.build_context_snapshot_id(generation, device_id)
        return await _save_snapshot_once(
            tx, generation, request.request_id, attention.CONTEXT_SNAPSHOTS, row_id, snapshot
        )

    return await dependencies.accounts.run_transaction(request.owner, apply_snapshot)


async def put_open_loop_snapshot(
    dependencies: PlanningDependencies, request: PutOpenLoopSnapshotRequest
) -> SnapshotReceipt:
    """Replace the open loops of one device, runtime and workstream. Idempotent by `request_id`."""
    snapshot = request.snapshot
    device_id = rules.resolve_device_scope(request.owner.device_id, snapshot.device_id)
    if snapshot.owner != request.owner.uid:
        raise InvalidArgumentError("snapshot owner must match authenticated user")

    async def apply_snapshot(tx: AccountTransaction) -> SnapshotReceipt:
        generation = await require_generation(tx, request.account_generation, STALE_GENERATION_MESSAGE)
        row_id = attention.build_open_loop_snapshot_id(
            generation, device_id, snapshot.runtime_id, snapshot.workstream_id
        )
        return await _save_snapshot_once(
            tx, generation, request.request_id, attention.OPEN_LOOP_SNAPSHOTS, row_id, snapshot
        )

    return await dependencies.accounts.run_transaction(request.owner, apply_snapshot)


async def _save_snapshot_once[S: (ContextSnapshot, OpenLoopSnapshot)](
    tx: AccountTransaction, generation: int, request_id: str, collection: MessageCollection[S], row_id: str, snapshot: S
) -> SnapshotReceipt:
    snapshot = replace_fields(snapshot, schema_version=1)
    receipt_id = compute_hashed_id("snapshot-receipt", tx.uid, generation, rules.get_type_name(snapshot), request_id)
    receipt = await _load_snapshot_receipt(tx, generation, receipt_id, snapshot)
    if receipt.stored_outcome is not None:
        return storage_codec.decode(SnapshotReceipt, receipt.stored_outcome["receipt"])
    rules.validate_time_window(snapshot, tx.now)
    previous = await collection.get_record(tx, row_id)
    if previous and not attention.is_unexpired(previous, tx.now):
        previous = None
    if isinstance(snapshot, OpenLoopSnapshot):
        await _require_open_workstream(tx, generation, snapshot.workstream_id)
        _enqueue_nudge_for_blocked_loops(tx, row_id, snapshot, previous)
    if previous:
        rules.validate_replacement(snapshot, previous)
    collection.save_record(tx, snapshot, row_id, _receipt_id=receipt_id, account_generation=generation)
    result = SnapshotReceipt(
        snapshot_id=snapshot.snapshot_id if isinstance(snapshot, ContextSnapshot) else row_id,
        replaced=previous is not None,
        expires_at=snapshot.expires_at,
    )
    outcome = {
        "receipt": storage_codec.encode(result),
        "expires_at": to_datetime(snapshot.expires_at),
        "account_generation": generation,
    }
    receipt.save_outcome(outcome)
    return result


async def _load_snapshot_receipt(
    tx: AccountTransaction, generation: int, receipt_id: str, snapshot: rules.Snapshot
) -> Receipt:
    """A receipt expires with its snapshot. An expired one is deleted here, so that its key can be used again."""
    path = tx.build_path(attention.SNAPSHOT_RECEIPTS, receipt_id)
    row = await tx.get(path)
    if row and row.data.get("expires_at", tx.now) <= tx.now:
        tx.delete(path)
    conflict_message = f"idempotency key was used for a different {rules.get_type_name(snapshot)} snapshot"
    return await load_receipt(tx, path, compute_request_hash(tx.uid, generation, snapshot), conflict_message)


async def _require_open_workstream(tx: AccountTransaction, generation: int, workstream_id: str) -> None:
    workstream = await workstreams.get_workstream(tx, workstream_id)
    if workstream is None or workstream.status != WORKSTREAM_STATUS_OPEN or workstream.account_generation != generation:
        raise InvalidArgumentError("snapshot workstream must be canonical and owned by the authenticated user")


def _enqueue_nudge_for_blocked_loops(
    tx: AccountTransaction, row_id: str, snapshot: OpenLoopSnapshot, previous: OpenLoopSnapshot | None
) -> None:
    """Only loops that were not already blocked in `previous` cause a nudge."""
    builder = SubjectBuilder(tx.now)

    def list_blocked_ids(loops: OpenLoopSnapshot) -> set[str]:
        return {subject.id for subject in builder.build_open_loop_subjects(loops) if subject.is_blocked}

    newly_blocked_ids = list_blocked_ids(snapshot) - list_blocked_ids(previous or OpenLoopSnapshot())
    if newly_blocked_ids:
        payload = {"device_id": snapshot.device_id, "subject_ids": sorted(newly_blocked_ids)}
        tx.enqueue_job(job_kinds.NUDGE, payload, key=row_id)
