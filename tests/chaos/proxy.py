"""A TCP proxy between one replica and one emulator, so that a fault affects only that replica's connections."""

import asyncio
from contextlib import contextmanager, suppress
from enum import Enum, auto


class NetworkFault(Enum):
    PARTITION = auto()
    DROPPED_RESPONSES = auto()


class FaultProxy:
    def __init__(self, target):
        scheme, separator, address = target.rpartition("//")
        self._scheme_prefix = scheme + separator
        self._host, self._port = address.split(":")
        self._active_faults = []
        self._writers = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._handle_connection, "127.0.0.1", 0)
        _, port = self._server.sockets[0].getsockname()
        self.address = f"{self._scheme_prefix}127.0.0.1:{port}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self._abort_connections()

    @contextmanager
    def block_connections(self):
        """Abort every open connection, and each new one."""
        self._abort_connections()
        with self._activate_fault(NetworkFault.PARTITION):
            yield

    @contextmanager
    def drop_responses(self):
        """Forward requests and discard responses, so that a client cannot know whether its write committed."""
        try:
            with self._activate_fault(NetworkFault.DROPPED_RESPONSES):
                yield
        finally:
            self._abort_connections()

    @contextmanager
    def _activate_fault(self, fault):
        self._active_faults.append(fault)
        try:
            yield
        finally:
            self._active_faults.remove(fault)

    def _abort_connections(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _handle_connection(self, client_reader, client_writer):
        writers = {client_writer}
        try:
            with suppress(OSError, RuntimeError):  # A write to an aborted connection raises RuntimeError.
                target_reader, target_writer = await asyncio.open_connection(self._host, self._port)
                writers.add(target_writer)
                self._writers |= writers
                if NetworkFault.PARTITION not in self._active_faults:
                    await asyncio.gather(
                        self._copy_stream(client_reader, target_writer),
                        self._copy_stream(target_reader, client_writer, NetworkFault.DROPPED_RESPONSES),
                    )
        finally:
            self._writers -= writers
            for writer in writers:
                writer.transport.abort()

    async def _copy_stream(self, reader, writer, discarding_fault=None):
        while data := await reader.read(2**16):
            if discarding_fault not in self._active_faults:
                writer.write(data)
                await writer.drain()
        writer.close()
