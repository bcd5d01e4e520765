"""Delivers the other services' push notifications to the owner's devices."""

import logging

from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.common.v1.push_source_service_pb2 import GetPushRequest, Push
from afterword.api.privacy.v1.interruption_service_pb2 import Gate
from afterword.common.background.tasks import gather_with_limit
from afterword.common.codec import get_enum_names
from afterword.common.errors import UnavailableError
from afterword.common.telemetry import meter
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.app.interruptions import release_interruption, reserve_interruption
from afterword.privacy.clients.firebase import DeliveryResult
from afterword.privacy.domain.gates import Interruption
from afterword.privacy.domain.push import build_fcm_message
from afterword.privacy.storage import devices

MAX_CONCURRENT_SENDS = 8
log = logging.getLogger(__name__)
_push_counter = meter.create_counter("afterword.pushes", description="Pushes, by kind and by outcome or gate")


async def deliver_push(dependencies: PrivacyDependencies, owner: Owner, event: PushRequested) -> None:
    """Deliver a silent push at least once, and a nudge at most once. Raises UnavailableError to request a retry."""
    if dependencies.firebase:
        outcome = await _fetch_and_send_push(dependencies, owner, event)
    else:
        outcome = "not_configured"
        log.info("push not sent, since FCM is not configured", extra={"kind": event.kind})
    _push_counter.add(1, {"kind": event.kind, "outcome": outcome})


async def _fetch_and_send_push(dependencies: PrivacyDependencies, owner: Owner, event: PushRequested) -> str:
    """Returns the `outcome` label of the push counter."""
    reachable_devices = await devices.list_reachable_devices(await dependencies.accounts.open_account(owner))
    if not reachable_devices:
        return "no_device"
    request = GetPushRequest(owner=owner, kind=event.kind, subject_id=event.subject_id)
    response = await dependencies.push_sources[event.publisher].GetPush(request)
    if not response.HasField("push"):
        return "withdrawn"
    push = response.push
    tokens = list({device.token for device in reachable_devices if push.nudge.device_id in ("", device.id)})
    if not tokens:
        return "no_device"
    if push.HasField("nudge"):
        return await _send_nudge(dependencies, owner, push, tokens)
    return _combine_results(await _send_to_tokens(dependencies, owner, push, tokens))


async def _send_nudge(dependencies: PrivacyDependencies, owner: Owner, push: Push, tokens: list[str]) -> str:
    """Returns the delivery result, or the name of the blocking gate. A nudge that reached any device is not retried."""
    reservation = await reserve_interruption(dependencies, owner, push.nudge)
    if not isinstance(reservation, Interruption):
        return get_enum_names(Gate.DESCRIPTOR)[reservation]
    results = await _send_to_tokens(dependencies, owner, push, tokens)
    if DeliveryResult.SENT in results:
        return DeliveryResult.SENT
    await release_interruption(dependencies, owner, reservation)
    return _combine_results(results)


async def _send_to_tokens(
    dependencies: PrivacyDependencies, owner: Owner, push: Push, tokens: list[str]
) -> list[DeliveryResult]:
    """Returns a result for each of `tokens`, and deletes those that FCM reports as dead."""
    firebase = dependencies.firebase
    assert firebase, "deliver_push checks that FCM is configured"
    message = build_fcm_message(push, dependencies.clock())
    results = await gather_with_limit(MAX_CONCURRENT_SENDS, (firebase.send_message(token, message) for token in tokens))
    dead_tokens = {token for token, result in zip(tokens, results, strict=True) if result is DeliveryResult.DEAD_TOKEN}
    if dead_tokens:
        await dependencies.accounts.run_transaction(owner, lambda tx: devices.delete_tokens(tx, dead_tokens))
    return results


def _combine_results(results: list[DeliveryResult]) -> DeliveryResult:
    """Raises UnavailableError if any of `results` is retryable."""
    if DeliveryResult.RETRYABLE in results:
        raise UnavailableError("FCM is unavailable")
    return DeliveryResult.SENT if DeliveryResult.SENT in results else results[0]
