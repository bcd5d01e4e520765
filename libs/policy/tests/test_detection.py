"""Which sentences are withheld, and which values are masked."""

from pathlib import Path

import pytest
from google.protobuf.struct_pb2 import Struct
from hypothesis import given
from hypothesis import strategies as st

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, SURFACE_MCP, Owner
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.common.rpc.withheld import count_withheld
from afterword.policy.redaction import redact_text
from afterword.policy.responses import mask_response
from afterword.policy.restricted import find_labels
from afterword.policy.secret_values import SecretValues
from afterword.policy.secrets import mask_secrets
from afterword.policy.transcripts import Transcript, Utterance


def load_sentences(name):
    lines = (Path(__file__).parent / "sentences" / f"{name}.txt").read_text().splitlines()
    return [line.replace(" // ", "\n") for line in lines[1:]]


def test_restricted_sentences_are_withheld():
    assert [text for text in load_sentences("restricted") if "[withheld]" not in redact_text(text).text] == []


def test_ordinary_sentences_are_unchanged():
    assert [text for text in load_sentences("ordinary") if redact_text(text) != (text, 0)] == []


def test_secret_masking_removes_the_value_and_is_idempotent():
    masked = [(line.split(" | ")[0], mask_secrets(line.split(" | ")[1])) for line in load_sentences("secrets")]

    assert [text for secret, text in masked if secret.lower() in text.lower()] == []
    assert [text for _, text in masked if mask_secrets(text) != text] == []


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Pick up the sertraline", "health"),
        ("User's salary is ninety thousand.", "financial"),
        ("Call the divorce lawyer", "legal"),
        ("User is bisexual.", "intimate"),
        ("My son is nine.", "minor"),
        ("The layoffs start in May.", "workplace_confidential"),
        ("У меня диабет", "health"),
    ],
)
def test_statement_gets_the_label_of_its_category(text, label):
    assert find_labels(text) == {label}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I'll change the password to hunter22 tomorrow.", "I'll change the password to [hidden] tomorrow."),
        ("my pin is 4821 and i live in ghent", "my pin is [hidden] and i live in ghent"),
        ("I see Dr. Rao about my lupus. Lunch is at one.", "[withheld] Lunch is at one."),
        ("What's your salary?\nUm.\nNinety.\nLunch?", "[withheld]\nUm.\n[withheld]\nLunch?"),
    ],
)
def test_only_the_value_or_the_sentence_is_removed(text, expected):
    assert redact_text(text).text == expected


def test_a_value_is_masked_in_every_turn_and_spelling():
    texts = ["Try double four seven one.", "The door code is", "4471.", "Forty-four seventy-one, not 14471."]

    masked = Transcript(Utterance("", text) for text in texts).mask_secrets(SecretValues())

    assert masked == ["Try [hidden].", "The door code is", "[hidden].", "[hidden], not 14471."]


@given(st.lists(st.text() | st.sampled_from(load_sentences("secrets") + load_sentences("restricted")), max_size=5))
def test_transcript_spans_lie_within_their_own_utterances(texts):
    transcript = Transcript(Utterance("Password", text) for text in texts)

    for spans_by_index in (transcript.find_secret_spans(SecretValues()), transcript.find_restricted_spans()):
        for index, spans in spans_by_index.items():
            assert all(0 <= span.start < span.end <= len(texts[index]) for span in spans)


@pytest.mark.parametrize("unit", ["a", "1", "1 ", "a-", " ", "password ", "my debt ", "code is ", "um, ", "a://b:"])
def test_a_long_repetitive_text_is_scanned_to_its_end(unit):
    """A quadratic pattern would exceed the test timeout."""
    text = f"{unit * (100_000 // len(unit))}\nI have diabetes."

    assert "diabetes" not in redact_text(text).text


def build_conversation():
    external_data = Struct()
    external_data.update({"door_code": 4471, "notes": ["Use tulip42", {"depth": "The PIN is 9031"}], "count": 3})
    return Conversation(
        id="4111 1111 1111 1111",
        structured={"overview": "My password is tulip42."},
        suggested_summarization_apps=["tulip42"],
        external_data=external_data,
    )


def test_the_response_filter_masks_every_string_but_identifiers_despite_the_grant():
    response = build_conversation()

    with count_withheld() as withheld:
        mask_response(Owner(surface=SURFACE_MCP, restricted_access=True), response)

    assert [secret for secret in ("tulip42", "4471", "9031") if secret in str(response)] == []
    assert (response.id, response.external_data["count"], withheld.count) == ("4111 1111 1111 1111", 3, 5)


def test_response_filter_does_not_change_responses_to_the_owners_apps():
    response = build_conversation()

    mask_response(Owner(surface=SURFACE_APP), response)

    assert response == build_conversation()
