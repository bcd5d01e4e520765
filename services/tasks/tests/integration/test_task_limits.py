"""Every count and length in a request has a stated limit, and rows stored before the limits stay readable."""

import importlib
import pkgutil

import pytest
from buf.validate import validate_pb2

from afterword.api.common.v1 import options_pb2
from afterword.api.tasks import v1
from afterword.api.tasks.v1.action_item_service_pb2 import CreateActionItemRequest
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceStub
from afterword.common.errors import InvalidArgumentError
from services.tasks.tests.factories import (
    EVIDENCE,
    build_legacy_row,
    build_proposal,
    build_time,
    list_candidates,
    list_tasks,
    seed_rows,
)


def find_unbounded_fields(descriptor):
    for field in descriptor.fields:
        extensions = field.GetOptions().Extensions
        if extensions[options_pb2.internal]:
            continue
        rules = extensions[validate_pb2.field]
        string = rules.repeated.items.string if field.is_repeated else rules.string
        has_length_limit = string.max_len or string.pattern or getattr(string, "in")
        if field.is_repeated and not rules.repeated.max_items:
            yield field.full_name
        if field.type == field.TYPE_STRING and not has_length_limit:
            yield field.full_name
        if field.message_type and field.message_type.full_name.startswith("afterword.api.tasks."):
            yield from find_unbounded_fields(field.message_type)


def test_every_request_field_states_a_limit():
    names = [module.name for module in pkgutil.iter_modules(v1.__path__) if module.name.endswith("_service_pb2")]
    files = [importlib.import_module(f"{v1.__name__}.{name}").DESCRIPTOR for name in names]
    methods = [method for file in files for service in file.services_by_name.values() for method in service.methods]
    assert len(methods) > 50
    assert {name for method in methods for name in find_unbounded_fields(method.input_type)} == set()


async def test_oversized_evidence_is_rejected_in_a_request_but_read_from_a_stored_row(cluster, ana):
    long_ref = EVIDENCE | {"transcript_segment_ids": [f"s{number}" for number in range(1001)]}
    state = {"created_at": build_time(0), "idempotency_key": "key"}
    await seed_rows(cluster, "candidates", {"old": build_proposal(evidence_refs=[long_ref, *[EVIDENCE] * 200]) | state})
    await seed_rows(cluster, "action_items", {"old": build_legacy_row(provenance=[long_ref])})
    [task] = await list_tasks(ana)
    [candidate] = await list_candidates(ana)
    assert len(task["provenance"]) == 1
    assert len(candidate["evidence_refs"]) == 201

    fields = {"description": "Buy milk", "provenance": [{"kind": 7, "id": "mail", "scope": 1}] * 201}
    with pytest.raises(InvalidArgumentError, match="provenance"):
        await cluster.create_stub(ActionItemServiceStub).CreateActionItem(
            CreateActionItemRequest(owner=ana.owner, action_item=fields)
        )
