"""TSV and CSV with a header row, as Whisper, whisper.cpp and Fireflies write them."""

import csv
import io
import re

from afterword.transcripts.model import Source, Transcript, TranscriptParseError
from afterword.transcripts.readers.segments import parse_turn
from afterword.transcripts.readers.utterances import convert_milliseconds
from afterword.transcripts.sentences import merge_sentence_fragments, split_lines

MAX_HEADER_LINE = 10
MIN_MILLISECONDS_PER_CHARACTER = 5
FIELD_BY_COLUMN = {"text": "text", "sentence": "text", "transcript": "text", "duration": "duration"}
FIELD_BY_COLUMN |= {"start": "start", "starttime": "start", "timestamp": "start", "time": "start"}
FIELD_BY_COLUMN |= {"end": "end", "endtime": "end"}
FIELD_BY_COLUMN |= {"speaker": "speaker", "speakername": "speaker_name", "name": "name", "speakerid": "speaker_id"}


def read_table(source: Source) -> Transcript | None:
    lines = split_lines(source.text)
    for index, line in enumerate(lines[:MAX_HEADER_LINE]):
        for delimiter in "\t,;":
            fields = [FIELD_BY_COLUMN.get(re.sub(r"[\W_]", "", cell.lower()), "") for cell in line.split(delimiter)]
            if "text" in fields and len(set(fields) - {""}) > 1:
                return _read_rows(lines[index + 1 :], index + 1, fields, delimiter)
    if source.name.lower().endswith((".tsv", ".csv")):
        raise TranscriptParseError("expected a header row with `text`, and `start` or `speaker`", "line 1")
    return None


def _read_rows(lines: list[str], header_number: int, fields: list[str], delimiter: str) -> Transcript:
    # Whisper does not quote, so in its TSV a leading quotation mark is speech.
    is_quoted = delimiter != "\t" or all(line.startswith('"') for line in lines if line)
    reader = csv.reader(
        io.StringIO("\n".join(lines)),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    rows = {}
    try:
        for cells in reader:
            location = f"line {header_number + reader.line_num}"
            if any(cells[len(fields) :]):
                raise TranscriptParseError(f"it has {len(cells)} columns, and the header has {len(fields)}", location)
            if "".join(cells).strip():
                rows[location] = dict(zip(fields, map(str.strip, cells), strict=False))
    except csv.Error as error:
        raise TranscriptParseError(str(error), f"line {header_number + reader.line_num}") from None
    if location := next((location for location, row in rows.items() if "text" not in row), ""):
        raise TranscriptParseError("it has fewer columns than the header", location)
    turns = [parse_turn(row, location) for location, row in rows.items()]
    # Whisper counts milliseconds. In seconds, rows this long would be implausible for their text.
    spans = [
        (turn.end - turn.start, len(turn.text)) for turn in turns if turn.start is not None and turn.end is not None
    ]
    has_clock_times = any(":" in row.get("start", "") for row in rows.values())
    if not has_clock_times and sum(span - MIN_MILLISECONDS_PER_CHARACTER * length for span, length in spans) > 0:
        convert_milliseconds(turns)
    return Transcript(merge_sentence_fragments(turns))
