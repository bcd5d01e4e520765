"""Who is who, and which of them is the owner. Only the owner's words become memories and tasks, so never guess."""

import re
from collections.abc import Sequence

from afterword.transcripts.labels import OWNER_NAMES
from afterword.transcripts.model import Transcript, TranscriptParseError, Turn

NOBODY = "nobody"
MAX_LISTED_SPEAKERS = 12
_ANONYMOUS = re.compile(r"(?i)((speaker|spk)[ _]?\w{1,3}|unknown( speaker)?)?")


def normalize_name(name: str) -> str:
    return name.casefold()


def index_names(turns: Sequence[Turn]) -> dict[str, str]:
    """Each speaker's name as first written, by key, in order of appearance."""
    names_by_key: dict[str, str] = {}
    for turn in turns:
        names_by_key.setdefault(normalize_name(turn.speaker), turn.speaker)
    return names_by_key


def resolve_owners(transcript: Transcript, me: Sequence[str], *, solo: bool = False) -> set[str] | None:
    """The keys of the owner's names; None if the file's own `is_user` marks stand. Raises TranscriptParseError."""
    turns = transcript.turns
    speakers = index_names(turns)
    if matches := {speaker for name in me for speaker in _match_speakers(name, speakers)}:
        return matches
    normalized_me = [normalize_name(name) for name in me]
    if normalized_me == [NOBODY]:
        return set()
    if any(turn.is_user for turn in turns) or (not me and not solo and any(turn.is_user is False for turn in turns)):
        return None
    if owner_keys := speakers.keys() & set(OWNER_NAMES):
        return owner_keys
    is_anonymous = len(speakers) == 1 and bool(_ANONYMOUS.fullmatch(turns[0].speaker))
    if solo and (is_anonymous or (len(speakers) == 1 and not me)):
        return set(speakers)
    if is_anonymous and not me:
        return set(speakers) if transcript.is_typed_note else set()
    if NOBODY in normalized_me:
        return set()
    raise TranscriptParseError(_format_owner_error([name for name in speakers.values() if name], me, solo))


def _format_owner_error(names: list[str], me: Sequence[str], solo: bool) -> str:
    name_list = ", ".join(names[:MAX_LISTED_SPEAKERS]) + (", ..." if len(names) > MAX_LISTED_SPEAKERS else "")
    if me and not names:
        return (
            f"--me {' or '.join(me)} matches nobody: it names no speakers; "
            f"add --solo if all of it is yours, or --me {NOBODY} to store it with no owner"
        )
    if me:
        return f"--me {' or '.join(me)} matches nobody; the speakers are {name_list}"
    problem = "--solo is for one speaker, and it has several." if solo else "which speaker are you?"
    return f"{problem} Give --me with one of {name_list}; or --me {NOBODY} if you did not speak"


def _match_speakers(name: str, speakers: dict[str, str]) -> list[str]:
    """The speaker of exactly that name, or else the one whose name has all of its words."""
    normalized_name = normalize_name(" ".join(name.split()))
    if normalized_name and normalized_name in speakers:
        return [normalized_name]
    words = set(re.findall(r"\w+", normalized_name))
    matches = [speaker for speaker in speakers if words and words <= set(re.findall(r"\w+", speaker))]
    if len(matches) > 1:
        raise TranscriptParseError(
            f"--me {name} could be {' or '.join(speakers[match] for match in matches)}; give the full name"
        )
    return matches
