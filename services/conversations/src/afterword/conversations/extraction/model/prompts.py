"""The instructions for the language model, and the schemas of its responses.

Strict servers return every field. For other servers, some fields have defaults and a malformed claim is dropped.
"""

from typing import Literal

from pydantic import BaseModel, Field, OnErrorOmit

from afterword.conversations.extraction.notes.categories import EMOJI_BY_CATEGORY

SensitivityLabel = Literal[
    "credential",
    "secret",
    "financial",
    "health",
    "intimate",
    "legal",
    "minor",
    "workplace_confidential",
    "identity_authentication",
]


class Claim(BaseModel):
    turn: int
    quote: str


class FactClaim(Claim):
    content: str
    subject: str
    predicate: str
    value: str
    value_type: Literal["person", "place", "organization", "thing", "concept"]
    tense: Literal["present", "past", "future"] | None = None
    negated: bool
    changed: bool
    additional: bool
    unresolved: bool
    sensitivity: list[SensitivityLabel]


class TaskClaim(Claim):
    description: str
    owed_by: str = Field(default_factory=str)
    owed_to: str = Field(default_factory=str)
    kind: Literal["explicit_command", "clear_commitment", "direct_request", "inferred_next_step"]
    action: Literal["create", "complete", "update"]
    due: str
    sure: bool
    sensitivity: list[SensitivityLabel] = Field(default_factory=list)


class DecisionClaim(Claim):
    decision: str


class ConversationSummary(BaseModel):
    title: str
    overview: str
    category: str
    key_points: list[str] = Field(default_factory=list)


class ConversationNotes(ConversationSummary):
    decisions: list[OnErrorOmit[DecisionClaim]] = Field(default_factory=list)
    facts: list[OnErrorOmit[FactClaim]]
    tasks: list[OnErrorOmit[TaskClaim]]


_SUMMARY_FIELDS = f"""\
title: at most eight words that say what it was about.
overview: one to three plain sentences on what was said, naming the speakers. Leave out passwords and other secrets.
category: one of {", ".join(EMOJI_BY_CATEGORY)}.
key_points: none for a short conversation; for a long one, up to eight plain sentences that add to the overview."""

NOTES_INSTRUCTIONS = f"""\
You take notes on a conversation for its owner. You get numbered turns; `owner` is true where the owner speaks.
Write in the language that the owner speaks in the turns, and keep the speakers' own words, names and numbers.
`earlier` turns are only context: take nothing from them. A list is empty if nothing fits it.
In every item, turn is the number of a turn, and quote is the words that show the item, copied exactly from that turn.

{_SUMMARY_FIELDS}

decisions: choices that the speakers settled. Leave out open proposals and tasks.
- decision: one short sentence that says what was chosen.

facts: what the owner says about themselves or people close to them that will still matter in a month. Leave out
what others say about themselves, small talk, moods, jokes, suppositions, and words that the owner only quotes.
- content: one sentence that stands alone, such as "User lives in Ghent." or "User's cousin is a vet."
- subject: "user", or the relation or name of whom it is about.
- predicate: English, in lower snake case. Use live_in, work_at, work_as, study_at, come_from, born_in, born_on, named,
  aged, married_to, partner_of, drive, favorite_<noun>, like, dislike, prefer, have, allergic_to or speak if one fits.
- value: what the predicate points to, such as "Ghent". tense: past for what is over, future for a plan.
- negated: it is denied or has ended. changed: it is told as a change. additional: it holds beside an earlier value.
  unresolved: it is a problem that is still open.
- sensitivity: every label that applies, or none. Labels are narrow: financial is a person's pay, debts or savings and
  not an invoice; minor is a child's age or school and not a school run; legal is a divorce or trouble with the law.

tasks: concrete things that any speaker is to do after the conversation. Leave out requests that are turned down,
promises that are cancelled, and anything done on the spot. Quote the promise or the acceptance if there is one.
- description: a short order without the time, such as "Send the lease".
- owed_by: the speaker who is to do it. owed_to: the name of whom it is for, or empty.
- kind: explicit_command for "remind me to"; clear_commitment for a promise or an accepted request; direct_request for
  a request not clearly answered; inferred_next_step otherwise.
- action: complete if the speaker says that it is done, update if it moves to another time, else create.
- due: the time that was settled last, put into plain English, such as "tomorrow at 5 pm", "next Friday" or "3 March".
  Do not work out a date or convert a time. Empty if none was said.
- sure: false if the speaker hedges.
- sensitivity: as for facts."""

SUMMARY_INSTRUCTIONS = f"""\
You get summaries of the consecutive parts of one conversation. Summarise the whole, in their language.

{_SUMMARY_FIELDS}"""
