"""The collections under an account, and their indexes."""

from afterword.common.store import DOCUMENT_ID, Index, Unindexed
from afterword.sync.conversation_sync import get_marks_collection

ITEMS = "memory_items"
OVERRIDES = "memory_historical_overrides"
HISTORICAL = "memories"
"""Omi's historical rows. They are read and deleted, and never created or updated."""
REVIEWS = "memory_review_queue"
IMPORT_RUNS = "memory_import_runs"
IMPORT_ARTIFACTS = "memory_import_artifacts"
OMI_EVIDENCE = "memory_evidence"
OMI_ASSERTIONS = "memory_graph_assertions"
OMI_GRAPH = ("knowledge_nodes", "knowledge_edges")
OMI_LEDGER = (
    "memory_operations",
    "memory_commits",
    "memory_outbox",
    "memory_source_replacements",
    "memory_lineage",
    "memory_corrections",
    "memory_runs",
    "memory_import_candidates",
    "non_active_memory_routes",
    "short_term_lifecycle_transitions",
    "memory_legacy_fallback",
    "short_term",
)
"""Omi's records of past changes. They have no published schema, and nothing reads them after the cutover."""
OMI_CONTROL = ("memory_state", "memory_control")
AUXILIARY_COLLECTIONS = (REVIEWS, IMPORT_RUNS, IMPORT_ARTIFACTS, OMI_EVIDENCE, OMI_ASSERTIONS, *OMI_GRAPH, *OMI_LEDGER)
"""The collections that hold no memories but may contain their text."""
ALL_COLLECTIONS = (HISTORICAL, OVERRIDES, ITEMS, *AUXILIARY_COLLECTIONS, *OMI_CONTROL, get_marks_collection("memory"))

ITEMS_IN_LIST_ORDER = Index(ITEMS, order=("-updated_at", DOCUMENT_ID))
ITEMS_BY_ID = Index(ITEMS, among=DOCUMENT_ID)
ITEMS_BY_TEXT = Index(ITEMS, among="text_key")
ITEMS_BY_TOPIC = Index(ITEMS, among="topic_key")
ITEMS_BY_SUCCESSOR = Index(ITEMS, among="superseded_by")
ITEMS_BY_PARENT = (ITEMS_BY_SUCCESSOR, Index(ITEMS, among="canonical_memory_id"))
ITEMS_BY_SOURCE = Index(ITEMS, contains="source_ids")
UNSETTLED_ITEMS = Index(ITEMS, order=("unsettled_since",))
ITEMS_BY_EXPIRY = Index(ITEMS, equal=("tier", "status"), order=("expires_at",))
OMI_ITEMS = Index(ITEMS, order=("version",))
"""Only Omi's rows have this field."""
OVERRIDES_BY_ID = Index(OVERRIDES, among=DOCUMENT_ID)
OVERRIDES_BY_SOURCE = Index(OVERRIDES, contains="source_ids")
HISTORICAL_IN_LIST_ORDER = Index(HISTORICAL, order=("-updated_at", DOCUMENT_ID))
HISTORICAL_BY_CONVERSATION = (Index(HISTORICAL, among="conversation_id"), Index(HISTORICAL, among="memory_id"))
HISTORICAL_BY_SUCCESSOR = Index(HISTORICAL, among="superseded_by")
REVIEWS_BY_STATUS = Index(REVIEWS, equal=("status",))
REVIEWS_BY_FACT = Index(REVIEWS, among="fact_id")
REVIEWS_BY_REFERENCE = Index(REVIEWS, contains="referenced_memory_ids")
OMI_GRAPH_BY_MEMORY = tuple(Index(collection, contains="memory_ids") for collection in OMI_GRAPH)
OMI_ASSERTIONS_BY_MEMORY = Index(OMI_ASSERTIONS, among="memory_id")
UNINDEXED_FIELDS = (Unindexed(ITEMS, "record"), Unindexed(ITEMS, "content"), Unindexed(OVERRIDES, "record"))
