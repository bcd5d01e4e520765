"""The built-in task path. Unless a test says otherwise, the owner is Dana, on Monday 4 January 2027 at 10:00 UTC."""

import os
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from afterword.common.ml.embedder import get_embedder
from afterword.conversations.extraction import Turn, parse_text_turns
from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.pipeline import BuiltinExtractor
from afterword.conversations.extraction.speakers import identify_speakers

MONDAY = datetime(2027, 1, 4, 10, tzinfo=UTC)


def build_turns(speech, owners=("Me",), spoken_at=MONDAY):
    """Turns are separated by " // ", and are the owner's unless they start with "Name> "."""
    parts = [part.split("> ", 1) if "> " in part else ("Me", part) for part in speech.split(" // ")]
    return [
        Turn(f"s{index}", text, speaker, speaker in owners, index, index + 1, spoken_at)
        for index, (speaker, text) in enumerate(parts)
    ]


async def extract_tasks(speech, has_embedder=True):
    turns = build_turns(speech) if isinstance(speech, str) else speech
    extractor = BuiltinExtractor(SentenceClassifier(get_embedder(os.environ) if has_embedder else None))
    context = ExtractionContext(identify_speakers(turns, "Dana"), UTC, "en", "Dana")
    return list((await extractor.extract(turns, context)).extraction.tasks)


def get_outcome(task):
    if task.capture_owner != "user":
        return task.capture_owner
    if min(task.capture_confidence, task.ownership_confidence) < 0.8:
        return "held"
    return "accepted" if task.capture_kind in ("clear_commitment", "explicit_command") else "suggested"


def format_tasks(tasks, outcome="accepted"):
    return [
        task.description + (f" @ {task.due_at.ToDatetime():%m-%d %H:%M}" if task.HasField("due_at") else "")
        for task in tasks
        if get_outcome(task) == outcome
    ]


@pytest.mark.parametrize(
    ("speech", "expected"),
    [
        ("I will send the lease on Friday at 5 pm.", ["Send the lease @ 01-08 17:00"]),
        ("okay so ill book the hotel and rent a car", ["Book the hotel", "Rent a car"]),
        ("Remind me on Friday to call Olga.", ["Call Olga @ 01-08 17:00"]),
        ("The lease is signed. I'll scan it tonight.", ["Scan the lease @ 01-04 20:00"]),
        ("I promised Nadia I'd review the budget.", ["Review the budget"]),
        ("I will tell Ben that the meeting is cancelled.", ["Tell Ben that the meeting is cancelled"]),
        ("I'll update the, um, the pricing page by, uh, by Friday.", ["Update the pricing page @ 01-08 17:00"]),
        ("You'll have the revised quote by Thursday lunchtime.", ["Send the revised quote @ 01-07 12:00"]),
        ("I can turn the edits around in two days.", ["Turn the edits around @ 01-06 17:00"]),
        ("I'll bring the forms in on Thursday.", ["Bring the forms in @ 01-07 17:00"]),
        ("Ines> I need the rota by Wednesday. // You'll have it.", ["Send Ines the rota @ 01-06 17:00"]),
        ("I haven't called the bank. I'll do it tomorrow.", ["Call the bank @ 01-05 17:00"]),
        ("Ines> Can you send me the minutes by Friday? // Sure.", ["Send Ines the minutes @ 01-08 17:00"]),
        ("SPEAKER_01> Can you send me the minutes? // Will do.", ["Send the minutes"]),
        ("Ines> Did you send the invoice? // Not yet, I'll do it tomorrow.", ["Send the invoice @ 01-05 17:00"]),
        ("Ines> Could you pay the invoice? // Which one? // Ines> The big one. // Okay.", ["Pay the invoice"]),
        ("Ines> Someone needs to book the room. // I'll do it.", ["Book the room"]),
        ("Ines> Who can book the venue? // I will.", ["Book the venue"]),
        ("Ines> Can anyone renew the domain? // I'm on it.", ["Renew the domain"]),
        ("Ines> Who's doing the slides? // I'll take that one.", ["Do the slides"]),
    ],
)
async def test_promise_or_agreed_request_is_accepted(speech, expected):
    tasks = await extract_tasks(speech)

    assert (format_tasks(tasks), len(tasks)) == (expected, len(expected))


@pytest.mark.parametrize(
    ("speech", "expected"),
    [
        ("I should probably call the plumber.", "Call the plumber"),
        ("Maybe I'll book the hotel this weekend.", "Book the hotel @ 01-09 17:00"),
        ("We need to order new chairs.", "Order new chairs"),
        ("Ines> Could you fix the printer? // I'll try.", "Fix the printer"),
        ("Hello. // Ines> Dana will draft the press release. // Tom> Good.", "Draft the press release"),
        ("Hello. // Tom> Hi. // Ines> Dana, could you email the caterer?", "Email the caterer"),
    ],
)
async def test_hedged_shared_or_unanswered_task_is_suggested(speech, expected):
    tasks = await extract_tasks(speech)

    assert (format_tasks(tasks, "suggested"), len(tasks)) == ([expected], 1)


@pytest.mark.parametrize(
    "speech",
    [
        "Ines> Can you pick up the cake? // Sorry, I can't.",
        "Ines> Can you cover my shift on Sunday? // Ah, I wish I could, but I'm away.",
        "Ines> Can you send the invoice? // Yeah, Tom will do it.",
        "Ines> Someone needs to book the room. // Yeah.",
        "Ines> Can you pass the pepper? // Sure.",
        "Ines> Tell me about your weekend. // Okay.",
        "I'll call the landlord. Actually, never mind.",
        "I'll order the toner today. // Ines> Don't bother, we found a spare box.",
        "I'll send the lease. // Ines> Thanks. // I just sent the lease.",
        "If I get the job I'll rent a flat.",
        "I'll see you on Friday. I'll be in Leeds tomorrow.",
    ],
)
async def test_refused_cancelled_or_idle_speech_yields_no_task(speech):
    assert await extract_tasks(speech) == []


async def test_request_to_another_name_is_not_accepted():
    assert format_tasks(await extract_tasks("Ines> Tom, can you send the invoice? // Yeah, good idea.")) == []


async def test_report_on_a_task_proposes_its_completion_or_update():
    completion, update = await extract_tasks("I already sent the lease. Let's move the dentist to Friday.")

    assert (completion.description, completion.candidate_action) == ("Send the lease", "complete")
    assert (update.description, update.candidate_action) == ("The dentist", "update")
    assert update.due_at.ToJsonString() == "2027-01-08T17:00:00Z"


@pytest.mark.parametrize(
    "speech",
    [
        "I'll call the bank on Friday, no, Tuesday.",
        "I'll call the bank on Friday. Actually, make that Tuesday.",
        "I'll call the bank on Friday. Actually, you know what, I'll do it on Tuesday.",
        "I'll call the bank on Friday. // Ines> They are closed. // Then I'll call the bank on Tuesday.",
        "Ines> Can you call the bank on Friday? // I'll do it on Tuesday.",
        "Ines> Can you call the bank? // Sure. When? // Ines> Tuesday would be great. // Okay.",
        "I'll call the bank on Tuesday. // Ines> Thanks. See you on Friday.",
    ],
)
async def test_task_has_the_date_that_was_settled_last(speech):
    assert format_tasks(await extract_tasks(speech)) == ["Call the bank @ 01-05 17:00"]


async def test_agreed_request_records_its_turns_quote_and_requester():
    [task] = await extract_tasks("Hello. // Ines> Please review the contract. // Okay.")

    assert (task.source_segment_ids, task.start_seconds, task.end_seconds) == (["s1", "s2"], 1, 3)
    assert (task.quote, task.owed_to, task.owed_by) == ("Please review the contract … Okay", "Ines", "")


@pytest.mark.parametrize(
    "speech",
    [
        "Ines> I'll send you the floor plan on Wednesday. // Thanks.",
        "Can you send me the floor plan by Wednesday? // Ines> Sure.",
    ],
)
async def test_other_speakers_promise_records_both_parties(speech):
    [task] = await extract_tasks(speech)

    assert format_tasks([task], "other") == ["Send Dana the floor plan @ 01-06 17:00"]
    assert (task.owed_by, task.owed_to) == ("Ines", "Dana")


@pytest.mark.parametrize("assignee", ["the marketing person", "Courtney"])
async def test_owner_is_found_by_role_or_introduced_name(assignee):
    speech = (
        "Marketing Expert> Hi, I'm Courtney. // Industrial Designer> Hello. // "
        f"Project Manager> For next time, {assignee} will interview five customers."
    )
    turns = build_turns(speech, owners=("Marketing Expert",))

    assert format_tasks(await extract_tasks(turns), "suggested") == ["Interview five customers"]


async def test_recording_without_speakers_yields_only_an_unattributed_step():
    [task] = await extract_tasks(build_turns("SPEAKER_00> I'll book the hotel tomorrow.", owners=()))

    assert (task.capture_owner, task.capture_kind) == ("unknown", "inferred_next_step")


@pytest.mark.parametrize(("duration_seconds", "suggested_count"), [(60, 3), (1800, 3), (3600, 6)])
async def test_suggestions_beyond_three_per_half_hour_are_held(duration_seconds, suggested_count):
    actions = ("call the plumber", "book the hotel", "renew my passport", "pay the invoice", "email the landlord")
    actions += ("order printer ink", "cancel the subscription")
    [turn] = build_turns(" ".join(f"I should probably {action}." for action in actions))
    outcomes = [get_outcome(task) for task in await extract_tasks([replace(turn, end=duration_seconds)])]

    assert (outcomes.count("suggested"), outcomes.count("held")) == (suggested_count, 7 - suggested_count)


async def test_promises_are_held_when_two_voices_marked_as_the_owner_both_make_them():
    tasks = await extract_tasks(build_turns("A> I'll book the hotel. // B> I'll rent a car.", owners=("A", "B")))

    assert list(map(get_outcome, tasks)) == ["held", "held"]


async def test_written_imperative_is_accepted():
    tasks = await extract_tasks(parse_text_turns("- Buy milk\n- Call the dentist tomorrow", MONDAY))

    assert format_tasks(tasks) == ["Buy milk", "Call the dentist @ 01-05 17:00"]


async def test_promise_is_accepted_without_the_embedding_model():
    tasks = await extract_tasks("I'll be honest. // Ines> Can you book the room? // Will do.", has_embedder=False)

    assert format_tasks(tasks) == ["Book the room"]


async def test_commitments_are_followed_across_turns():
    tasks = await extract_tasks(
        "Ingrid> So what are the next steps? // "
        "So what I'd suggest is, I put together a short proposal, three or four pages, and I get that to you by end of "
        "day Monday. And I'll include two references. // "
        "Priya> And could you put together a stakeholder map for me? Just a one-pager. // "
        "Yeah, sure, no problem. When do you need it? // Priya> By the eighth would be great. // "
        "The eighth. OK. Done. // Priya> And the cost model. Helen's asking. // "
        "Yeah, so the cost model, Tom's building it, I need to review it, so realistically that's, what, Tuesday next "
        "week? Tuesday the twelfth. I'll get it over to you then. // "
        "Marcus> Can someone book the room in Swindon for the workshop? // Leave that with me. // "
        "Marcus> I can take twelve out of the maintenance reserve. So ninety-two. // "
        "I can live with ninety-two. And I've got to renew the professional indemnity insurance, it runs out on the "
        "fifteenth of January."
    )

    assert len(tasks) == 5
    assert format_tasks(tasks) == [
        "Put together a short proposal and send it to Ingrid @ 01-11 17:00",
        "Put together a stakeholder map for Priya @ 01-08 17:00",
        "Review the cost model and send it to Priya @ 01-12 17:00",
        "Book the room in Swindon for the workshop",
        "Renew the professional indemnity insurance @ 01-15 17:00",
    ]


async def test_dated_promises_are_accepted_and_idioms_are_not():
    promises = (
        "I'll get back to you on pricing by Wednesday.",
        "Let me send you the contract this afternoon.",
        "I can have the slides to you by Monday.",
        "I'll send the report by EOD Tuesday.",
        "I'll take an action to update the forecast by end of month.",
        "Action on me to chase legal about the contract by the 15th.",
        "I'll send the minutes on Monday. Actually no, make that Wednesday.",
        "I'll book the venue tomorrow.",
    )
    tasks = await extract_tasks(
        f"Priya> Anything else? // {' // Priya> Good. // '.join(promises)} // "
        "Priya> No need, I've already booked it. // Oh great, scrap that then. // "
        "Priya> Dana, please send Helen the invoice by Thursday. // Will do. // Priya> Bye. // "
        "I'll be honest, I'll kill Marcus if he cuts the budget again. I'll jump off now. I'll park that."
    )

    assert len(tasks) == 8
    assert format_tasks(tasks) == [
        "Get back to Priya on pricing @ 01-06 17:00",
        "Send Priya the contract @ 01-04 15:00",
        "Send the slides to Priya @ 01-11 17:00",
        "Send the report @ 01-05 17:00",
        "Update the forecast @ 01-31 17:00",
        "Chase legal about the contract @ 01-15 17:00",
        "Send the minutes @ 01-06 17:00",
        "Send Helen the invoice @ 01-07 17:00",
    ]


async def test_steps_on_one_object_are_one_task_after_a_dropped_call():
    tasks = await extract_tasks(
        "Hello? Sorry, I lost you there. // "
        "Priya Raman> Hi, have you got five minutes? Marcus told me the budget's been cut again, it's 88 now. // "
        "Yeah, of course. Okay, so I'll draft the risk register and send it to you by the 13th. "
        "I'll call Marcus first thing tomorrow. // Priya Raman> Great. Bye."
    )

    assert format_tasks(tasks) == [
        "Draft the risk register and send it to Priya Raman @ 01-13 17:00",
        "Call Marcus @ 01-05 09:00",
    ]


async def test_vocative_names_the_recipient_instead_of_the_previous_speaker():
    speech = (
        "Marcus Oyelaran> Agreed. Eighty K, no Bristol. // Priya Raman> First of March, yes. // "
        "OK. So I'll send you a revised statement of work by Wednesday, Marcus, with the new number in it. "
        "I'll write up the notes and circulate them this afternoon."
    )
    tasks = await extract_tasks(build_turns(speech, spoken_at=datetime(2026, 12, 28, 10, tzinfo=UTC)))

    assert [task.owed_to for task in tasks] == ["Marcus", ""]
    assert format_tasks(tasks) == [
        "Send Marcus a revised statement of work @ 12-30 17:00",
        "Write up the notes and circulate them @ 12-28 15:00",
    ]


async def test_secrets_are_hidden_in_description_and_quote_and_health_is_labelled():
    prescription, text, password = await extract_tasks(
        "I'll pick up my sertraline prescription tomorrow. The door code for the Swindon site is 4471. "
        "I'll text Gareth the door code 4471 tonight. I'll change the password to hunter22 tomorrow."
    )

    assert "health" in prescription.sensitivity_labels
    assert text.quote == "I'll text Gareth the door code [hidden] tonight"
    assert password.description == "Change the password to [hidden]"
    assert "hunter22" not in password.quote
