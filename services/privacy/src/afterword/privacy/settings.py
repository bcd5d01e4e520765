"""Every setting of the privacy service."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from afterword.common.settings import EnvSettings


class PrivacySettings(EnvSettings):
    """Imports, and Firebase."""

    import_max_bytes: PositiveInt = 4 * 2**30
    """The largest file that an import takes, and the largest JSON inside an archive."""
    import_max_records: PositiveInt = 1_000_000
    """The most records that an import takes."""
    import_max_archive_members: PositiveInt = 100_000
    """The most files and directories in an imported archive."""
    import_read_timeout_seconds: PositiveFloat = 60
    """An upload that sends less than 64 KiB in this time is ended."""
    import_retry_seconds: NonNegativeFloat = 30
    """How long an import retries one batch while a service or the store is unavailable or throttled."""
    firebase_project: str = Field("", pattern=r"^[a-z0-9.:-]+$")
    """Turns on pushes through FCM, and deleting the Firebase user with the account."""
    firebase_emulator_url: str = Field("", pattern=r"^https?://")
    """Sends Firebase calls here instead, with no Google credentials."""
