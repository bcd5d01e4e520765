"""Keyed hashes by which the store finds duplicates. They reveal nothing without the account's key."""

import hashlib
import unicodedata
import uuid

from afterword.api.memory.v1.item_pb2 import Citation, Item
from afterword.common.crypto import Cipher
from afterword.common.ml.search import extract_query_terms
from afterword.memory.domain import assertions, topics
from afterword.memory.domain.claims import build_claim

QUOTE_MARK_PREFIX = "q"


def compute_text_key(cipher: Cipher, text: str) -> str:
    return _compute_key(cipher, "text", unicodedata.normalize("NFC", text.strip()))


def compute_topic_key(cipher: Cipher, item: Item) -> str:
    """Return the key under which `item` is indexed for comparison, or "" if it has no assertion."""
    if item.unresolved:
        return _compute_key(cipher, "unresolved")
    if not item.assertion.predicate:
        return ""
    return _compute_key(cipher, "topic", *topics.compute_topic(build_claim(item)))


def compute_related_topic_keys(cipher: Cipher, item: Item) -> list[str]:
    """Return the topic keys of the memories that `item` is compared with."""
    if item.unresolved:
        return [compute_topic_key(cipher, item)]
    related_topics = topics.list_related_topics(item) if item.assertion.predicate else []
    return [_compute_key(cipher, "topic", *topic) for topic in related_topics]


def compute_marks(cipher: Cipher, item: Item, quote: str = "") -> list[str]:
    """Return the hashes that identify the fact in a later extraction of its conversation. The text key is first."""
    assertion = item.assertion
    marks = [compute_text_key(cipher, item.memory.content)]
    if terms := extract_content_terms(item.memory.content):
        marks.append(_compute_key(cipher, "gist", *sorted(terms)))
    if assertion.predicate:
        marks.append(_compute_key(cipher, "claim", *assertions.compute_identity(assertion)))
    if quote:
        marks.append(QUOTE_MARK_PREFIX + _compute_key(cipher, "quote", quote, assertion.subject, assertion.predicate))
    return marks


def add_missing_marks(cipher: Cipher, item: Item) -> None:
    """Compute the marks of citations from Omi or an export, before an edit or a delete removes the text."""
    for citation in item.citations:
        if citation.conversation_id and not citation.marks and item.memory.content:
            citation.marks.extend(compute_marks(cipher, item, citation.quote))


def get_wording_marks(citation: Citation) -> list[str]:
    """Return the marks without the quote's, which other facts can share."""
    return [mark for mark in citation.marks if not mark.startswith(QUOTE_MARK_PREFIX)]


def extract_content_terms(text: str) -> frozenset[str]:
    """The result is equal for "I live in Ghent", "Lives in Ghent" and "User lives in Ghent"."""
    return frozenset(extract_query_terms(text)) - {assertions.OWNER_SUBJECT}


def compute_legacy_id(text: str) -> str:
    """Return the id that Omi derives for a memory whose content is `text`."""
    return str(uuid.UUID(bytes=hashlib.sha256(text.encode()).digest()[:16], version=4))


def _compute_key(cipher: Cipher, *parts: str) -> str:
    return cipher.compute_digest("memory", *parts)[:32]
