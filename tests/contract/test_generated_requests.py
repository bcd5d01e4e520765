"""Schemathesis over the whole contract. UserClient validates every response against its schema."""

import asyncio
import os

import pytest

from afterword.gateway.openapi import get_openapi_document
from tests.contract import callers
from tests.contract.factories import populate_account
from tests.contract.generated import generate_requests, list_operations
from tests.contract.validation_rules import list_unexpected_violations

EXAMPLE_COUNT = int(os.environ.get("CONTRACT_EXAMPLES", "6"))
SEED = int(os.environ.get("CONTRACT_SEED", "0"))
TAGS = ["apps", "conversations", "developer", "memory", "planning", "privacy", "tasks"]


def list_tagged_operations(tag):
    """Return the operations of `tag`, with DELETE last so that the others address existing records."""
    paths = get_openapi_document()["paths"]
    operations = [
        operation for operation in list_operations() if paths[operation.path][operation.method.lower()]["tags"] == [tag]
    ]
    return sorted(operations, key=lambda operation: operation.method == "DELETE")


async def find_failure(request, clients, ids, is_valid):
    """Send `request`, and describe how the response violates the contract, or return None."""
    try:
        response = await request.send(clients, ids)
    except AssertionError as error:
        return str(error)
    if response.is_server_error:
        return f"{response.status_code} {response.text[:300]}"
    violations = list_unexpected_violations(response) if is_valid else []
    return f"422 {violations[:3]}" if violations else None


@pytest.mark.timeout(30 * EXAMPLE_COUNT)
@pytest.mark.settings(AFTERWORD_RATE_LIMITS="off")
@pytest.mark.parametrize("tag", TAGS)
async def test_no_request_gets_a_5xx_and_no_schema_valid_request_is_rejected(cluster, ana, tag):
    clients = await callers.create_clients_by_scheme(cluster, ana)
    ids = await populate_account(cluster, ana)
    failures = []
    for operation in list_tagged_operations(tag):
        # Invalid requests take ten times as long to generate, and longest for operations without a body.
        invalid_count = EXAMPLE_COUNT // (3 if operation.takes_body else 10)
        for is_valid, count in [(True, EXAMPLE_COUNT), (False, invalid_count)]:
            if count == 0:
                continue
            requests = await asyncio.to_thread(generate_requests, operation, count, valid=is_valid, random_seed=SEED)
            for index, request in enumerate(requests):
                uses_generated_ids = index % 3 == 2
                if failure := await find_failure(request, clients, None if uses_generated_ids else ids, is_valid):
                    failures.append(f"{failure}\n    {request}")
    assert not failures, "\n".join(failures)
    await cluster.wait_until_idle()
