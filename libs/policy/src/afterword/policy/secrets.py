"""Finds and masks the values of passwords, codes and other credentials.

Every pattern has bounded repetition and is applied to a bounded window, so the time is linear in the text's length.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator

from afterword.policy.secret_names import SecretKind, SecretName, can_name_secret, find_secret_names
from afterword.policy.secret_values import MIN_CODE_DIGITS, SecretValues, find_code_spans, find_credential_spans
from afterword.policy.spans import Span, merge_spans, replace_spans, split_sentences

SECRET_MARKER = "[hidden]"
WINDOW_BEFORE_NAME = 48
WINDOW_AFTER_NAME = 200
MAX_ANSWER_DISTANCE = 5
"""How many sentences after a secret's name may hold its value."""
MAX_BARE_ANSWER_WORDS = 4

_FILLER = (
    r"(?:u[hm]+|erm?|hmm+|oh|ah|well|so|okay|ok|yeah|yes|yep|sure|right|now|still|just|like|simply|actually|currently"
    r"|probably|literally|always|sorry|no|wait|i think|i believe|you know|let me (?:see|think|check|look)|of course"
    r"|hang on|hold on|one (?:sec|second|moment)|(?:all )?(?:lower|upper) ?case|all (?:one word|caps))(?![\w'’])"
)
_FILLERS = rf"(?:[\s,.:…—-]{{0,4}}{_FILLER}){{0,6}}[\s,.:…—\"“'‘-]{{0,4}}"
_COPULA = r"(?:is|was|are|(?:will|would|should|must|might|used to) be|(?:changed|set|reset) to|ist|es|est|é|è|это)\b"
_PRONOUN_LINK = r"(?:it|that|(?:the )?(?:new|old) one|mine)(?:['’]s|['’](?:ll|d) be| " + _COPULA + ")"
_MODIFIER = r"(?:,? (?:for|to|on|of|at|in|i|we|you|they|that|here|there|now|has|u[hm]|by|de|du|del|für|vom|от)\b)"
_LINK = re.compile(
    rf"(?:{_MODIFIER}[^,;:]{{0,60}}?)??(?:,[^,;:]{{1,40}}(?=, {_COPULA}))??"
    rf"(?:[\"']? ?[:=]|['’]s\b| [—–-] |,? {_COPULA}|[, ]{{1,2}}{_PRONOUN_LINK}|[は是为는은]){_FILLERS}",
    re.IGNORECASE,
)
_CHANGE_VERB = re.compile(r"\b(?:chang|set|reset|updat|switch)\w{0,4} (?:[\w'’-]{1,20} ){0,4}$", re.IGNORECASE)
_CHANGE_LINK = re.compile(rf"(?:{_MODIFIER}[^,;:]{{0,60}}?)?? (?:to|as|from)\b{_FILLERS}", re.IGNORECASE)
_USE_VERB = re.compile(r"\b(?:with|use|using|enter|type|try) (?:the )?$", re.IGNORECASE)
_VALUE_BEFORE_NAME = re.compile(
    r"(?<!\S)(?P<value>[^\s,]{1,64}),? (?:as|is|was|that['’]s) (?:my|the|our|your|his|her|their) (?:[\w-]{1,20} )?$",
    re.IGNORECASE,
)
_APPOSITION = re.compile(
    r",? [\"“']?(?!(?:\w{2,20}(?:ly|ed|ing)|works?|expires?|changes|fails|soon|later|first|twice|once|yet"
    r"|anymore|anyway|tonight|yesterday|often|though|stuff|things?|issues?|problems?|list|update|recovery|security"
    r"|hint|help|email|link"
    r"|back|over|away|myself|yourself|somewhere|anywhere|everywhere|instead|either|before|\w{3,6}day)\b)"
    r"(?P<value>[^\s,.!?\"”']{4,64})[\"”']?(?:,|[.!]?$)",
    re.IGNORECASE,
)
_ANSWER_PREFIX = re.compile(
    rf"(?:[^\W\d][\w ]{{0,24}}: )?{_FILLERS}"
    rf"(?P<link>(?:{_PRONOUN_LINK}|try\b|use\b|type\b|should be\b|i (?:changed|set) it to\b){_FILLERS})?",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"[?？]|\b(?:what(?:['’]?s| is| was)|(?:tell|give|read|remind|send|text) (?:me|us|you)|here(?:['’]s| is)|need"
    r"|(?:do|did) you (?:know|have|remember)|write (?:this |it )?down|please)\b",
    re.IGNORECASE,
)
_REQUEST_FOR_ACTION = re.compile(r"\b(?:reset|chang|updat|rotat|forg[eo]t|expir|work|sav|stor)\w{0,3}\b", re.I)
_ASKS_WHAT = re.compile(r"\bwhat", re.IGNORECASE)
_REFUSAL = re.compile(
    r"\b(?:no (?:idea|clue)|(?:don['’]?t|can['’]?t|not) (?:know|remember|sure|tell\w{0,3})|forgot)", re.I
)
# Words that start a statement about a secret, and not its value: "the password is too short".
_NON_VALUE = re.compile(
    r"(?:not|no|never|too|very|so|really|quite|pretty|also|only|already|being|been|going|gonna|about|on|in|at|under"
    r"|inside|behind|with|for|to|from|by|and|or|but|if|when|then|again|what|which|where|why|how|who|that|this|there|here"
    r"|it|i|you|we|they|he|she|something|nothing|anything|whatever|get|be|make|keep|is|was|do|don|does|did|can|could"
    r"|wrong|right|correct(?! horse)|incorrect|invalid|valid|expired|expiring|required|needed|missing|weak|strong|long"
    r"|short|easy|hard|simple|secure|insecure|safe|good|bad|fine|great|different|important|optional|case|broken|working"
    r"|stored|saved|written|printed|sent|shared|changed|changing|reset|set|hashed|encrypted|rotated|leaked|compromised"
    r"|locked|lost|forgotten|used|known|blank|empty|private|confidential|ready|due|out|up|down|off|more|less|annoying"
    r"|idea|clue|done|will|problem|worries|thanks|thank|cheers|ask|check|look|let|got|dunno|nope|maybe|hello|hi|bye|cool|perfect|please|today|tomorrow"
    r"|\[withheld|same|the (?:same|problem|issue|only|one|thing|usual|default)|an? (?:[a-z]{3,20})|one of"
    r"|" + _FILLER + r")(?![\w-])",
    re.IGNORECASE,
)
_VALUE_END = re.compile(
    r"[,;]? (?:(?:and|then) (?:i|we|you|he|she|they|it|the|my|then|that|don)|but|so|if|because|when|which|in case"
    r"|tomorrow|tonight|today|yesterday|later|please|by the way|for (?:the|now|my|our)|(?:on|next|last|this) \w{0,6}"
    r"(?:day|week|month|morning|evening))\b|, (?:i|we|you|it|don|can|okay|ok|right)\b|[\"”'’]?[.!?。！？]?$",
    re.IGNORECASE,
)
_VALUE_DESCRIPTION = re.compile(r",| (?:with|all|no|and|as|like|spelled|spelt) ", re.IGNORECASE)


def find_secret_spans(text: str, values: SecretValues | None = None) -> list[Span]:
    """Return the secret values in `text`, in order. Those found are added to `values`, whose repeats are included."""
    values = SecretValues() if values is None else values
    spans = [*find_credential_spans(text), *_find_named_values(text)]
    spans = [span for span in spans if text[span.start : span.end] != SECRET_MARKER]
    for value in {text[span.start : span.end] for span in spans}:
        values.add(value)
        values.add(_VALUE_DESCRIPTION.split(value, maxsplit=1)[0])
    return merge_spans([*spans, *values.find_repeats(text)])


def has_secret_value(text: str) -> bool:
    """Whether `text` holds a secret's value. A name alone, as in "reset my password", is not one."""
    return bool(find_secret_spans(text))


def has_secret_mention(text: str) -> bool:
    """Whether `text` holds a secret's value, masked or not, or names a password or a code."""
    has_name = any(name.kind in (SecretKind.PASSWORD, SecretKind.CODE) for name in find_secret_names(text))
    return has_name or SECRET_MARKER in text or has_secret_value(text)


def mask_secrets(text: str, values: SecretValues | None = None) -> str:
    """Replace each span of `find_secret_spans` with `SECRET_MARKER`."""
    return replace_spans(text, ((span, SECRET_MARKER) for span in find_secret_spans(text, values)))


def _find_named_values(text: str) -> Iterator[Span]:
    if not can_name_secret(text):
        return
    pending: _PendingName | None = None
    for start, end in split_sentences(text):
        sentence = text[start:end]
        spans = pending.find_answer(sentence) if pending else []
        if names := list(find_secret_names(sentence)):
            stated_values = _find_stated_values(sentence, names)
            pending = _PendingName(sentence, names[-1], has_value=bool(stated_values))
            spans += stated_values
        elif pending and pending.remaining_sentences <= 0:
            pending = None
        yield from (Span(start + span.start, start + span.end) for span in spans)


def _find_stated_values(sentence: str, names: list[SecretName]) -> list[Span]:
    """Return the values that `sentence` gives for `names`. It is searched for codes once, however many they are."""
    codes = list(find_code_spans(sentence, 0, len(sentence)))
    values: set[Span] = set()
    value_end = 0
    for name in names:
        is_inside_value = name.span.end <= value_end
        if is_inside_value or (not codes and name.kind in (SecretKind.NUMBER, SecretKind.AMBIGUOUS)):
            continue
        first = bisect_left(codes, (name.span.start - WINDOW_BEFORE_NAME,))
        nearby_codes = codes[first : bisect_left(codes, (name.span.end + WINDOW_AFTER_NAME,))]
        if name.kind is SecretKind.AMBIGUOUS:
            values.update(_select_linked_codes(sentence, name, nearby_codes))
            continue
        values.update(nearby_codes)
        if name.kind is SecretKind.PASSWORD or (name.kind is SecretKind.CODE and not nearby_codes):
            for span in _find_word_values(sentence, name):
                values.add(span)
                value_end = span.end
    return sorted(values)


def _match_link(sentence: str, name: SecretName) -> re.Match[str] | None:
    """Match the words between `name` and its value: "for the router is", or "to" after "change"."""
    end = name.span.end + WINDOW_AFTER_NAME
    if link := _LINK.match(sentence, name.span.end, end):
        return link
    is_changed = _CHANGE_VERB.search(sentence, max(0, name.span.start - WINDOW_BEFORE_NAME), name.span.start)
    return _CHANGE_LINK.match(sentence, name.span.end, end) if is_changed else None


def _select_linked_codes(sentence: str, name: SecretName, codes: list[Span]) -> list[Span]:
    link = _match_link(sentence, name) if codes else None
    value_start = link.end() if link else name.span.end + len(", ")
    return [
        code for code in codes if name.span.end <= code.start <= value_start and code.end - code.start > MIN_CODE_DIGITS
    ]


def _find_word_values(sentence: str, name: SecretName) -> list[Span]:
    """Return a value of ordinary words: "the password is tulip", "use the password tulip", "tulip is my password"."""
    start = max(0, name.span.start - WINDOW_BEFORE_NAME)
    if link := _match_link(sentence, name):
        return _read_value(sentence, link.end())
    if _USE_VERB.search(sentence, start, name.span.start):
        return _read_value(sentence, name.span.end + 1)
    adjacent = _VALUE_BEFORE_NAME.search(sentence, start, name.span.start)
    if not adjacent and name.kind is SecretKind.PASSWORD:
        adjacent = _APPOSITION.match(sentence, name.span.end, name.span.end + WINDOW_AFTER_NAME)
    return [Span(*adjacent.span("value"))] if adjacent and not _NON_VALUE.match(adjacent["value"]) else []


def _read_value(sentence: str, start: int) -> list[Span]:
    """Return the words from `start` to the end of their clause, unless they are a statement about the secret."""
    if start >= len(sentence) or _NON_VALUE.match(sentence, start):
        return []
    if sentence.startswith(SECRET_MARKER, start):
        return [Span(start, start + len(SECRET_MARKER))]
    value_end = _VALUE_END.search(sentence, start, start + WINDOW_AFTER_NAME)
    return [Span(start, value_end.start())] if value_end and value_end.start() > start else []


def _is_value_request(sentence: str) -> bool:
    """True for "What's the password?" and "I need the code"; false for "Can you reset my password?"."""
    is_for_action = _REQUEST_FOR_ACTION.search(sentence) and not _ASKS_WHAT.search(sentence)
    return not is_for_action and _REQUEST.search(sentence) is not None


class _PendingName:
    """A secret named in an earlier sentence, whose value may follow: "What's the password?" "Hang on. Tulip."."""

    def __init__(self, sentence: str, name: SecretName, *, has_value: bool) -> None:
        link = _LINK.match(sentence, name.span.end)
        self._is_unfinished = link is not None and link.end() == len(sentence)
        self._is_value_expected = not has_value and (self._is_unfinished or _is_value_request(sentence))
        self._was_refused = False
        self._kind = name.kind
        is_certain = name.kind is not SecretKind.AMBIGUOUS or self._is_value_expected
        self.remaining_sentences = (MAX_ANSWER_DISTANCE if self._is_value_expected else 2) if is_certain else 0

    def find_answer(self, sentence: str) -> list[Span]:
        self.remaining_sentences -= 1
        prefix = _ANSWER_PREFIX.match(sentence)
        if self.remaining_sentences < 0 or prefix is None:
            return []
        answer = sentence[prefix.end() : prefix.end() + WINDOW_AFTER_NAME]
        self._was_refused |= _REFUSAL.search(sentence) is not None
        is_bare = len(answer.split()) <= MAX_BARE_ANSWER_WORDS and not self._was_refused
        is_direct = bool(prefix["link"]) or is_bare
        codes = list(find_code_spans(sentence, 0, prefix.end() + WINDOW_AFTER_NAME))
        if not self._is_value_expected or self._kind is SecretKind.AMBIGUOUS:
            return [code for code in codes if code.start <= prefix.end() or (is_direct and self._is_value_expected)]
        allows_words = self._kind is SecretKind.PASSWORD or (self._kind is SecretKind.CODE and not codes)
        is_answer = (is_direct or self._is_unfinished) and not sentence.endswith("?")
        spans = codes + (_read_value(sentence, prefix.end()) if allows_words and is_answer else [])
        self._is_unfinished = bool(prefix["link"]) and not answer
        if spans:
            self._is_value_expected = False
            self.remaining_sentences = 2
        return spans
