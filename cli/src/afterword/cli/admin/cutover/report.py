"""What a cutover carried, or in a dry run would carry. It holds ids and counts, and no whole share token."""

from dataclasses import dataclass, field

TOKEN_PREFIX_LENGTH = 6


@dataclass(frozen=True)
class SkippedEntry:
    kind: str
    id: str
    reason: str


@dataclass
class CutoverReport:
    is_dry_run: bool
    sampled_row_count: int = 0
    decrypted_row_count: int = 0
    conversation_count: int = 0
    conversation_share_count: int = 0
    task_share_count: int = 0
    open_recording_count: int = 0
    cutover_at: str | None = None
    """None in a dry run, and without an upstream."""
    skipped: list[SkippedEntry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def skip_conversation_share(self, conversation_id: str, reason: str) -> None:
        self.skipped.append(SkippedEntry("conversation share", conversation_id, reason))

    def skip_task_share(self, token: str, reason: str) -> None:
        self.skipped.append(SkippedEntry("task share", f"{token[:TOKEN_PREFIX_LENGTH]}...", reason))
