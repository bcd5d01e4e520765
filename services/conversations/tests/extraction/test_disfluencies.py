import pytest

from afterword.conversations.extraction.parsing.sentences import split_sentences
from services.conversations.tests.extraction.factories import turns


@pytest.mark.parametrize(
    ("speech", "expected"),
    [
        ("I had an, I had an old van.", ["I had an old van"]),
        ("I have, uh, you know, a, the big dog.", ["I have the big dog"]),
        ("It was, I think, about, oh, two years.", ["It was about two years"]),
        ("I work for the B B C.", ["I work for the BBC"]),
        ("I live in New York. Sorry. I mean New Jersey.", ["I live in New Jersey"]),
        ("I have two kids, sorry, three kids.", ["I have three kids"]),
        ("I play the violin. No wait, the viola.", ["I play the viola"]),
        ("I am a nurse. Sorry, I meant a midwife.", ["I am a midwife"]),
        ("I work at Acme. Sorry, I mean I work at Bosch.", ["I work at Bosch"]),
        ("It is on Tuesday, no, Wednesday.", ["It is on Wednesday"]),
    ],
)
def test_the_repair_replaces_the_reparandum(speech, expected):
    assert [sentence.text for sentence in split_sentences(turns(speech))] == expected


@pytest.mark.parametrize(
    ("speech", "expected"),
    [
        ("I live in Bath. Sorry, Tom.", ["I live in Bath", "Sorry, Tom"]),
        ("I used to like jazz.", ["I used to like jazz"]),
        ("Eighty K, no Bristol.", ["Eighty K no Bristol"]),
        ("We went to Bora Bora.", ["We went to Bora Bora"]),
    ],
)
def test_fluent_speech_keeps_its_words(speech, expected):
    assert [sentence.text for sentence in split_sentences(turns(speech))] == expected


def test_a_quote_covers_the_original_words():
    [sentence] = split_sentences(turns("Um, I live in Tartu. Sorry, I mean Tallinn."))

    assert sentence.quote == "I live in Tartu. Sorry, I mean Tallinn"
