"""A fake of the conversations service's SourceService, served over gRPC. Tests set its extractions."""

import itertools

from afterword.api.common.v1.anchor_pb2 import SourceSegment
from afterword.api.common.v1.derived_data_service_pb2 import SyncSourceRequest
from afterword.api.common.v1.derived_data_service_pb2_grpc import DerivedDataServiceStub
from afterword.api.conversations.v1 import source_service_pb2 as pb
from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask
from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceServicer

_id_counter = itertools.count()


def build_extracted_task(description, segment=None, **fields):
    """Build a clear commitment by the owner, with a new id unless `fields` has one."""
    defaults = {
        "id": f"item-{next(_id_counter)}",
        "capture_kind": "clear_commitment",
        "capture_owner": "user",
        "concrete_deliverable": True,
        "capture_confidence": 0.9,
        "ownership_confidence": 0.9,
        "source_segment_ids": [segment or f"s{next(_id_counter)}"],
        "start_seconds": 1,
        "end_seconds": 2,
    }
    return ExtractedTask(description=description, **defaults | fields)


class FakeSourceService(SourceServiceServicer):
    def __init__(self):
        self.sources = {}
        self.segments = {}
        self._default_successors = {}

    async def GetSource(self, request, context):
        missing = pb.Source(state=pb.SOURCE_STATE_MISSING)
        return pb.GetSourceResponse(source=self.sources.get(request.conversation_id, missing))

    async def ClaimCitations(self, request, context):
        def is_claimed(citation):
            if citation.segment_ids:
                return citation.segment_ids[0] in self.segments[request.conversation_id]
            successor_id = citation.conversation_id
            while successor_id in self._default_successors and successor_id != request.conversation_id:
                successor_id = self._default_successors[successor_id]
            return successor_id == request.conversation_id

        moves = [
            pb.CitationMove(old=citation, segment_ids=citation.segment_ids)
            for citation in request.citations
            if is_claimed(citation)
        ]
        return pb.ClaimCitationsResponse(moves=moves)

    def list_items(self, conversation_id):
        return list(self.sources[conversation_id].extraction.tasks)

    def set_extraction(self, conversation_id, *items):
        source = self.update_source(conversation_id)
        source.ClearField("extraction")
        source.extraction.tasks.extend(items)
        self.segments.setdefault(conversation_id, set()).update(
            segment_id for item in items for segment_id in item.source_segment_ids
        )

    def set_transcript(self, conversation_id, **texts):
        """Set the text of each segment, by segment id."""
        source = self.update_source(conversation_id)
        source.ClearField("segments")
        source.segments.extend(SourceSegment(id=segment_id, text=text) for segment_id, text in texts.items())

    def update_source(self, conversation_id, **fields):
        default_source = pb.Source(conversation_id=conversation_id, state=pb.SOURCE_STATE_LIVE)
        source = self.sources.setdefault(conversation_id, default_source)
        source.revision += 1
        for name, value in fields.items():
            setattr(source, name, value)
        return source

    def merge_sources(self, merged_id, *source_ids):
        self._replace_sources(
            source_ids, {merged_id: set().union(*(self.segments[source_id] for source_id in source_ids))}
        )

    def split_source(self, source_id, first_id, second_id, second_segments):
        self._replace_sources(
            [source_id], {first_id: self.segments[source_id] - second_segments, second_id: second_segments}
        )

    def _replace_sources(self, old_ids, segments_by_successor):
        items = [item for old_id in old_ids for item in self.list_items(old_id)]
        ancestors = {
            *old_ids,
            *(ancestor_id for old_id in old_ids for ancestor_id in self.sources[old_id].ancestor_ids),
        }
        for successor_id, segments in segments_by_successor.items():
            self.segments[successor_id] = set(segments)
            self.set_extraction(successor_id, *(item for item in items if item.source_segment_ids[0] in segments))
            inherited = (segment for old_id in old_ids for segment in self.sources[old_id].segments)
            self.sources[successor_id].segments.extend(segment for segment in inherited if segment.id in segments)
            self.sources[successor_id].ancestor_ids.extend(sorted(ancestors))
        for old_id in old_ids:
            self.update_source(old_id, state=pb.SOURCE_STATE_REPLACED)
            self._default_successors[old_id] = next(iter(segments_by_successor))


async def sync_sources(clients, user, *conversation_ids):
    stub = clients.create_stub(DerivedDataServiceStub, "tasks")
    for conversation_id in conversation_ids:
        await stub.SyncSource(SyncSourceRequest(owner=user.owner, conversation_id=conversation_id))


def install_fake_sources(monkeypatch):
    """Replace the conversations service. Call it before the cluster starts."""
    sources = FakeSourceService()
    monkeypatch.setattr("afterword.conversations.main.wire_service", lambda service: service.add_servicer(sources))
    return sources
