"""The keyed hashes by which duplicates are found."""

from afterword.common.crypto import get_cipher
from afterword.memory.domain.fingerprints import compute_text_key, compute_topic_key
from services.memory.tests.factories import CIPHER, build_captured_item, build_submitted_item


def test_the_text_key_ignores_padding_and_unicode_composition_and_depends_on_the_key():
    text_key = compute_text_key(CIPHER, "caf\u00e9")
    assert compute_text_key(CIPHER, " cafe\u0301 ") == text_key
    assert compute_text_key(get_cipher("another-encryption-secret-0123456789abcdef", "ben"), "caf\u00e9") != text_key


def test_only_values_of_a_single_valued_predicate_share_a_topic_key():
    def compute_keys(predicate):
        return {compute_topic_key(CIPHER, build_captured_item(value, predicate)) for value in ("Ghent", "Turin")}

    assert len(compute_keys("live_in")) == 1
    assert len(compute_keys("like")) == 2
    assert compute_topic_key(CIPHER, build_submitted_item("Unparsed")) == ""
