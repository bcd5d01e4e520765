"""Job handlers. This service subscribes to no events."""
