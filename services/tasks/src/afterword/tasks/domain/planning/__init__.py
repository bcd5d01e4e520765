"""The rules of goals, workstreams, recommendations and Chat-first."""
