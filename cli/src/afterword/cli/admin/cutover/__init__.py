"""The steps of `afterword cutover`. Start at `procedure`."""
