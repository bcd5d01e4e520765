"""Extracts facts from a text without storing them."""

from dataclasses import dataclass

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact
from afterword.api.memory.v1.import_service_pb2 import ExtractMemoriesRequest
from afterword.common.accounts.transaction import Account
from afterword.common.errors import ModelFailedError, UnavailableError
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.domain import assertions, intake
from afterword.memory.domain.fingerprints import extract_content_terms

MAX_PROFILE_FACTS = 8
MAX_COMPARED_LENGTH = 2000


@dataclass(frozen=True)
class ExtractedMemories:
    contents: list[str]
    profile: str


async def extract_memories(
    dependencies: MemoryDependencies, owner: Owner, request: ExtractMemoriesRequest
) -> ExtractedMemories:
    """Return the facts in `request.text` that `request.existing_memories` lacks, and a profile of the owner."""
    account = await dependencies.accounts.open_account(owner)
    facts = await extract_storable_facts(dependencies, account, request.text, "memories_extract_failed")
    facts_by_terms = {extract_content_terms(fact.content): fact for fact in facts}
    existing_terms = {extract_content_terms(text[:MAX_COMPARED_LENGTH]) for text in request.existing_memories}
    profile_sentences = [
        fact.content
        for fact in facts_by_terms.values()
        if fact.subject == assertions.OWNER_SUBJECT and not fact.sensitivity_labels
    ]
    return ExtractedMemories(
        contents=[fact.content for terms, fact in facts_by_terms.items() if terms not in existing_terms],
        profile=" ".join(profile_sentences[:MAX_PROFILE_FACTS]),
    )


async def extract_storable_facts(
    dependencies: MemoryDependencies, account: Account, text: str, failure_message: str
) -> list[ExtractedFact]:
    """Raises ModelFailedError with `failure_message` if the extraction fails or is unavailable."""
    try:
        extraction = await dependencies.conversations.extract_text(account.background_owner, text)
    except (ModelFailedError, UnavailableError) as error:
        raise ModelFailedError(failure_message) from error
    return list(filter(intake.is_storable_fact, extraction.facts))
