"""Job and event handlers."""
