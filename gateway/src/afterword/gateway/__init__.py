"""The REST gateway: authentication, limits and released JSON. It stores nothing and holds no product rules.

Packages import downward only: main > mcp > routes > http > auth > openapi > settings.
"""
