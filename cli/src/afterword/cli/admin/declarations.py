"""Collects the indexes and topics that the code declares, by importing every module."""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from afterword.api.common.v1 import options_pb2
from afterword.common.events import ACK_DEADLINE_SECONDS, get_topic
from afterword.common.settings import SERVICES

CLOUD_ADAPTERS = ("firestore", "firestore_values", "pubsub", "gcs")


def import_packages(*packages: str) -> Iterator[ModuleType]:
    """Import every module of `packages`, which are under `afterword`, except those that need Google's clients."""
    for package in packages:
        root = importlib.import_module(f"afterword.{package}")
        for module in pkgutil.walk_packages(root.__path__, f"{root.__name__}."):
            if module.name.rpartition(".")[2] not in CLOUD_ADAPTERS:
                yield importlib.import_module(module.name)


def import_services() -> list[ModuleType]:
    return list(import_packages("common", *SERVICES))


def collect_topics() -> dict[str, dict[str, Any]]:
    """Each event's topic, with the services that may publish to it and the subscription of each that receives it."""
    topics = {}
    for module in import_packages("api"):
        if module.__name__.endswith("_pb2"):
            for event in module.DESCRIPTOR.message_types_by_name.values():
                options = event.GetOptions().Extensions
                if options[options_pb2.subscriber]:
                    topic = get_topic(event)
                    topics[topic.name] = {
                        "publishers": list(options[options_pb2.publisher]) or [event.full_name.split(".")[2]],
                        "subscriptions": {topic.get_subscription_name(name): name for name in topic.subscribers},
                        "ack_seconds": ACK_DEADLINE_SECONDS,
                    }
    return dict(sorted(topics.items()))
