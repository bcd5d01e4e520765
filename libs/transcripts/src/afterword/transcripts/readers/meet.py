"""Google Meet's transcript and Gemini's notes, downloaded as text, Markdown or Word."""

import re
from dataclasses import replace

from afterword.transcripts import file_names
from afterword.transcripts.model import Source, Transcript
from afterword.transcripts.readers import headers, markdown, plain

_TITLE = re.compile(r"(.{1,250}) [-–] Transcript")
_FOOTER = re.compile(r"(?:Transcription|Meeting) ended after \d|This editable transcript was computer generated")


def read_document(source: Source) -> Transcript | None:
    texts = [markdown.strip_markup(line) for line in source.lines]
    title_index = next((index for index, text in enumerate(texts) if _TITLE.fullmatch(text)), None)
    if title_index is None and not any(map(_FOOTER.match, texts)):
        return None
    lines = ["" if _FOOTER.match(text) else line for line, text in zip(source.lines, texts, strict=True)]
    if title_index is None:
        return plain.read_text(replace(source, lines=lines))
    # Gemini's summary comes first. The last line before the title is the date.
    date_line = next(filter(None, reversed(texts[:title_index])), "")
    lines[: title_index + 1] = [""] * (title_index + 1)
    transcript = plain.read_text(replace(source, lines=lines))
    name = texts[title_index].replace("/", "-")
    transcript.title, started_at, has_hour = file_names.parse_name(name)
    if not transcript.started_at and started_at:
        transcript.started_at, transcript.day_only = started_at, not has_hour
    elif not transcript.started_at:
        headers.apply_date_line(transcript, date_line, source.options)
    if sum(map(bool, texts[:title_index])) > 1:
        transcript.notes.append(f"Left out what comes before the transcript, at line {title_index + 1}.")
    return transcript
