"""The encryption rules of this service's collections. A field that is not exempted here is encrypted."""

from afterword.common.encryption import Collection
from afterword.common.encryption.policy import ACCOUNTS_COLLECTION
from afterword.privacy.storage import devices, integrations, keys

ENCRYPTED_COLLECTIONS = (
    # The user document also holds Omi's billing and settings fields, so only the text that we write is listed.
    Collection(
        ACCOUNTS_COLLECTION,
        only=("name", "email", "motivation", "use_case", "job", "company", "onboarding"),
        read_by_upstream=True,
    ),
    # `chat_messages.build_document` encrypts `text` in Omi's layout.
    Collection("messages", plaintext=("text",), read_by_upstream=True),
    *(
        Collection(index.collection, only=("name",), owner_index=index, read_by_upstream=True)
        for index in keys.BY_USER.values()
    ),
    Collection(keys.GRANTS_COLLECTION, only=()),
    Collection(devices.COLLECTION, only=()),
    Collection(integrations.CONSENTS_COLLECTION, only=()),  # Read before the account is opened.
)
