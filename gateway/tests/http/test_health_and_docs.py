"""The health checks and the browsable documentation."""


async def test_the_health_check_names_the_unavailable_service(cluster):
    anonymous = cluster.create_client()
    assert (await anonymous.get("/healthz")).status_code == 200
    await cluster.stop("tasks")
    response = await anonymous.get("/healthz")
    assert (response.status_code, response.json()["tasks"], response.json()["memory"]) == (503, False, True)
    assert (await anonymous.get("/readyz")).status_code == 200
    await cluster.start("tasks")
    assert (await anonymous.get("/healthz")).status_code == 200


async def test_the_docs_page_loads_nothing_from_another_host(cluster):
    anonymous = cluster.create_client()
    assert "//" not in (await anonymous.get("/docs")).text
    assert (await anonymous.get("/docs/assets/swagger-ui-bundle.js")).status_code == 200
    assert "/v3/memories" in (await anonymous.json("GET", "/openapi.json"))["paths"]
