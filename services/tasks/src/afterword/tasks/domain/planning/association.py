"""Rules that associate a conversation with at most one workstream."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from afterword.api.tasks.v1.workstream_pb2 import Workstream
from afterword.common.ml.search import extract_query_terms, extract_terms
from afterword.tasks.domain.planning.text import truncate_text

MAX_EVIDENCE_LENGTH = 2000
MAX_SUMMARY_LENGTH = 500
MAX_NEAREST_WORKSTREAMS = 5
MIN_SHARED_TERMS = 2
_PROPER_NOUN = re.compile(r"(?<=[\w,] )[A-Z]\w*")
_STOP_TERMS = frozenset(
    extract_terms(
        "all also before complete day done finish get go just make more need new next not now one out plan project "
        "ready talk task thing time today up user want week work"
    )
)


@dataclass(frozen=True)
class Association:
    workstream_id: str
    summary: str


def format_topic(workstream: Workstream) -> str:
    return f"{workstream.title}. {workstream.objective}. {workstream.current_state_summary}"


def match_by_shared_terms(evidence: str, workstreams: Sequence[Workstream]) -> Association | None:
    """Match the workstream whose title and objective share the most terms with `evidence`.

    Proper nouns and stop terms are ignored. Returns None for a tie, or for fewer than `MIN_SHARED_TERMS`.
    """
    proper_noun_terms = set(extract_terms(" ".join(_PROPER_NOUN.findall(evidence))))
    evidence_terms = set(extract_terms(evidence)) - proper_noun_terms - _STOP_TERMS
    overlaps = [
        (workstream, evidence_terms.intersection(extract_query_terms(f"{workstream.title}. {workstream.objective}")))
        for workstream in workstreams
    ]
    max_overlap = max((len(terms) for _, terms in overlaps), default=0)
    best_matches = [(workstream, terms) for workstream, terms in overlaps if len(terms) == max_overlap]
    if max_overlap < MIN_SHARED_TERMS or len(best_matches) > 1:
        return None
    [(workstream, shared_terms)] = best_matches
    return Association(workstream.workstream_id, _build_summary(workstream, shared_terms))


def is_minimized(summary: str, evidence: str) -> bool:
    """Whether neither text contains the other, ignoring case and whitespace. A journal event must not copy evidence."""
    compact_summary = "".join(summary.casefold().split())
    compact_evidence = "".join(evidence.casefold().split())
    return compact_summary not in compact_evidence and compact_evidence not in compact_summary


def _build_summary(workstream: Workstream, shared_terms: set[str]) -> str:
    """Uses only the workstream's own words, so that the journal does not quote the conversation."""
    words = re.findall(r"\w+", f"{workstream.title} {workstream.objective}".lower())
    words_by_stem = {
        tuple(extract_terms(word)): word for word in words if shared_terms.intersection(extract_terms(word))
    }
    summary = f"A conversation took up this work ({', '.join(words_by_stem.values())})."
    return truncate_text(summary, MAX_SUMMARY_LENGTH)
