"""The ledger of recently sent nudges: one document for all of an account's devices."""

from dataclasses import asdict

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.privacy.domain.gates import Gates, Interruption
from afterword.privacy.storage import profiles

LEDGER_PATH = ("interruptions", "ledger")


async def get_gates(account: Account) -> Gates:
    profile = await profiles.get_profile(account)
    row = await account.get(account.build_path(*LEDGER_PATH))
    ledger = [Interruption(**entry) for entry in row.data["sent"]] if row else []
    return Gates(profile.interruptions, profile.time_zone, ledger)


def save_ledger(tx: AccountTransaction, ledger: list[Interruption]) -> None:
    tx.put(tx.build_path(*LEDGER_PATH), {"sent": [asdict(entry) for entry in ledger]})
