"""The kinds of this service's jobs. The strings are stored."""

from afterword.conversations.storage.overflow import SWEEP_JOB_KIND

PROCESS_CONVERSATION = "read"
RESOLVE_DATES = "redate"
RETRY_MODEL = "retry_model"
RUN_REPLACEMENT = "replace"
RELOCATE_AUDIO = "relocate"
CLEAN_UP = "clear"
ANNOUNCE_CONVERSATION = "announce_conversation"
BUILD_MIXDOWN = "mixdown"
EMBED_CONVERSATION = "embed_conversation"
BACKFILL_EMBEDDINGS = "embed_backlog"
ADOPT_CONVERSATION = "adopt_conversation"
RECONCILE_ADOPTION = "reconcile_adoption"
SWEEP_OVERFLOW = SWEEP_JOB_KIND
"""Storage enqueues it with every write that releases an overflow blob."""
