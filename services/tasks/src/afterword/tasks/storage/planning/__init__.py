"""The collections of goals, workstreams, recommendations and Chat-first."""
