"""Divides a chat export into the messages that are stored and the batch to send next."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta

from afterword.transcripts.model import Transcript, Turn

MAX_BATCH_MESSAGES = 10_000
MAX_BATCH_SECONDS = 360 * 86400


def select_batch(chat: Transcript, first_index: int) -> Transcript:
    """The messages from `first_index` on that fit one conversation, with offsets from the first of them."""
    origin = chat.turns[first_index].start or 0
    turns = []
    for turn in chat.turns[first_index : first_index + MAX_BATCH_MESSAGES]:
        if turn.start is not None and turn.start - origin > MAX_BATCH_SECONDS:
            break
        turns.append(replace(turn, start=None if turn.start is None else turn.start - origin))
    started_at = chat.started_at and chat.started_at + timedelta(seconds=origin)
    return replace(chat, turns=turns, started_at=started_at, hashed_start=started_at)


def count_stored_messages(turns: Sequence[Turn], stored_texts: Iterable[str]) -> int:
    """The length of the shortest prefix of `turns` that includes every stored message."""
    remaining_counts = Counter(stored_texts)
    stored_count = 0
    for number, turn in enumerate(turns, 1):
        if remaining_counts[turn.text] > 0:
            remaining_counts[turn.text] -= 1
            stored_count = number
    return stored_count
