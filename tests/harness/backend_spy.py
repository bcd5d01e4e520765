"""A proxy between a service and its real back end, which records calls and injects failures."""

import inspect
from collections import Counter
from dataclasses import dataclass, field

from afterword.common.backend import Backend
from afterword.common.errors import UnavailableError
from afterword.common.store import DocumentStore, Reader


@dataclass(frozen=True)
class StoreCall:
    service: str
    name: str  # `documents.commit`, `blobs.copy`, `events.publish`, ...
    args: tuple

    @property
    def paths(self):
        """The document paths, collection path, blob names or topic name in `args`."""
        argument = self.args[0] if self.args else ""
        if self.name.startswith("events."):
            return [argument.name]
        if hasattr(argument, "collection_path"):
            return [argument.collection_path]
        if isinstance(argument, list | tuple):
            return [getattr(element, "path", element) for element in argument]
        return [value for value in self.args if isinstance(value, str)]

    def touches(self, text):
        """Whether `text` is a substring of any of `paths`."""
        return any(text in path for path in self.paths)


@dataclass
class BackendSpy:
    before: list = field(default_factory=list)
    """Hooks that receive each StoreCall before it runs. They may be async, and may raise."""
    after: list = field(default_factory=list)
    """Hooks that receive each StoreCall after it has taken effect."""
    dead: set = field(default_factory=set)
    """The names of killed services, whose every call raises UnavailableError."""
    reads: Counter = field(default_factory=Counter)
    """Reads as Firestore bills them, by uid."""
    published: list = field(default_factory=list)
    """The payload of every published event."""
    undelivered: set = field(default_factory=set)
    """`(subscriber, payload)` for each event that is not yet acknowledged."""

    def inject_failure(self, name, touching="", *, service=None, times=float("inf"), error=None):
        """Raise `error`, by default UnavailableError, in the first `times` calls named `name`.

        Only calls by `service` with `touching` in a path match. Returns a function that removes the failure.
        """

        def raise_if_matched(call):
            nonlocal times
            is_method_match = call.name == name and service in (None, call.service)
            if is_method_match and (not touching or call.touches(touching)) and times > 0:
                times -= 1
                raise error or UnavailableError("Storage is unavailable")

        self.before.append(raise_if_matched)
        return lambda: self.before.remove(raise_if_matched)

    def wrap(self, service, backend):
        ports = ("documents", "events", "blobs")
        return Backend(*(_PortProxy(self, service, port, getattr(backend, port)) for port in ports))

    async def forward_call(self, call, method, kwargs):
        await self._run_hooks(self.before, call)
        if call.name == "events.publish":
            topic, payloads = call.args
            self.published += payloads
            self.undelivered |= {(subscriber, payload) for subscriber in topic.subscribers for payload in payloads}
        elif call.name == "events.acknowledge":  # Before the call, which may take effect and still be cancelled.
            self.undelivered.discard((call.args[1], call.args[2].payload))
        result = await method(*call.args, **kwargs)
        if call.name == "documents.get_many":
            self.reads.update(_parse_uid(path) for path in call.paths)
        elif call.name in ("documents.query", "documents.count"):
            self.reads[_parse_uid(call.paths[0])] += max(1, len(result) if isinstance(result, list) else 1)
        await self._run_hooks(self.after, call)
        return result

    async def _run_hooks(self, hooks, call):
        for hook in list(hooks):
            if call.service in self.dead:
                break
            hook_result = hook(call)
            if inspect.isawaitable(hook_result):
                await hook_result
        if call.service in self.dead:
            raise UnavailableError("Storage is unavailable")


def _parse_uid(path):
    parts = path.split("/")
    return parts[1] if parts[0] in ("users", "account_deletions") and len(parts) > 1 else None


class _PortProxy:
    get = Reader.get
    iterate_pages = Reader.iterate_pages
    scan = Reader.scan

    def __init__(self, spy, service, port, target):
        self._spy = spy
        self._service = service
        self._port = port
        self._target = target
        if not isinstance(target, DocumentStore):
            self.get = self.__getattr__("get")

    def get_buckets(self):
        return [_PortProxy(self._spy, self._service, self._port, bucket) for bucket in self._target.get_buckets()]

    def __getattr__(self, name):
        async def call_through_spy(*args, **kwargs):
            call = StoreCall(self._service, f"{self._port}.{name}", args)
            return await self._spy.forward_call(call, getattr(self._target, name), kwargs)

        return call_through_spy
