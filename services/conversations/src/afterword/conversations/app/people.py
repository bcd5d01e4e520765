"""Use cases of the people whom speakers are assigned to."""

import uuid

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.conversations.v1.directory_service_pb2 import Person
from afterword.common.accounts.fence import build_background_owner
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import FailedPreconditionError, NotFoundError
from afterword.common.rpc.withheld import record_withheld
from afterword.conversations.app import audio_links
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.storage.legacy import directory, speech_samples
from afterword.policy.access import can_read_restricted
from afterword.policy.redaction import redact_text

MAX_PEOPLE = 5000


async def list_people(dependencies: ConversationDependencies, owner: Owner, sample_url_prefix: str) -> list[Person]:
    account = await dependencies.accounts.open_account(owner)
    return [_render_person(account, person, sample_url_prefix) for person in await directory.list_people(account)]


async def get_person(
    dependencies: ConversationDependencies, owner: Owner, person_id: str, sample_url_prefix: str
) -> Person:
    """Raises NotFoundError."""
    account = await dependencies.accounts.open_account(owner)
    return _render_person(account, await _require_person(account, person_id), sample_url_prefix)


async def get_or_create_person(dependencies: ConversationDependencies, owner: Owner, name: str) -> Person:
    """Raises FailedPreconditionError if `name` is new and the account has `MAX_PEOPLE` people."""

    async def apply_creation(tx: AccountTransaction) -> Person:
        people = await directory.list_people(tx)  # Names are encrypted, so no query can select one.
        if existing := next((person for person in people if person.name == name), None):
            return existing
        if len(people) >= MAX_PEOPLE:
            raise FailedPreconditionError(f"Maximum people limit reached ({MAX_PEOPLE} people)")
        return directory.insert_person(tx, str(uuid.uuid4()), name)

    return await dependencies.accounts.run_transaction(owner, apply_creation)


async def rename_person(dependencies: ConversationDependencies, owner: Owner, person_id: str, name: str) -> None:
    """Raises NotFoundError."""

    async def apply_rename(tx: AccountTransaction) -> None:
        await _require_person(tx, person_id)
        directory.rename_person(tx, person_id, name)

    await dependencies.accounts.run_transaction(owner, apply_rename)


async def delete_person(dependencies: ConversationDependencies, owner: Owner, person_id: str) -> None:
    """Idempotent. The samples are deleted first, so that a failure leaves a person whom the owner can delete again."""

    async def apply_deletion(tx: AccountTransaction) -> None:
        if await directory.has_person(tx, person_id):
            directory.delete_with_tombstone(tx, directory.PEOPLE_COLLECTION, person_id)

    account = await dependencies.accounts.open_account(owner)
    await speech_samples.delete_samples(dependencies.blobs, account.uid, person_id)
    await dependencies.accounts.run_transaction(owner, apply_deletion)


async def read_speech_sample(dependencies: ConversationDependencies, token: str) -> bytes:
    """Raises PermissionDeniedError for an invalid or expired `token`, and NotFoundError if the sample is gone."""
    link = audio_links.verify_token(token, dependencies.accounts.encryption_secret, dependencies.clock())
    account = await dependencies.accounts.open_account(build_background_owner(link.uid, link.generation))
    person = await _require_person(account, link.conversation_id)
    for name in person.speech_samples:
        is_linked = _compute_sample_id(account, name) == link.file_id
        if is_linked and (wav := await speech_samples.read_sample(dependencies.blobs, account.uid, person.id, name)):
            return wav
    raise NotFoundError("Speech sample not found")


async def _require_person(account: Account, person_id: str) -> Person:
    person = await directory.find_person(account, person_id)
    if person is None:
        raise NotFoundError("Person not found")
    return person


def _render_person(account: Account, person: Person, sample_url_prefix: str) -> Person:
    """Edits `person` in place. A sample's token is an audio link that has the person's id as its conversation id."""
    if account.owner.surface != SURFACE_APP:
        del person.speech_samples[:]
    elif sample_url_prefix:
        person.speech_samples[:] = [
            sample_url_prefix + audio_links.sign_token(account, person.id, _compute_sample_id(account, name))
            for name in person.speech_samples
        ]
    if not can_read_restricted(account.owner):
        redactions = [redact_text(transcript) for transcript in person.speech_sample_transcripts]
        person.speech_sample_transcripts[:] = [redaction.text for redaction in redactions]
        record_withheld(sum(redaction.withheld_count for redaction in redactions))
    return person


def _compute_sample_id(account: Account, blob_name: str) -> str:
    return account.cipher.compute_digest("speech sample", blob_name)
