"""Registered apps in the top-level `integration_apps`, and each account's consents to them."""

from dataclasses import asdict, dataclass
from datetime import datetime

from afterword.common.accounts.transaction import AccountTransaction, build_account_root
from afterword.common.store import Reader, Row, Transaction, build_path

APPS_COLLECTION = "integration_apps"
CONSENTS_COLLECTION = "enabled_integrations"


@dataclass(frozen=True)
class IntegrationApp:
    hashed_key: str
    capabilities: list[str]
    registration: str | None
    """A random id that lasts until the app is removed, and is then None."""

    @classmethod
    def from_row(cls, row: Row) -> IntegrationApp:
        return cls(row.data["hashed_key"], row.data["capabilities"], row.data["registration"])


@dataclass(frozen=True)
class Consent:
    registration: str
    enabled_at: datetime
    restricted_access: bool

    @classmethod
    def from_row(cls, row: Row) -> Consent:
        return cls(row.data["registration"], row.data["enabled_at"], row.data.get("restricted_access", False))


async def find_app(reader: Reader, app_id: str) -> IntegrationApp | None:
    row = await reader.get(_build_app_path(app_id))
    return IntegrationApp.from_row(row) if row else None


async def find_app_and_consent(reader: Reader, app_id: str, uid: str) -> tuple[IntegrationApp | None, Consent | None]:
    """Reads both in one round trip."""
    app_row, consent_row = await reader.get_many([_build_app_path(app_id), _build_consent_path(uid, app_id)])
    app = IntegrationApp.from_row(app_row) if app_row else None
    consent = Consent.from_row(consent_row) if consent_row else None
    return app, consent


def save_app(tx: Transaction, app_id: str, app: IntegrationApp) -> None:
    tx.put(_build_app_path(app_id), asdict(app))


def save_consent(tx: AccountTransaction, app_id: str, consent: Consent) -> None:
    tx.put(_build_consent_path(tx.uid, app_id), asdict(consent))


def delete_consent(tx: AccountTransaction, app_id: str) -> None:
    tx.delete(_build_consent_path(tx.uid, app_id))


def _build_app_path(app_id: str) -> str:
    return build_path(APPS_COLLECTION, app_id)


def _build_consent_path(uid: str, app_id: str) -> str:
    return f"{build_account_root(uid)}/{build_path(CONSENTS_COLLECTION, app_id)}"
