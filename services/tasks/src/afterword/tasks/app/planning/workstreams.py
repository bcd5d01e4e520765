"""Use cases that change a workstream, its journal, its artifacts and its checkpoints. All are fenced and idempotent."""

from collections.abc import Awaitable, Callable
from functools import partial

from google.protobuf.message import Message

from afterword.api.tasks.v1 import workstream_pb2 as pb
from afterword.api.tasks.v1 import workstream_service_pb2 as rpc
from afterword.common.accounts.idempotency import load_mutation_receipt
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.errors import ConflictError, InvalidArgumentError, NotFoundError
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.app.control import require_generation
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.fenced_requests import encode_request_content
from afterword.tasks.app.planning.workstream_visibility import mask_workstream
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.planning import workstreams as rules
from afterword.tasks.domain.planning.workstreams import CONFLICT_MESSAGE, NOT_FOUND_MESSAGE
from afterword.tasks.storage.planning import workstreams

type _FencedRequest = (
    rpc.UpdateWorkstreamRequest
    | rpc.AppendWorkstreamEventRequest
    | rpc.CreateArtifactRequest
    | rpc.ChangeArtifactStatusRequest
    | rpc.PutCheckpointRequest
)


async def update_workstream(dependencies: PlanningDependencies, request: rpc.UpdateWorkstreamRequest) -> pb.Workstream:
    rules.validate_edit(request)

    async def apply_edit(tx: AccountTransaction, workstream: pb.Workstream) -> pb.Workstream:
        edited_workstream = rules.apply_edit(workstream, request, tx.now)
        workstreams.save_workstream(tx, edited_workstream)
        return edited_workstream

    workstream = await _run_fenced_mutation(dependencies, request, "workstream-update", pb.Workstream, apply_edit)
    return await mask_workstream(await dependencies.accounts.open_account(request.owner), workstream)


async def append_workstream_event(
    dependencies: PlanningDependencies, request: rpc.AppendWorkstreamEventRequest
) -> pb.WorkstreamEvent:
    async def apply_event(tx: AccountTransaction, workstream: pb.Workstream) -> pb.WorkstreamEvent:
        return workstreams.append_event(tx, workstream, request.event)

    return await _run_fenced_mutation(dependencies, request, "workstream-event", pb.WorkstreamEvent, apply_event)


async def create_artifact(dependencies: PlanningDependencies, request: rpc.CreateArtifactRequest) -> pb.Artifact:
    """Add the next version of a `logical_key`, superseding the previous one. Repeating a stored version returns it."""
    draft = request.artifact
    workstream_id = request.workstream_id

    async def apply_version(tx: AccountTransaction, workstream: pb.Workstream) -> pb.Artifact:
        artifact_id = compute_hashed_id("artifact", tx.uid, workstream_id, draft.logical_key, draft.version)
        if stored := await workstreams.get_artifact(tx, workstream_id, artifact_id):
            rules.require_same_content(draft, stored)
            return stored
        latest = await workstreams.get_latest_artifact_version(tx, workstream_id, draft.logical_key)
        rules.validate_artifact_version(draft, latest)
        if not await workstreams.has_all_events(tx, workstream_id, draft.evidence_event_ids):
            raise ConflictError(CONFLICT_MESSAGE)
        if latest:
            workstreams.save_artifact(tx, workstream_id, replace_fields(latest, status=pb.ARTIFACT_STATUS_SUPERSEDED))
        artifact = replace_fields(
            draft,
            artifact_id=artifact_id,
            workstream_id=workstream_id,
            status=pb.ARTIFACT_STATUS_DRAFT,
            created_at=tx.now,
        )
        workstreams.save_artifact_head(tx, artifact)
        workstreams.save_artifact(tx, workstream_id, artifact)
        workstreams.append_event(tx, workstream, rules.build_artifact_version_event(artifact))
        return artifact

    return await _run_fenced_mutation(dependencies, request, "artifact-create", pb.Artifact, apply_version)


async def change_artifact_status(
    dependencies: PlanningDependencies, request: rpc.ChangeArtifactStatusRequest
) -> pb.Artifact:
    async def apply_status(tx: AccountTransaction, workstream: pb.Workstream) -> pb.Artifact:
        artifact = await workstreams.get_artifact(tx, request.workstream_id, request.artifact_id)
        if artifact is None:
            raise NotFoundError(NOT_FOUND_MESSAGE)
        if artifact.status != request.status:
            rules.advance_artifact(artifact, request.status)
            workstreams.save_artifact(tx, request.workstream_id, artifact)
            workstreams.append_event(tx, workstream, rules.build_artifact_status_event(artifact))
        return artifact

    operation = f"artifact-status:{request.artifact_id}"
    return await _run_fenced_mutation(dependencies, request, operation, pb.Artifact, apply_status)


async def put_checkpoint(dependencies: PlanningDependencies, request: rpc.PutCheckpointRequest) -> pb.Checkpoint:
    runtime_id = request.runtime_id
    workstream_id = request.workstream_id
    if runtime_id != request.checkpoint.runtime_id:
        raise InvalidArgumentError("runtime_id path and body must match")

    async def apply_checkpoint(tx: AccountTransaction, workstream: pb.Workstream) -> pb.Checkpoint:
        stored = await workstreams.get_checkpoint(tx, workstream_id, runtime_id)
        new_checkpoint_id = compute_hashed_id("checkpoint", tx.uid, workstream_id, runtime_id)
        requested = replace_fields(
            request.checkpoint,
            checkpoint_id=stored.checkpoint_id if stored else new_checkpoint_id,
            workstream_id=workstream_id,
            updated_at=tx.now,
        )
        checkpoint = rules.resolve_checkpoint(requested, stored, workstream)
        if checkpoint is requested:
            workstreams.save_checkpoint(tx, checkpoint)
        return checkpoint

    operation = f"checkpoint:{runtime_id}"
    return await _run_fenced_mutation(dependencies, request, operation, pb.Checkpoint, apply_checkpoint)


async def _run_fenced_mutation[M: Message](
    dependencies: PlanningDependencies,
    request: _FencedRequest,
    operation: str,
    result_type: type[M],
    mutate_workstream: Callable[[AccountTransaction, pb.Workstream], Awaitable[M]],
) -> M:
    """Run `mutate_workstream` once for each `request_id`, on a workstream of the current generation."""

    async def apply_once(tx: AccountTransaction) -> M:
        generation = await require_generation(tx, request.account_generation, CONFLICT_MESSAGE)
        content = encode_request_content(request)
        receipt = await load_mutation_receipt(
            tx, generation, f"{operation}:{request.workstream_id}", request.request_id, content, CONFLICT_MESSAGE
        )
        workstream = await workstreams.get_workstream(tx, request.workstream_id)
        if workstream is None:
            raise NotFoundError(NOT_FOUND_MESSAGE)
        if workstream.account_generation != generation:
            raise ConflictError(CONFLICT_MESSAGE)
        return await receipt.run_once(result_type, partial(mutate_workstream, tx, workstream))

    return await dependencies.accounts.run_transaction(request.owner, apply_once)
