"""Titles, overviews and decisions from the built-in path."""

import pytest

from afterword.conversations.extraction.notes.reported_speech import Interlocutors, join_reports, report_sentence
from services.conversations.tests.extraction.factories import read, turns


async def test_notes_name_the_topic_the_speakers_and_who_does_what():
    result = await read(
        "Ines> The hotel in Lisbon is fully booked. // Then I will book another hotel tonight. "
        "// Ines> The flights are cheap on Friday."
    )

    assert (result.title, result.category, result.emoji) == ("Hotel with Ines", "travel", "✈️")
    assert result.overview.startswith("Ines said that the hotel in Lisbon is fully booked, and that the flights")
    assert "\n\n## Action items\n- Sam: Book another hotel" in result.overview


async def test_a_short_note_is_its_own_overview():
    assert (await read("Um, the boiler is, is leaking as well.")).overview == "The boiler is leaking as well."


async def test_a_long_conversation_gets_a_list_of_key_points():
    subjects = [
        f"{colour} {noun}" for colour in ("green", "red", "blue") for noun in ("fence", "roof", "boiler", "van")
    ]
    lines = [
        f"Ines> The {subject} needs new parts before the winter. // We should get a quote for the {subject}."
        for subject in subjects * 3
    ]

    introduction, key_points = (await read(" // ".join(lines), embedder=False)).overview.split("\n\n")[:2]

    assert introduction.startswith("Ines and Sam talked about ")
    assert key_points.startswith("## Key points\n- ")
    assert 4 <= key_points.count("\n- ") <= 8


async def test_an_unnamed_speaker_takes_the_name_by_which_they_are_addressed():
    speech = turns("Hi, Frank. How is work? // SPEAKER_01> I need a new van for the deliveries.")

    assert "Frank needs a new van for the deliveries." in (await read(speech)).overview


async def test_notes_omit_sentences_with_secrets():
    result = await read("Ines> The office router is new. // The wifi password is tulip42.")

    assert "tulip42" not in f"{result.title} {result.overview}"
    assert "router" in result.overview


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("I really like my new job.", "Dana really likes their new job."),
        ("I don't eat meat, and I'm fine.", "Dana doesn't eat meat, and they are fine."),
        ("I'd finished it.", "Dana had finished it."),
        ("The budget is gone.", "Dana said that the budget is gone."),
        ("Leeds is too far.", "Dana said that Leeds is too far."),
        ("Could you send me the lease?", "Dana asked Priya to send them the lease."),
        ("Where do you keep your keys?", "Dana asked where Priya keeps their keys."),
        ("Did you sign it?", "Dana asked if Priya signed it."),
        ("Let's paint the fence.", "Dana suggested that they paint the fence."),
        ("He said I was late.", "Dana said, “He said I was late.”"),
        ("They paid me twice.", "Dana said, “They paid me twice.”"),
        ("Is the shop open?", "Dana asked, “Is the shop open?”"),
    ],
)
def test_reported_speech_keeps_the_meaning_or_quotes(sentence, expected):
    assert report_sentence(sentence, Interlocutors("Dana", "Priya")) == expected


def test_reports_are_joined_in_pairs_without_repeating_the_subject():
    reports = ["Dana needs a van.", "Dana asked about prices.", "Priya has one.", "You want it."]

    paragraph = join_reports(reports, ["Dana", "Priya", "You"])

    assert paragraph == "Dana needs a van, and asked about prices. Priya has one, and you want it."


def test_a_second_person_with_no_known_referent_is_quoted():
    assert report_sentence("You owe rent.", Interlocutors("Dana", None)) == "Dana said, “You owe rent.”"


async def test_an_accepted_option_cites_the_acceptance_and_the_proposal():
    result = await read("Marcus> I can take twelve out of the reserve. So ninety-two. // I can live with ninety-two.")

    [decision] = result.decisions
    assert (decision.text, decision.quote) == ("Agreed: ninety-two.", "I can live with ninety-two.")
    assert decision.segment_ids == ["s1", "s0"]


@pytest.mark.parametrize(
    ("speech", "expected"),
    [
        ("Ines> OK, so we've decided not to renew the lease.", ["We've decided not to renew the lease."]),
        ("Ines> Let's go with the oak. // Yes.", ["Let's go with the oak."]),
        ("Ines> Friday or Monday? // Friday it is.", ["Agreed: Friday."]),
        ("Ines> Agreed. Eighty thousand, two sites.", ["Agreed: Eighty thousand, two sites."]),
        ("Ines> Let's go with the oak. // No, it costs too much.", []),
        ("Ines> Let's go with the oak. Actually, let's go with the pine.", ["Let's go with the pine."]),
        ("Ines> We haven't decided on the venue.", []),
        ("Ines> Have we decided on the venue?", []),
        ("Ines> If it rains we'll go with the hall.", []),
        ("Ines> Let's move on to the budget. // Okay.", []),
        ("Ines> I can live with that.", []),
    ],
)
async def test_only_settled_choices_are_decisions(speech, expected):
    assert [decision.text for decision in (await read(speech, embedder=False)).decisions] == expected
