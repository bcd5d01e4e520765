"""A client for each credential type of one user, created through the public routes and RPCs."""

import json

from afterword.api.privacy.v1 import integration_service_pb2 as integrations
from afterword.api.privacy.v1.integration_service_pb2_grpc import IntegrationServiceStub

DEVELOPER_SCOPES = [
    f"{resource}:{access}"
    for resource in ("conversations", "memories", "action_items", "goals")
    for access in ("read", "write")
]
CAPABILITIES = (
    integrations.CAPABILITY_READ_MEMORIES,
    integrations.CAPABILITY_CREATE_MEMORIES,
    integrations.CAPABILITY_READ_CONVERSATIONS,
    integrations.CAPABILITY_CREATE_CONVERSATIONS,
    integrations.CAPABILITY_READ_TASKS,
)


def get_api_key(client):
    return client.headers["Authorization"].removeprefix("Bearer ")


async def create_developer_client(cluster, user, scopes=DEVELOPER_SCOPES):
    return cluster.create_client((await user.json("POST", "/v1/dev/keys", {"name": "tests", "scopes": scopes}))["key"])


async def create_mcp_client(cluster, user, scopes=None):
    return cluster.create_client((await user.json("POST", "/v1/mcp/keys", {"name": "tests", "scopes": scopes}))["key"])


async def create_integration_client(cluster, user, capabilities=CAPABILITIES):
    """Register the app `{uid}-app`, enable it for `user`, and return a client that sends the `uid` parameter."""
    stub = cluster.create_stub(IntegrationServiceStub)
    app_id = f"{user.uid}-app"
    app = await stub.RegisterIntegration(
        integrations.RegisterIntegrationRequest(app_id=app_id, capabilities=capabilities)
    )
    await stub.SetIntegrationEnabled(
        integrations.SetIntegrationEnabledRequest(owner=user.owner, app_id=app_id, enabled=True)
    )
    client = cluster.create_client(app.key)
    client.params = {"uid": user.uid}
    return client


async def create_clients_by_scheme(cluster, user):
    """Return a client for each security scheme of the contract, and an anonymous one under None."""
    mcp = await create_mcp_client(cluster, user)
    return {
        None: cluster.create_client(),
        "firebaseBearer": user,
        "developerApiKey": await create_developer_client(cluster, user),
        "mcpApiKey": mcp,
        "mcpBearer": mcp,
        "integrationBearer": await create_integration_client(cluster, user),
    }


async def call_json_rpc(client, method, **params):
    """Send one MCP request, and return the JSON-RPC reply."""
    return await client.json("POST", "/v1/mcp/sse", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


async def call_tool(client, name, **arguments):
    """Call the MCP tool `name`, and return its decoded result or its error code."""
    reply = await call_json_rpc(client, "tools/call", name=name, arguments=arguments)
    return reply["error"]["code"] if "error" in reply else json.loads(reply["result"]["content"][0]["text"])
