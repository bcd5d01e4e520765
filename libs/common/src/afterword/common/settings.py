"""Typed settings, read from the environment once, at start-up."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, FilePath, ValidationError, field_validator, model_validator

from afterword.common.errors import StartupError

ServiceName = Literal["memory", "tasks", "conversations", "privacy"]
SERVICES: tuple[ServiceName, ...] = get_args(ServiceName)
Address = Annotated[str, Field(pattern=r"^\S+:\d{1,5}$")]
ORIGIN_PATTERN = re.compile(r"https?://([a-z0-9_-]+(\.[a-z0-9_-]+)*\.?|\[[0-9a-f:]+\])(:(?P<port>[0-9]{1,5}))?")


class EnvSettings(BaseModel):
    """A group of settings. The field `foo_bar` is the variable `AFTERWORD_FOO_BAR`, unless it has an alias."""

    model_config = ConfigDict(
        frozen=True, alias_generator=lambda name: f"AFTERWORD_{name.upper()}", use_attribute_docstrings=True
    )

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self:
        """Raises StartupError naming each invalid variable, but never its value. Empty means unset."""
        try:
            return cls.model_validate({name: value for name, value in env.items() if value})
        except ValidationError as error:
            problems = [
                ": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
                for problem in error.errors()
            ]
            raise StartupError("\n".join(problems).replace("Field required", "must be set")) from None


class CacheSettings(EnvSettings):
    """A service's cache budget. Each subclass declares `cache_megabytes` again, with its own variable as the alias."""

    cache_megabytes: int

    def compute_cache_bytes(self, fraction: float) -> int:
        """The `max_bytes` of a cache that gets `fraction` of the budget."""
        return int(self.cache_megabytes * 2**20 * fraction)


class NetworkSettings(EnvSettings):
    """How the parts reach and trust each other."""

    service_secret: str = Field(min_length=16, repr=False)
    """Signs the credential that gRPC callers send, and local user tokens."""
    host: str = "127.0.0.1"
    """The interface to listen on."""
    memory_addr: Address = "127.0.0.1:50051"
    """`host:port` of the memory service."""
    tasks_addr: Address = "127.0.0.1:50052"
    """`host:port` of the tasks service."""
    conversations_addr: Address = "127.0.0.1:50053"
    """`host:port` of the conversations service."""
    privacy_addr: Address = "127.0.0.1:50054"
    """`host:port` of the privacy service."""
    upstream_url: str = ""
    """The origin of Omi's remaining backend, as `https://omi.example`, if one still runs on the same data. The gateway
    then forwards what it does not serve, and fields that the backend reads keep Omi's layout."""
    tls_cert: FilePath | None = None
    """PEM certificate chain that a service presents. Turns TLS on for its port."""
    tls_key: FilePath | None = None
    """PEM private key of that certificate."""
    tls_ca: FilePath | None = None
    """PEM authority that services' certificates are checked against. Turns TLS on for outgoing calls."""
    health_port: int | None = Field(None, ge=1, le=65535)
    """A second port on which a service answers health checks only, without TLS, for the kubelet's probes."""
    shutdown_seconds: float = Field(20, ge=0)
    """How long calls in flight may take to finish once a part is told to stop."""

    @field_validator("upstream_url")
    @classmethod
    def _normalize_origin(cls, url: str) -> str:
        match = ORIGIN_PATTERN.fullmatch(url.lower().removesuffix("/"))
        if not match or not 0 < int(match["port"] or 80) < 2**16:
            raise ValueError("must be http://HOST[:PORT] or https://HOST[:PORT], with no credentials, path or query")
        return match[0]

    @model_validator(mode="after")
    def _require_certificate_and_key(self) -> Self:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("AFTERWORD_TLS_CERT and AFTERWORD_TLS_KEY must be set together")
        return self

    def get_address(self, service: ServiceName) -> str:
        return str(getattr(self, f"{service}_addr"))


class StorageSettings(EnvSettings):
    """Where a service keeps data."""

    backend: Literal["embedded", "gcp"] = "embedded"
    """SQLite and files, or Firestore, Pub/Sub and Cloud Storage."""
    data: Path = Path("~/.afterword")
    """The data folder of the embedded back end. `--data` sets it too."""
    encryption_secret: str = Field(alias="ENCRYPTION_SECRET", min_length=32, repr=False)
    """The master secret. Stored data cannot be read without it."""
    project: str = Field("", alias="GOOGLE_CLOUD_PROJECT")
    """The Google Cloud project."""
    bucket: str = ""
    """The Cloud Storage bucket for audio chunks and large records, and the default of every other bucket setting."""
    recordings_bucket: str = ""
    """Omi's bucket of whole recordings, `{uid}/{conversation id}.wav`."""
    speech_profiles_bucket: str = ""
    """Omi's bucket of speech profiles, which has the speech samples of people."""
    syncing_bucket: str = ""
    """Omi's bucket of uploads that are being synced. Only account deletion uses it."""
    canonical_audio_bucket: str = ""
    """Omi's bucket of canonical audio, `audio/{uid}/`."""
    derived_audio_bucket: str = ""
    """Omi's bucket of derived audio, `merged/{uid}/` and `playback/{uid}/`."""
    chat_files_bucket: str = ""
    """Omi's bucket of chat attachments. Only account deletion uses it."""
    extra_blob_prefixes: str = Field("", pattern=r"^[\w-]+(/[\w-]+)*(,[\w-]+(/[\w-]+)*)*$")
    """Comma-separated prefixes whose `PREFIX/{uid}/` account deletion also empties, in every bucket."""
    firestore_emulator: str = Field("", alias="FIRESTORE_EMULATOR_HOST")
    """`host:port` of a Firestore emulator."""
    pubsub_emulator: str = Field("", alias="PUBSUB_EMULATOR_HOST")
    """`host:port` of a Pub/Sub emulator."""
    storage_emulator: str = Field("", alias="STORAGE_EMULATOR_HOST")
    """URL of a Cloud Storage emulator."""
    poll_seconds: float = Field(1, gt=0)
    """How often a service looks for due jobs and unsent events."""
    cache_seconds: float = Field(600, ge=0)
    """The longest that a cached page may miss a row that something other than Afterword wrote."""

    @model_validator(mode="after")
    def _require_project_and_bucket(self) -> Self:
        if self.backend == "gcp" and not (self.project and self.bucket):
            raise ValueError("AFTERWORD_BACKEND=gcp needs GOOGLE_CLOUD_PROJECT and AFTERWORD_BUCKET")
        return self

    def get_bucket_names(self) -> list[str]:
        """Each configured bucket once, starting with the default."""
        names = (
            self.bucket,
            self.recordings_bucket,
            self.speech_profiles_bucket,
            self.syncing_bucket,
            self.canonical_audio_bucket,
            self.derived_audio_bucket,
            self.chat_files_bucket,
        )
        return [name for name in dict.fromkeys(names) if name]
