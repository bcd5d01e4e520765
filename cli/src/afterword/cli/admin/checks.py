"""Checks a part's settings and dependencies, using only permissions that the part itself has."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import httpx
from grpc_health.v1 import health_pb2, health_pb2_grpc

from afterword.api.privacy.v1.preferences_service_pb2 import GetPreferencesRequest
from afterword.api.privacy.v1.preferences_service_pb2_grpc import PreferencesServiceStub
from afterword.cli.admin import declarations
from afterword.cli.admin.settings_page import list_settings_classes
from afterword.cli.server.hosting import connect_backend
from afterword.common.errors import AfterwordError, InvalidArgumentError, StartupError
from afterword.common.rpc.client import ChannelPool
from afterword.common.settings import SERVICES, EnvSettings, NetworkSettings, ServiceName, StorageSettings
from afterword.common.telemetry.export import TelemetrySettings

if TYPE_CHECKING:
    from afterword.common.backend import Backend

type Check = Callable[[], Awaitable[str]]
"""Returns the detail of a passed check, or raises."""
CHECK_TIMEOUT_SECONDS = 30
SERVICES_WITH_BLOB_ACCESS = frozenset({"conversations", "privacy"})


class CheckResult(NamedTuple):
    name: str
    status: Literal["ok", "note", "FAIL"]
    detail: str


class CheckWarning(Exception):
    """The dependency is usable but degraded. Reported with the status `note`."""


async def run_checks(parts: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[CheckResult]:
    """Yield the result of the settings check and, unless that fails, of every other check that applies to `parts`."""
    settings_result = await _run_check("settings", partial(_check_settings, parts, env))
    yield settings_result
    if settings_result.status == "FAIL":
        return
    services = [name for name in SERVICES if name in parts]
    network = NetworkSettings.from_env(env)
    async with AsyncExitStack() as stack:
        channels = ChannelPool("cli", network)
        stack.push_async_callback(channels.close)
        checks: dict[str, Check] = {
            name: partial(_check_service, channels, name, network.get_address(name)) for name in SERVICES
        }
        checks["credential"] = partial(_check_credential, channels)
        if services:
            backend = await stack.enter_async_context(connect_backend(env))
            checks["documents"] = partial(_check_documents, backend, StorageSettings.from_env(env))
            checks["preconditions"] = partial(_check_preconditions, backend)
            checks["indexes"] = partial(_check_indexes, backend)
            checks["events"] = partial(_check_events, backend, services)
            if SERVICES_WITH_BLOB_ACCESS.intersection(services):
                checks["blobs"] = partial(_check_blobs, backend, services)
            checks["backlog"] = partial(_check_backlog, backend, services)
        if set(services) - {"privacy"}:
            checks["embedding model"] = partial(_check_embedder, env)
            checks["language model"] = partial(_check_language_model, env)
        if "gateway" in parts:
            checks["sign-in"] = partial(_check_sign_in, env)
        for result in await asyncio.gather(*(_run_check(name, check) for name, check in checks.items())):
            yield result


async def _run_check(name: str, check: Check) -> CheckResult:
    try:
        async with asyncio.timeout(CHECK_TIMEOUT_SECONDS):
            return CheckResult(name, "ok", await check())
    except CheckWarning as warning:
        return CheckResult(name, "note", str(warning))
    except TimeoutError:
        return CheckResult(name, "FAIL", f"timed out after {CHECK_TIMEOUT_SECONDS} s")
    except (AfterwordError, StartupError, httpx.HTTPError) as error:
        cause: Any = error.__cause__  # The store's own error names the missing permission or index.
        reason = cause.details() if callable(getattr(cause, "details", None)) else cause
        return CheckResult(name, "FAIL", "; ".join(str(error).splitlines()) + (f" ({reason})" if reason else ""))


async def _check_settings(parts: Sequence[str], env: Mapping[str, str]) -> str:
    settings_classes: list[type[EnvSettings]] = [NetworkSettings, TelemetrySettings]
    for part in parts:
        settings_classes += list_settings_classes(part)
    uses_storage = list(parts) != ["gateway"]
    if uses_storage:
        settings_classes.append(StorageSettings)
    messages = []
    for settings_class in settings_classes:
        try:
            settings_class.from_env(env)
        except StartupError as error:
            messages.append(str(error))
    if messages:
        raise StartupError("\n".join(dict.fromkeys(messages)))
    if uses_storage:
        storage = StorageSettings.from_env(env)
        if storage.backend == "embedded" and not (storage.data / "documents.db").is_file():
            raise StartupError(f"{storage.data} holds no store. `afterword up` creates one.")
    return f"valid for {', '.join(parts)}"


async def _check_service(channels: ChannelPool, name: ServiceName, address: str) -> str:
    health: Any = health_pb2_grpc.HealthStub(channels.get_channel(name))
    try:
        await health.Check(health_pb2.HealthCheckRequest())
    except AfterwordError:
        raise StartupError(f"no replica is ready at {address}") from None
    return f"ready at {address}"


async def _check_credential(channels: ChannelPool) -> str:
    """A request without an owner has no effect, and fails validation only after its credential is accepted."""
    with suppress(InvalidArgumentError):
        await PreferencesServiceStub(channels.get_channel("privacy")).GetPreferences(GetPreferencesRequest())
    return "AFTERWORD_SERVICE_SECRET matches the privacy service's"


async def _check_documents(backend: Backend, storage: StorageSettings) -> str:
    from afterword.common.backend import FORMAT_STAMP_PATH, verify_format_stamp

    stamp = await backend.documents.get(FORMAT_STAMP_PATH)
    if not stamp:
        raise CheckWarning("reachable, and no service has used it yet")
    verify_format_stamp(stamp.data, storage.encryption_secret)
    return f"format {stamp.data['version']}, and ENCRYPTION_SECRET matches"


async def _check_preconditions(backend: Backend) -> str:
    from afterword.common.backend import FORMAT_STAMP_PATH
    from afterword.common.store.preconditions import check_preconditions

    await check_preconditions(backend.documents, FORMAT_STAMP_PATH)
    return "a stale one fails and a current one passes"


async def _check_indexes(backend: Backend) -> str:
    """Firestore rejects a query whose index is missing or still building, even on an empty collection."""
    from afterword.common.store import Index

    for index in sorted(Index.declared, key=repr):
        values = ["check"] * len(index.equal)
        among = ["check"] if index.among else []
        await backend.documents.query(
            index.build_query("afterword/check", *values, contains=index.contains, among=among, limit=1)
        )
    return f"{len(Index.declared)} declared queries run"


async def _check_events(backend: Backend, services: Sequence[str]) -> str:
    verified_count = 0
    for name, topic in declarations.collect_topics().items():
        if set(services) & set(topic["publishers"]):
            await backend.events.verify(name)
            verified_count += 1
        for subscription, service in topic["subscriptions"].items():
            if service in services:
                await backend.events.verify(name, subscription)
                verified_count += 1
    return f"{verified_count} topics and subscriptions can be used"


async def _check_blobs(backend: Backend, services: Sequence[str]) -> str:
    from afterword.common.blobs.locations import ACCOUNT_PREFIXES

    for prefix in ("", *(f"{name}/" for name in ACCOUNT_PREFIXES)):  # These prefixes cover every routed bucket.
        await backend.blobs.list(f"{prefix}afterword-check/", 1)
    if "privacy" in services:
        for bucket in backend.blobs.get_buckets():
            await bucket.list("afterword-check/", 1)
    return "reachable"


async def _check_backlog(backend: Backend, services: Sequence[ServiceName]) -> str:
    from afterword.common.background.backlog import Backlog
    from afterword.common.clock import get_system_time

    dead_letter_count = 0
    for name in services:
        dead_letter_count += len(await Backlog(name, backend.documents, get_system_time).list_dead_letters())
    if dead_letter_count:
        raise CheckWarning(f"dead letters: {dead_letter_count}. See `afterword dead-letters list`.")
    return "no dead letters"


async def _check_embedder(env: Mapping[str, str]) -> str:
    from afterword.common.ml.embedder import get_embedder

    embedder = get_embedder(env)
    if not await embedder.embed(["check"]):
        raise CheckWarning("missing, so search is by keyword only. Run `afterword models download`.")
    return embedder.name


async def _check_language_model(env: Mapping[str, str]) -> str:
    from afterword.common.ml.language_model import LanguageModelSettings

    settings = LanguageModelSettings.from_env(env)
    if not settings.llm_url:
        return "none is set, so the built-in path is used"
    await _probe_url(f"{settings.llm_url.rstrip('/')}/models", Authorization=f"Bearer {settings.llm_api_key}")
    return "reachable"


async def _check_sign_in(env: Mapping[str, str]) -> str:
    from afterword.gateway.settings import GatewaySettings

    settings = GatewaySettings.from_env(env)
    if settings.auth == "local":
        return "local tokens"
    await _probe_url(settings.firebase_keys_url)
    return f"Firebase tokens for {settings.firebase_project}"


async def _probe_url(url: str, **headers: str) -> None:
    """Raises httpx.HTTPError unless a GET of `url` succeeds."""
    async with httpx.AsyncClient(headers=headers) as client:
        response = await client.get(url)
        response.raise_for_status()
