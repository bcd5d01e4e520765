"""Use cases. Each takes `MemoryDependencies` and owns its transactions."""
