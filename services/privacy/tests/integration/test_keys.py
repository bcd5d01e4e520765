import hashlib
import re
from datetime import UTC, datetime

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_DEVELOPER_KEY, SURFACE_MCP, Owner
from afterword.api.privacy.v1 import key_service_pb2 as pb
from afterword.api.privacy.v1.key_service_pb2_grpc import KeyServiceStub
from afterword.common.errors import FailedPreconditionError, PermissionDeniedError, UnauthenticatedError
from afterword.common.store import Write
from afterword.privacy.storage import keys as key_storage

READ_SCOPES = ["conversations:read", "memories:read", "action_items:read", "goals:read"]
GRANTS_PATH = "users/ana/memory_control/app_key_memory_grants"


def authenticate_key(cluster, key, scope="", family=pb.KEY_FAMILY_DEVELOPER):
    request = pb.AuthenticateKeyRequest(family=family, key=key, required_scope=scope)
    return cluster.create_stub(KeyServiceStub).AuthenticateKey(request)


@pytest.mark.both_backends
async def test_a_key_is_returned_once_stored_hashed_and_rejected_by_every_replica_once_revoked(cluster, ana, ben):
    older = await ana.json("POST", "/v1/dev/keys", {"name": "older", "scopes": ["goals:write", "goals:write"]})
    created = await ana.json("POST", "/v1/dev/keys", {"name": " laptop "})
    secret = re.fullmatch("omi_dev_([0-9a-f]{32})", created["key"])[1]
    row = (await cluster.documents.get(f"dev_api_keys/{created['id']}")).data
    assert (row["hashed_key"], row["user_id"]) == (hashlib.sha256(secret.encode()).hexdigest(), "ana")
    assert secret not in repr(row) and created["key_prefix"] == f"omi_dev_{secret[:4]}...{secret[-4:]}"
    assert (created["name"], created["scopes"], older["scopes"]) == ("laptop", READ_SCOPES, ["goals:write"])

    replica = await cluster.start_replica("privacy")
    owner = (await authenticate_key(replica, created["key"], "memories:read")).owner
    assert (owner.uid, owner.surface, owner.app_id) == ("ana", SURFACE_DEVELOPER_KEY, "developer_api")
    assert owner.credential_issued_at.ToDatetime(UTC) == row["created_at"]
    listed_keys = await ana.json("GET", "/v1/dev/keys")
    assert [(key["name"], bool(key["last_used_at"]), "key" in key) for key in listed_keys] == [
        ("laptop", True, False),
        ("older", False, False),
    ]

    assert await ben.json("GET", "/v1/dev/keys") == await ana.json("GET", "/v1/mcp/keys") == []
    assert (await ben.delete(f"/v1/dev/keys/{created['id']}")).status_code == 204
    await authenticate_key(replica, created["key"])
    for _ in range(2):
        assert (await ana.delete(f"/v1/dev/keys/{created['id']}")).status_code == 204
        with pytest.raises(UnauthenticatedError, match="Invalid API Key"):
            await authenticate_key(replica, created["key"])
    assert created["id"] not in repr((await cluster.decrypted.get(GRANTS_PATH)).data)


async def test_invalid_names_scopes_and_tokens_return_the_released_errors(cluster, ana):
    for path, body, status, detail in [
        ("/v1/dev/keys", {"name": "  "}, 422, "Key name cannot be empty"),
        ("/v1/mcp/keys", {"name": "my omi_dev_" + "a" * 32}, 422, "API key name must not contain a raw API key"),
        ("/v1/dev/keys", {"name": "k", "scopes": ["memories.read"]}, 400, "Invalid scopes. Available: ['conv"),
    ]:
        response = await ana.post(path, json=body)
        assert (response.status_code, response.json()["detail"][: len(detail)]) == (status, detail)
    assert await ana.json("GET", "/v1/dev/keys") == []

    key = (await ana.json("POST", "/v1/dev/keys", {"name": "k"}))["key"]
    response = await cluster.create_client(key).post("/v1/dev/keys", json={"name": "another"})
    assert (response.status_code, response.json()["detail"]) == (401, "Invalid authentication credentials")
    key_owner = Owner(uid="ana", surface=SURFACE_DEVELOPER_KEY)
    with pytest.raises(PermissionDeniedError):
        await cluster.create_stub(KeyServiceStub).CreateKey(
            pb.CreateKeyRequest(owner=key_owner, family=pb.KEY_FAMILY_DEVELOPER, name="another")
        )

    cluster.spy.inject_failure("documents.commit", "dev_api_keys")
    response = await ana.delete(f"/v1/dev/keys/{(await ana.json('GET', '/v1/dev/keys'))[0]['id']}")
    assert (response.status_code, response.json()["detail"]) == (503, "API key revocation temporarily unavailable")


async def test_a_key_works_only_in_its_family_within_its_scopes_and_with_its_grant(cluster, ana):
    mcp = await ana.json("POST", "/v1/mcp/keys", {"name": "assistant"})
    scopeless = await ana.json("POST", "/v1/dev/keys", {"name": "nothing", "scopes": []})
    authentication = await authenticate_key(cluster, mcp["key"], "memories.write", pb.KEY_FAMILY_MCP)
    assert (authentication.owner.surface, len(authentication.scopes), mcp["app_id"]) == (SURFACE_MCP, 9, "mcp-api")
    with pytest.raises(UnauthenticatedError, match="This is an MCP API key"):
        await authenticate_key(cluster, mcp["key"])
    with pytest.raises(UnauthenticatedError, match="Invalid API Key"):
        await authenticate_key(cluster, mcp["key"].replace("mcp", "dev"))
    with pytest.raises(PermissionDeniedError, match=r"^Insufficient permissions\. Required scope: goals:read$"):
        await authenticate_key(cluster, scopeless["key"], "goals:read")

    await cluster.documents.commit([Write(GRANTS_PATH, None)])
    await authenticate_key(cluster, mcp["key"], "goals.read", pb.KEY_FAMILY_MCP)
    with pytest.raises(PermissionDeniedError) as error:
        await authenticate_key(cluster, mcp["key"], "memories.read", pb.KEY_FAMILY_MCP)
    assert (error.value.detail["enabled"], error.value.detail["key_id"]) == (False, mcp["id"])


@pytest.mark.both_backends
async def test_a_key_that_omi_stored_works_and_can_be_revoked(cluster, ana):
    secret = "0123456789abcdef" * 2
    row = {"id": "k1", "user_id": "ana", "name": "old", "hashed_key": hashlib.sha256(secret.encode()).hexdigest()}
    row |= {"key_prefix": "omi_dev_0123...cdef", "created_at": datetime(2025, 3, 1, tzinfo=UTC), "scopes": None}
    await cluster.seed_documents({"dev_api_keys/k1": row, "dev_api_keys/odd": {"user_id": "ana", "created_at": "soon"}})

    authentication = await authenticate_key(cluster, f"omi_dev_{secret}", "memories:read")
    assert (authentication.scopes, authentication.memory_grant) == (READ_SCOPES, pb.MemoryGrant(read=True))
    assert [key["id"] for key in await ana.json("GET", "/v1/dev/keys")] == ["k1", "odd"]
    await ana.json("DELETE", "/v1/dev/keys/k1")
    with pytest.raises(UnauthenticatedError):
        await authenticate_key(cluster, f"omi_dev_{secret}")


async def test_updating_last_used_at_does_not_recreate_a_concurrently_revoked_key(cluster, ana):
    created = await ana.json("POST", "/v1/dev/keys", {"name": "k"})

    async def revoke_after_lookup(call):
        if call.name == "documents.query" and call.touches("dev_api_keys"):
            cluster.spy.after.clear()
            await ana.json("DELETE", f"/v1/dev/keys/{created['id']}")

    cluster.spy.after.append(revoke_after_lookup)
    await authenticate_key(cluster, created["key"])
    assert await cluster.documents.get(f"dev_api_keys/{created['id']}") is None


async def create_mcp_key(cluster, user, scopes):
    request = pb.CreateKeyRequest(owner=user.owner, family=pb.KEY_FAMILY_MCP, name="k", scopes={"names": scopes})
    return (await cluster.create_stub(KeyServiceStub).CreateKey(request)).key


async def test_an_mcp_key_has_only_the_requested_scopes(cluster, ana):
    read_only_key = await create_mcp_key(cluster, ana, ["memories.read"])
    scopeless = await create_mcp_key(cluster, ana, [])

    authentication = await authenticate_key(cluster, read_only_key.key, "memories.read", pb.KEY_FAMILY_MCP)
    assert (authentication.scopes, authentication.memory_grant) == (["memories.read"], pb.MemoryGrant(read=True))
    assert (
        await cluster.create_client(read_only_key.key).post("/v1/mcp/memories", json={"content": "Tea"})
    ).status_code == 403
    assert (await cluster.create_client(read_only_key.key).get("/v1/mcp/conversations")).status_code == 403
    assert (await authenticate_key(cluster, scopeless.key, family=pb.KEY_FAMILY_MCP)).scopes == []
    for unknown_scope in ("memories:read", "memories.raed", "restricted:read"):
        with pytest.raises(FailedPreconditionError, match="Invalid scopes"):
            await create_mcp_key(cluster, ana, [unknown_scope])


@pytest.mark.parametrize("stored_scopes", [None, []])
async def test_an_mcp_key_that_omi_stored_without_scopes_has_the_released_ones(cluster, stored_scopes):
    secret = "0123456789abcdef" * 2
    row = {"user_id": "ana", "hashed_key": hashlib.sha256(secret.encode()).hexdigest(), "scopes": stored_scopes}
    await cluster.seed_documents({"mcp_api_keys/k1": row})

    authentication = await authenticate_key(cluster, f"omi_mcp_{secret}", "memories.write", pb.KEY_FAMILY_MCP)
    assert (len(authentication.scopes), authentication.owner.restricted_access) == (9, False)


@pytest.mark.parametrize(
    ("options", "scope_count", "restricted_access"),
    [
        ("--write", 8, False),
        ("--allow-restricted", 5, True),
        ("--mcp --allow-restricted", 10, True),
    ],
)
async def test_only_the_opt_in_flag_grants_restricted_access(cluster, cli, options, scope_count, restricted_access):
    key = (await cli("key", "create", *options.split(), cluster=cluster)).stdout.strip()

    family = pb.KEY_FAMILY_MCP if "--mcp" in options else pb.KEY_FAMILY_DEVELOPER
    authentication = await authenticate_key(cluster, key, family=family)
    assert (len(authentication.scopes), authentication.owner.restricted_access) == (scope_count, restricted_access)


async def test_the_key_count_is_limited_for_each_family(ana, monkeypatch):
    monkeypatch.setattr(key_storage, "MAX_KEYS_PER_FAMILY", 1)
    key = await ana.json("POST", "/v1/dev/keys", {"name": "first"})
    await ana.json("POST", "/v1/mcp/keys", {"name": "other family"})

    assert (await ana.post("/v1/dev/keys", json={"name": "second"})).status_code == 400
    await ana.json("DELETE", f"/v1/dev/keys/{key['id']}")
    assert (await ana.post("/v1/dev/keys", json={"name": "second"})).status_code == 200
