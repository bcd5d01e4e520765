"""The Model Context Protocol: its HTTP transport, its JSON-RPC server and its tools."""

PROTOCOL_VERSION = "2025-03-26"
