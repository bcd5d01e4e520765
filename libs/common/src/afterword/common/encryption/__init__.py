"""Field encryption below the repositories: `Account` decrypts what it reads, and encrypts what it writes."""

from afterword.common.encryption.policy import Collection, EncryptionPolicy
from afterword.common.encryption.values import LOOKUP_DIGEST, compute_lookup_digest, decrypt_row

__all__ = ["LOOKUP_DIGEST", "Collection", "EncryptionPolicy", "compute_lookup_digest", "decrypt_row"]
