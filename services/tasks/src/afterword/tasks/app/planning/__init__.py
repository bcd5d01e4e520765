"""The use cases of goals, workstreams, recommendations and Chat-first."""
