"""Every released operation is served, and accepts only its own credential type and scope."""

from datetime import timedelta

import pytest

from afterword.common.tokens import Signer
from afterword.gateway.main import collect_routes
from afterword.gateway.openapi import get_openapi_document
from tests.contract import callers, oracle
from tests.contract.generated import build_url, generate_requests, list_operations

AUTHENTICATED_OPERATIONS = [route.operation for route in collect_routes() if route.operation.scheme]
MISSING_KEY_MESSAGE = "Missing or invalid Authorization header. Must be 'Bearer API_KEY'"


def test_every_released_and_added_operation_is_served_once():
    served = sorted((route.operation.method, route.operation.path) for route in collect_routes())
    assert sum(method != "HEAD" for method, _ in oracle.index_operations(oracle.RELEASED_SPECS)) == 237
    assert served == sorted(oracle.index_operations([*oracle.RELEASED_SPECS, get_openapi_document()]))


def test_only_shared_links_health_and_the_mcp_description_are_public():
    public_paths = {route.operation.path for route in collect_routes() if not route.operation.scheme}
    assert public_paths == {
        "/tasks/{token}",
        "/v1/audio-links/{token}",
        "/v1/action-items/shared/{token}",
        "/v1/conversations/{conversation_id}/shared",
        "/v1/health",
        "/v1/speech-samples/{token}",
        "/v1/mcp/sse/info",
    }


async def test_each_operation_rejects_every_other_credential_type(cluster, ana):
    clients = await callers.create_clients_by_scheme(cluster, ana)
    service_token = Signer(cluster.env["AFTERWORD_SERVICE_SECRET"], "service").issue("ana", timedelta(hours=1))
    all_clients = {*clients.values(), cluster.create_client(service_token)}
    for operation in AUTHENTICATED_OPERATIONS:
        url = build_url(operation, {"app_id": "ana-app"})
        for client in all_clients - {clients[operation.scheme]}:
            response = await client.request(operation.method, url, params={"uid": "ana"}, headers={"uid": "ana"})
            is_wrong_app_key = operation.scheme == "integrationBearer" and client is not clients[None]
            assert response.status_code == (403 if is_wrong_app_key else 401), f"{operation.method} {url}"


async def test_a_developer_key_needs_the_scope_of_each_route(cluster, ana):
    keys = {
        scope: await callers.create_developer_client(
            cluster, ana, [other for other in callers.DEVELOPER_SCOPES if other != scope]
        )
        for scope in callers.DEVELOPER_SCOPES
    }
    for operation in (operation for operation in AUTHENTICATED_OPERATIONS if operation.scheme == "developerApiKey"):
        response = await keys[operation.scope].request(operation.method, build_url(operation, {}))
        assert response.status_code == 403
        assert response.json() == {"detail": f"Insufficient permissions. Required scope: {operation.scope}"}


@pytest.mark.parametrize(("family", "url"), [("dev", "/v1/dev/user/memories"), ("mcp", "/v1/mcp/memories")])
async def test_a_key_is_rejected_immediately_after_revocation(cluster, ana, family, url):
    key = await ana.json("POST", f"/v1/{family}/keys", {"name": "passing"})
    client = cluster.create_client(key["key"])
    assert await client.json("GET", url) == []
    await ana.json("DELETE", f"/v1/{family}/keys/{key['id']}")
    for caller, detail in [(client, "Invalid API Key"), (cluster.create_client(), MISSING_KEY_MESSAGE)]:
        response = await caller.get(url)
        assert (response.status_code, response.json()["detail"]) == (401, detail)


async def test_every_credential_of_a_deleted_account_is_rejected(cluster, ana):
    clients = await callers.create_clients_by_scheme(cluster, ana)
    await ana.json("DELETE", "/v1/users/delete-account")
    for operation in (operation for operation in list_operations() if operation.scheme):
        response = await generate_requests(operation, 1)[0].send(clients, {"app_id": "ana-app"})
        is_readable_during_wipe = operation.path == "/v1/users/deletion-status"
        assert response.is_client_error != is_readable_during_wipe, f"{operation.method} {operation.path}"
