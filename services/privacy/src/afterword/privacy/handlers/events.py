"""Handlers of the events that this service subscribes to."""

from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.privacy.app import pushes
from afterword.privacy.app.dependencies import PrivacyDependencies


async def handle_push_requested(dependencies: PrivacyDependencies, owner: Owner, event: PushRequested) -> None:
    await pushes.deliver_push(dependencies, owner, event)
