"""The SQLite access layer that the embedded document store and event bus share."""
