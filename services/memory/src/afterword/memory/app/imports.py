"""Stores the source artifacts that a client imports. An import creates no memory."""

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.import_service_pb2 import ImportArtifactsRequest, ImportArtifactsResponse
from afterword.common.accounts.transaction import AccountTransaction
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.transactions import require_writes_enabled
from afterword.memory.domain import imports
from afterword.memory.storage import import_runs
from afterword.memory.storage.errors import CANONICAL_UNAVAILABLE, translate_unavailable


async def import_artifacts(
    dependencies: MemoryDependencies, owner: Owner, request: ImportArtifactsRequest
) -> ImportArtifactsResponse:
    """Store the artifacts in `request.items` that are not stored yet. Idempotent."""
    require_writes_enabled(dependencies)
    source = imports.parse_source(request.source_type, request.source_account_hash)
    imports.normalize_artifacts(request.items)

    async def apply_import(tx: AccountTransaction) -> ImportArtifactsResponse:
        run = import_runs.ImportRun(
            run_id=imports.compute_run_id(tx.cipher, source, request.import_run_id),
            source_type=source.source_type,
            importer_version=request.importer_version,
            extractor_version=request.extractor_version,
        )
        artifacts_by_id = imports.index_artifacts(tx.cipher, source, request.items)
        state = await import_runs.get_run_state(tx, run.run_id, artifacts_by_id)
        for artifact_id in state.new_artifact_ids:
            import_runs.save_artifact(tx, run, artifact_id, artifacts_by_id[artifact_id])
        created_count = len(state.new_artifact_ids)
        if created_count or not state.exists:
            import_runs.save_run(tx, run, state.artifact_count + created_count)
        return ImportArtifactsResponse(
            run_id=run.run_id,
            artifacts_received=len(request.items),
            artifacts_created=created_count,
            artifacts_deduped=len(request.items) - created_count,
            status=import_runs.RECEIVED_STATUS,
        )

    with translate_unavailable(CANONICAL_UNAVAILABLE):
        return await dependencies.accounts.run_transaction(owner, apply_import)
