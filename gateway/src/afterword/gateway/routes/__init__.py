"""The REST routes. `main.collect_routes` discovers the `routes` table of each module in this package."""
