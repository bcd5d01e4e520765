"""Finds where a sentence names a secret: "the wifi password", "my PIN", "the code for the gate"."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from afterword.policy.spans import Span


class SecretKind(Enum):
    PASSWORD = "password"
    """Its value may be any words."""
    CODE = "code"
    """Its value is a code if the sentence has one, and otherwise may be words."""
    NUMBER = "number"
    """Its value is always a code."""
    AMBIGUOUS = "ambiguous"
    """A word with other meanings. It names a secret only if a code is stated as its value."""


class SecretName(NamedTuple):
    span: Span
    kind: SecretKind


_LOCKS = (
    "door|gate|alarm|garage|safe|lock|padlock|lockbox|locker|keypad|key ?(?:safe|box)|building|entrance|buzzer|vault"
    "|voicemail|wi-?fi|router"
)
_PASSWORD = (
    r"pass[ -]?(?:word|phrase)s?|passwd|pwd?|(?:seed|recovery|secret|memorable|mnemonic) (?:phrase|words?)|maiden name"
    r"|(?:security|secret) answer|answer to (?:my|the|your) (?:security|secret) question"
    r"|passwort|kennwort|wachtwoord|contraseña|mot de passe|senha|парол[ья]|hasło|lösenord|şifre\w{0,3}"
)
_CODE = (
    r"pass[ -]?(?:code|key)s?|client secret"
    r"|(?:api|secret|private|access|ssh|licen[cs]e|product|recovery|encryption|wi-?fi|network|wpa2?|auth|bearer"
    r"|activation|signing)[ _-]?(?:key|token)s?"
    rf"|(?:{_LOCKS}|security|access|unlock|verification|recovery|backup|entry|secret|login|one[ -]time|2fa|mfa"
    r"|two[ -]factor|authenticat(?:ion|or)|sms|disarm)(?:'s)? (?:codes?|combination|combo)"
    rf"|(?:codes?|combination|combo) (?:to|for|on|of) (?:[\w']{{1,20}} ){{0,3}}(?:{_LOCKS})"
)
_NUMBER = (
    r"(?-i:PINs?)|pin(?= (?:code|number|is|was|for|\d{4})|['’]s|[:?])|(?:my|your|his|her|our|their|card|sim|phone|atm"
    r"|bank|debit|new|the) pin|cv[vc]2?|ssn|iban|otp|sort code|social security|national insurance|credentials"
    r"|(?:card|account|routing|passport|licen[cs]e|tax|id|ni|nhs|medicare|insurance) (?:number|no\b|details)|tax id"
    r"|(?:digits|numbers?) on the back|keypad|lockbox|key ?safe|padlock|(?:punch|key)(?:ed)? in"
    r"|(?:log|sign)(?:ged|ed)? ?(?:in|on)(?:to)? (?:[\w']{1,20} ){0,4}(?:with|using)"
    r"|login details|(?:my|the|your|our) login|user ?name"
    rf"|unlocks?(?= (?:[\w']{{1,20}} ){{0,3}}(?:with|using|is))|(?:opens?|disarms?) the (?:{_LOCKS})"
    r"|gets? (?:you|me|us) (?:in|into|through|past)|(?:type|enter|press)(?: in)?(?= \d{4,8}\b)"
    rf"|(?:{_LOCKS}) (?:opens|unlocks)|geheimzahl|pincode|пин(?:-?код)?"
)
_AMBIGUOUS = (
    r"codes?|combination|combo|login|token|secret|wi-?fi|alarm|safe|door|gate|garage|lock|locker"
    r"|código|clave|codice|код"
)
_NAME = re.compile(
    rf"(?<![^\W_])(?:(?P<password>{_PASSWORD})|(?P<code>{_CODE})|(?P<number>{_NUMBER})|(?P<ambiguous>{_AMBIGUOUS}))"
    r"(?![^\W_])",
    re.IGNORECASE,
)
_UNSPACED_NAME = re.compile("パスワード|暗証番号|密码|密碼|비밀번호")
# A substring of every alternative of `_NAME`. Searching for these first is about ten times faster than `_NAME`.
_NAME_HINT = re.compile(
    "pass|pw|phrase|word|maiden|answer|wort|woord|contras|senha|парол|hasło|lösen|ifre|secret|key|token|cod|combin"
    "|combo|pin|cvv|cvc|ssn|iban|otp|social sec|insurance|credent|number| no\\b|details|tax id|digits|lock|punch|log"
    "|sign|open|disarm|geheim|пин|wifi|wi-fi|alarm|safe|door|gate|garage|get|type|enter|press|cód|clave|код"
)
_COMPOUND_HEAD = re.compile(
    r"[ -](?:manager|reset|polic|field|page|screen|prompt|protect|hash|rule|requirement|strength|length|expir|rotation"
    r"|review|base|freeze|coverage|change[sd]?\b(?! to)|benefit|check|payment)",
    re.IGNORECASE,
)
_PUBLIC_QUALIFIER = re.compile(
    r"\b(?:zip|post|postal|area|error|status|exit|response|return|http|country|dial+ing|promo|discount|coupon|voucher"
    r"|product|course|tax|colou?r|hex|source|dress|bar|qr|project|cost|billing|class|flight|airport|module|item|part"
    r"|booking|reference|tracking|fault|of|penal)[ -]$",
    re.IGNORECASE,
)


def can_name_secret(text: str) -> bool:
    """A fast test with no false negatives."""
    return bool(_NAME_HINT.search(text.lower()) or (not text.isascii() and _UNSPACED_NAME.search(text)))


def find_secret_names(sentence: str) -> Iterator[SecretName]:
    if not can_name_secret(sentence):
        return
    for match in _NAME.finditer(sentence):
        kind = SecretKind(match.lastgroup)
        preceding = sentence[max(0, match.start() - 12) : match.start()]
        is_public = kind is SecretKind.AMBIGUOUS and _PUBLIC_QUALIFIER.search(preceding)
        if not is_public and not _COMPOUND_HEAD.match(sentence, match.end()):
            yield SecretName(Span(*match.span()), kind)
    for match in _UNSPACED_NAME.finditer(sentence):
        yield SecretName(Span(*match.span()), SecretKind.PASSWORD)
