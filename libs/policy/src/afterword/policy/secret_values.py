"""Recognises a secret's value by its form: a code, a well-known credential format, or a repeat of a known value."""

import re
from collections.abc import Iterator
from itertools import pairwise

from afterword.policy.spans import Span

MIN_CODE_DIGITS = 3
MIN_REPEAT_LENGTH = 4
MAX_REPEAT_LENGTH = 64

_UNITS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_DIGITS_BY_WORD = (
    {word: str(number) for number, word in enumerate(_UNITS + _TEENS)}
    | {word: str(10 * number) for number, word in enumerate(_TENS, start=2)}
    | {"oh": "0", "nought": "0", "hundred": "00", "thousand": "000"}
)
_REPEAT_COUNTS = {"double": 2, "triple": 3}
_ATOM = re.compile(r"\d+|[a-zA-Z]+|[^\W\d_a-zA-Z]+")

_NUMBER = rf"(?:\d{{1,32}}|{'|'.join([*_DIGITS_BY_WORD, *_REPEAT_COUNTS])})(?![a-z\d])"
_SEPARATOR = r"(?:[ ,./-]{1,3}(?:(?:and|then|dash|uh|um|star|hash)[ ,]{1,2}){0,2})"
_CODE = re.compile(
    r"(?<![a-z\d$£€])(?<!\d[:.,])(?:"
    r"(?P<mixed>(?=[!-~]{0,63}\d)(?=[!-~]{0,63}[a-z])[a-z\d][!#-&*+\--9<-Z^-z]{2,127}[a-z\d!#$*])"
    rf"|(?P<digits>{_NUMBER}(?:{_SEPARATOR}{_NUMBER}){{0,32}})"
    r"|(?P<spelled>[a-z](?:[ ,.-]{1,2}[a-z\d](?![a-z\d'’])){3,64}))",
    re.IGNORECASE,
)
_QUANTITY = re.compile(
    r"\d{1,4}(?:[:.]\d\d)?-?(?:[ap]\.?m|st|nd|rd|th|[kmg]b|ghz|bit|digits?|characters?|factor|password)|\d{4}-\d\d-\d\d"
    r"|.*://.*|wpa\d|ipv\d|oauth\d|sha-?\d+|base64|utf-?8",
    re.IGNORECASE,
)
_BEFORE_QUANTITY = re.compile(
    r"\b(?:room|flat|suite|ticket|issue|line|page|port|version|extension|every|at least|about|around)\W{1,2}$", re.I
)
_BEFORE_YEAR = re.compile(r"\b(?:in|since|until|from|by|of|before|after) $", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")
_AFTER_QUANTITY = re.compile(
    r"%|:\d\d| ?(?:[ap]\.?m|o'clock|percent|times|days|weeks|months|years|hours|minutes|seconds|characters|digits"
    r"|people|users|lines|dollars|pounds|euros)\b",
    re.IGNORECASE,
)

_CREDENTIAL_FORMAT = re.compile(
    r"(?<![\w/.+=-])(?:"
    r"(?P<card>\d(?:[ -]?\d){12,18})|\d{3}-\d\d-\d{4}"
    r"|[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?"
    r"|(?:[spr]k|gh[opsu]|github_pat|glpat|xox[abps]|hf|omi_(?:dev|mcp))[-_](?=[\w-]{0,80}[\dA-Z])[\w-]{8,256}"
    r"|AKIA[A-Z\d]{16}|eyJ[\w-]{8,512}\.[\w.-]{8,2048}"
    r"|(?P<random>[A-Za-z\d_-]{24,256})"
    r")(?![\w-])"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[A-Za-z\d+/=\s]{1,8192}"
)
_URL_CREDENTIAL = re.compile(
    r"://[^\s:/@]{1,64}:(?P<password>[^\s/@]{1,128})@|[?&](?:\w{0,16}(?:token|secret|key)|pwd)=(?P<token>[^\s&]{6,512})"
)
_CARD_GROUPS = re.compile(r"\d{4}(?:[ -]\d{4}){3}")
_HAS_DIGIT = re.compile(r"\d")


def find_code_spans(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield what could be a code in `text[start:end]`: "4471", "four four seven one", "hunter22", "x k c d"."""
    for match in _CODE.finditer(text, start, end):
        value = match[0]
        if match["mixed"] and not (_HAS_DIGIT.search(value) and any(map(str.isalpha, value))):
            continue
        if match["digits"] and not _has_enough_digits(value):
            continue
        if not _is_quantity(text, match):
            yield Span(*match.span())


def find_credential_spans(text: str) -> Iterator[Span]:
    """Yield values that are secret without a name: card numbers, IBANs, API keys and credentials in URLs."""
    if not _HAS_DIGIT.search(text) and "-" not in text and "_" not in text and "://" not in text:
        return
    for match in _CREDENTIAL_FORMAT.finditer(text):
        is_other_number = match["card"] and not _is_card_number(match["card"])
        is_other_word = match["random"] and not _is_random_token(match["random"])
        if not is_other_number and not is_other_word:
            yield Span(*match.span())
    if "://" in text:
        for match in _URL_CREDENTIAL.finditer(text):
            yield Span(*match.span("password" if match["password"] else "token"))


def normalize_value(value: str) -> str:
    """Return the form that every spelling of `value` shares: "Tulip forty-two" and "tulip42" give "tulip42"."""
    return "".join(_normalize_atoms(_ATOM.findall(value)))


class SecretValues:
    """Values known to be secret, for finding their repeats in any spelling."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._prefixes: set[str] = set()

    def __len__(self) -> int:
        return len(self._values)

    def add(self, value: str) -> None:
        normalized = normalize_value(value)
        if MIN_REPEAT_LENGTH <= len(normalized) <= MAX_REPEAT_LENGTH and normalized not in self._values:
            self._values.add(normalized)
            self._prefixes.update(normalized[:length] for length in range(1, len(normalized) + 1))

    def find_repeats(self, text: str) -> Iterator[Span]:
        if not self._values:
            return
        atoms = _normalize_atoms(_ATOM.findall(text))
        ranges = [
            (first, last)
            for first, atom in enumerate(atoms)
            if atom in self._prefixes
            for last in self._find_last_atoms(atoms, first)
        ]
        matches = list(_ATOM.finditer(text)) if ranges else []
        for first, last in ranges:
            yield Span(matches[first].start(), matches[last].end())

    def _find_last_atoms(self, atoms: list[str], first: int) -> Iterator[int]:
        candidate = ""
        for index in range(first, min(len(atoms), first + MAX_REPEAT_LENGTH)):
            candidate += atoms[index]
            if candidate not in self._prefixes:
                return
            if candidate in self._values:
                yield index


def _normalize_atoms(atoms: list[str]) -> list[str]:
    """Return one lower-case string for each atom, with number words as digits."""
    words = [atom.lower() for atom in atoms]
    normalized = [_DIGITS_BY_WORD.get(word, word) for word in words]
    for index, (word, following) in enumerate(pairwise(words)):
        if following not in _DIGITS_BY_WORD:
            continue
        if word in _REPEAT_COUNTS:
            normalized[index] = normalized[index + 1] * (_REPEAT_COUNTS[word] - 1)
        elif word in _TENS and following in _UNITS[1:]:
            normalized[index] = normalized[index][0]
    return normalized


def _has_enough_digits(value: str) -> bool:
    """Two number words make a code only with four digits: "nineteen eighty", and not "nine and ten"."""
    numbers = [atom for atom in _normalize_atoms(_ATOM.findall(value)) if atom.isdigit()]
    is_two_words = len(numbers) == 2 and not _HAS_DIGIT.search(value)
    return sum(map(len, numbers)) >= MIN_CODE_DIGITS + is_two_words


def _is_quantity(text: str, match: re.Match[str]) -> bool:
    """Whether `match` is a time, date, amount or reference number."""
    preceding = text[max(0, match.start() - 12) : match.start()]
    return bool(
        _QUANTITY.fullmatch(match[0])
        or _BEFORE_QUANTITY.search(preceding)
        or (_YEAR.fullmatch(match[0]) and _BEFORE_YEAR.search(preceding))
        or (match["digits"] and _AFTER_QUANTITY.match(text, match.end()))
    )


def _is_card_number(value: str) -> bool:
    """True for four groups of four digits, or an issuer's first digit and a valid Luhn checksum."""
    digits = [int(character) for character in reversed(value) if character.isdigit()]
    checksum = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return _CARD_GROUPS.fullmatch(value) is not None or (value[0] in "23456" and checksum % 10 == 0)


def _is_random_token(value: str) -> bool:
    """True for mixed case with digits throughout. A UUID, a commit hash and a file name are not."""
    has_mixed_case = value not in (value.lower(), value.upper())
    atoms = _ATOM.findall(value)
    return has_mixed_case and sum(map(str.isdigit, atoms)) >= 3 and len(atoms) > 2 * len(re.split("[-_]", value))
