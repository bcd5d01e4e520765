"""WebVTT, as Zoom, Teams and YouTube write it, SRT and SBV.

The library reads each cue's times, voices and markup. The walk over the file is ours, because the library skips
a damaged cue in silence and does not know its line.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from webvtt import Caption
from webvtt.errors import MalformedCaptionError

from afterword.transcripts.labels import SpeakerLabels, is_proper_name
from afterword.transcripts.model import Source, Transcript, TranscriptParseError, Turn
from afterword.transcripts.sentences import join_text, merge_sentence_fragments, normalize_text
from afterword.transcripts.validation import validate_speech

TIMING = re.compile(r"(\d{1,4}:[\d:.,]{1,24}) ?--> ?(\S+)")
_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_DAMAGED_TIMING = re.compile(r"\d+:\d\d\S{0,20} ?[-–—>→]{1,5} ?\d+:\d\d\S*$|\S{1,20}:\S{1,20} ?-->|-->")
_NEW_SPEAKER = re.compile(r"(>>+|[-–] ) ?")
_NOT_A_TAG = re.compile(r"<(?![A-Za-z/]|\d+:\d\d)")  # SRT and hand-typed files leave "<" unescaped.
_STYLE_OVERRIDE = re.compile(r"\{\\[^{}]*\}")
_SBV_TIMING = re.compile(r"^(\d+:\d\d:\d\d\.\d{3}),(\d+:\d\d:\d\d\.\d{3})$")
_WORD_TIMING = re.compile(r"<\d+:\d\d:\d\d\.\d{3}><c>")
MAX_TRANSITION_SECONDS = 0.02


def read_captions(source: Source) -> Transcript | None:
    lines = [_SBV_TIMING.sub(r"\1 --> \2", line) for line in source.lines]
    has_cues = any((match := TIMING.match(line)) and not match[2].endswith("]") for line in lines)
    if not has_cues and not source.name.lower().endswith((".vtt", ".srt")):
        return None
    cues = [list(_split_cue(location, caption)) for location, caption in _parse_cues(lines)]
    if not cues and any(lines) and not any(map(_NOT_A_CUE.match, lines)):
        first = next(number for number, line in enumerate(lines, 1) if line)
        raise TranscriptParseError("expected a cue, with times like 00:00:01.000 --> 00:00:04.000", f"line {first}")
    if any(map(_WORD_TIMING.search, lines)) or _has_transition_cues(cues):
        _remove_scrolled_lines(cues)
    _read_name_lines(cues)
    fragments = [fragment for cue in cues for fragment in cue]
    if not any(fragment.speaker for fragment in fragments):
        _read_labels(fragments)
    validate_speech(fragments)
    return Transcript(merge_sentence_fragments(_join_cue_lines(cues, any(line.startswith("<v") for line in lines))))


def _has_transition_cues(cues: list[list[Turn]]) -> bool:
    """Whether 10 ms cues repeat the line before them, as in YouTube's automatic captions converted to SRT."""
    return any(
        previous
        and cue
        and cue[0].text == previous[-1].text
        and (cue[0].end or 0) - (cue[0].start or 0) <= MAX_TRANSITION_SECONDS
        for previous, cue in pairwise(cues)
    )


def _remove_scrolled_lines(cues: list[list[Turn]]) -> None:
    """YouTube's automatic captions scroll: each cue starts with the last line of the cue before it."""
    last_text = None
    for cue in filter(None, cues):
        is_repeated, last_text = cue[0].text == last_text, cue[-1].text
        if is_repeated:
            del cue[0]


def _read_name_lines(cues: list[list[Turn]]) -> None:
    """Older Teams documents put the speaker's name on each cue's first line, and Google Meet puts `(Name)` there."""
    multiline_cues = [cue for cue in cues if len(cue) > 1 and not cue[0].speaker]
    names = [cue[0].text[1:-1] if re.fullmatch(r"\(.*\)", cue[0].text) else cue[0].text for cue in multiline_cues]
    if 2 * sum(map(is_proper_name, names)) <= max(len(cues), 2):
        return
    # Captions in capitals, or in a script without case, resemble names, but they do not recur.
    has_recurring_names = 3 * len(set(names)) <= 2 * len(names)
    if not has_recurring_names and not all(
        cue[1].text[:1].isupper() and not cue[1].text.isupper() for cue in multiline_cues
    ):
        return
    for cue, name in zip(multiline_cues, names, strict=True):
        if len(name) <= 60 and not name.endswith((".", "?", "!", ",")):
            del cue[0]
            cue[0].speaker = name
    for cue in cues:
        if cue and not cue[0].speaker:
            cue[0].text = f">> {cue[0].text}"  # An unknown speaker, who must not inherit the previous name.


def _join_cue_lines(cues: list[list[Turn]], has_voice_tags: bool) -> list[Turn]:
    # Where every cue is meant to name its speaker, one that does not is by someone unknown.
    cue_speakers = [cue[0].speaker for cue in cues if cue]
    always_named = any(first and first == second for first, second in pairwise(cue_speakers))
    always_named |= has_voice_tags
    turns: list[Turn] = []
    for cue in cues:
        for position, fragment in enumerate(cue):
            if speaker_change := _NEW_SPEAKER.match(fragment.text):
                fragment.text = fragment.text[speaker_change.end() :]
            elif turns and not fragment.speaker and (position or not always_named):
                fragment.speaker = turns[-1].speaker
            if position and not speaker_change and fragment.speaker == turns[-1].speaker:
                turns[-1].text = join_text(turns[-1].text, fragment.text)
            else:
                turns.append(fragment)
    return turns


def _read_labels(fragments: list[Turn]) -> None:
    labels = SpeakerLabels(fragment.text for fragment in fragments)
    if fragments and (labels.is_certain or labels.split_line(fragments[0].text)):
        for fragment in fragments:
            if labelled := labels.split_line(fragment.text):
                fragment.speaker, fragment.text = labelled


def _parse_cues(lines: list[str]) -> Iterator[tuple[str, Caption]]:
    """Each cue with its location. Blank lines are not trusted to end one, since editors add and drop them."""
    timings, skipping = [], False
    content = lines.copy()
    for index, line in enumerate(lines):
        if TIMING.match(line):
            timings.append(index)
            skipping = False
        elif _DAMAGED_TIMING.match(line):
            raise _build_timing_error(index, line)
        elif not line:
            skipping = False
        elif skipping or (_NOT_A_CUE.match(line) and (index == 0 or not lines[index - 1])):
            content[index], skipping = "", True
    for index, next_index in pairwise([*timings, len(lines)]):
        payload = content[index + 1 : next_index]
        if next_index < len(lines) and payload and (payload[-1].isdigit() or payload[-2:-1] == [""]):
            payload.pop()  # The next cue's number or id.
        times = TIMING.match(lines[index])
        assert times
        start, end = (_normalize_time(time) for time in times.groups())
        try:
            yield f"line {index + 1}", Caption(start, end, [line for line in payload if line])
        except MalformedCaptionError, ValueError:
            raise _build_timing_error(index, lines[index]) from None


def _normalize_time(time: str) -> str:
    """Some tools write no fraction, and others write microseconds."""
    whole, _, fraction = time.replace(",", ".").partition(".")
    return f"{whole}.{fraction[:3] if fraction.isdigit() else fraction or '000'}"


def _split_cue(location: str, cue: Caption) -> Iterator[Turn]:
    """A turn for each line of the cue, and for each voice within a line."""
    start, end = cue.start_time.in_milliseconds() / 1000, cue.end_time.in_milliseconds() / 1000
    for line in cue.lines:
        for span in filter(None, re.split(r"(?=<v[ .])", _STYLE_OVERRIDE.sub("", line))):
            part = Caption(text=[_NOT_A_TAG.sub("&lt;", span)])
            voice, text = (part.voice or "").strip(), normalize_text(part.text)
            if voice or text:
                yield Turn(location, text, voice, start, end)


def _build_timing_error(index: int, line: str) -> TranscriptParseError:
    return TranscriptParseError(
        f"expected times like 00:00:01.000 --> 00:00:04.000, not {line[:60]!r}", f"line {index + 1}"
    )
