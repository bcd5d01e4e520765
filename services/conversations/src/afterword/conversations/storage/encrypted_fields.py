"""The encryption rules of this service's collections. A field that is not exempted here is encrypted."""

from afterword.common.encryption import Collection
from afterword.conversations.storage import photos, replacements
from afterword.conversations.storage.legacy import directory, provider_transcripts
from afterword.conversations.storage.overflow import POINTER_FIELD
from afterword.conversations.storage.schema import CONVERSATIONS_COLLECTION, TRANSCRIPT_FIELD

ENCRYPTED_COLLECTIONS = (
    Collection(
        CONVERSATIONS_COLLECTION,
        plaintext=(
            *(TRANSCRIPT_FIELD, "source_text"),  # `encode_aggregate` encrypts these in Omi's layout.
            *(POINTER_FIELD, "source", "visibility", "language", "client_platform", "media_change"),
        ),
        read_by_upstream=True,
    ),
    Collection(
        photos.COLLECTION,
        parents=(CONVERSATIONS_COLLECTION,),
        plaintext=("base64", POINTER_FIELD),  # `photos.encrypt_image` encrypts the image in Omi's layout.
        read_by_upstream=True,
    ),
    *(
        Collection(name, parents=(CONVERSATIONS_COLLECTION,), read_by_upstream=True)
        for name in provider_transcripts.COLLECTIONS
    ),
    Collection(directory.FOLDERS_COLLECTION, read_by_upstream=True),
    Collection(directory.PEOPLE_COLLECTION, read_by_upstream=True),
    Collection(replacements.COLLECTION, only=()),
)
