"""The fields of a merged conversation other than its transcript, action items and audio."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Final

from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.common.codec import rest_codec
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.overview import merge_overviews
from afterword.conversations.domain.timeline import seconds_to_timestamp, to_epoch_seconds

_FIRST_VALUE_FIELDS: Final = ("started_at", "language", "geolocation", "calendar_event", "call_id", "app_id")
"""Each is copied from the first source that has it."""
_COMMON_VALUE_FIELDS = ("client_device_id", "client_platform")
"""Each is copied only if all sources have the same value."""
_PROVENANCE_KEYS = ("text", "merge_metadata", "split_metadata")


def merge_details(
    result_id: str, sources: Sequence[ConversationAggregate], duplicate_count: int, now: datetime
) -> Conversation:
    """`sources` are in chronological order. The owner's edits are kept, and the earliest source wins a conflict."""
    conversations = [source.conversation for source in sources]
    end_times = [to_epoch_seconds(source.finished_at) for source in conversations if source.HasField("finished_at")]
    merged = Conversation(
        id=result_id,
        created_at=conversations[0].created_at,
        finished_at=seconds_to_timestamp(max(end_times)) if end_times else None,
        source=conversations[0].source,
        visibility=min(source.visibility for source in conversations),
        private_cloud_sync_enabled=any(source.private_cloud_sync_enabled for source in conversations),
        discarded=all(source.discarded for source in conversations),
        starred=any(source.starred for source in conversations),
        user_title=next((source.user_title for source in conversations if source.user_title), None),
        overview_edited=any(source.overview_edited for source in conversations),
        source_text="\n\n".join(source.source_text for source in sources if source.source_text) or None,
        **_select_folder_fields(conversations),
        **_select_inherited_fields(conversations),
    )
    _merge_summaries(merged, conversations)
    _merge_app_results(merged, conversations)
    for source in reversed(conversations):
        inherit_external_data(merged, source)
    merged.external_data["merge_metadata"] = {
        "merged_at": now.isoformat(),
        "source_conversation_ids": [source.id for source in conversations],
        "source_details": [_describe_source(source) for source in conversations],
        "duplicate_segments_dropped": duplicate_count,
    }
    return merged


def inherit_external_data(result: Conversation, source: Conversation) -> None:
    """Copy `source.external_data`, except for the keys that record how `source` was created."""
    for key, value in source.external_data.fields.items():
        if key not in _PROVENANCE_KEYS and not key.startswith("from_segments_"):
            result.external_data.fields[key].CopyFrom(value)


def _select_folder_fields(sources: Sequence[Conversation]) -> dict[str, Any]:
    """A folder that the owner chose takes precedence over one that Omi assigned."""
    sources_with_folder = (source for source in sources if source.folder_id)
    selected = min(sources_with_folder, key=lambda source: not source.folder_user_set, default=None)
    if selected is None:
        return {"folder_user_set": False}
    return {"folder_id": selected.folder_id, "folder_user_set": selected.folder_user_set}


def _select_inherited_fields(sources: Sequence[Conversation]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        name: next((getattr(source, name) for source in sources if source.HasField(name)), None)
        for name in _FIRST_VALUE_FIELDS
    }
    for name in _COMMON_VALUE_FIELDS:
        if len({getattr(source, name) for source in sources}) == 1:
            fields[name] = getattr(sources[0], name) or None
    return fields


def _describe_source(source: Conversation) -> dict[str, Any]:
    values = rest_codec.encode(source)
    times = {name: values[name] and values[name].isoformat() for name in ("started_at", "finished_at")}
    return {"id": source.id, "source": values["source"], **times}


def _merge_summaries(merged: Conversation, sources: Sequence[Conversation]) -> None:
    """Reprocessing, if it was requested, later replaces this summary."""
    summaries = [source.structured for source in sources]
    primary_summary = next((summary for summary in summaries if summary.title), summaries[0])
    result = merged.structured
    result.title = merged.user_title or primary_summary.title
    result.emoji = primary_summary.emoji
    result.category = primary_summary.category
    overviews = dict.fromkeys(summary.overview for summary in summaries if summary.overview)
    result.overview = "\n\n".join(overviews) if merged.overview_edited else merge_overviews(overviews)
    for summary in summaries:
        result.events.extend(event for event in summary.events if event not in result.events)


def _merge_app_results(merged: Conversation, sources: Sequence[Conversation]) -> None:
    contents_by_app_id: dict[str, list[str]] = {}
    for source in sources:
        for result in source.apps_results:
            contents_by_app_id.setdefault(result.app_id, []).append(result.content)
    for app_id, contents in contents_by_app_id.items():
        merged.apps_results.add(app_id=app_id or None, content="\n\n".join(dict.fromkeys(contents)))
    suggested_app_ids = (app_id for source in sources for app_id in source.suggested_summarization_apps)
    merged.suggested_summarization_apps.extend(dict.fromkeys(suggested_app_ids))
