"""Deepgram's response: `utterances` if they were requested, or else each channel's paragraphs, words or text."""

from collections.abc import Iterator
from typing import Any

from afterword.transcripts.model import ParseOptions, Transcript
from afterword.transcripts.readers.utterances import Utterance, build_transcript


def read_json(root: Any, _options: ParseOptions) -> Transcript | None:
    match root:
        case {"results": {"utterances": [_, *_] as rows}}:
            is_multichannel = len({row.get("channel") for row in rows}) > 1
            return build_transcript(
                _build_utterance(row["transcript"], row, row["channel"] if is_multichannel else None) for row in rows
            )
        case {"results": {"channels": [first, *_] as channels}}:
            utterances = [
                utterance
                for index, channel in enumerate(channels)
                for utterance in _read_alternative(channel["alternatives"][0], index if len(channels) > 1 else None)
            ]
            return build_transcript(utterances, first.get("detected_language"))
    return None


def _read_alternative(alternative: Any, channel: int | None) -> Iterator[Utterance]:
    match alternative:
        case {"paragraphs": {"paragraphs": [_, *_] as paragraphs}}:
            for paragraph in paragraphs:
                for sentence in paragraph["sentences"]:
                    yield _build_utterance(sentence["text"], paragraph | sentence, channel)
        case {"words": [_, *_] as words}:
            for word in words:
                yield _build_utterance(word.get("punctuated_word") or word["word"], word, channel)
        case _:
            yield _build_utterance(alternative["transcript"], {}, channel)


def _build_utterance(text: Any, row: Any, channel: int | None) -> Utterance:
    """Speaker numbers restart in each channel, so `channel` is part of the name if there are several."""
    speaker = row.get("speaker")
    if channel is not None:
        speaker = f"Channel {channel}" + (f" speaker {speaker}" if speaker else "")
    return Utterance(text, speaker, row.get("start"), row.get("end"))
