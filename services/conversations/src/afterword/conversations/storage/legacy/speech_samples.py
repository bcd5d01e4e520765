"""The voice samples that Omi's capture stores under `{uid}/people_profiles/{person id}/`, in any configured bucket."""

from contextlib import suppress

from afterword.common.blobs import BlobNotFoundError, BlobStore
from afterword.common.store import build_path

MAX_SAMPLE_BYTES = 32 * 2**20


async def read_sample(blobs: BlobStore, uid: str, person_id: str, name: str) -> bytes | None:
    """None if blob `name` is missing, too large, or not this person's: an imported row can name any blob."""
    if not name.startswith(_build_prefix(uid, person_id)) or not {"", ".", ".."}.isdisjoint(name.split("/")):
        return None
    for bucket in blobs.get_buckets():
        info = await bucket.stat(name)
        if info and info.size <= MAX_SAMPLE_BYTES:
            with suppress(BlobNotFoundError):
                return await bucket.get(name)
    return None


async def delete_samples(blobs: BlobStore, uid: str, person_id: str) -> None:
    for bucket in blobs.get_buckets():
        if samples := await bucket.list(_build_prefix(uid, person_id), noncurrent=True):
            await bucket.delete([sample.name for sample in samples])


def _build_prefix(uid: str, person_id: str) -> str:
    return f"{build_path(uid, 'people_profiles', person_id)}/"
