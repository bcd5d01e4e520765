"""The service's metrics. No label contains user text or an id."""

from afterword.common.telemetry import meter

served = meter.create_counter("afterword.memory.served", description="Memories listed, by origin")
suppressed = meter.create_counter("afterword.memory.suppressed", description="Historical rows hidden by a successor")
collisions = meter.create_counter("afterword.memory.collisions", description="Rows whose id differs from their path")
malformed = meter.create_counter("afterword.memory.malformed", description="Rows that cannot be decoded, by origin")
cursor_failures = meter.create_counter("afterword.memory.cursor_failures", description="Cursors rejected")
cleanup_failures = meter.create_counter("afterword.memory.cleanup_failures", description="Cleanups to be retried")
routed = meter.create_counter("afterword.memory.routed", description="Memories that maintenance handled, by outcome")
unguarded_imports = meter.create_counter("afterword.memory.unguarded_imports", description="Imports sent as memories")
