"""The kinds of this service's jobs. The strings are stored."""

MAINTENANCE_JOB = "memory.maintain"
EMBEDDING_JOB = "memory.embed"
CLEANUP_JOB = "memory.cleanup"
REVIEW_TIMEOUT_JOB = "memory.review_timeout"
