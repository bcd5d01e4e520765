"""A Firestore proxy that counts the calls and reads that Google would bill."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.cloud.firestore_v1.types import firestore

UNLIMITED_MESSAGE_OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]


def count_billed_reads(method, request, replies):
    """A lookup costs one read, hit or miss. A query costs its returned and skipped rows, and at least one."""
    if method == "BatchGetDocuments":
        return len(firestore.BatchGetDocumentsRequest.pb().FromString(request).documents)
    if method == "RunQuery":
        rows = [firestore.RunQueryResponse.pb().FromString(reply) for reply in replies]
        return max(1, max(row.skipped_results for row in rows) + sum(row.HasField("document") for row in rows))
    if method == "ListDocuments":
        return max(1, len(firestore.ListDocumentsResponse.pb().FromString(replies[0]).documents))
    return int(method == "RunAggregationQuery")


class CountingProxy(grpc.GenericRpcHandler):
    """Counts only requests that name an account, which excludes job polling."""

    def __init__(self, emulator_address):
        self._channel = grpc.insecure_channel(emulator_address, UNLIMITED_MESSAGE_OPTIONS)
        self._counts = Counter()
        self._lock = threading.Lock()
        self._server = grpc.server(ThreadPoolExecutor(32), [self], options=UNLIMITED_MESSAGE_OPTIONS)
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def pop_counts(self):
        with self._lock:
            counts = self._counts
            self._counts = Counter()
        return counts

    def close(self):
        self._server.stop(0)
        self._channel.close()

    def service(self, details):
        def forward_request(request, context):
            metadata = [(key, value) for key, value in context.invocation_metadata() if key != "user-agent"]
            try:
                replies = list(self._channel.unary_stream(details.method)(request, metadata=metadata))
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())
            if b"/users/" in request:
                read_count = count_billed_reads(details.method.rpartition("/")[2], request, replies)
                with self._lock:
                    self._counts.update(calls=1, reads=read_count)
            yield from replies

        return grpc.unary_stream_rpc_method_handler(forward_request)
