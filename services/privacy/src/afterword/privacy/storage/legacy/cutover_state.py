"""`account_cutover/state`: Omi's per-account migration state, which Afterword only reads."""

from afterword.api.privacy.v1.app_state_service_pb2 import CutoverControl
from afterword.common.accounts.transaction import Account
from afterword.common.codec import storage_codec
from afterword.common.errors import MalformedValueError

STATE_PATH = ("account_cutover", "state")
SCHEMA_VERSION = 1
DEFAULT_FIELDS = {
    "schema_version": SCHEMA_VERSION,
    "state": "legacy",
    "client_action": "none",
    "offline_queue_instruction": "none",
    "legacy_writes_allowed": True,
    "product_traffic_allowed": True,
    "auth_bootstrap_reachable": True,
}
MIGRATING_DEFAULT_FIELDS = DEFAULT_FIELDS | {
    "client_action": "migration_maintenance",
    "offline_queue_instruction": "quarantine",
    "legacy_writes_allowed": False,
    "product_traffic_allowed": False,
}


async def get_control(account: Account) -> CutoverControl:
    """The stored fields over the defaults of the stored `state`. Raises MalformedValueError."""
    row = await account.get(account.build_path(*STATE_PATH))
    stored = {name: value for name, value in row.data.items() if value is not None} if row else {}
    defaults = MIGRATING_DEFAULT_FIELDS if stored.get("state") == "migrating" else DEFAULT_FIELDS
    control = storage_codec.decode(CutoverControl, defaults | stored)
    if control.schema_version != SCHEMA_VERSION:
        raise MalformedValueError(f"must be {SCHEMA_VERSION}", ("schema_version",))
    if min(control.account_generation, control.ui_generation, control.api_generation) < 0:
        raise MalformedValueError("a generation must not be negative")
    return control
