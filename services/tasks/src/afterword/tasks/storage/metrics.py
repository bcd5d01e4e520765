"""Metrics about stored rows. Their labels never include a row's content."""

from afterword.common.telemetry import meter

_malformed_rows = meter.create_counter("afterword.tasks.malformed_rows", description="Rows left out, by collection")


def record_malformed_row(collection: str) -> None:
    _malformed_rows.add(1, {"collection": collection})
