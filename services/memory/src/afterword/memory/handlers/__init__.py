"""Job and event handlers. Each calls one use case."""
