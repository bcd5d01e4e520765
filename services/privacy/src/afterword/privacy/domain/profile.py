"""The user document. Many versions of Omi have written it, so a value of the wrong type reads as unset."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from afterword.api.privacy.v1.app_state_service_pb2 import NotificationSettings, Onboarding
from afterword.api.privacy.v1.interruption_service_pb2 import InterruptionSettings
from afterword.api.privacy.v1.preferences_service_pb2 import Preferences
from afterword.api.privacy.v1.settings_service_pb2 import Settings
from afterword.common.clock import parse_time
from afterword.common.codec import storage_codec
from afterword.common.errors import FailedPreconditionError, InvalidArgumentError, MalformedValueError
from afterword.common.lenient_decoding import decode_leniently

ENHANCED = "enhanced"
MULTILINGUAL_MODE_LANGUAGES = {"multi", "de", "en", "es", "fr", "hi", "it", "ja", "nl", "pt", "ru"}
FREQUENCY_LEVELS = range(6)
NOTIFICATIONS_ENABLED = "notifications_enabled"
NOTIFICATION_FREQUENCY = "notification_frequency"
MENTOR_FREQUENCY = "mentor_notification_frequency"
DEFAULT_TASK_APP = "default_task_integration"
DEFAULT_TASK_APP_CHOSEN_AT = "default_task_integration_chosen_at"
# The fields that the user enters or chooses. An import sets no other field, such as a subscription plan.
PERSONAL_FIELDS: dict[str, type] = {
    **dict.fromkeys(("name", "email", "time_zone", "motivation", "use_case", "job", "company", "language"), str),
    **dict.fromkeys(("store_recording_permission", "private_cloud_sync_enabled"), bool),
    "created_at": datetime,
    "interruptions": dict,
    "onboarding": dict,
    NOTIFICATIONS_ENABLED: bool,
    NOTIFICATION_FREQUENCY: int,
    MENTOR_FREQUENCY: int,
    DEFAULT_TASK_APP: str,
}
_FIELD_TYPES = PERSONAL_FIELDS | {
    "data_protection_level": str,
    "migration_status": dict,
    "ai_user_profile": dict,
    DEFAULT_TASK_APP_CHOSEN_AT: datetime,
}

_list_time_zones = cache(available_timezones)


@dataclass(frozen=True)
class Profile:
    fields: dict[str, Any]

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Profile:
        fields = dict(document)
        with suppress(ValueError):
            fields["created_at"] = parse_time(fields.get("created_at"))
        return cls({name: value for name, value in fields.items() if isinstance(value, _FIELD_TYPES.get(name, object))})

    @property
    def time_zone(self) -> ZoneInfo:
        name = self.fields.get("time_zone", "")
        return ZoneInfo(name if name in _list_time_zones() else "UTC")

    @property
    def settings(self) -> Settings:
        language = self.fields.get("language") or None
        primary_subtag = (language or "multi").replace("_", "-").partition("-")[0].lower()
        return Settings(
            store_recording_permission=self.fields.get("store_recording_permission", False),
            private_cloud_sync_enabled=self.fields.get("private_cloud_sync_enabled", True),
            language=language,
            single_language_mode=primary_subtag not in MULTILINGUAL_MODE_LANGUAGES,
        )

    @property
    def interruptions(self) -> InterruptionSettings:
        """The gates, including the apps' notification settings.

        Malformed settings decode as the defaults, which block every nudge.
        """
        frequency_field = NOTIFICATION_FREQUENCY if NOTIFICATION_FREQUENCY in self.fields else MENTOR_FREQUENCY
        stored = {"frequency_level": self._get_frequency(frequency_field)} | self.fields.get("interruptions", {})
        try:
            settings = storage_codec.decode(InterruptionSettings, stored)
        except MalformedValueError:
            settings = storage_codec.decode(InterruptionSettings, {})
        settings.notifications_enabled &= self.fields.get(NOTIFICATIONS_ENABLED, True)
        return settings

    @property
    def notifications(self) -> NotificationSettings:
        return NotificationSettings(
            enabled=self.interruptions.notifications_enabled, frequency=self._get_frequency(NOTIFICATION_FREQUENCY)
        )

    @property
    def mentor_frequency(self) -> int:
        return self._get_frequency(MENTOR_FREQUENCY)

    @property
    def onboarding(self) -> Onboarding:
        return decode_leniently(Onboarding, self.fields.get("onboarding", {}))

    @property
    def preferences(self) -> Preferences:
        settings = self.settings
        return Preferences(
            name=self.fields.get("name", ""),
            time_zone=self.time_zone.key,
            language=settings.language,
            private_cloud_sync_enabled=settings.private_cloud_sync_enabled,
            nudges_enabled=self.interruptions.opted_in,
            default_task_app=self.fields.get(DEFAULT_TASK_APP, ""),
            default_task_app_chosen_at=self.fields.get(DEFAULT_TASK_APP_CHOSEN_AT),
        )

    def build_gate_update(
        self, changes: Mapping[str, Any], frequency_field: str = NOTIFICATION_FREQUENCY
    ) -> dict[str, Any]:
        """The fields that apply `changes` to the gates, and to the app settings that mirror two of them.

        `changes` has `InterruptionSettings` field names, and None restores a default. `frequency_field` is the app
        setting that receives `frequency_level`.
        """
        settings = storage_codec.decode(InterruptionSettings, storage_codec.encode(self.interruptions) | dict(changes))
        fields: dict[str, Any] = {"interruptions": storage_codec.encode(settings)}
        if "notifications_enabled" in changes:
            fields[NOTIFICATIONS_ENABLED] = settings.notifications_enabled
        if "frequency_level" in changes:
            fields[frequency_field] = settings.frequency_level
        return fields

    def can_set_time_zone(self, name: str) -> bool:
        """An unknown time zone never replaces a known one."""
        return name in _list_time_zones() or self.fields.get("time_zone") not in _list_time_zones()

    def select_restorable_fields(self, current: Profile) -> dict[str, Any]:
        """This profile's personal fields that are unset in `current`."""
        return {
            name: self.fields[name] for name in PERSONAL_FIELDS if name in self.fields and name not in current.fields
        }

    def _get_frequency(self, field_name: str) -> int:
        frequency = self.fields.get(field_name, 0)
        return int(frequency) if frequency in FREQUENCY_LEVELS else 0


def normalize_time_zone(name: str) -> str:
    """`name` stripped of whitespace. Raises InvalidArgumentError unless that is an IANA name."""
    if name.strip() not in _list_time_zones():
        raise InvalidArgumentError("time_zone must be an IANA name, such as Europe/Paris")
    return name.strip()


def normalize_settings(changes: dict[str, Any]) -> dict[str, Any]:
    """`changes` with `language` stripped of whitespace. Raises FailedPreconditionError if that leaves it empty."""
    if "language" not in changes:
        return changes
    language = changes["language"].strip()
    if not language:
        raise FailedPreconditionError("Language is required")
    return changes | {"language": language}
