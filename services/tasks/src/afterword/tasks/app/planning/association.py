"""Appends an event to the journal of the workstream that a conversation concerns. It never creates a workstream."""

from enum import StrEnum
from itertools import islice

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_LIVE, Source
from afterword.api.tasks.v1.workstream_pb2 import WORKSTREAM_STATUS_OPEN, Workstream
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.hashing import compute_hashed_id
from afterword.common.ml.search import SearchIndex
from afterword.common.telemetry import meter
from afterword.tasks.app.control import get_generation
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.clients import prompts
from afterword.tasks.clients.service_clients import suppress_failure
from afterword.tasks.domain.evidence import build_conversation_ref
from afterword.tasks.domain.planning import association as rules
from afterword.tasks.domain.planning.association import Association
from afterword.tasks.domain.planning.text import truncate_text
from afterword.tasks.domain.planning.workstreams import build_system_event
from afterword.tasks.storage.planning import workstreams
from afterword.tasks.storage.planning.source_marks import get_source_marks

MAX_OPEN_WORKSTREAMS = 500
_outcome_counter = meter.create_counter(
    "afterword.tasks.associations", description="Conversations looked at, by outcome"
)


class AssociationOutcome(StrEnum):
    """The values are metric labels."""

    APPENDED = "appended"
    NO_CANDIDATES = "no_candidates"
    NO_MATCH = "no_match"
    IMMATERIAL = "immaterial"
    MINIMIZATION_REJECTED = "minimization_rejected"
    REPEATED = "repeated"
    SUPERSEDED = "overtaken"


def can_associate(source: Source) -> bool:
    is_hidden = source.is_locked or source.discarded
    return source.state == SOURCE_STATE_LIVE and source.HasField("extraction") and not is_hidden


async def list_open_workstreams(dependencies: PlanningDependencies, account: Account) -> list[Workstream]:
    group = workstreams.build_open_group(await get_generation(account))
    cached_workstreams = await dependencies.workstream_cache.get(account)
    return cached_workstreams.list_records(group, stop=MAX_OPEN_WORKSTREAMS)


async def associate_conversation(dependencies: PlanningDependencies, owner: Owner, conversation_id: str) -> None:
    account = await dependencies.accounts.open_account(owner)
    outcome = await _run_association(dependencies, account, conversation_id)
    _outcome_counter.add(1, {"outcome": outcome.value})


async def _run_association(
    dependencies: PlanningDependencies, account: Account, conversation_id: str
) -> AssociationOutcome:
    source_marks = await get_source_marks(account, [conversation_id])
    source = await dependencies.clients.get_source(account.owner, conversation_id, include_extraction=True)
    if not can_associate(source):
        return AssociationOutcome.NO_CANDIDATES
    texts = [source.title, source.overview, *(task.description for task in source.extraction.tasks)]
    evidence = "\n".join(filter(None, texts))[: rules.MAX_EVIDENCE_LENGTH]
    nearest_workstreams = await _find_nearest_workstreams(dependencies, account, evidence)
    if not nearest_workstreams:
        return AssociationOutcome.NO_CANDIDATES
    # The event may be delivered twice, or reprocessing may produce the same text.
    workstream_ids = sorted(workstream.workstream_id for workstream in nearest_workstreams)
    digest = account.cipher.compute_digest(evidence, *workstream_ids)
    if await workstreams.get_association_digest(account, conversation_id) == digest:
        return AssociationOutcome.REPEATED
    match = await _match_workstream(dependencies, evidence, nearest_workstreams)

    async def apply_association(tx: AccountTransaction) -> AssociationOutcome:
        if await get_source_marks(tx, [conversation_id]) != source_marks:
            return AssociationOutcome.SUPERSEDED
        workstreams.save_association_digest(tx, conversation_id, digest)
        if isinstance(match, AssociationOutcome):
            return match
        if not rules.is_minimized(match.summary, evidence):
            return AssociationOutcome.MINIMIZATION_REJECTED
        return await _append_association_event(tx, source, match)

    return await dependencies.accounts.run_transaction(account.owner, apply_association)


async def _find_nearest_workstreams(
    dependencies: PlanningDependencies, account: Account, evidence: str
) -> list[Workstream]:
    if not evidence:
        return []
    open_workstreams = await list_open_workstreams(dependencies, account)
    if len(open_workstreams) <= rules.MAX_NEAREST_WORKSTREAMS:
        return open_workstreams
    workstreams_by_id = {workstream.workstream_id: workstream for workstream in open_workstreams}
    topics_by_id = {workstream.workstream_id: rules.format_topic(workstream) for workstream in open_workstreams}
    vectors = await _embed_topics(dependencies, account, set(topics_by_id.values()), evidence)
    index = SearchIndex()
    for workstream_id, topic in topics_by_id.items():
        index.put(workstream_id, topic, vectors.get(topic))
    hits = islice(index.search(evidence, vectors.get(evidence)), rules.MAX_NEAREST_WORKSTREAMS)
    return [workstreams_by_id[hit.key] for hit in hits]


async def _embed_topics(
    dependencies: PlanningDependencies, account: Account, topics: set[str], evidence: str
) -> dict[str, bytes]:
    """Embed `evidence` and the uncached `topics`. The result is keyed by text, and omits what could not be embedded."""
    cache = await dependencies.topic_vector_cache.get(account)
    texts = [evidence, *(topics - cache.vectors_by_topic.keys())]
    new_vectors = await dependencies.embedder.embed(texts) or ()
    vectors = cache.vectors_by_topic | dict(zip(texts, new_vectors, strict=False))
    cache.vectors_by_topic = {topic: vectors[topic] for topic in topics if topic in vectors}
    return vectors


async def _match_workstream(
    dependencies: PlanningDependencies, evidence: str, nearest_workstreams: list[Workstream]
) -> Association | AssociationOutcome:
    """Returns the match, or the outcome that explains why there is none."""
    model = dependencies.model
    if model is None:
        return rules.match_by_shared_terms(evidence, nearest_workstreams) or AssociationOutcome.NO_MATCH
    topics_by_id = {workstream.workstream_id: rules.format_topic(workstream) for workstream in nearest_workstreams}
    model_input = {"evidence": evidence, "workstreams": topics_by_id}
    response = await suppress_failure(
        model.request_completion(prompts.WorkstreamMatch, prompts.ASSOCIATION_PROMPT, model_input)
    )
    if response is None or response.workstream_id is None or response.workstream_id not in topics_by_id:
        return AssociationOutcome.NO_MATCH
    if not response.material:
        return AssociationOutcome.IMMATERIAL
    return Association(response.workstream_id, truncate_text(response.summary, rules.MAX_SUMMARY_LENGTH))


async def _append_association_event(tx: AccountTransaction, source: Source, match: Association) -> AssociationOutcome:
    """A workstream gets one event for a conversation, counting the ancestors that were merged or split into it."""
    workstream = await workstreams.get_workstream(tx, match.workstream_id)
    if workstream is None or workstream.status != WORKSTREAM_STATUS_OPEN:
        return AssociationOutcome.NO_MATCH

    def build_event_id(conversation_id: str) -> str:
        return compute_hashed_id("wse", tx.uid, match.workstream_id, "association", conversation_id)

    event_ids = map(build_event_id, (source.conversation_id, *source.ancestor_ids))
    existing_events = await workstreams.get_events(tx, match.workstream_id, event_ids)
    if any(ref.id == source.conversation_id for event in existing_events for ref in event.evidence_refs):
        return AssociationOutcome.REPEATED
    draft = build_system_event(match.summary, [build_conversation_ref(source.conversation_id)])
    workstreams.append_event(tx, workstream, draft, build_event_id(source.conversation_id))
    return AssociationOutcome.APPENDED
