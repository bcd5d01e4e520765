"""Converts a model's claims about one window to facts, tasks and decisions, dropping those that lack support."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact, ExtractedTask, FactArgument
from afterword.api.conversations.v1.summary_pb2 import Decision
from afterword.common.ml.search import extract_terms
from afterword.conversations.extraction.collector import NEVER_STORED_LABELS, SURE, UNSURE, ExtractionCollector
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.model import support
from afterword.conversations.extraction.model.prompts import Claim, ConversationNotes, FactClaim, TaskClaim
from afterword.conversations.extraction.model.support import MAX_CLAIM_LENGTH
from afterword.conversations.extraction.notes.participants import get_display_name
from afterword.conversations.extraction.speakers import get_speaker_name
from afterword.conversations.extraction.times.parser import when_of
from afterword.conversations.extraction.turns import Turn
from afterword.policy.secrets import mask_secrets
from afterword.policy.spans import split_sentences

CONTEXT_TURN_COUNT = 3
"""How many turns before a quote can hold what it refers to."""
MAX_CLAIMS_PER_KIND = 100
OWNER_ALIASES = frozenset({"user", "owner", "i", "me", "the user", "the owner"})


class Evidence(NamedTuple):
    quote: str
    turn: Turn
    preceding_turns: Sequence[Turn]

    @property
    def exchange_text(self) -> str:
        return "\n".join(turn.text for turn in (*self.preceding_turns, self.turn))


class ClaimVerifier:
    def __init__(self, earlier: Sequence[Turn], window: Sequence[Turn], context: ExtractionContext) -> None:
        self._earlier = earlier
        self._window = window
        self._context = context
        self._names = [*context.speakers.guests, context.owner_name, *context.speakers.owners]

    def collect_items(self, notes: ConversationNotes, collector: ExtractionCollector) -> None:
        for fact in notes.facts[:MAX_CLAIMS_PER_KIND]:
            evidence = self._find_evidence(fact)
            if evidence and self._is_fact_supported(fact, evidence):
                collector.add_fact(self._build_fact(fact, evidence.quote), evidence.turn)
        for task in notes.tasks[:MAX_CLAIMS_PER_KIND]:
            evidence = self._find_evidence(task)
            if evidence and self._is_supported(task.description, evidence):
                self._collect_task(task, evidence, collector)

    def list_decisions(self, notes: ConversationNotes) -> list[Decision]:
        """A decision that has a secret is dropped."""
        decisions = []
        for claim in notes.decisions[:MAX_CLAIMS_PER_KIND]:
            evidence = self._find_evidence(claim)
            text = " ".join(claim.decision.split())
            if not evidence or not self._is_supported(text, evidence):
                continue
            if all(mask_secrets(part, self._context.secrets) == part for part in (text, evidence.quote)):
                decisions.append(Decision(text=text, quote=evidence.quote, segment_ids=[evidence.turn.segment_id]))
        return decisions

    def _find_evidence(self, claim: Claim) -> Evidence | None:
        located = support.locate_quote(claim.quote, claim.turn, self._window)
        if located is None:
            return None
        preceding_turns = [*self._earlier, *self._window[: located.turn_index]][-CONTEXT_TURN_COUNT:]
        return Evidence(located.text, self._window[located.turn_index], preceding_turns)

    def _is_supported(self, text: str, evidence: Evidence) -> bool:
        return support.is_claim_supported(text, evidence.quote, evidence.exchange_text, self._names)

    def _is_fact_supported(self, fact: FactClaim, evidence: Evidence) -> bool:
        """Beyond its quote, a fact may use only the question that it answers, never a guest's statement."""
        if not NEVER_STORED_LABELS.isdisjoint(fact.sensitivity):
            return True  # The collector keeps only its quote, to mask it.
        previous_text = evidence.preceding_turns[-1].text if evidence.preceding_turns else ""
        sentences = (previous_text[start:end] for start, end in split_sentences(previous_text))
        questions = " ".join(sentence for sentence in sentences if sentence.endswith(("?", "？")))
        is_supported = support.is_claim_supported(fact.content, evidence.quote, questions, self._names)
        return is_supported and support.has_same_polarity(fact.content, evidence.quote, evidence.turn.text)

    def _collect_task(self, claim: TaskClaim, evidence: Evidence, collector: ExtractionCollector) -> None:
        turn = evidence.turn
        is_owner_speaking = self._context.speakers.is_owner(turn)
        assignee = claim.owed_by.strip()
        is_owners_task = self._is_owner_name(assignee) if assignee else is_owner_speaking
        if not (assignee or is_owner_speaking):
            return
        is_speakers_task = is_owner_speaking if is_owners_task else self._is_speaker_name(assignee, turn)
        task = _build_task(claim, is_speakers_task=is_speakers_task)
        task.capture_owner = "user" if is_owners_task else "other"
        if not is_owners_task:
            task.owed_by = (get_speaker_name(turn.speaker) or "") if is_speakers_task else self._verify_name(assignee)
        task.owed_to = "" if claim.owed_to == claim.owed_by else self._verify_name(claim.owed_to)
        collector.add_task(task, evidence.quote, [turn], when_of(claim.due[:MAX_CLAIM_LENGTH]))

    def _is_owner_name(self, name: str) -> bool:
        owner_turns = filter(self._context.speakers.is_owner, self._window)
        is_alias = name.casefold() in OWNER_ALIASES | {self._context.owner_name.casefold()}
        return is_alias or any(self._is_speaker_name(name, turn) for turn in owner_turns)

    def _is_speaker_name(self, name: str, turn: Turn) -> bool:
        full_names = (turn.speaker.casefold(), get_display_name(turn, self._context).casefold())
        return any(name.casefold() in (full_name, full_name.partition(" ")[0]) for full_name in full_names)

    def _verify_name(self, name: str) -> str:
        """Return `name` if it is a participant's or was spoken in the window, and otherwise an empty string."""
        name = name.strip()[:MAX_CLAIM_LENGTH]
        known_terms = extract_terms(" ".join([*self._names, *(turn.text for turn in self._window)]))
        is_name = name[:1] != name[:1].lower() or not name.isascii()
        is_known = is_name and name != "You" and get_speaker_name(name) and set(extract_terms(name)) <= set(known_terms)
        return name if is_known else ""

    def _build_fact(self, claim: FactClaim, quote: str) -> ExtractedFact:
        value = claim.value.strip()[:MAX_CLAIM_LENGTH]
        subject = claim.subject.strip()[:MAX_CLAIM_LENGTH]
        slot = "place" if claim.value_type == "place" else "object"
        arguments = [FactArgument(slot=slot, value=value, entity_type=claim.value_type)] if value else []
        if claim.additional:
            arguments.append(FactArgument(slot="also", value="also"))
        if claim.tense and claim.tense != "present":
            arguments.append(FactArgument(slot="tense", value=claim.tense))
        return ExtractedFact(
            content=claim.content.strip(),
            quote=quote,
            subject="user" if not subject or self._is_owner_name(subject) else subject,
            predicate="_".join(re.findall("[a-z]+", claim.predicate.lower())[:5]),
            arguments=arguments,
            sensitivity_labels=claim.sensitivity,
            confidence=SURE,
            negated=claim.negated,
            changed=claim.changed,
            unresolved=claim.unresolved,
        )


def _build_task(claim: TaskClaim, *, is_speakers_task: bool) -> ExtractedTask:
    """Only the assignee's own words can make a commitment. Anyone else's make a request."""
    kind = claim.kind
    if not is_speakers_task:
        kind = "direct_request"
    elif kind == "explicit_command" and not claim.sure:  # The capture policy has no confidence floor for commands.
        kind = "clear_commitment"
    return ExtractedTask(
        description=claim.description.strip().rstrip("."),
        capture_kind=kind,
        concrete_deliverable=True,
        capture_confidence=SURE if claim.sure else UNSURE,
        ownership_confidence=SURE,
        candidate_action=claim.action,
        sensitivity_labels=claim.sensitivity,
    )
