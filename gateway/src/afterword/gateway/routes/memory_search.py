"""The `/memory` search routes. Their responses describe a completed rollout, so most fields are constants."""

from typing import Any

from afterword.api.memory.v1 import search_service_pb2 as pb
from afterword.api.memory.v1.search_service_pb2_grpc import SearchServiceStub
from afterword.common.codec import rest_codec
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable

VECTOR_SEARCH_CONSTANTS: dict[str, Any] = {
    "legacy_fallback_used": False,
    "timeout_seconds": None,
    "telemetry": {},
    "overfetch_factor": 1,
    "max_vector_queries": 1,
    "vector_query_count": 1,
    "candidate_budget_exhausted": False,
    "vector_query_budget_exhausted": False,
    "hydration_read_budget_exhausted": False,
    "timeout_exhausted": False,
    "hydration_rejected_missing_count": 0,
    "hydration_rejected_stale_projection_count": 0,
    "hydration_rejected_stale_vector_count": 0,
    "hydration_rejected_access_denied_count": 0,
    "vector_rejected_count": 0,
    "repair_purge_candidate_count": 0,
    "repair_purge_outbox_record_count": 0,
    "repair_purge_candidates": [],
    "repair_purge_outbox_records": [],
}
"""The index is updated before every search, so no hit is stale and no budget is exhausted."""
READ_DECISION = {"read_decision": "USE_MEMORY", "reason": "ok", "fallback_reason": None}
READ_CAPABILITIES = {"memory_reads_enabled": True, "legacy_reads_authoritative": False}
routes = RouteTable()


@routes.register_handler("GET /memory/search", pb.MatchMemoriesRequest)
async def search_default_memories(context: RequestContext) -> dict[str, Any]:
    return await _match_memories(context, is_archive=False)


@routes.register_handler("GET /memory/archive/search", pb.MatchMemoriesRequest)
async def search_archive(context: RequestContext) -> dict[str, Any]:
    body = await _match_memories(context, is_archive=True)
    return body | {"archive_capability_required": True, "archive_capability_granted": True}


@routes.register_handler("GET /memory/vector/search", pb.SearchMemoriesRequest)
async def search_by_relevance(context: RequestContext) -> dict[str, Any]:
    request = context.build_message(pb.SearchMemoriesRequest)
    response = await context.get_stub(SearchServiceStub).SearchMemories(request)
    score_by_id = {hit.memory.id: hit.score for hit in response.hits}
    hit_count = len(score_by_id)
    return {
        **_build_envelope(context, "vector_search", total_count=hit_count, returned_count=hit_count, is_archive=False),
        "items": [_render_ranked_hit(hit) for hit in response.hits],
        "scores_by_memory_id": score_by_id,
        "projection_commit_ids_by_memory_id": {hit.memory.id: str(hit.revision) for hit in response.hits},
        "decisions": dict.fromkeys(score_by_id, "allowed"),
        "search_status": "keyword_only" if response.keyword_only else "ok",
        "candidate_budget": request.limit,
        "max_candidate_hydration_reads": request.limit,
        "candidate_request_limit": request.limit,
        "queried_candidate_count": hit_count,
        "hydrated_candidate_count": hit_count,
        "candidate_hydration_read_count": hit_count,
        **VECTOR_SEARCH_CONSTANTS,
    }


async def _match_memories(context: RequestContext, *, is_archive: bool) -> dict[str, Any]:
    request = context.build_message(pb.MatchMemoriesRequest, archive=is_archive)
    response = await context.get_stub(SearchServiceStub).MatchMemories(request)
    items = [_render_matched_hit(hit, is_archive) for hit in response.hits]
    surface = "archive_search" if is_archive else "search"
    envelope = _build_envelope(
        context, surface, total_count=response.total_count, returned_count=len(items), is_archive=is_archive
    )
    return envelope | {"items": items, "offset": request.offset}


def _render_matched_hit(hit: pb.Found, is_archive: bool) -> dict[str, Any]:
    encoded_hit = rest_codec.encode(hit)
    memory = encoded_hit["memory"]
    return {
        **_select_common_fields(encoded_hit),
        "memory_layer": "product_memory",
        "lifecycle_status": "active",
        "visibility_source": "memory_item.visibility",
        "source": next((evidence["source_type"] for evidence in memory["evidence"]), None),
        "date": memory["updated_at"],
        "agent_use": "explicit_archive_memory" if is_archive else "default_access_memory",
        "access_reason": "archive_explicit_allowed" if is_archive else "default_memory_allowed",
    }


def _render_ranked_hit(hit: pb.Found) -> dict[str, Any]:
    encoded_hit = rest_codec.encode(hit)
    memory = encoded_hit["memory"]
    revision = max(1, hit.revision)
    return {
        **_select_common_fields(encoded_hit),
        **{name: memory[name] for name in ("uid", "updated_at", "capture_device_ids", "primary_capture_device")},
        "version": revision,
        "item_revision": revision,
        "status": "active",
        "source_state": "active",
        "sensitivity_labels": encoded_hit["sensitivity_labels"],
        "user_asserted": memory["manually_added"],
        "captured_at": memory["created_at"],
    }


def _select_common_fields(encoded_hit: dict[str, Any]) -> dict[str, Any]:
    memory = encoded_hit["memory"]
    return {
        **{name: memory[name] for name in ("memory_id", "content", "visibility", "evidence", "superseded_by")},
        "tier": memory["layer"],
        "processing_state": encoded_hit["processing_state"],
        "confidence": encoded_hit["confidence"],
    }


def _build_envelope(
    context: RequestContext, surface: str, *, total_count: int, returned_count: int, is_archive: bool
) -> dict[str, Any]:
    consumer = {"consumer": "omi_chat", "archive_capability": is_archive}
    return {
        "uid": context.owner.uid,
        "query": context.parameters["query"],
        "limit": context.parameters["limit"],
        "total_count": total_count,
        "returned_count": returned_count,
        "archive_default_visible": False,
        "policy": {**consumer, "app_has_default_memory_grant": True, "raw_provenance_capability": False},
        "global_read_gate": {**READ_DECISION, "source_path": "universal"},
        "rollout": {
            **consumer,
            **READ_DECISION,
            **READ_CAPABILITIES,
            "archive_capability_required": is_archive,
            "archive_capability_granted": is_archive,
            "explicit_archive_request": is_archive,
            "enabled": True,
            "mode": "read",
            "surface": surface,
            "default_memory_grant": True,
            "archive_default_visible": False,
            "app_context": {},
            "capabilities": {
                **READ_CAPABILITIES,
                "legacy_only": False,
                "shadow_artifacts_enabled": False,
                "memory_writes_enabled": True,
            },
        },
    }
