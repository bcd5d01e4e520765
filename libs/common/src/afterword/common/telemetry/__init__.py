"""Logs, spans and metrics. They carry ids and counts, never user content."""

import asyncio
import logging
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from opentelemetry import metrics, propagate, trace
from opentelemetry.trace import SpanKind, StatusCode

meter = metrics.get_meter("afterword")
_tracer = trace.get_tracer("afterword")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "color_message"}


@contextmanager
def start_span(
    name: str, kind: SpanKind = SpanKind.INTERNAL, parent: Mapping[str, str] | None = None
) -> Iterator[trace.Span]:
    """A span that records the type of a failure but not its message, which may quote user content."""
    context = propagate.extract(parent) if parent else None
    with _tracer.start_as_current_span(
        name, context, kind, record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield span
        except Exception as error:
            span.set_status(StatusCode.ERROR, type(error).__name__)
            raise


def get_trace_carrier() -> dict[str, str]:
    """The current trace context, to be sent with a call, an event or a job."""
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return carrier


def describe_error(error: BaseException) -> str:
    """An error's type and where it was raised, without its message."""
    return f"{type(error).__name__} at {_format_frames(traceback.extract_tb(error.__traceback__))}"


def describe_suspended_task(task: asyncio.Task[Any]) -> str:
    """Where `task` is waiting, innermost frame first."""
    graph = asyncio.capture_call_graph(task)
    frames = [(entry.frame, entry.frame.f_lineno) for entry in reversed(graph.call_stack)] if graph else []
    return _format_frames(traceback.StackSummary.extract(iter(frames), lookup_lines=False))


def _format_frames(frames: Sequence[traceback.FrameSummary]) -> str:
    return " < ".join(f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in reversed(frames[-8:]))


class JsonFormatter(logging.Formatter):
    """One JSON object a line, holding the record's `extra` fields and the trace id."""

    def format(self, record: logging.LogRecord) -> str:
        is_own_logger = record.name.startswith("afterword")
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "severity": record.levelname,
            "logger": record.name,
            # A library may put anything in its arguments or below its first line, so only the template is kept.
            "message": record.getMessage() if is_own_logger else str(record.msg).partition("\n")[0],
        }
        if is_own_logger:
            line |= {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        if record.exc_info and record.exc_info[1]:
            line["error"] = describe_error(record.exc_info[1])
        context = trace.get_current_span().get_span_context()
        if context.is_valid:
            line["trace_id"] = trace.format_trace_id(context.trace_id)
            line["span_id"] = trace.format_span_id(context.span_id)
        return msgspec.json.encode(line, enc_hook=str).decode()


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("afterword").setLevel(level)
