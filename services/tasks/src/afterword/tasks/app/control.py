"""The generation fence. A request states the generation that its client knows, and a stale one is rejected."""

from dataclasses import dataclass

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import ConflictError
from afterword.common.store import Row

CONTROL_PATH = "task_intelligence_control/state"
GENERATION_MISMATCH_MESSAGE = "Account generation mismatch"
_FIELD_NAMES = {"workflow_mode", "account_generation", "chat_first_ui_enabled"}
_WORKFLOW_MODES = ("off", "shadow", "write", "read")


@dataclass(frozen=True, slots=True)
class Control:
    """The account's control row."""

    generation: int
    is_malformed: bool = False
    is_stored: bool = True

    @classmethod
    def from_row(cls, row: Row | None, fence_generation: int) -> Control:
        """If `row` is missing or malformed, the generation is `fence_generation`."""
        if row is None:
            return cls(fence_generation, is_stored=False)
        generation = row.data.get("account_generation", 0)
        is_valid_generation = type(generation) is int and generation >= 0
        is_valid_mode = row.data.get("workflow_mode", "off") in _WORKFLOW_MODES
        if row.data.keys() <= _FIELD_NAMES and is_valid_mode and is_valid_generation:
            return cls(generation)
        return cls(fence_generation, is_malformed=True)


async def get_control(account: Account) -> Control:
    """Inside a transaction, the commit fails if the row has changed since this read."""
    return Control.from_row(await account.get(f"{account.root}/{CONTROL_PATH}"), account.generation)


async def get_generation(account: Account) -> int:
    return (await get_control(account)).generation


async def require_control(account: Account, expected: int | None, error_message: str) -> Control:
    """Raises ConflictError if the row is malformed, or if `expected` is neither None nor its generation."""
    control = await get_control(account)
    if control.is_malformed or expected not in (None, control.generation):
        raise ConflictError(error_message)
    return control


def save_control_if_missing(tx: AccountTransaction, control: Control) -> None:
    if not control.is_stored:
        tx.put(f"{tx.root}/{CONTROL_PATH}", {"workflow_mode": "read", "account_generation": control.generation})


async def require_generation(
    tx: AccountTransaction, expected: int | None, error_message: str = GENERATION_MISMATCH_MESSAGE
) -> int:
    """Fence a write with `require_control`, and return the generation.

    The first fenced write creates the control row, so read any cache before this call.
    """
    control = await require_control(tx, expected, error_message)
    save_control_if_missing(tx, control)
    return control.generation
