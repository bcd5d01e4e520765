import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_INTEGRATION
from afterword.api.privacy.v1 import integration_service_pb2 as pb
from afterword.api.privacy.v1.integration_service_pb2_grpc import IntegrationServiceStub
from afterword.common.errors import AfterwordError, FailedPreconditionError
from afterword.gateway.http.statuses import get_http_status
from services.privacy.tests.inspection import wait_for_wipe

READ = pb.CAPABILITY_READ_MEMORIES
CREATE = pb.CAPABILITY_CREATE_MEMORIES
INVALID_KEY = (403, "Invalid integrationAPI key")
NOT_ENABLED = (403, "App is not enabled for this user")


async def try_authentication(cluster, key, uid="ana", capability=READ, app_id="notes"):
    request = pb.AuthenticateIntegrationRequest(app_id=app_id, key=key, uid=uid, capability=capability)
    try:
        owner = (await cluster.create_stub(IntegrationServiceStub).AuthenticateIntegration(request)).owner
    except AfterwordError as error:
        return get_http_status(type(error)), error.detail
    return owner.uid, owner.surface, owner.app_id


@pytest.mark.both_backends
async def test_an_app_needs_its_key_the_users_consent_and_the_capability(cluster, ana):
    stub = cluster.create_stub(IntegrationServiceStub)
    expected_owner = ("ana", SURFACE_INTEGRATION, "notes")

    async def register_app():
        return (await stub.RegisterIntegration(pb.RegisterIntegrationRequest(app_id="notes", capabilities=[READ]))).key

    def set_app_enabled(enabled=True):
        return stub.SetIntegrationEnabled(
            pb.SetIntegrationEnabledRequest(owner=ana.owner, app_id="notes", enabled=enabled)
        )

    old_key = await register_app()
    await set_app_enabled()
    key = await register_app()
    assert await try_authentication(cluster, key) == expected_owner
    assert (
        await try_authentication(cluster, old_key)
        == await try_authentication(cluster, key, app_id="../x")
        == INVALID_KEY
    )
    for uid in ("ben", "", "ana/" * 500):
        assert await try_authentication(cluster, key, uid) == NOT_ENABLED
    assert await try_authentication(cluster, key, capability=CREATE) == (
        403,
        "App does not have the capability to create memories",
    )
    await set_app_enabled(False)
    assert await try_authentication(cluster, key) == NOT_ENABLED

    await set_app_enabled()
    await stub.RemoveIntegration(pb.RemoveIntegrationRequest(app_id="notes"))
    assert await try_authentication(cluster, key) == (404, "App not found")
    key = await register_app()
    assert await try_authentication(cluster, key) == NOT_ENABLED

    await set_app_enabled()
    await ana.json("DELETE", "/v1/users/delete-account")
    await wait_for_wipe(cluster.documents, "ana")
    assert await try_authentication(cluster, key) == NOT_ENABLED


async def test_restricted_access_needs_both_the_capability_and_the_owners_grant(cluster, ana, ben):
    stub = cluster.create_stub(IntegrationServiceStub)

    async def register_app(*capabilities):
        request = pb.RegisterIntegrationRequest(app_id="notes", capabilities=capabilities)
        return (await stub.RegisterIntegration(request)).key

    async def set_app_enabled(user, **fields):
        request = pb.SetIntegrationEnabledRequest(owner=user.owner, app_id="notes", enabled=True, **fields)
        await stub.SetIntegrationEnabled(request)

    await register_app(READ)
    await set_app_enabled(ben)
    with pytest.raises(FailedPreconditionError, match="read_restricted"):
        await set_app_enabled(ana, restricted_access=True)

    key = await register_app(READ, pb.CAPABILITY_READ_RESTRICTED)
    await set_app_enabled(ana, restricted_access=True)
    assert [await has_restricted_access(cluster, key, uid) for uid in ("ana", "ben")] == [True, False]
    assert not await has_restricted_access(cluster, await register_app(READ), "ana")


async def has_restricted_access(cluster, key, uid):
    request = pb.AuthenticateIntegrationRequest(app_id="notes", key=key, uid=uid, capability=READ)
    return (await cluster.create_stub(IntegrationServiceStub).AuthenticateIntegration(request)).owner.restricted_access


async def test_the_commands_grant_and_withdraw_restricted_access(cluster, cli):
    key = (await cli("integration", "add", "notes", "--allow-restricted", cluster=cluster)).stdout.strip()
    assert await has_restricted_access(cluster, key, "me")
    await cli("integration", "enable", "notes", cluster=cluster)
    assert not await has_restricted_access(cluster, key, "me")


async def test_the_commands_print_keys_that_work_until_they_are_revoked(cluster, cli):
    key = (await cli("integration", "add", "notes", "--can", "read", cluster=cluster)).stdout.strip()
    assert await try_authentication(cluster, key, "me") == ("me", SURFACE_INTEGRATION, "notes")
    await cli("integration", "disable", "notes", cluster=cluster)
    assert await try_authentication(cluster, key, "me") == NOT_ENABLED
    assert "App not found" in (await cli("integration", "remove", "other", cluster=cluster)).stderr

    developer = cluster.create_client((await cli("key", "create", "script", "--write", cluster=cluster)).stdout.strip())
    await developer.json("POST", "/v1/dev/user/action-items", {"description": "Call"})
    key_id, *_, name = (await cli("key", "list", cluster=cluster)).stdout.split()
    assert (name, (await cli("key", "revoke", key_id, cluster=cluster)).returncode) == ("script", 0)
    assert (await developer.get("/v1/dev/user/action-items")).status_code == 401
