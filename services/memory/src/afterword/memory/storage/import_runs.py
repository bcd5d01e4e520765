"""The repository of import runs and their artifacts."""

from collections.abc import Collection
from dataclasses import dataclass

from afterword.api.memory.v1.import_service_pb2 import Artifact
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.codec import storage_codec
from afterword.common.store import Document
from afterword.memory.storage import layout

RECEIVED_STATUS = "received"


@dataclass(frozen=True)
class ImportRun:
    run_id: str
    source_type: str
    importer_version: str
    extractor_version: str


@dataclass(frozen=True)
class RunState:
    exists: bool
    artifact_count: int
    new_artifact_ids: list[str]


async def get_run_state(account: Account, run_id: str, artifact_ids: Collection[str]) -> RunState:
    """Read the run, and which of `artifact_ids` no run has stored, in one round trip."""
    run_path = account.build_path(layout.IMPORT_RUNS, run_id)
    artifact_paths = [account.build_path(layout.IMPORT_ARTIFACTS, artifact_id) for artifact_id in artifact_ids]
    run_row, *artifact_rows = await account.get_many([run_path, *artifact_paths])
    return RunState(
        exists=run_row is not None,
        artifact_count=run_row.data.get("artifact_count", 0) if run_row else 0,
        new_artifact_ids=[
            artifact_id for artifact_id, row in zip(artifact_ids, artifact_rows, strict=True) if row is None
        ],
    )


def save_run(tx: AccountTransaction, run: ImportRun, artifact_count: int) -> None:
    fields = {
        "importer_version": run.importer_version,
        "extractor_version": run.extractor_version,
        "status": RECEIVED_STATUS,
        "artifact_count": artifact_count,
    }
    tx.update(tx.build_path(layout.IMPORT_RUNS, run.run_id), _build_shared_fields(tx, run) | fields)


def save_artifact(tx: AccountTransaction, run: ImportRun, artifact_id: str, artifact: Artifact) -> None:
    """Store `artifact` encrypted and without its `content`. Its device defaults to the caller's."""
    stored_artifact = storage_codec.decode(Artifact, storage_codec.encode(artifact) | {"content": None})
    stored_artifact.client_device_id = stored_artifact.client_device_id or tx.owner.device_id
    record = tx.cipher.encrypt(stored_artifact.SerializeToString())
    tx.put(tx.build_path(layout.IMPORT_ARTIFACTS, artifact_id), _build_shared_fields(tx, run) | {"record": record})


def _build_shared_fields(tx: AccountTransaction, run: ImportRun) -> Document:
    return {"uid": tx.uid, "run_id": run.run_id, "source_type": run.source_type, "updated_at": tx.now}
