"""Input parsing and RPC calls that several route modules or MCP tools share. The services apply all policy."""
