"""Reading transcript files, up to the request that is sent for them."""

import json
import unicodedata
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword.gateway.openapi.operation import Operation
from afterword.transcripts import ParseOptions, TranscriptParseError, parse_transcript
from afterword.transcripts.request import build_request_body
from afterword.transcripts.speakers import resolve_owners

MODIFIED_AT = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
FIRST = "I moved to Málaga. Here is the plan: we meet at 10:30."
SECOND = "Great, I’ll bring the lease."
EXPECTED_TURNS = [("Ana López", True, FIRST), ("Ben", False, SECOND)]
TEXT = f"Ana López: {FIRST}\nBen: {SECOND}\n"
ZOOM = f"""WEBVTT

1
00:00:03.000 --> 00:00:08.000
Ana López: {FIRST}

2
00:00:09.000 --> 00:00:12.000
Ben: {SECOND}
"""
TEAMS = f"""WEBVTT

NOTE recorded with consent
Cy: not a speaker

7c1e/12-0
0:0:3.0 --> 0:0:5.5
<v Ana López>I moved to Málaga. Here is
the plan:</v>

7c1e/12-1
00:00:05.500 --> 00:00:08.000 align:start
<v Ana López>we meet at 10:30.</v>

7c1e/13-0
00:00:09.000 --> 00:00:12.000
<v.loud Ben>{SECOND}</v>
"""
SRT = f"""1
00:00:03,000 --> 00:00:05,000
Ana López: <i>I moved to Málaga.</i>
Here is the plan: we

2
00:00:05,000 --> 00:00:08,000
meet at 10:30.

3
00:00:09,000 --> 00:00:12,000
{{\\an8}}[Ben]: {SECOND}
"""
WHISPER = [
    {"start": 3, "end": 5, "text": " I moved to Málaga. Here is", "speaker": "Ana López"},
    {"start": 5, "end": 8, "text": " the plan: we meet at 10:30.", "speaker": "Ana López"},
    {"start": 9, "end": 12, "text": f" {SECOND}", "speaker": "Ben"},
]
TIMED = {
    "zoom.vtt": ZOOM,
    "zoom-pasted.txt": ZOOM,
    "no-blank-lines.vtt": ZOOM.replace("\n\n", "\n"),
    "teams.vtt": TEAMS,
    "film.srt": SRT,
    "whisperx.json": json.dumps({"segments": WHISPER, "language": "en"}),
    "brackets.txt": f"[00:00:03] Ana López: {FIRST}\n[00:00:09] Ben: {SECOND}",
    "bare.txt": f"0:03 Ana López: {FIRST}\n0:09 - Ben: {SECOND}",
    "ranges.txt": f"[00:03.000 --> 00:08.000] Ana López: {FIRST}\n[00:09.000 --> 00:12.000] Ben: {SECOND}",
    "after-name.txt": f"Ana López (00:03): {FIRST}\nBen [00:09]: {SECOND}",
    "otter.txt": f"Ana López  0:03\n{FIRST}\n\nBen  0:09\n{SECOND}\n",
    "meet.txt": f"00:00:03\n\nAna López: {FIRST}\n00:00:09\nBen: {SECOND}",
}
UNTIMED = {
    "plain.txt": TEXT,
    "markdown.md": f"# Lease\n\n**Ana López:** {FIRST}\n\n- **Ben**: {SECOND}",
    "wrapped.txt": f"Ana López: I moved to Málaga.\nHere is the plan: we meet at\n10:30.\nBen:\n  {SECOND}",
    "headed.txt": f"Weekly catch-up\nTitle: Lease\nAttendees: Ana, Ben\n-----\n{TEXT}",
    "wall-clock.txt": f"[Ana López] 14:00:03\n{FIRST}\n\n[Ben] 14:00:09\n{SECOND}",
}


def build_request(content, name="talk.txt", me=("Ana",), start=None, zone="UTC", solo=False, **options):
    content = content if isinstance(content, bytes) else content.encode()
    transcript = parse_transcript(
        content, name, ParseOptions(require_date=not start, modified_at=MODIFIED_AT, **options)
    )
    return build_request_body(transcript, resolve_owners(transcript, me, solo=solo), start, ZoneInfo(zone), MODIFIED_AT)


def list_turns(request):
    return [
        (segment.get("speaker_name"), segment["is_user"], segment["text"]) for segment in request["transcript_segments"]
    ]


@pytest.mark.parametrize("name", TIMED | UNTIMED)
def test_every_format_gives_the_same_text_speakers_and_session_id(name):
    request = build_request((TIMED | UNTIMED)[name], name)
    assert list_turns(request) == EXPECTED_TURNS
    assert request["client_session_id"] == build_request(TEXT)["client_session_id"]
    if name in TIMED:
        assert [segment["start"] for segment in request["transcript_segments"]] == [3, 9]


@pytest.mark.parametrize("name", ["plain.txt", "teams.vtt", "film.srt", "whisperx.json"])
@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("Great", "\x1b[1mGreat\x1b[0m\u200b").encode(),
        lambda text: text.encode("cp1252"),
        lambda text: unicodedata.normalize("NFD", "\n\n" + text.replace("\n", " \t\n")).encode(),
    ],
)
def test_encoding_line_endings_and_whitespace_do_not_change_the_request(name, encode):
    text = (TIMED | UNTIMED)[name]
    assert build_request(encode(text), name) == build_request(text, name)


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<i>R&amp;D</i> is <00:00:02.000>next.", "R&D is next."),
        ("Type &amp;lt; for &lt;.", "Type &lt; for <."),
        ("Keep it < 5 and the rest > 2.", "Keep it < 5 and the rest > 2."),
    ],
)
def test_markup_is_removed_and_literal_angle_brackets_are_kept(markup, expected):
    request = build_request(f"WEBVTT\n\n00:01.000 --> 00:04.000\n<v Ana>{markup}\n", "talk.vtt")
    assert list_turns(request) == [("Ana", True, expected)]


def test_different_text_speakers_or_dates_give_a_different_session_id():
    texts = [TEXT, TEXT.replace("10:30", "11:30"), TEXT.replace("Ben", "Cy")]
    texts += [f"Date: 2026-03-0{day}\n{TEXT}" for day in (1, 2)]
    assert len({build_request(text)["client_session_id"] for text in texts}) == 5


def test_a_legacy_encoding_is_decoded_when_specified():
    request = build_request(
        "田中：毎朝コーヒーを\n飲みます。\n佐藤：いいですね。".encode("shift_jis"), me=["田中"], encoding="shift_jis"
    )
    assert list_turns(request) == [("田中", True, "毎朝コーヒーを飲みます。"), ("佐藤", False, "いいですね。")]


@pytest.mark.parametrize(
    ("text", "me", "expected"),
    [
        ("Me: one\nBen: two", [], [True, False]),
        ("ben: one\nYOU: two\nBen: three", [], [False, True, False]),
        ("Ana: one\nAna: two", ["Ana"], [True, True]),
        ("Bought the paint.\nI will start on Monday.\nIdea: blue", [], [True, True, True]),
        ("Ana: one\nBen: two", ["nobody"], [False, False]),
        ("A lecture that I only heard.", ["nobody"], [False]),
        ("Ana Lee: one\nAna: two", ["ana"], [False, True]),
        ("Lee, Ana (she/her): one\nBen: two", ["Ana Lee"], [True, False]),
        ("Ana: one\nAna's iPhone: two\nBen: three", ["Ana", "Ana's iPhone"], [True, True, False]),
        ("Me: one\nBen: two", ["Ana"], [True, False]),
        ("Me: one\nand more\nBus driver: two", [], [True, False]),
        ("Me: one\nMan at the desk: two\nMe: three", [], [True, False, True]),
        ("Standup 10:30\nMe: one\nBen: two", [], [True, False]),
        ("Me: one\nthe man at the desk: two\nMe: three\nthe man at the desk: four", [], [True, False, True, False]),
        ('[{"text": "one", "is_user": false}, {"text": "two", "is_user": true}]', [], [False, True]),
        ('[{"text": "one", "speaker": "SPEAKER_03"}, {"text": "two", "speaker_id": 1}]', ["speaker_01"], [False, True]),
    ],
)
def test_the_owner_is_resolved_from_names_and_is_user_flags(text, me, expected):
    assert [is_user for _, is_user, _ in list_turns(build_request(text, me=me))] == expected


def test_an_unnamed_cue_among_named_ones_is_not_attributed_to_the_owner():
    cues = ["Ana: Hello.", "Ana: Who is there?", "I am a pilot."]
    text = "WEBVTT\n\n" + "\n\n".join(f"00:0{index}.000 --> 00:0{index}.900\n{cue}" for index, cue in enumerate(cues))
    assert list_turns(build_request(text, "zoom.vtt"))[-1] == (None, False, "I am a pilot.")


@pytest.mark.parametrize(
    ("name", "content", "me", "message"),
    [
        ("a.txt", TEXT, [], "which speaker are you? Give --me with one of Ana López, Ben"),
        ("a.txt", TEXT, ["Cy"], "--me Cy matches nobody; the speakers are Ana López, Ben"),
        ("a.txt", "Ben: I am a pilot.", ["Ana"], "--me Ana matches nobody"),
        ("a.txt", "Ana Lee: one\nAna Roy: two", ["Ana"], "could be Ana Lee or Ana Roy"),
        ("a.txt", " \n\n", [], "nothing is said in it"),
        ("a.vtt", "WEBVTT\n", [], "nothing is said in it"),
        ("a.txt", bytes(range(256)) * 8, [], "it is not text"),
        ("a.txt", "[00:01] Me: one\n[00:75] Me: two", [], "line 2: '00:75' is not a time"),
        ("a.txt", "Date: 02/03/2026\nMe: one", [], "line 1: '02/03/2026' could be day first or month first"),
        ("a.txt", "02/03/2026, 10:01 - Me: one", [], "line 1: '02/03/2026, 10:01' could be day first"),
        ("a.vtt", ZOOM.replace("00:00:12.000", "00:00:xx"), ["Ana"], "line 8: expected times like"),
        ("a.vtt", ZOOM.replace("09.000 -->", "09.000 ->"), ["Ana"], "line 8: expected times like"),
        ("a.srt", SRT.replace("--> 00:00:08", "--> 00:00:01"), ["Ana"], "line 7: it ends at 1 s, before it starts"),
        ("a.srt", "\nMe: one", [], "line 2: expected a cue"),
        ("a.json", '{\n"segments": [\n{"text": }', [], "line 3, column 10: not valid JSON"),
        ("a.json", '{"name": "package"}', [], "expected a list of segments"),
        ("a.json", '[{"text": "one"}, {"start": 1}]', [], 'segment 2: expected an object with a "text"'),
        ("a.json", '[{"text": "one", "start": "soon"}]', [], 'segment 1: "start" must be a number'),
        ("a.json", '[{"text": "one", "start": 1e30}]', [], "segment 1: its time is"),
        ("a.json", "[" * 100_000, [], "nested too deeply"),
        ("a.txt", "Me: one\n" * 20_001, [], "20,001 turns, and the limit is 20,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_parse_error_reports_the_location_and_the_cause(name, content, me, message):
    with pytest.raises(TranscriptParseError) as error:
        build_request(content, name, me)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "start", "expected"),
    [
        ("[00:00 - 10:00] Me: one", None, "2026-03-02T08:50:00"),
        ("Date: 2026-07-01 14:30\nMe: one", None, "2026-07-01T12:30:00"),
        ("Date: Wednesday, July 1st, 2026\nTime: 2:30 PM\nMe: one", None, "2026-07-01T12:30:00"),
        ("Date: 25.01.2026\nMe: one", None, "2026-01-25T11:00:00"),
        ("Date: 2026-01-25\n[9:15 AM] Me: one", None, "2026-01-25T08:15:00"),
        ("[2026-01-25 09:15:00] Me: one", None, "2026-01-25T08:15:00"),
        ('{"started_at": "2026-01-25T09:15:00+05:45", "segments": [{"text": "one"}]}', None, "2026-01-25T03:30:00"),
        ("Date: 02/03/2026\nMe: one", "2026-03-02 10:00", "2026-03-02T09:00:00"),
    ],
)
def test_the_start_time_comes_from_the_option_then_the_file_then_its_modification_time(text, start, expected):
    request = build_request(text, me=[], start=start and datetime.fromisoformat(start), zone="Europe/Rome")
    assert request["started_at"] == f"{expected}+00:00"


def test_times_of_day_are_offsets_from_the_first_turn_and_wrap_at_midnight():
    request = build_request("[23:59:30] Me: one\n[00:00:10] Me: two")
    assert [segment["start"] for segment in request["transcript_segments"]] == [0, 40]


@pytest.mark.parametrize(
    "output",
    [
        {"text": " I keep bees.", "language": "english", "segments": [{"start": 1, "end": 2, "text": " I keep bees."}]},
        {"transcription": [{"timestamps": {"from": "00:00:01,000", "to": "00:00:02,000"}, "text": " I keep bees."}]},
        {"text": " I keep bees.", "chunks": [{"timestamp": [1.0, None], "text": " I keep bees."}]},
    ],
)
def test_each_whisper_output_format_is_parsed(output):
    request = build_request(json.dumps(output), "note.json", me=[], solo=True)
    assert (list_turns(request), request["transcript_segments"][0]["start"]) == ([(None, True, "I keep bees.")], 1)
    assert "language" not in request


FRAGMENTS = [
    "Me:",
    "Ben: ",
    "\n",
    "\n\n",
    " ",
    "hi.",
    "[",
    "]",
    "0:05",
    "23:59:59",
    "00:01.000 --> 00:02.000",
    "<v A>",
    "-",
]
FRAGMENTS += ["Date: ", "2026-01-02", "0001-01-01", " pm", "**", "WEBVTT", "1", ":", ",", "Z"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join))
def test_any_text_gives_a_valid_request_or_a_parse_error(text):
    try:
        request = build_request(text, me=["nobody"], zone="Asia/Tokyo")
    except TranscriptParseError:
        return
    Operation("POST", "/v1/conversations/from-segments").parse_body(json.dumps(request).encode())
    assert all(
        0 <= segment["start"] < segment["end"] and segment["text"].strip() for segment in request["transcript_segments"]
    )
    assert request["started_at"] < request["finished_at"]


def test_turn_longer_than_the_segment_limit_is_split_without_losing_words():
    text = " ".join(f"word{index}" for index in range(25_000))
    segments = build_request(text, me=[])["transcript_segments"]
    assert [len(segment["text"]) <= 100_000 for segment in segments] == [True] * 3
    assert " ".join(segment["text"] for segment in segments) == text
