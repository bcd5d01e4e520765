"""Job and event handlers for goals, workstreams, recommendations and Chat-first."""
