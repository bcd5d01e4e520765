"""An OTLP collector on loopback that records every export request."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc


class _Receiver:
    def __init__(self, response):
        self.requests = []
        self._response = response

    def Export(self, request, _context):
        self.requests.append(request)
        return self._response()


class Collector:
    def __enter__(self):
        self._traces = _Receiver(trace_service_pb2.ExportTraceServiceResponse)
        self._metrics = _Receiver(metrics_service_pb2.ExportMetricsServiceResponse)
        self._server = grpc.server(ThreadPoolExecutor(2), options=[("grpc.max_receive_message_length", -1)])
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(self._traces, self._server)
        metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(self._metrics, self._server)
        self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()

    @property
    def settings(self):
        return {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.url,
            "OTEL_BSP_SCHEDULE_DELAY": "200",
            "OTEL_BSP_MAX_QUEUE_SIZE": "100000",
        }

    def list_spans(self):
        """Return `(service name, span)` for every exported span."""
        return [
            (
                next(
                    pair.value.string_value for pair in resource_data.resource.attributes if pair.key == "service.name"
                ),
                span,
            )
            for request in self._traces.requests
            for resource_data in request.resource_spans
            for scope in resource_data.scope_spans
            for span in scope.spans
        ]

    def list_metrics(self):
        return [
            metric
            for request in self._metrics.requests
            for resource_data in request.resource_metrics
            for scope in resource_data.scope_metrics
            for metric in scope.metrics
        ]

    def serialize_requests(self):
        return b"".join(request.SerializeToString() for request in self._traces.requests + self._metrics.requests)
