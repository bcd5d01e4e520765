"""Work outside a request: stored jobs, the outbox, event subscribers and cooperative scheduling."""
