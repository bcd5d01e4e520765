"""A replica's search index of one account, at one access level."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import batched

from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account
from afterword.common.background.scheduling import yield_to_requests
from afterword.common.ml.search.tokenizer import can_embed
from afterword.common.store import Row, build_collection_query
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.redaction import RedactedConversation
from afterword.conversations.domain.search_index import OWNER_SPEAKER_ID, ConversationIndex, Speaker, list_passages
from afterword.conversations.domain.transcript import Segment
from afterword.conversations.storage import search_vectors
from afterword.conversations.storage.conversations import ConversationRepository, get_rows
from afterword.conversations.storage.legacy import directory
from afterword.conversations.storage.schema import CONVERSATIONS_COLLECTION

type RedactFunction = Callable[[ConversationAggregate], Awaitable[RedactedConversation]]
ROW_BATCH_SIZE = 50


class SearchIndexCache:
    """Indexes only the text that `redact` returns, so that withheld text can neither match nor affect a rank."""

    def __init__(self, conversations: ConversationRepository, redact: RedactFunction) -> None:
        self._conversations = conversations
        self._redact = redact
        self._conversation_ids_by_person: defaultdict[str, set[str]] = defaultdict(set)
        self.index = ConversationIndex()
        self.has_missing_embeddings = False
        """Whether any passage had no stored vector when it was indexed."""

    @classmethod
    async def load(
        cls, account: Account, conversations: ConversationRepository, redact: RedactFunction
    ) -> SearchIndexCache:
        cache = cls(conversations, redact)
        query = build_collection_query(account.root, CONVERSATIONS_COLLECTION)
        async for rows in account.iterate_pages(query, ROW_BATCH_SIZE):
            await cache._index_rows(account, rows)
        return cache

    async def apply_changes(self, account: Account, changes: Changes) -> None:
        embedded_ids = (path.split("/")[1] for path in changes if path.endswith(f"/{search_vectors.COLLECTION}"))
        renamed_speaker_ids = (
            conversation_id
            for person_id in changes.get(directory.PEOPLE_COLLECTION, ())
            for conversation_id in self._conversation_ids_by_person.pop(person_id, ())
        )
        changed_ids = sorted({*changes.get(CONVERSATIONS_COLLECTION, ()), *embedded_ids, *renamed_speaker_ids})
        for conversation_ids in batched(changed_ids, ROW_BATCH_SIZE):
            rows = await get_rows(account, conversation_ids)
            for conversation_id in conversation_ids:
                self.index.remove_conversation(conversation_id)
            await self._index_rows(account, [row for row in rows if row])

    def estimate_size(self) -> int:
        return self.index.estimate_size()

    async def _index_rows(self, account: Account, rows: Sequence[Row]) -> None:
        """Skips deleted and locked rows."""
        loaded = [await self._conversations.load_row(account, row) for row in rows if not row.data.get("is_locked")]
        aggregates = [stored.aggregate for stored in loaded if stored]
        person_ids = (segment.person_id for aggregate in aggregates for segment in aggregate.segments)
        vector_maps, person_names = await asyncio.gather(
            search_vectors.get_vectors(account, [aggregate.id for aggregate in aggregates]),
            directory.get_person_names(account, person_ids),
        )
        for aggregate, vectors_by_digest in zip(aggregates, vector_maps, strict=True):
            redacted = await self._redact(aggregate)
            passages = list_passages(redacted.aggregate)
            vectors = [vectors_by_digest.get(search_vectors.compute_digest(passage)) for passage in passages]
            self.has_missing_embeddings = self.has_missing_embeddings or any(
                not vector and can_embed(passage) for passage, vector in zip(passages, vectors, strict=True)
            )
            for person_id in filter(None, {segment.person_id for segment in aggregate.segments}):
                self._conversation_ids_by_person[person_id].add(aggregate.id)
            speakers = [_build_speaker(segment, person_names) for segment in aggregate.segments]
            for _ in self.index.add_conversation(redacted, speakers, vectors):
                await yield_to_requests()


def _build_speaker(segment: Segment, person_names: Mapping[str, str]) -> Speaker:
    person_id = segment.person_id or ""
    return Speaker(
        id=OWNER_SPEAKER_ID if segment.is_user else person_id,
        name=person_names.get(person_id) or segment.speaker_name or "",
    )
