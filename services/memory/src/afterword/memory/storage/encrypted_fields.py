"""The encryption rules of this service's collections. A field that is not exempted here is encrypted."""

from afterword.common.encryption import Collection
from afterword.memory.storage import layout

ENCRYPTED_COLLECTIONS = (
    # `encode_item` encrypts the content and the rest of the item. The remaining fields are index keys.
    Collection(layout.ITEMS, only=()),
    Collection(layout.OVERRIDES, only=()),
    Collection(layout.REVIEWS, plaintext=("authority", "decision", "conflict_with", "source_content_hash")),
    Collection(layout.IMPORT_RUNS),
    Collection(layout.IMPORT_ARTIFACTS),
)
