"""A reverse proxy to Omi's remaining backend, for the requests that the gateway does not own."""
