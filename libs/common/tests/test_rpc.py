"""What the interceptor does for every RPC."""

from datetime import timedelta

import grpc
import pytest
from google.protobuf.struct_pb2 import Struct
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from afterword.api.common.v1 import account_data_service_pb2 as pb
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceServicer, AccountDataServiceStub
from afterword.api.common.v1.owner_pb2 import SURFACE_MCP, Owner
from afterword.api.common.v1.protection_service_pb2 import ProtectRecordRequest
from afterword.api.common.v1.protection_service_pb2_grpc import ProtectionServiceStub
from afterword.common.errors import (
    ERROR_TYPES_BY_REASON,
    AfterwordError,
    InvalidArgumentError,
    LockedError,
    TooLargeError,
    UnavailableError,
)
from afterword.common.rpc.validation import parse_request
from afterword.common.rpc.withheld import count_withheld, record_withheld
from afterword.common.telemetry import JsonFormatter
from afterword.common.tokens import Signer


class FailingServicer(AccountDataServiceServicer):
    async def RestoreSection(self, request, context):
        raise ERROR_TYPES_BY_REASON.get(request.section, KeyError)("é" * 5000 + request.section)

    async def ExportSection(self, request, context):
        yield pb.ExportSectionResponse(unreadable=1)
        raise LockedError("locked", detail={"why": [1]})


@pytest.fixture
async def stub(factory):
    service = factory.create_service()
    service.add_servicer(FailingServicer())
    await factory.start_service(service)
    return factory.create_stub(AccountDataServiceStub, "tasks")


async def test_every_error_type_round_trips_with_a_long_message(stub, owner):
    for reason, error_type in ERROR_TYPES_BY_REASON.items():
        with pytest.raises(AfterwordError) as raised:
            await stub.RestoreSection(pb.RestoreSectionRequest(owner=owner, section=reason))
        assert type(raised.value) is error_type


async def test_unexpected_error_message_reaches_neither_caller_nor_log(stub, owner, caplog):
    with pytest.raises(AfterwordError, match=r"^Internal error$"):
        await stub.RestoreSection(pb.RestoreSectionRequest(owner=owner, section="marzipan"))
    (line,) = map(JsonFormatter().format, caplog.records)
    assert "KeyError" in line and "marzipan" not in line


async def test_stream_error_is_raised_after_earlier_responses(stub, owner):
    responses = stub.ExportSection(pb.ExportSectionRequest(owner=owner))
    assert (await anext(responses)).unreadable == 1
    with pytest.raises(LockedError) as raised:
        await anext(responses)
    assert raised.value.detail == {"why": [1]}


async def test_constraint_violation_names_the_field(stub):
    with pytest.raises(InvalidArgumentError) as raised:
        await stub.RestoreSection(pb.RestoreSectionRequest(owner={"uid": "ana"}))
    assert [problem["loc"] for problem in raised.value.detail] == [["owner", "surface"]]


async def test_only_a_valid_service_credential_is_accepted_except_for_reflection(factory, stub, owner):
    secret = factory.env["AFTERWORD_SERVICE_SECRET"]
    hour = timedelta(hours=1)
    invalid_tokens = [
        "",
        Signer(secret, "user").issue("ana", hour),
        Signer(secret, "service").issue("test", -hour),
        Signer(secret + "x", "service").issue("test", hour),
    ]
    async with grpc.aio.insecure_channel(factory.env["AFTERWORD_TASKS_ADDR"]) as channel:
        for token in invalid_tokens:
            call = AccountDataServiceStub(channel).ExportSection(
                pb.ExportSectionRequest(owner=owner), metadata=[("authorization", f"Bearer {token}")]
            )
            assert await call.code() == grpc.StatusCode.UNAUTHENTICATED
        requests = [reflection_pb2.ServerReflectionRequest(list_services="")]
        (reply,) = [
            response
            async for response in reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(requests)
        ]
        assert "afterword.api.common.v1.AccountDataService" in [
            service.name for service in reply.list_services_response.service
        ]


async def test_unimplemented_rpc_is_not_reported_as_an_outage(factory, stub):
    with pytest.raises(AfterwordError, match="UNIMPLEMENTED") as raised:
        await factory.create_stub(ProtectionServiceStub, "tasks").ProtectRecord(ProtectRecordRequest())
    assert not isinstance(raised.value, UnavailableError)


@pytest.mark.parametrize(
    ("fields", "location", "message"),
    [
        ({"files": [{}] * 1_000_000}, ["files"], "items"),
        ({"files": [{"name": "x" * 2_000_000}]}, ["files", "name"], "characters"),
    ],
)
async def test_oversized_field_is_rejected_with_its_location(stub, owner, fields, location, message):
    with pytest.raises(InvalidArgumentError, match=rf"at most \d+ {message}") as raised:
        await stub.RestoreSection(pb.RestoreSectionRequest(owner=owner, **fields))
    assert [problem["loc"] for problem in raised.value.detail] == [location]


def test_request_with_too_many_values_in_total_is_rejected():
    request = Struct()
    request.update({"rows": [[0] * 1000] * 300})
    with pytest.raises(TooLargeError, match="500000 values"):
        parse_request(Struct.FromString, request.SerializeToString())


class WithholdingServicer(AccountDataServiceServicer):
    cached = pb.RestoreSectionResponse(restored=7)

    async def RestoreSection(self, request, context):
        record_withheld(2)
        return self.cached

    async def ExportSection(self, request, context):
        yield pb.ExportSectionResponse(unreadable=7)


async def test_response_filters_apply_to_third_parties_and_report_the_withheld_count(factory, owner):
    def clear_response(_owner, response):
        response.Clear()
        record_withheld()

    service = factory.create_service()
    service.add_servicer(WithholdingServicer())
    service.add_response_filter(clear_response)
    await factory.start_service(service)
    stub = factory.create_stub(AccountDataServiceStub, "tasks")
    key_owner = Owner(uid="ana", surface=SURFACE_MCP)
    with count_withheld() as withheld:
        assert (await stub.RestoreSection(pb.RestoreSectionRequest(owner=key_owner))).restored == 0
        assert [reply.unreadable async for reply in stub.ExportSection(pb.ExportSectionRequest(owner=key_owner))] == [0]
    assert withheld.count == 4
    with count_withheld() as withheld:
        assert (await stub.RestoreSection(pb.RestoreSectionRequest(owner=owner))).restored == 7
    assert withheld.count == 0
