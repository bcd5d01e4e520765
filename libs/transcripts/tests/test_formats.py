"""Each tool's export layouts. The samples are invented, and their expected results are model-labelled."""

import io
import json
import re
import unicodedata
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword.transcripts import MAX_BYTES, ParseOptions, TranscriptParseError, chats, parse_transcript
from afterword.transcripts.request import build_request_body
from afterword.transcripts.speakers import resolve_owners

SAMPLES = {path.name: path.read_bytes() for path in sorted(Path(__file__).with_name("files").iterdir())}
MODIFIED_AT = datetime(2027, 1, 8, 18, tzinfo=UTC)
ROTA, GOATS, WORK = "I will send the rota tomorrow.", "I keep two goats.", "That sounds like work."
ILSE, TOMO = "Ilse Varga", "Tomo Reyes"
TEAMS_TURNS = [
    ("Varga, Ilse", 3, f"Good afternoon. {ROTA}"),
    ("Reyes, Tomo", 11, GOATS),
    ("Varga, Ilse", 20, "Lovely."),
]


def parse_content(content, name="talk.txt", **options):
    content = content if isinstance(content, bytes) else content.encode()
    return parse_transcript(content, name, ParseOptions(modified_at=MODIFIED_AT, **options))


def list_turns(transcript):
    return [(turn.speaker, turn.start, turn.text) for turn in transcript.turns]


def build_request(transcript, zone="UTC"):
    return build_request_body(transcript, set(), None, ZoneInfo(zone), MODIFIED_AT)


def build_zip(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


TURNS_BY_SAMPLE = {
    "assemblyai.json": [("Speaker A", 0.25, ROTA), ("Speaker B", 4, GOATS)],
    "aws-transcribe.json": [("spk_0", 0.25, ROTA), ("spk_1", 4, GOATS)],
    "deepgram.json": [("SPEAKER_00", 0.25, ROTA), ("SPEAKER_01", 4, GOATS)],
    "euro-sign.txt": [
        (ILSE, None, "I live in Tartu."),
        (TOMO, None, "How much is the room?"),
        (ILSE, None, "I will pay the €40 deposit tomorrow."),
    ],
    "fireflies.json": [(ILSE, 1, ROTA), (TOMO, 5, GOATS)],
    "front-matter.md": [(ILSE, 1, ROTA), (TOMO, 5, GOATS), (ILSE, 9, "Lovely.")],
    "granola.txt": [("Me", None, ROTA), ("Them", None, GOATS), ("Me", None, WORK)],
    "limitless-api.md": [("You", 0, ROTA), ("Unknown", 0, GOATS), ("You", 60, WORK)],
    "limitless-export.md": [("You", 0, ROTA), ("Speaker 2", 5, f"{GOATS} I live in Tartu."), ("You", 10, WORK)],
    "meet-gemini.txt": [
        (ILSE, 0, "Shall we start?"),
        (TOMO, None, f"Yes. {GOATS}"),
        (ILSE, 155, "I will order the compost tomorrow."),
        (TOMO, None, "Thanks."),
    ],
    "microseconds.srt": [("", 1, "I live in Tartu."), ("", 6.25, GOATS)],
    "otter.txt": [(ILSE, 1, ROTA), ("Unknown Speaker", 9, GOATS), (ILSE, 3730, WORK)],
    "teams-word-older.txt": [(ILSE, 0, ROTA), (TOMO, 5.3, GOATS), (ILSE, 10, WORK)],
    "teams-word.txt": TEAMS_TURNS,
    "teams.docx": TEAMS_TURNS,
    "whatsapp-android.txt": [
        ("Priya Raman", 0, "Morning! It's Priya. This is easier than email"),
        ("Dana Whitlock", 240, "Much easier. I'll send you the interview guide tomorrow"),
        ("Priya Raman", 814_920, "Can you send me the slides from Tuesday?"),
        ("Dana Whitlock", 815_640, "Yep will do first thing tomorrow"),
        ("Priya Raman", 815_700, "I'll get you a site pass for Monday"),
    ],
    "whisper.tsv": [("", 0, "I live in Tartu."), ("", 2.5, "I will send the rota to the depot tomorrow.")],
    "youtube-auto.vtt": [("", 0.1, "I will send the rota to the depot tomorrow")],
}


@pytest.mark.parametrize("name", TURNS_BY_SAMPLE)
def test_sample_file_gives_its_speakers_times_and_text(name):
    assert list_turns(parse_content(SAMPLES[name], name)) == TURNS_BY_SAMPLE[name]


@pytest.mark.parametrize(
    ("name", "title", "started_at"),
    [
        ("GMT20261230-150000_Recording.transcript.vtt", None, "2026-12-30T15:00"),
        ("teams.docx", "Depot review", "2026-03-16T13:02"),
        ("meet-gemini.txt", "Allotment committee", "2026-03-16T11:00"),
        ("granola.txt", "Depot review", "2026-03-16T11:00"),
        ("limitless-api.md", "A chat at the depot", "2026-03-16T13:00"),
        ("limitless-export.md", "A chat at the depot", "2026-03-16T14:00"),
        ("front-matter.md", "Depot review", "2026-03-16T14:00"),
        ("whatsapp-android.txt", None, "2026-12-29T08:41"),
    ],
)
def test_sample_file_gives_its_title_and_start(name, title, started_at):
    request = build_request(parse_content(SAMPLES[name], name), "Europe/Rome")
    assert (request.get("title"), request["started_at"][:16]) == (title, started_at)


@pytest.mark.parametrize(
    ("name", "header", "title", "started_at"),
    [
        ("Cost test-20260316_140212-Meeting Recording.txt", "", "Cost test", "2026-03-16 14:02:12"),
        ("Cost (2026-03-16 at 14:02 GMT-5) - Transcript.txt", "", "Cost", "2026-03-16 14:02:00-05:00"),
        ("Cost - 2026_03_16 14_02 CET - Notes by Gemini.md", "", "Cost", "2026-03-16 14:02:00"),
        ("2026-03-16_14h02m00s_Cost.md", "", "Cost", "2026-03-16 14:02:00"),
        ("Cost list_otter_ai.txt", "", "Cost list", "None"),
        ("order-20269999.txt", "", "", "None"),
        (
            "a.txt",
            "Cost-20260316_090212-Meeting Recording\nMarch 16, 2026, 5:02PM\n",
            "Cost",
            "2026-03-16 17:02:00+00:00",
        ),
        ("a.txt", "Cost\nMon, Mar 16, 2026 2:02PM • 30:12\nSUMMARY KEYWORDS\nrota\n", "Cost", "2026-03-16 14:02:00"),
        ("a.md", "Summary\nTomo: goats\n\nMar 16, 2026\n## **Cost \\- Transcript**\n", "Cost", "2026-03-16 00:00:00"),
        (
            "a.md",
            "---\ntitle: Cost: part 2\ndate: 2026-03-16\ntime: 14:02\n---\n",
            "Cost: part 2",
            "2026-03-16 14:02:00",
        ),
    ],
)
def test_title_and_start_come_from_the_header_or_the_file_name(name, header, title, started_at):
    transcript = parse_content(f"{header}{ILSE} 0:01\n{ROTA}\n{TOMO} 0:05\n{GOATS}", name)
    assert (transcript.title, str(transcript.started_at)) == (title, started_at)
    assert list_turns(transcript) == [(ILSE, 1, ROTA), (TOMO, 5, GOATS)]


WORDS = [
    (word, speaker, start + index / 10)
    for speaker, start, text in ((0, 1, ROTA), (1, 5, GOATS))
    for index, word in enumerate(text.split())
]
LAYOUTS = {
    "rev": f"{ILSE} (00:01):\n{ROTA}\n\n{TOMO} (00:05):\n{GOATS}",
    "rev-inline": f"{ILSE}: 00:01 {ROTA}\nTranscript by Rev.com\nPage 1 of 2\n{TOMO}: 00:05 {GOATS}",
    "rev-parenthesis": f"{ILSE}: (00:01)\n{ROTA}\n{TOMO}: (00:05)\n{GOATS}",
    "rev-ai-text": f"Speaker 0    00:00:01    {ROTA}\nSpeaker 1    00:00:05    {GOATS}",
    "rev-table": build_zip(
        "word/document.xml",
        "<document>"
        + "".join(
            "<tr>" + "".join(f"<tc><p><t>{cell}</t></p></tc>" for cell in row) + "</tr>"
            for row in ((f"{ILSE}:", "00:01", ROTA), (f"{TOMO}:", "00:05", GOATS))
        )
        + "</document>",
    ),
    "fireflies-markdown": f"# Depot\n**{ILSE}** *[00:01]*: {ROTA}\n**{TOMO}** *[00:05]*: {GOATS}",
    "fireflies-document": f"{ILSE} - 00:01\n{ROTA}\n{TOMO} - 00:05\n{GOATS}",
    "fireflies-csv": f"sentence,startTime,endTime,speaker_name\n{ROTA},00:01,00:04,{ILSE}\n{GOATS},00:05,00:08,{TOMO}",
    "rev-links": f"{ILSE} ([00:01](https://example.com/1)):\n{ROTA}\n{TOMO} ([00:05](https://example.com/5)):\n{GOATS}",
    "teams-panel": f"{ILSE}\n0 minutes 1 second0:01\n{ILSE} 0 minutes 1 second\n{ROTA}\n"
    f"{TOMO}\n0 minutes 5 seconds0:05\n{TOMO} 0 minutes 5 seconds\n{GOATS}",
    "diarized-srt": f"0:01,000 --> 0:04,000\n[SPEAKER_00] {ROTA}\n\n0:05,000 --> 0:08,000\n[SPEAKER_01] {GOATS}",
    "name-above-time": f"{ILSE}\n0:01\n{ROTA}\n{TOMO}\n0:05\n{GOATS}",
    "name-below-time": f"0:01\n{ILSE}\n{ROTA}\n0:05\n{TOMO}\n{GOATS}",
    "name-after-time": f"00:01 {ILSE}\n{ROTA}\n00:05 {TOMO}\n{GOATS}",
    "name-in-heading": f"### {ILSE} (00:01)\n{ROTA}\n### {TOMO} (00:05)\n{GOATS}",
    "teams-markdown": f"**{ILSE}** 0:01\n{ROTA}\n**{TOMO}** 0:05\n{GOATS}\n{ILSE} stopped transcription",
    "meet-markdown": f"### **00:00:01** {{#00:00:01}}\n**{ILSE}:** {ROTA}\n### 00:00:05\n**{TOMO}:** {GOATS}\n"
    "### Transcription ended after 00:00:09\n*This editable transcript was computer generated.*",
    "summary-sections": f"## Summary\nGoats: two\n## Transcript\n[0:01] {ILSE}: {ROTA}\n[0:05] {TOMO}: {GOATS}\n"
    f"## Action items\n- {ILSE}: buy goats",
    "zoom-chat": f"00:00:01 From {ILSE} to Everyone:\n\t{ROTA}\n00:00:05 From {TOMO} : {GOATS}",
    "sbv": f"0:00:01.000,0:00:04.000\n{ILSE}: {ROTA}\n\n0:00:05.000,0:00:08.000\n{TOMO}: {GOATS}",
    "deepgram-words": json.dumps(
        {
            "results": {
                "channels": [
                    {
                        "alternatives": [
                            {
                                "words": [
                                    {"punctuated_word": word, "speaker": speaker, "start": start, "end": start + 0.1}
                                    for word, speaker, start in WORDS
                                ]
                            }
                        ]
                    }
                ]
            }
        }
    ),
    "aws-items": json.dumps(
        {
            "results": {
                "items": [
                    {"start_time": str(start), "end_time": str(start), "alternatives": [{"content": word}]}
                    for word, _, start in WORDS
                ],
                "speaker_labels": {
                    "segments": [
                        {"speaker_label": f"spk_{speaker}", "items": [{"start_time": str(start)}]}
                        for _, speaker, start in WORDS
                    ]
                },
            }
        }
    ),
    "rev-json": json.dumps(
        {
            "monologues": [
                {"speaker": speaker, "elements": [{"value": text, "ts": start, "end_ts": start + 3}]}
                for speaker, start, text in ((0, 1, ROTA), (1, 5, GOATS))
            ]
        }
    ),
    "limitless-json": json.dumps(
        {
            "startTime": "2026-03-16T14:00:00Z",
            "contents": [
                {"type": "blockquote", "content": text, "speakerName": name, "startOffsetMs": start}
                for name, start, text in ((ILSE, 1000, ROTA), (TOMO, 5000, GOATS))
            ],
        }
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_gives_two_timed_turns_by_two_speakers(name):
    first, second = parse_content(LAYOUTS[name]).turns
    assert (first.start, first.text, second.start, second.text) == (1, ROTA, 5, GOATS)
    assert (first.speaker, second.speaker) in {
        (ILSE, TOMO),
        ("SPEAKER_00", "SPEAKER_01"),
        ("spk_0", "spk_1"),
        ("Speaker 0", "Speaker 1"),
    }


@pytest.mark.parametrize(
    "content",
    [
        "0:01\nso I keep\n0:03\n3 seconds\ntwo goats",
        "[00:00:01.000 --> 00:00:03.000]  so I keep\n[00:00:03.000 --> 00:00:05.000]  two goats",
        'start,end,text\n1000,3000,"so I keep"\n3000,5000,"two goats"',
        '[{"text": "so I keep", "start": 1, "duration": 2}, {"text": "two goats", "start": 3, "duration": 2}]',
        '{"events": [{"tStartMs": 1000, "dDurationMs": 900, "segs": [{"utf8": "so I keep"}, {"utf8": " two goats"}]}]}',
    ],
)
def test_recording_with_no_speakers_has_no_owner_unless_solo(content):
    transcript = parse_content(content)
    assert list_turns(transcript) == [("", 1, "so I keep two goats")]
    assert (resolve_owners(transcript, []), resolve_owners(transcript, [], solo=True)) == (set(), {""})


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("monday.txt", "Bought the paint.\nI will start on Monday.", {""}),
        ("monday.m4a.txt", "Bought the paint.\nI will start on Monday.", set()),
        ("monday.txt", "How are you?\nI live in Aberdeen now.", set()),
    ],
)
def test_text_with_no_names_is_the_owners_only_if_it_is_a_typed_note(name, content, expected):
    assert resolve_owners(parse_content(content, name), []) == expected


@pytest.mark.parametrize(
    ("content", "me", "solo", "message"),
    [
        (SAMPLES["whisper-two-people.json"], ["Dana"], False, "it names no speakers"),
        (SAMPLES["deepgram.json"], [], True, "--solo is for one speaker"),
        ("Ben: I am a pilot.", [], False, "which speaker are you"),
        ("Ben: I am a pilot.", ["Dana"], True, "matches nobody"),
    ],
    ids=range(4),
)
def test_unknown_owner_is_rejected(content, me, solo, message):
    with pytest.raises(TranscriptParseError, match=message):
        resolve_owners(parse_content(content), me, solo=solo)


IOS_CHAT = (
    "[3/4/26, 11:59:00\u202fPM] Tomo: \u200eMessages and calls are end-to-end encrypted.\r\n"
    "[3/4/26, 11:59:30\u202fPM] ~\u202fTomo: Shopping\r\nIlse: milk\r\n"
    "\u200e[3/5/26, 12:00:00\u202fAM] Ilse: \u200eBild weggelassen\r\n"
    "[3/5/26, 12:00:30\u202fAM] Ilse: Fine \u200e<This message was edited>\r\n"
)


@pytest.mark.parametrize("content", [IOS_CHAT, build_zip("_chat.txt", IOS_CHAT)], ids=["text", "zip"])
def test_ios_chat_omits_notices_and_needs_a_date_order_if_no_date_proves_it(content):
    with pytest.raises(TranscriptParseError, match=r"line 2: .* could be day first or month first"):
        parse_content(content)
    assert list_turns(parse_content(content, date_order="month-first")) == [
        ("Tomo", 0, "Shopping Ilse: milk"),
        ("Ilse", 60, "Fine"),
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Shopping\nOlive Oil\nEggs\nBrown Rice", "Shopping Olive Oil Eggs Brown Rice"),
        (
            "Bought the paint for the hall.\nIdea: blue\nBudget: 40",
            "Bought the paint for the hall. Idea: blue Budget: 40",
        ),
        (
            "0:01.000 --> 0:02.000\nI KEEP\nTWO GOATS\n\n0:02.000 --> 0:03.000\nAND ONE\nOLD DOG",
            "I KEEP TWO GOATS AND ONE OLD DOG",
        ),
        ("0:01.000 --> 0:02.000\n毎朝\nお茶を\n\n0:02.000 --> 0:03.000\n二杯\n飲みます", "毎朝お茶を二杯飲みます"),
        ("I keep two\0 goats.", GOATS),
    ],
    ids=range(5),
)
def test_text_that_resembles_names_is_kept_as_speech(content, expected):
    turns = parse_content(content).turns
    assert (" ".join(turn.text for turn in turns), {turn.speaker for turn in turns}) == (expected, {""})


@pytest.mark.parametrize("name", ["assemblyai.json", "deepgram.json", "whisper.tsv"])
def test_whole_numbers_with_a_decimal_point_give_the_same_turns(name):
    content = re.sub(rb"(?<![.\d])(\d+)(?=[,\t])", rb"\1.0", SAMPLES[name])
    assert list_turns(parse_content(content, name)) == TURNS_BY_SAMPLE[name]


def test_lowercase_name_among_header_lines_starts_a_turn():
    transcript = parse_content("Ana 0:03\nHello.\nben on his phone 0:09\nHi.\nsee you at 10:30\nBye.\nAna 0:12\nBye.")
    assert list_turns(transcript)[:2] == [("Ana", 3, "Hello."), ("ben on his phone", 9, "Hi. see you at 10:30 Bye.")]


def test_copied_chat_messages_have_the_time_before_the_date():
    chat = parse_content("[2:02 PM, 3/16/2026] Ilse: Hi\n[2:03 PM, 3/16/2026] Tomo: Yes")
    assert (str(chat.started_at), list_turns(chat)) == ("2026-03-16 14:02:00", [("Ilse", 0, "Hi"), ("Tomo", 60, "Yes")])


def test_chat_offsets_follow_a_daylight_saving_change():
    chat = parse_content("24/10/2026, 23:30 - Ilse: one\n25/10/2026, 23:30 - Ilse: two")
    assert build_request(chat, "Europe/Rome")["transcript_segments"][1]["start"] == 25 * 3600


def test_chat_longer_than_a_year_is_divided_into_batches():
    chat = parse_content("24/10/2024, 10:00 - Ilse: one\n02/11/2026, 10:00 - Ilse: two")
    assert list_turns(chats.select_batch(chat, 0)) == [("Ilse", 0, "one")]
    assert build_request(chats.select_batch(chat, 1))["started_at"] == "2026-11-02T10:00:00+00:00"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{ILSE}\n{ROTA}\n{TOMO}\n{GOATS}", "line 1: .* a speaker's name"),
        (f"{ILSE} - {ROTA}\n{TOMO} - {GOATS}", "line 1: .* a speaker's name"),
        (f"{ILSE} 0:01 {ROTA}\n{TOMO} 0:05 {GOATS}", "line 1: .* a speaker's name"),
        (f"Ilse: Hello.\nTomo: Hello.\nIlse: {ROTA} Tomo: {GOATS}", "line 3: .* a speaker's name"),
        (f"Ilse: Hello.\nTomo: {ROTA} [00:00:05] {GOATS}", "line 2: .* a timestamp"),
        (f"[0.00s -> 2.50s] {ROTA}", "line 1: .* a timestamp"),
        (f"0\t2500\t{ROTA}", "line 1: .* a timestamp"),
        (f"<?xml version='1.0'?>\n<text>{ROTA}</text>", "line 1: .* markup"),
        (f"Ilse: Hello.\nTomo: Hello.\n## Livestock\n{GOATS}", "line 4: .* follows a heading"),
        ('{"results": {"utterances": [{"start": 1}]}}', "resembles deepgram JSON"),
        ('{"text": "one", "language": 1e999}', "language, person_id has a non-finite number"),
        (b"%PDF-1.7", "export it as .txt or .docx"),
        (SAMPLES["teams.docx"][:500], "damaged"),
        (build_zip("word/document.xml", '<!DOCTYPE d [<!ENTITY a "b">]><t>&a;</t>'), "has a DTD"),
        (build_zip("word/document.xml", "<p>" * 1000), "nests more than"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_unrecognized_layout_is_rejected_with_its_line(content, message):
    with pytest.raises(TranscriptParseError, match=message):
        parse_content(content)


def test_word_document_that_expands_beyond_the_limit_is_rejected():
    with pytest.raises(TranscriptParseError, match="expands to more than the limit"):
        parse_content(build_zip("word/document.xml", b" " * (MAX_BYTES + 1)))


@pytest.mark.parametrize(
    ("name", "session_id"),
    [
        ("GMT20261230-150000_Recording.transcript.vtt", "file-7b5f409064e0bbb5d94dc0819cf53db821e1e8a6"),
        ("dated.txt", "file-b9de6c422176b6510203b34c3b665fff73569138"),
    ],
)
def test_session_id_equals_that_of_earlier_releases(name, session_id):
    content = SAMPLES.get(name, "Date: 25.01.2026\n[9:15 AM] Ana: one\nBen: two")
    assert build_request(parse_content(content, name))["client_session_id"] == session_id


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(st.characters(categories=["L", "Sc"]), min_size=1, max_size=5))
def test_valid_utf8_is_never_decoded_as_another_encoding(text):
    assert parse_content(f"Me: a {text}").turns[0].text == unicodedata.normalize("NFC", f"a {text}")


CORPUS = [*SAMPLES.values(), *(text if isinstance(text, bytes) else text.encode() for text in LAYOUTS.values())]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.sampled_from(CORPUS), st.sampled_from(CORPUS), st.randoms(use_true_random=False))
def test_mutated_sample_gives_a_valid_request_or_a_parse_error(content, donor, random):
    for _ in range(random.randint(1, 3)):
        index, donor_index = random.randrange(len(content) + 1), random.randrange(len(donor))
        insertion = donor[donor_index : donor_index + random.randrange(20)]
        content = content[:index] + insertion + content[index + random.randrange(20) :]
    try:
        request = build_request(parse_content(content), "Asia/Tokyo")
    except TranscriptParseError:
        return
    assert all(0 <= row["start"] < row["end"] and row["text"].strip() for row in request["transcript_segments"])
