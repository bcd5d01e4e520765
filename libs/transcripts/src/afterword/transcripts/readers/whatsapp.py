"""WhatsApp's chat export: `29/12/2026, 09:41 - Ana: text` on Android, `[29/12/2026, 09:41:07] Ana: text` on iOS."""

import re
from dataclasses import replace

from afterword.transcripts import timestamps
from afterword.transcripts.model import ParseOptions, Source, Transcript, Turn
from afterword.transcripts.offsets import OffsetCalculator
from afterword.transcripts.sentences import split_lines

_TIME = r"(?P<time>\d\d?[:.]\d\d(?:[:.]\d\d)?)(?: ?(?P<meridiem>[AaPp])\.? ?[Mm]\.?)?"
_MESSAGE = re.compile(rf"(?P<ios>\[)?(?P<day>{timestamps.DAY}),? {_TIME}(?(ios)\]| [-–])(?: (?P<body>.*))?")
# Messages that are copied from the app have the time first.
_COPIED_HEADER = re.compile(rf"^\[(\d\d?:\d\d(?: ?[AaPp][Mm])?), ({timestamps.DAY})\]")
_SENDER = re.compile(r"(?:~ ?)?(?P<name>[^:\"“]{1,60}):(?: (?P<text>.*))?")
_DIRECTION_MARKS = re.compile("[\u202a-\u202e\u2066-\u2069]")
# iOS attributes its notices to a sender, and marks them with U+200E, in every language.
_IOS_NOTICE = re.compile("\u200e?\\[[^\\]]{1,40}\\] [^:]{1,70}: \u200e")
_NOTICE = re.compile(
    r"<[^<>]{1,200}>|(?:image|video|audio|sticker|GIF|Contact card|.{0,200}document) omitted|.{1,200} \(file attached\)"
    r"|(?:This message was deleted|You deleted this message)\.?|null|Missed (?:voice|video) call"
    r"|Messages and calls are end-to-end encrypted\..*"
)
_ANNOTATION = re.compile(r" ?<(?:This message was edited|attached: [^<>]{1,200})>$")
_GROUP_EVENT = re.compile(r" (?:changed|created|added|removed|pinned) (?:the|this|group|a) ")


def read_chat(source: Source) -> Transcript | None:
    lines = [_COPIED_HEADER.sub(r"[\2, \1]", _DIRECTION_MARKS.sub("", line)) for line in source.lines]
    matches = [_MESSAGE.fullmatch(line) for line in lines]
    headers = list(filter(None, matches))
    if not headers or not _MESSAGE.fullmatch(next(filter(None, lines))):
        return None
    if not any(_SENDER.fullmatch(header["body"] or "") for header in headers):
        return None
    transcript = Transcript([], has_local_times=True)
    options = timestamps.infer_date_order((header["day"] for header in headers), source.options)
    offsets = OffsetCalculator(transcript, options)
    raw_lines = split_lines(source.text)
    messages: list[tuple[Turn, list[str]]] = []
    continuation: list[str] = []
    for number, (line, raw_line, match) in enumerate(zip(lines, raw_lines, matches, strict=True), 1):
        if not match:
            continuation.append(line)
            continue
        continuation = []
        if (sender := _match_message(match["body"] or "")) and not _IOS_NOTICE.match(raw_line):
            start = offsets.compute_offset(_format_timestamp(match), f"line {number}")
            continuation.append(sender["text"] or "")
            messages.append((Turn(f"line {number}", "", sender["name"], start), continuation))
    transcript.turns = [
        replace(turn, text=_ANNOTATION.sub("", " ".join(filter(None, parts)))) for turn, parts in messages
    ]
    _order_times(transcript.turns)
    if omitted_count := len(headers) - len(messages):
        transcript.notes.append(f"Left out {omitted_count} system lines and attachments.")
    # A dated text that `plain` reads just as well keeps the id that covers all of its text.
    transcript.is_appendable = bool(transcript.started_at) and (bool(omitted_count) or _has_ambiguous_day(headers))
    return transcript


def _match_message(body: str) -> re.Match[str] | None:
    """None for a system line, an attachment or a deleted message."""
    sender = _SENDER.fullmatch(body)
    is_message = sender and not _NOTICE.fullmatch(sender["text"] or "") and not _GROUP_EVENT.search(sender["name"])
    return sender if is_message else None


def _format_timestamp(header: re.Match[str]) -> str:
    meridiem = f" {header['meridiem']}m" if header["meridiem"] else ""
    return f"{header['day']}, {header['time'].replace('.', ':')}{meridiem}"


def _order_times(turns: list[Turn]) -> None:
    """A message that was delivered late has an earlier time than the one before it."""
    latest = 0.0
    for turn in turns:
        if turn.start is not None:
            turn.start = latest = max(latest, turn.start)


def _has_ambiguous_day(headers: list[re.Match[str]]) -> bool:
    days = {header["day"] for header in headers if not re.match(r"\d{4}", header["day"])}
    return any(not timestamps.infer_date_order([day], ParseOptions()).date_order for day in days)
