"""Account export, streamed section by section in constant memory."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing

from afterword.api.common.v1.account_data_service_pb2 import ExportSectionRequest, ExportSectionResponse
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.transaction import Account
from afterword.policy.export_sections import MEDIA, PROFILE, TASK_DATA_SECTIONS, TOMBSTONE_SECTIONS
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.app.sections import export_section
from afterword.privacy.domain import export_format
from afterword.privacy.storage.zip_stream import ZipStream

CHUNK_BYTES = 2**20
PREFETCHED_SECTIONS = TOMBSTONE_SECTIONS
"""One section of each service, so that an unavailable service fails the export before its first byte."""

type _Responses = AsyncIterator[ExportSectionResponse]


async def export_account(dependencies: PrivacyDependencies, owner: Owner, *, as_zip: bool) -> AsyncGenerator[bytes]:
    """Yield the export in chunks of at most `CHUNK_BYTES`. Raises AccountClosedError if a deletion starts meanwhile."""
    account = await dependencies.accounts.open_account(owner)
    async with AsyncExitStack() as resources:
        encoder = _ExportEncoder(dependencies, account, resources)
        async for chunk in _split_into_chunks(encoder.encode_zip() if as_zip else encoder.encode_json()):
            # A concurrent wipe empties the stores, and the truncated export must not appear complete.
            await dependencies.accounts.open_account(account.background_owner)
            yield chunk


class _ExportEncoder:
    """Encodes one export. Every stream that it opens is closed with `resources`."""

    def __init__(self, dependencies: PrivacyDependencies, account: Account, resources: AsyncExitStack) -> None:
        self._dependencies = dependencies
        self._account = account
        self._resources = resources
        self._prefetched: dict[str, tuple[ExportSectionResponse, _Responses]] = {}
        self._unreadable_count = 0

    async def encode_json(self) -> AsyncIterator[bytes]:
        for section in PREFETCHED_SECTIONS:
            self._prefetched[section] = await self._open_section(section)
        yield f'{{\n"{export_format.FORMAT_VERSION_KEY}": {export_format.FORMAT_VERSION},\n'.encode()
        yield f'"{PROFILE}": '.encode()
        async for response in self._iterate_responses(PROFILE):
            yield response.records[0]
        for prefix, sections, suffix in (
            (",\n", export_format.BEFORE_TASK_DATA, ""),
            (f',\n"{export_format.TASK_DATA}": {{\n', TASK_DATA_SECTIONS, "\n}"),
            (",\n", export_format.AFTER_TASK_DATA, ""),
        ):
            yield prefix.encode()
            async for fragment in self._encode_arrays(sections):
                yield fragment
            yield suffix.encode()
        yield f',\n"{export_format.UNREADABLE_ROWS_KEY}": {self._unreadable_count}\n}}\n'.encode()

    async def encode_zip(self) -> AsyncIterator[bytes]:
        archive = ZipStream(self._account.now)
        self._resources.callback(archive.close_archive)
        async for chunk in _split_into_chunks(self.encode_json()):
            yield await asyncio.to_thread(archive.write_text, export_format.JSON_NAME, chunk)
        unreadable_row_count = self._unreadable_count
        async for response in self._iterate_responses(MEDIA):
            for file in response.files:
                yield await asyncio.to_thread(archive.add_file, export_format.MEDIA_DIRECTORY + file.name, file.content)
        if unreadable_file_count := self._unreadable_count - unreadable_row_count:
            notice = f"{unreadable_file_count} photos or audio files could not be read.\n"
            yield archive.add_file("unreadable-media.txt", notice.encode())
        yield archive.close_archive()

    async def _encode_arrays(self, sections: Sequence[str]) -> AsyncIterator[bytes]:
        """One record a line, so that line-oriented tools can search the file."""
        for index, section in enumerate(sections):
            if index:
                yield b",\n"
            yield f'"{section}": ['.encode()
            separator = b"\n"
            async for response in self._iterate_responses(section):
                if response.records:
                    yield separator + b",\n".join(response.records)
                    separator = b",\n"
            yield b"]"

    async def _iterate_responses(self, section: str) -> _Responses:
        if section in self._prefetched:
            first, remaining = self._prefetched.pop(section)
        else:
            first, remaining = await self._open_section(section)
        response: ExportSectionResponse | None = first
        while response is not None:
            self._unreadable_count += response.unreadable
            yield response
            response = await anext(remaining, None)

    async def _open_section(self, section: str) -> tuple[ExportSectionResponse, _Responses]:
        """Returns the section's first response, and the stream of the remaining ones."""
        request = ExportSectionRequest(owner=self._account.background_owner, section=section)
        responses = await self._resources.enter_async_context(aclosing(export_section(self._dependencies, request)))
        return await anext(responses, ExportSectionResponse()), responses


async def _split_into_chunks(fragments: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """An export of up to `CHUNK_BYTES` is one chunk, so any failure of it reaches the client as an error status."""
    buffer = bytearray()
    async for fragment in fragments:
        buffer += fragment
        while len(buffer) > CHUNK_BYTES:
            yield bytes(buffer[:CHUNK_BYTES])
            del buffer[:CHUNK_BYTES]
    yield bytes(buffer)
