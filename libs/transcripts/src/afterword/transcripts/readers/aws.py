"""Amazon Transcribe's output: `audio_segments`, or in older jobs `items` with separate speaker labels."""

from typing import Any

from afterword.transcripts.model import ParseOptions, Transcript
from afterword.transcripts.readers.utterances import Utterance, build_transcript


def read_json(root: Any, _options: ParseOptions) -> Transcript | None:
    match root:
        case {"results": {"audio_segments": [_, *_] as rows} as results}:
            utterances = [
                Utterance(row["transcript"], _get_label(row), row["start_time"], row["end_time"]) for row in rows
            ]
        case {"results": {"items": [_, *_]} as results}:
            utterances = _read_items(results)
        case {"results": {"transcripts": rows} as results}:
            utterances = [Utterance(row["transcript"]) for row in rows]
        case _:
            return None
    return build_transcript(utterances, results.get("language_code"))


def _get_label(row: Any) -> Any:
    return row.get("speaker_label") or row.get("channel_label")


def _read_items(results: Any) -> list[Utterance]:
    groups = (results.get("speaker_labels") or {}).get("segments") or (results.get("channel_labels") or {}).get(
        "channels"
    )
    labels_by_start = {item.get("start_time"): _get_label(group) for group in groups or () for item in group["items"]}
    words: list[Utterance] = []
    for item in results["items"]:
        text = item["alternatives"][0]["content"]
        if "start_time" in item:
            speaker = _get_label(item) or labels_by_start.get(item["start_time"])
            words.append(Utterance(text, speaker, item["start_time"], item["end_time"]))
        elif words:  # Punctuation has no times.
            words[-1] = words[-1]._replace(text=words[-1].text + text)
    return words
