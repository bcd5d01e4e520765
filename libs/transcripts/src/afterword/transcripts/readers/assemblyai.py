"""AssemblyAI's transcript, and its sentences and paragraphs. Times are in milliseconds."""

from typing import Any

from afterword.transcripts.model import ParseOptions, Transcript
from afterword.transcripts.readers.utterances import Utterance, build_transcript

IDENTIFYING_KEYS = {"audio_url", "audio_duration", "language_code", "acoustic_model", "speech_model"}
ROW_KEYS = ("utterances", "sentences", "paragraphs", "words")


def read_json(root: Any, _options: ParseOptions) -> Transcript | None:
    if not isinstance(root, dict) or "segments" in root or "transcript_segments" in root:
        return None
    rows = next((root[key] for key in ROW_KEYS if root.get(key)), None)
    if not rows or not all(isinstance(row, dict) and "start" in row for row in rows):
        return None
    # Other services also have `utterances`, with fractional seconds.
    has_whole_times = "utterances" in root and all(type(row["start"]) is type(row.get("end")) is int for row in rows)
    if IDENTIFYING_KEYS.isdisjoint(root) and not has_whole_times:
        return None
    utterances = (Utterance(row["text"], _format_speaker(row), row["start"], row.get("end")) for row in rows)
    return build_transcript(utterances, root.get("language_code"), in_milliseconds=True)


def _format_speaker(row: Any) -> str:
    speaker = str(row.get("speaker") or "")
    return f"Speaker {speaker}" if len(speaker) == 1 else speaker
