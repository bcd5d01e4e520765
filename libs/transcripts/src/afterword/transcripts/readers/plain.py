"""Text in which a name heads each turn, with or without times; or a note with no names at all.

The readers of specific tools remove their own headers and footers, and then call `read_text`.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

from afterword.transcripts import timestamps
from afterword.transcripts.labels import SpeakerLabels, is_plausible_name, is_proper_name
from afterword.transcripts.model import ParseOptions, Source, Transcript, TranscriptParseError, Turn
from afterword.transcripts.offsets import OffsetCalculator
from afterword.transcripts.readers import headers, markdown
from afterword.transcripts.sentences import join_lines, merge_sentence_fragments
from afterword.transcripts.validation import validate_speech

MAX_DATE_LINE_INDEX = 20
_TIMES = rf"(?P<start>{timestamps.STAMP})(?: ?(?:-->|[-–]) ?(?P<end>{timestamps.CLOCK}))?"
_NAME = r"[*_\[]{0,4}(?P<name>[^\W_][^:\[\]*]{0,59}?)[*_\]]{0,4}"
_NAME_THEN_TIME = re.compile(rf"{_NAME} ?(?:[\[(]|[-–|•] | ){_TIMES}[\])]?[*_]*(?::[*_]*(?: (?P<said>.*))?)?")
_NAME_THEN_BRACKET = re.compile(rf"{_NAME}:?[*_]{{0,4}} \[{_TIMES}\] (?P<said>.*)")
_TIME_FIRST = re.compile(rf"[*_]*(?P<open>[\[(])?{_TIMES}[\])]?[*_]*(?:$|:? (?:[-–|] )?)(?P<said>.*)")
_RULE = re.compile(r"[-=_*#~> ]*")
_TIMED_ANNOTATION = re.compile(rf"\[(inaudible|crosstalk|unintelligible|foreign language) {timestamps.CLOCK}\]")
_WORD_BEFORE_TIME = re.compile(r"(?i)\b(?:at|by|to|is|till|until|from|for|about|around|before|after|say)$")
_FOOTER = re.compile(r"(?i)(?:transcribed|transcription|transcript generated) by \S{1,60}\.(?:ai|com|io)\W{0,2}")
_TRANSCRIPT_HEADING = re.compile(r"(?i)(?:full |meeting )?transcript:?")
_NOTES_HEADING = re.compile(r"(?i)(?:meeting |ai )?(?:summary|notes|action items|next steps|key points|decisions):?")
# Speech to a listener: text with no names that has any of it may be a recording of several people.
_ADDRESSED_SPEECH = re.compile(
    r"(?i)\byour?\b[^.!?]{0,80}\?|(?:^|[.!?] )(?:(?:oh,? )?(?:hi|hello|hey)|yeah|bye|um|uh)\b"
)


@dataclass
class _Line:
    location: str
    raw: str
    text: str
    speaker: str = ""
    start: str | None = None
    end: str | None = None

    @property
    def starts_turn(self) -> bool:
        return bool(self.speaker or self.start)


def read_text(source: Source, *, has_title_line: bool = False) -> Transcript:
    """With `has_title_line`, a first line that is no turn is the title. Raises TranscriptParseError."""
    transcript = Transcript([])
    rows = _parse_lines(source.lines)
    rows = _select_transcript_section(_strip_headings(rows, transcript, source.options), transcript)
    rows = _read_name_lines(rows)
    if _has_speaker_header_lines(rows):
        _read_irregular_header_lines(rows)
    else:
        rows = [_Line(row.location, row.raw, row.raw) if row.speaker and not row.text else row for row in rows]
        _read_labels(rows)
    first = next((index for index, row in enumerate(rows) if row.starts_turn), None)
    if first is None:
        return _read_note(rows, transcript)
    if first:
        if not transcript.title and (has_title_line or markdown.HEADING.match(rows[0].raw)):
            transcript.title = markdown.strip_markup(rows[0].raw)
        if first > 1 or not transcript.title:
            transcript.notes.append(f"Left out what comes before the first turn, at {rows[first].location}.")
    rows = _remove_section_headings(rows[first:])
    validate_speech([Turn(row.location, row.text, row.speaker) for row in rows])
    options = timestamps.infer_date_order((row.start or "" for row in rows), source.options)
    transcript.turns = merge_sentence_fragments(_build_turns(rows, OffsetCalculator(transcript, options)))
    return transcript


def _read_note(rows: list[_Line], transcript: Transcript) -> Transcript:
    transcript.turns = [Turn(row.location, row.text) for row in rows]
    validate_speech(transcript.turns)
    transcript.is_typed_note = not any(_ADDRESSED_SPEECH.search(row.text) for row in rows)
    if rows and not transcript.title and rows[0].raw.startswith("# "):
        transcript.title = markdown.strip_markup(rows[0].raw)
    return transcript


def _build_turns(rows: list[_Line], offsets: OffsetCalculator) -> list[Turn]:
    entries: list[tuple[Turn, list[str]]] = []
    speaker = ""
    for row in rows:
        speaker = row.speaker or speaker
        start, end = (offsets.compute_offset(time, row.location) if time else None for time in (row.start, row.end))
        if entries and start is None and not entries[-1][0].speaker and not entries[-1][1][-1]:
            entries[-1][0].speaker = speaker  # The time was on a line of its own.
            entries[-1][1].append(row.text)
        elif entries and speaker and not row.speaker and start is None:
            entries[-1][1].append(row.text)
        else:
            entries.append((Turn(row.location, "", speaker if row.text or row.speaker else "", start, end), [row.text]))
    for turn, lines in entries:
        turn.text = join_lines(lines)
    return [turn for turn, _ in entries]


def _parse_lines(lines: list[str]) -> list[_Line]:
    numbered_lines = [
        (number, _TIMED_ANNOTATION.sub(r"[\1]", line))
        for number, line in enumerate(lines, 1)
        if not _RULE.fullmatch(line) and not _FOOTER.fullmatch(line)
    ]
    timed_count = sum(bool(_TIME_FIRST.fullmatch(line)) for _, line in numbered_lines)
    is_mostly_timed = timed_count > 1 and 2 * timed_count > len(numbered_lines)
    return [_parse_line(f"line {number}", line, is_mostly_timed) for number, line in numbered_lines]


def _parse_line(location: str, line: str, is_mostly_timed: bool) -> _Line:
    text = markdown.strip_markup(line)
    match = _TIME_FIRST.fullmatch(text)
    # `10:30 suits me` is speech, and so is a list item such as `- 10:30 Dentist`.
    if match and (
        match["open"]
        or not match["said"]
        or ":" in match["said"]
        or is_mostly_timed
        or (not match["said"][0].islower() and not line.startswith(("- ", "* ")))
    ):
        return _Line(location, line, match["said"], "", match["start"], match["end"])
    match = _NAME_THEN_TIME.fullmatch(text) or _NAME_THEN_BRACKET.fullmatch(text)
    if match and is_plausible_name(match["name"]):
        return _Line(location, line, match["said"] or "", match["name"].strip(), match["start"], match["end"])
    return _Line(location, line, line)


def _strip_headings(rows: list[_Line], transcript: Transcript, options: ParseOptions) -> list[_Line]:
    """Removes lines such as `Title: ...`, `Date: ...` and a bare date that come before anyone speaks."""
    labels, remaining_rows = SpeakerLabels(row.text for row in rows), []
    headings: dict[str, tuple[str, str]] = {}
    has_turns = labels.is_certain or any(row.starts_turn or labels.split_line(row.text) for row in rows)
    for index, row in enumerate(rows):
        text = markdown.strip_markup(row.raw)
        name, colon, value = (part.strip() for part in text.partition(":"))
        if colon and name.casefold() in headers.HEADINGS:
            if value:
                headings[name.casefold()] = value, row.location
            elif _TRANSCRIPT_HEADING.fullmatch(text):
                remaining_rows.append(row)
        elif (
            index < MAX_DATE_LINE_INDEX
            and not timestamps.has_day(row.start or "" if not row.speaker else "")
            and (headers.apply_date_line(transcript, text, options))
        ):
            remaining_rows += [] if has_turns else [row]
        elif not markdown.HEADING.match(row.raw) and (row.start or labels.split_line(row.text)):
            remaining_rows += rows[index:]
            break
        else:
            remaining_rows.append(row)
    headers.apply_headings(transcript, headings, options)
    return remaining_rows


def _select_transcript_section(rows: list[_Line], transcript: Transcript) -> list[_Line]:
    """Omits a tool's summary before a `Transcript` heading or after the last turn: nobody said it."""
    texts = [markdown.strip_markup(row.raw) for row in rows]
    first = next((index + 1 for index, text in enumerate(texts[:-1]) if _TRANSCRIPT_HEADING.fullmatch(text)), 0)
    if first > 1:
        if not transcript.title and rows[0].raw.startswith("# "):
            transcript.title = texts[0]
        transcript.notes.append(f"Left out what comes before the transcript, at {rows[first - 1].location}.")
    labels = SpeakerLabels(row.text for row in rows)
    turn_count = 0
    for index in range(first, len(rows)):
        if turn_count > 1 and _NOTES_HEADING.fullmatch(texts[index]):
            transcript.notes.append(f"Left out {texts[index]!r} and all that follows, from {rows[index].location}.")
            return rows[first:index]
        turn_count += bool(rows[index].starts_turn or labels.split_line(rows[index].text))
    return rows[first:]


def _read_name_lines(rows: list[_Line]) -> list[_Line]:
    """Reads a name that stands alone on the line before or after each time, or after the time on its line."""
    timed_indexes = [index for index, row in enumerate(rows) if row.start and not row.speaker]
    for distance in (0, -1, 1):
        pairs = [
            (rows[index], rows[index + distance]) for index in timed_indexes if 0 <= index + distance < len(rows) - 1
        ]
        names = [markdown.strip_markup(name_row.text) for _, name_row in pairs]
        if len(pairs) == len(timed_indexes) > 1 and all(map(is_proper_name, names)):
            if distance and any(time_row.text for time_row, _ in pairs):
                continue
            for (time_row, name_row), name in zip(pairs, names, strict=True):
                time_row.speaker, name_row.text = name, ""
            return [row for row in rows if row.text or row.starts_turn]
    return rows


def _has_speaker_header_lines(rows: list[_Line]) -> bool:
    """Whether `Ana  0:03` heads each turn, or is just a title such as `Standup 10:30`."""
    labels = SpeakerLabels(row.text for row in rows)
    # The line below a header is speech, even if it has a colon.
    label_count = sum(
        bool(labels.split_line(row.text)) and not (previous.speaker and not previous.text and previous is not rows[0])
        for previous, row in pairwise([_Line("", "", ""), *rows])
    )
    return sum(bool(row.speaker and not row.text) for row in rows) > label_count


def _read_irregular_header_lines(rows: list[_Line]) -> None:
    """Between two lines of speech, `ana's old iphone 0:09` is a header, but `see you at 10:30` is not."""
    for previous, row, following in zip(rows, rows[1:], rows[2:], strict=False):
        match = None if row.starts_turn or following.starts_turn else _NAME_THEN_TIME.fullmatch(row.text)
        if match and previous.text and not match["said"] and not _WORD_BEFORE_TIME.search(match["name"]):
            row.text, row.speaker, row.start = "", match["name"].strip(), match["start"]


def _read_labels(rows: list[_Line]) -> None:
    texts = ["" if markdown.HEADING.match(row.text) else row.text for row in rows]
    labels = SpeakerLabels(texts)
    matches = [None if row.speaker else labels.split_line(text) for row, text in zip(rows, texts, strict=True)]
    first = next((index for index, labelled in enumerate(matches) if labelled), 0)
    before, after = (sum(map(len, part)) for part in (texts[:first], texts[first:]))
    # After a long preamble, two labelled sentences are still a dialogue. `Budget: 40` in a note is no sentence.
    speakers = {match.speaker for match in matches if match and match.text.endswith((".", "?", "!"))}
    if labels.is_certain or before < after or len(speakers) > 1:
        for row, labelled in zip(rows, matches, strict=True):
            if labelled:
                row.speaker, row.text = map(markdown.unescape_text, labelled)


def _remove_section_headings(rows: list[_Line]) -> list[_Line]:
    """Raises TranscriptParseError if text with no speaker or time follows a heading."""
    is_heading = [not row.starts_turn and bool(markdown.HEADING.match(row.raw)) for row in rows]
    for index, row in enumerate(rows[1:], 1):
        if is_heading[index - 1] and not is_heading[index] and not row.starts_turn:
            raise TranscriptParseError(f"{row.text[:60]!r} follows a heading and has no speaker", row.location)
    return [row for row, is_removed in zip(rows, is_heading, strict=True) if not is_removed]
