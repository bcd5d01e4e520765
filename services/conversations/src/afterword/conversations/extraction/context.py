"""The per-conversation inputs that every stage shares."""

from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from afterword.conversations.extraction.speakers import Speakers
from afterword.policy.secret_values import SecretValues


@dataclass(frozen=True)
class ExtractionContext:
    speakers: Speakers
    zone: ZoneInfo
    language: str
    owner_name: str
    secrets: SecretValues = field(default_factory=SecretValues)
    """The secret values spoken anywhere in the conversation. `mask_turns` adds to it."""
