"""Per-account state: the fence, the head, transactions, caches, idempotency receipts and purging."""
