"""Exports and restores one section: through the owning service's AccountDataService, or locally if it is ours."""

from collections import Counter
from collections.abc import AsyncGenerator

import msgspec

from afterword.api.common.v1 import account_data_service_pb2 as pb
from afterword.common.accounts.restore import RestoreOutcome, build_restore_response
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.accounts.verbatim_rows import require_storable_size
from afterword.common.errors import MalformedValueError
from afterword.common.store import Document
from afterword.policy.export_sections import PROFILE, SERVICE_BY_SECTION
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.profile import Profile
from afterword.privacy.storage import profiles
from afterword.privacy.storage.legacy import chat_messages


def export_section(
    dependencies: PrivacyDependencies, request: pb.ExportSectionRequest
) -> AsyncGenerator[pb.ExportSectionResponse]:
    service_name = SERVICE_BY_SECTION[request.section]
    if service_name == "privacy":
        return _export_local_section(dependencies, request)
    responses = dependencies.account_data_services[service_name].ExportSection(request)
    assert isinstance(responses, AsyncGenerator)
    return responses


async def restore_section(
    dependencies: PrivacyDependencies, request: pb.RestoreSectionRequest
) -> pb.RestoreSectionResponse:
    service_name = SERVICE_BY_SECTION[request.section]
    if service_name == "privacy":
        return await _restore_local_section(dependencies, request)
    return await dependencies.account_data_services[service_name].RestoreSection(request)


async def _export_local_section(
    dependencies: PrivacyDependencies, request: pb.ExportSectionRequest
) -> AsyncGenerator[pb.ExportSectionResponse]:
    account = await dependencies.accounts.open_account(request.owner)
    if request.section == PROFILE:
        profile = await profiles.get_profile(account)
        yield pb.ExportSectionResponse(records=[msgspec.json.encode(profile.fields)])
        return
    async for rows in chat_messages.iterate_row_pages(account):
        response = pb.ExportSectionResponse()
        for row in rows:
            try:
                response.records.append(msgspec.json.encode(chat_messages.build_record(account, row)))
            except MalformedValueError:
                response.unreadable += 1
        yield response


async def _restore_local_section(
    dependencies: PrivacyDependencies, request: pb.RestoreSectionRequest
) -> pb.RestoreSectionResponse:
    account = await dependencies.accounts.open_account(request.owner)
    documents = [_parse_record(account, request.section, record) for record in request.records]
    if request.validate_only:
        return pb.RestoreSectionResponse()

    async def apply_restore(tx: AccountTransaction) -> int:
        if request.section == PROFILE:
            return await _restore_profile_fields(tx, documents)
        return await chat_messages.save_missing_rows(tx, documents)

    restored_count = await dependencies.accounts.run_transaction(request.owner, apply_restore)
    return build_restore_response(Counter({RestoreOutcome.RESTORED: restored_count}), len(documents))


def _parse_record(account: Account, section: str, record: bytes) -> Document:
    """Raises InvalidArgumentError if `record` has no id or exceeds `MAX_DOCUMENT_BYTES`."""
    document = msgspec.json.decode(record) if section == PROFILE else chat_messages.build_document(account, record)
    return require_storable_size(document)


async def _restore_profile_fields(tx: AccountTransaction, documents: list[Document]) -> int:
    """Set only the personal fields that are unset. Returns the number of `documents` that set any."""
    restored_count = 0
    for document in documents:
        current_profile = await profiles.get_profile(tx)
        if fields := Profile.from_document(document).select_restorable_fields(current_profile):
            await profiles.update_profile(tx, fields)
            restored_count += 1
    return restored_count
