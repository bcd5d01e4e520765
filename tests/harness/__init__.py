"""Real servers for tests: in the test's process (InProcessCluster) or as subprocesses (ProcessCluster)."""
