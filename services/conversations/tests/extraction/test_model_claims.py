"""Which of a language model's claims the transcript supports."""

from datetime import UTC

import pytest

from afterword.conversations.extraction.collector import ExtractionCollector
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.model.claims import ClaimVerifier
from afterword.conversations.extraction.model.prompts import ConversationNotes
from afterword.conversations.extraction.speakers import identify_speakers
from services.conversations.tests.extraction.factories import turns
from services.conversations.tests.extraction.test_end_to_end import fact, notes, task


def verify_claims(speech, response):
    """Return the extraction and the decisions that remain of `response`."""
    window = turns(speech)
    context = ExtractionContext(identify_speakers(window, "Sam"), UTC, "en", "Sam")
    collector = ExtractionCollector(context)
    verifier = ClaimVerifier([], window, context)
    parsed = ConversationNotes.model_validate(response)
    verifier.collect_items(parsed, collector)
    return collector.build_extraction("model"), verifier.list_decisions(parsed)


@pytest.mark.parametrize(
    ("speech", "quote", "content", "is_kept"),
    [
        ("Hang on a second.", "Hang on a second.", "User is a pilot.", False),
        ("Ines> Are you a pilot? // Hang on a second.", "Hang on a second.", "User is a pilot.", False),
        ("Ines> I am a pilot. // Yes.", "Yes", "User is a pilot.", False),
        ("Ines> Are you a pilot? // Yes, I am.", "Yes, I am", "User is a pilot.", True),
        ("Ines> Where do you live? // In Ghent.", "In Ghent", "User lives in Ghent.", True),
        ("I live in Leeds.", "I live in Leeds", "User lives in Ghent.", False),
        ("I like tea.", "I like tea", "User likes coffee.", False),
        ("I love tea.", "I love tea", "User likes tea.", True),
        ("I'm a nurse.", "I'm a nurse", "User works as a nurse.", True),
        ("I have two children.", "I have two children", "User has 2 children.", True),
        ("I have two small children.", "I have two small children", "User has 3 small children.", False),
        ("I have two small children.", "I have two small children", "User has three small children.", False),
        ("I don't eat meat.", "I don't eat meat", "User eats meat.", False),
        ("I don't eat meat.", "eat meat", "User eats meat.", False),
        ("I don't eat meat.", "I don't eat meat", "User does not eat meat.", True),
        ("I eat meat.", "I eat meat", "User does not eat meat.", False),
    ],
)
def test_a_fact_needs_the_content_words_of_its_quote(speech, quote, content, is_kept):
    extraction, _ = verify_claims(speech, notes([fact(quote, content)]))

    assert [kept.content for kept in extraction.facts] == ([content] if is_kept else [])


def test_a_decision_needs_a_supporting_quote():
    claims = [
        {"turn": 1, "quote": "I can live with ninety-two", "decision": "The budget is 92."},
        {"turn": 1, "quote": "I can live with ninety-two", "decision": "The budget is 95."},
        {"turn": 1, "quote": "We sell the van", "decision": "Sell the van."},
    ]

    _, decisions = verify_claims("Ines> So the budget? // I can live with ninety-two.", notes(decisions=claims))

    assert [(decision.text, decision.segment_ids) for decision in decisions] == [("The budget is 92.", ["s1"])]


def test_tasks_record_who_owes_them_to_whom():
    claims = [
        task("Sure, leave it with me", "Draft the map", 1, owed_by="Sam", owed_to="Ines"),
        task("I will book the room", "Book the room", 2, owed_by="Ines", owed_to="Zed"),
        task("please call the bank", "Call the bank", 2, owed_by="Sam"),
    ]
    speech = (
        "Ines> Can you draft the map? // Sure, leave it with me. "
        "// Ines> I will book the room. Sam, please call the bank."
    )

    extraction, _ = verify_claims(speech, notes(tasks=claims))

    assert [(t.description, t.capture_owner, t.capture_kind, t.owed_by, t.owed_to) for t in extraction.tasks] == [
        ("Draft the map", "user", "clear_commitment", "", "Ines"),
        ("Book the room", "other", "clear_commitment", "Ines", ""),
        ("Call the bank", "user", "direct_request", "", ""),
    ]


def test_a_malformed_claim_does_not_discard_the_others():
    claims = [{"turn": 0, "content": "No quote."}, fact("I keep bees", "User keeps bees.")]

    extraction, decisions = verify_claims("I keep bees.", notes(claims, decisions=["Not an object"]))

    assert ([kept.content for kept in extraction.facts], decisions) == (["User keeps bees."], [])
