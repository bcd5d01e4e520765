"""Idempotency receipts."""

import pytest

from afterword.api.common.v1.account_data_service_pb2 import RestoreSectionResponse
from afterword.common.accounts.idempotency import MUTATION_RECEIPTS, load_mutation_receipt
from afterword.common.errors import ConflictError, FailedPreconditionError
from afterword.common.store import build_collection_query


@pytest.fixture
def accounts(factory):
    return factory.create_service().accounts


async def run_mutation(accounts, owner, result, *, operation="create", content=None):
    """Run a mutation under one fixed key that returns the number `result`, or raises it if it is an exception."""

    async def apply_mutation():
        if isinstance(result, Exception):
            raise result
        return RestoreSectionResponse(restored=result)

    async def run_with_receipt(tx):
        receipt = await load_mutation_receipt(tx, 0, operation, "key", content or {"a": 1, "b": 2})
        return await receipt.run_once(RestoreSectionResponse, apply_mutation)

    return (await accounts.run_transaction(owner, run_with_receipt)).restored


async def test_repeated_key_returns_the_first_result_within_one_operation(accounts, owner):
    assert await run_mutation(accounts, owner, 1) == 1
    assert await run_mutation(accounts, owner, 2, content={"b": 2, "a": 1}) == 1
    assert await run_mutation(accounts, owner, 3, operation="update") == 3


async def test_key_reused_with_other_content_raises_conflict(accounts, owner):
    await run_mutation(accounts, owner, 1)
    with pytest.raises(ConflictError, match="reused with different content"):
        await run_mutation(accounts, owner, 1, content={"a": 2})


async def test_failed_mutation_stores_no_receipt(accounts, owner, store):
    with pytest.raises(FailedPreconditionError):
        await run_mutation(accounts, owner, FailedPreconditionError("rejected"))
    assert await store.count(build_collection_query("users/ana", MUTATION_RECEIPTS)) == 0
