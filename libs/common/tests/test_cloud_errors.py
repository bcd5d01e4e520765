"""How the cloud adapters treat errors and features that the emulators lack, against fakes on loopback."""

from urllib.parse import parse_qs, unquote, urlsplit

import grpc
import pytest

from afterword.cli.admin.checks import run_checks
from afterword.common.blobs import BlobNotFoundError
from afterword.common.errors import StartupError, TooLargeError, UnavailableError
from afterword.common.events import Topic
from afterword.common.retry import Backoff
from afterword.common.store import Write
from afterword.common.store.embedded import SqliteDocumentStore
from afterword.common.store.preconditions import check_preconditions
from tests.harness.loopback import run_loopback_server

firestore_types = pytest.importorskip("google.cloud.firestore_v1.types.firestore")
from afterword.common.blobs.gcs import GcsBlobStore  # noqa: E402
from afterword.common.events.pubsub import PubSubEventBus  # noqa: E402
from afterword.common.store import firestore  # noqa: E402

THROTTLED = (
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    "This database has exceeded their maximum bandwidth for writes, please retry with exponential backoff.",
)


class ScriptedGrpcServer(grpc.GenericRpcHandler):
    """Fails calls with each of `errors` in turn. After them, or for None, it answers with an empty message."""

    def __init__(self):
        self.errors = []
        self.call_count = 0
        self.address = ""

    def service(self, details):
        async def handle_call(request, context):
            self.call_count += 1
            if self.errors and (error := self.errors.pop(0)):
                await context.abort(*error)
            return b""

        return grpc.unary_unary_rpc_method_handler(handle_call)


@pytest.fixture
async def grpc_fake():
    fake = ScriptedGrpcServer()
    server = grpc.aio.server(handlers=[fake])
    fake.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    await server.start()
    yield fake
    await server.stop(0)


@pytest.fixture
async def documents(grpc_fake, monkeypatch):
    monkeypatch.setattr(firestore, "RETRY_BACKOFF", Backoff(initial_seconds=0.001, max_seconds=0.01))
    store = firestore.FirestoreDocumentStore("demo-fake", grpc_fake.address)
    yield store
    await store.close()


@pytest.mark.parametrize("is_commit", [True, False])
async def test_firestore_throttling_is_retried_and_then_reported_as_unavailable(grpc_fake, documents, is_commit):
    def call_store():
        return documents.commit([Write("rows/a", {})]) if is_commit else documents.get("rows/a")

    grpc_fake.errors = [THROTTLED] * 3
    await call_store()
    assert grpc_fake.call_count == 4
    grpc_fake.errors = [THROTTLED] * 100
    with pytest.raises(UnavailableError):
        await call_store()


@pytest.mark.parametrize(
    ("code", "details", "expected"),
    [
        (grpc.StatusCode.INVALID_ARGUMENT, "Transaction too big. Decrease transaction size.", TooLargeError),
        (grpc.StatusCode.INVALID_ARGUMENT, "Document name lacks a collection id", ValueError),
        (grpc.StatusCode.UNAVAILABLE, "too many pings", UnavailableError),
        (grpc.StatusCode.DEADLINE_EXCEEDED, "The request exceeds its maximum duration", UnavailableError),
    ],
)
async def test_only_invalid_argument_means_too_large_and_no_ambiguous_commit_is_resent(
    grpc_fake, documents, code, details, expected
):
    grpc_fake.errors = [(code, details)]
    with pytest.raises(expected):
        await documents.commit([Write("rows/a", {})])
    assert grpc_fake.call_count == 1


async def test_a_request_over_the_transport_limit_is_too_large_rather_than_throttled(grpc_fake, documents):
    with pytest.raises(TooLargeError):
        await documents.commit([Write(f"rows/{'x' * 1400}{number}", None) for number in range(3200)])
    assert grpc_fake.call_count == 0


async def test_pubsub_throttling_is_unavailable(grpc_fake):
    bus = PubSubEventBus("demo-fake", grpc_fake.address)
    topic = Topic("afterword.example", ())
    await bus.publish(topic, [b"event"])
    grpc_fake.errors = [THROTTLED]
    with pytest.raises(UnavailableError):
        await bus.publish(topic, [b"event"])
    await bus.close()


async def test_a_firestore_that_ignores_verify_fails_the_precondition_check(documents):
    with pytest.raises(StartupError, match="accepted a stale"):
        await check_preconditions(documents, "afterword/format")


async def test_a_firestore_that_rejects_verify_fails_the_precondition_check(grpc_fake, documents):
    for code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION):
        grpc_fake.errors = [None, (code, "Unsupported operation"), (code, "Unsupported operation")]
        with pytest.raises(StartupError, match="rejected"):
            await check_preconditions(documents, "afterword/format")


@pytest.mark.both_backends
async def test_precondition_check_passes_and_writes_nothing(store):
    await check_preconditions(store, "rows/a")
    await store.commit([Write("rows/a", {"n": 1})])
    row = await store.get("rows/a")
    await check_preconditions(store, "rows/a")
    assert (await store.get("rows/a"), await store.list_descendants("rows", 5)) == (row, ["rows/a"])


async def test_a_store_that_ignores_verify_stops_start_up_and_fails_the_check_command(factory, monkeypatch):
    original_commit = SqliteDocumentStore.commit

    async def commit_without_verify(self, writes, expected=None):
        written_paths = {write.path for write in writes}
        checked = {path: version for path, version in (expected or {}).items() if path in written_paths}
        await original_commit(self, writes, checked)

    monkeypatch.setattr(SqliteDocumentStore, "commit", commit_without_verify)
    with pytest.raises(StartupError, match="accepted a stale"):
        await factory.start_service(factory.create_service())
    outcomes = {name: outcome async for name, outcome, _ in run_checks(["privacy"], factory.env)}
    assert (outcomes["documents"], outcomes["preconditions"]) == ("ok", "FAIL")


class VersionedBucket:
    """Cloud Storage with object versioning: a delete without a generation only makes the live version noncurrent."""

    def __init__(self):
        self.versions = {}  # Whether each (name, generation) is live.
        self.errors = []
        self.listing_count = 0

    def __call__(self, request):
        url = urlsplit(request.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if request.method == "POST" and url.path.endswith("/b"):
            return 200, {"name": "bucket"}
        if self.errors:
            status, message = self.errors.pop(0)
            return status, {"error": {"code": status, "message": message}}
        if url.path.endswith("/o"):
            return 200, {"items": self.list_objects(query)}
        name = unquote(url.path.partition("/o/")[2])
        if "generation" in query:
            del self.versions[name, int(query["generation"])]
        else:
            self.versions |= {key: False for key in self.versions if key[0] == name}
        return 200, {}

    def list_objects(self, query):
        self.listing_count += 1
        return [
            {"name": name, "generation": str(generation), "size": "1"}
            for (name, generation), is_live in sorted(self.versions.items())
            if name.startswith(query.get("prefix", ""))
            and query.get("startOffset", "") <= name < query.get("endOffset", "\U0010ffff")
            and (is_live or query.get("versions", "").lower() == "true")
        ]


@pytest.fixture
def bucket():
    return VersionedBucket()


@pytest.fixture
async def blobs(bucket):
    with run_loopback_server(bucket) as url:
        store = GcsBlobStore("demo-fake", "bucket", url)
        yield store
        await store.close()


async def test_a_delete_removes_every_version_of_the_named_blobs_only(bucket, blobs):
    other_versions = {("a/15", 4): True, ("a/2.bak", 5): True}
    bucket.versions = {("a/1", 1): False, ("a/1", 2): True, ("a/2", 3): False} | other_versions
    assert [blob.name for blob in await blobs.list("a/", noncurrent=True)] == ["a/1", "a/15", "a/2", "a/2.bak"]
    await blobs.delete(["a/1", "a/2", "a/never"])
    assert (bucket.versions, bucket.listing_count) == (other_versions, 2)


async def test_storage_throttling_is_retried(bucket, blobs):
    bucket.versions = {("a/1", 1): True}
    bucket.errors = [(429, "The object exceeded the maximum rate")]
    assert [blob.name for blob in await blobs.list("a/")] == ["a/1"]


@pytest.mark.parametrize("operation", ["get", "stat", "get_checksum", "list", "delete"])
async def test_missing_bucket_raises_unavailable_rather_than_blob_not_found(bucket, blobs, operation):
    bucket.errors = [(404, "The specified bucket does not exist.")] * 3
    with pytest.raises(UnavailableError):
        await getattr(blobs, operation)(["a/1"] if operation == "delete" else "a/")


async def test_missing_object_and_bad_request_do_not_raise_unavailable(bucket, blobs):
    bucket.errors = [(404, "No such object: bucket/a/1")] * 3
    with pytest.raises(BlobNotFoundError):
        await blobs.get_checksum("a/1")
    bucket.errors = [(400, "The maximum object length is 1024 characters")] * 3
    with pytest.raises(ValueError, match="400"):
        await blobs.get_checksum("a/1")
