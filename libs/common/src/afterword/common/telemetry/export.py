"""Sends spans and metrics to an OTLP collector. Without one the SDK is never loaded, and recording costs nothing."""

import socket
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from opentelemetry import metrics, trace
from pydantic import Field

from afterword.common.settings import EnvSettings

SECONDS_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
EXPORT_TIMEOUT_SECONDS = 3  # Also how long a collector that is down can delay an exit, once for each signal.


class TelemetrySettings(EnvSettings):
    """Logs, traces and metrics."""

    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    """The least severe line to log. `afterword up` defaults to `WARNING`."""
    otlp_endpoint: str = Field("", alias="OTEL_EXPORTER_OTLP_ENDPOINT", pattern=r"^https?://")
    """A collector's OTLP/gRPC URL. Turns traces and metrics on; the other standard `OTEL_*` variables then apply."""


def is_export_enabled(env: Mapping[str, str]) -> bool:
    return bool(TelemetrySettings.from_env(env).otlp_endpoint)


@contextmanager
def export_telemetry(name: str, settings: TelemetrySettings) -> Iterator[None]:
    """Export during the block, and flush on exit. Call at most once in a process."""
    if not settings.otlp_endpoint:
        yield
        return
    from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.metrics.view import ExplicitBucketHistogramAggregation, View
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    instance = f"{socket.gethostname()}/{uuid.uuid4().hex[:8]}"
    resource = Resource.create({"service.name": name, "service.instance.id": instance})
    tracer_provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    tracer_provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(settings.otlp_endpoint, timeout=EXPORT_TIMEOUT_SECONDS))
    )
    reader = PeriodicExportingMetricReader(OTLPMetricExporter(settings.otlp_endpoint, timeout=EXPORT_TIMEOUT_SECONDS))
    duration_view = View(
        instrument_unit="s",
        instrument_type=metrics.Histogram,
        aggregation=ExplicitBucketHistogramAggregation(SECONDS_BUCKETS),
    )
    meter_provider = MeterProvider([reader], resource, shutdown_on_exit=False, views=[duration_view])
    trace.set_tracer_provider(tracer_provider)
    metrics.set_meter_provider(meter_provider)
    try:
        yield
    finally:
        tracer_provider.shutdown()
        meter_provider.shutdown()
