"""The state that the steps of one capture transaction share."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.common.accounts.transaction import AccountTransaction
from afterword.tasks.domain.extraction import Extraction


@dataclass(frozen=True)
class CaptureContext:
    tx: AccountTransaction
    extraction: Extraction
    generation: int
    open_tasks: Sequence[ActionItem]
    """The tasks that a task update may refer to. Empty unless the transaction captures task updates."""
