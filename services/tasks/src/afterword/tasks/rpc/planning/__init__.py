"""The servicers for goals, workstreams, recommendations and Chat-first."""
