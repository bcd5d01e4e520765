"""The implementation of the operator commands."""
