"""`candidate_resolution_claims`: leases that Omi took on a Candidate while promoting it. They are only read."""

from datetime import datetime

from afterword.common.accounts.transaction import Account

COLLECTION = "candidate_resolution_claims"


async def has_active_claim(account: Account, candidate_id: str) -> bool:
    """Whether a promotion that Omi began still holds `candidate_id`. A started mutation never expires."""
    claim = await account.get(account.build_path(COLLECTION, candidate_id))
    if claim is None or claim.data.get("status") != "active":
        return False
    lease_expires_at = claim.data.get("lease_expires_at")
    is_leased = isinstance(lease_expires_at, datetime) and lease_expires_at > account.now
    return is_leased or claim.data.get("phase") == "mutation_started"
