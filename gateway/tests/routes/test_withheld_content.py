"""Keys and integrations call the services with their own surface, and are notified of withheld content."""

from afterword.api.common.v1.owner_pb2 import SURFACE_DEVELOPER_KEY, SURFACE_INTEGRATION, SURFACE_MCP
from afterword.gateway.http.stubs import StubPool
from afterword.gateway.mcp.tools import TOOL_TYPES_BY_NAME
from tests.contract import callers
from tests.contract.generated import generate_requests, list_operations

HEADER = "X-Afterword-Withheld"
SURFACE_BY_SCHEME = {
    "developerApiKey": SURFACE_DEVELOPER_KEY,
    "mcpApiKey": SURFACE_MCP,
    "mcpBearer": SURFACE_MCP,
    "integrationBearer": SURFACE_INTEGRATION,
}


class SurfaceSpy:
    """Wraps a stub, and records the surface of every request that has an owner."""

    def __init__(self, stub, surfaces):
        self._stub = stub
        self._surfaces = surfaces

    def __getattr__(self, rpc):
        def call_rpc(request):
            if hasattr(request, "owner"):
                self._surfaces.add(request.owner.surface)
            return getattr(self._stub, rpc)(request)

        return call_rpc


async def test_a_key_is_notified_of_withheld_content_and_the_owner_is_not(cluster, ana):
    clients = await callers.create_clients_by_scheme(cluster, ana)
    developer = clients["developerApiKey"]
    mcp = clients["mcpApiKey"]
    await ana.json("POST", "/v3/memories", {"content": "Keeps bees"})
    assert HEADER not in (await developer.get("/v1/dev/user/memories")).headers
    assert (await callers.call_tool(mcp, "get_memories")).keys() == {"memories"}

    await ana.json("POST", "/v3/memories", {"content": "The wifi password is hunter2x9"})
    assert HEADER not in (await ana.get("/v3/memories")).headers
    response = await developer.get("/v1/dev/user/memories")
    assert response.headers[HEADER] == "1" and "hunter2x9" not in response.text
    result = await callers.call_tool(mcp, "get_memories")
    assert result["withheld_count"] == 1 and "withheld" in result["notice"] and "hunter2x9" not in str(result)


async def test_every_key_route_and_tool_calls_the_services_with_the_keys_own_surface(cluster, ana, monkeypatch):
    clients = await callers.create_clients_by_scheme(cluster, ana)
    surfaces = set()
    get_stub = StubPool.get_stub
    monkeypatch.setattr(StubPool, "get_stub", lambda pool, stub_type: SurfaceSpy(get_stub(pool, stub_type), surfaces))
    observed = set()
    for operation in (operation for operation in list_operations() if operation.scheme in SURFACE_BY_SCHEME):
        surfaces.clear()
        await generate_requests(operation, 1)[0].send(clients, {"app_id": "ana-app"})
        assert surfaces <= {SURFACE_BY_SCHEME[operation.scheme]}, f"{operation.method} {operation.path}"
        observed |= surfaces
    assert observed == set(SURFACE_BY_SCHEME.values())
    for name, tool in TOOL_TYPES_BY_NAME.items():
        surfaces.clear()
        required = dict.fromkeys(tool.model_json_schema().get("required", []), "bees")
        await callers.call_tool(clients["mcpApiKey"], name, **required)
        assert surfaces == {SURFACE_MCP}, name
