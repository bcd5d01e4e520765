"""The vectors that Omi stored in Pinecone for its memories. They are searched and deleted, and never added."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.errors import StartupError, UnavailableError
from afterword.common.ml.pinecone import Namespace, PineconeClient, VectorDeleter, build_account_filter

SEARCH_TIMEOUT_SECONDS = 5
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EmbeddingsEndpoint:
    """The OpenAI-compatible model that produced the vectors. An empty `url` disables search."""

    url: str
    model: str
    api_key: str = field(repr=False)


class LegacyVectorClient:
    """Has no effect unless Pinecone is configured."""

    def __init__(self, deleter: VectorDeleter, embeddings: EmbeddingsEndpoint) -> None:
        if embeddings.url and not deleter.pinecone:
            raise StartupError("AFTERWORD_PINECONE_EMBEDDINGS_URL needs AFTERWORD_PINECONE_URL")
        self._deleter = deleter
        self._embeddings = embeddings

    async def search_similarities(self, uid: str, query: str, limit: int) -> dict[str, float]:
        """Return similarities by memory id. Empty if a provider fails, since keyword search still finds those rows."""
        pinecone = self._deleter.pinecone
        if not (pinecone and self._embeddings.url):
            return {}
        id_prefix = _build_vector_id(uid, "")
        try:
            body = {
                "vector": await self._embed_query(pinecone, query),
                "topK": limit,
                "filter": build_account_filter(uid),
                "namespace": Namespace.MEMORIES,
            }
            response = await pinecone.call_operation("query", body, SEARCH_TIMEOUT_SECONDS)
            return {
                match["id"].removeprefix(id_prefix): float(match["score"])
                for match in response["matches"]
                if match["id"].startswith(id_prefix)
            }
        except (UnavailableError, LookupError, TypeError, ValueError, AttributeError) as error:
            log.warning("the Pinecone search failed, so its results are omitted", exc_info=error)
            return {}

    def enqueue_deletion(self, tx: AccountTransaction, memory_ids: Sequence[str]) -> None:
        """A historical vector's id is known. A canonical one's is `memproj:` and a hash, so a filter selects it."""
        vector_ids = [_build_vector_id(tx.uid, memory_id) for memory_id in memory_ids]
        self._deleter.enqueue_deletion(
            tx, Namespace.MEMORIES, vector_ids=vector_ids, field="memory_id", values=memory_ids
        )

    async def _embed_query(self, pinecone: PineconeClient, query: str) -> object:
        response = await pinecone.post_json(
            f"{self._embeddings.url.rstrip('/')}/embeddings",
            {"Authorization": f"Bearer {self._embeddings.api_key}"},
            {"model": self._embeddings.model, "input": query},
            SEARCH_TIMEOUT_SECONDS,
        )
        return response["data"][0]["embedding"]


def _build_vector_id(uid: str, memory_id: str) -> str:
    return f"{uid}-{memory_id}"
