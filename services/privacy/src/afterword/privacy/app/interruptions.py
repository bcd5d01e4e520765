"""Interruption settings, and the budget that each nudge consumes."""

from collections.abc import Sequence
from datetime import timedelta

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.common.v1.push_source_service_pb2 import Nudge
from afterword.api.privacy.v1 import interruption_service_pb2 as pb
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.codec import storage_codec
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.gates import Interruption
from afterword.privacy.storage import interruptions, profiles

DEFAULT_NUDGE_TTL = timedelta(days=1)


async def get_interruptions(dependencies: PrivacyDependencies, owner: Owner) -> pb.Interruptions:
    return await _read_state(await dependencies.accounts.open_account(owner))


async def update_interruptions(
    dependencies: PrivacyDependencies, owner: Owner, settings: pb.InterruptionSettings, field_names: Sequence[str]
) -> pb.Interruptions:
    """Copy the fields in `field_names` from `settings`, and keep the stored values of the others."""

    async def apply_update(tx: AccountTransaction) -> pb.Interruptions:
        profile = await profiles.get_profile(tx)
        requested = storage_codec.encode(settings)
        await profiles.update_profile(
            tx, profile.build_gate_update({name: requested.get(name) for name in field_names})
        )
        return await _read_state(tx)

    return await dependencies.accounts.run_transaction(owner, apply_update)


async def reserve_interruption(
    dependencies: PrivacyDependencies, owner: Owner, nudge: Nudge
) -> Interruption | pb.Gate.ValueType:
    """Add `nudge` to the ledger and return its entry, or return the gate that blocks it.

    The entry is committed before the nudge is sent, so a nudge is never sent twice.
    """

    async def apply_reservation(tx: AccountTransaction) -> Interruption | pb.Gate.ValueType:
        expires_at = to_datetime(nudge.expires_at) if nudge.HasField("expires_at") else tx.now + DEFAULT_NUDGE_TTL
        interruption = Interruption(tx.cipher.compute_digest("nudge", nudge.dedupe_key), tx.now, expires_at)
        gates = await interruptions.get_gates(tx)
        if gate := gates.find_blocking_gate(interruption, urgent=nudge.urgent):
            return gate
        interruptions.save_ledger(tx, [*gates.list_retained_entries(tx.now), interruption])
        return interruption

    return await dependencies.accounts.run_transaction(owner, apply_reservation)


async def release_interruption(dependencies: PrivacyDependencies, owner: Owner, interruption: Interruption) -> None:
    """Remove the ledger entry of a nudge that reached no device."""

    async def apply_release(tx: AccountTransaction) -> None:
        gates = await interruptions.get_gates(tx)
        interruptions.save_ledger(tx, [entry for entry in gates.ledger if entry != interruption])

    await dependencies.accounts.run_transaction(owner, apply_release)


async def _read_state(account: Account) -> pb.Interruptions:
    """`blocked_by` is the gate that would block a new, urgent nudge."""
    gates = await interruptions.get_gates(account)
    hypothetical_nudge = Interruption("", account.now, account.now + DEFAULT_NUDGE_TTL)
    return pb.Interruptions(
        settings=gates.settings,
        blocked_by=gates.find_blocking_gate(hypothetical_nudge, urgent=True),
        sent_today=gates.count_sent_today(account.now),
    )
