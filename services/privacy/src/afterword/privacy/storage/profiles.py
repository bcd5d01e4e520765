"""The user document, `users/{uid}`."""

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Document
from afterword.privacy.domain.profile import ENHANCED, Profile


async def find_profile(account: Account) -> Profile | None:
    row = await account.get(account.root)
    return Profile.from_document(row.data | {"uid": account.uid}) if row else None


async def get_profile(account: Account) -> Profile:
    """An empty profile if the account has no user document."""
    return await find_profile(account) or Profile({})


async def update_profile(tx: AccountTransaction, fields: Document) -> Profile:
    """Returns the updated profile. The first update creates the document, at the `enhanced` protection level."""
    if await tx.get(tx.root) is None:
        fields = {"uid": tx.uid, "created_at": tx.now, "data_protection_level": ENHANCED} | fields
    tx.update(tx.root, fields)
    return await get_profile(tx)
