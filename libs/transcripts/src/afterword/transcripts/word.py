"""Extracts the text of a Word document's body as a stream, so that memory use does not depend on its markup."""

from xml.parsers import expat

from afterword.transcripts.model import TranscriptParseError

MAX_DEPTH = 200


def extract_word_text(xml: bytes) -> str:
    """One line for each paragraph, line break and table row. Raises TranscriptParseError."""
    collector = _TextCollector()
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = collector.open_element
    parser.EndElementHandler = collector.close_element
    parser.CharacterDataHandler = collector.add_text
    parser.StartDoctypeDeclHandler = _reject_doctype
    try:
        parser.Parse(xml, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise TranscriptParseError(f"the Word document is damaged: {error}") from None
    return "".join(collector.parts)


def _reject_doctype(*_: object) -> None:
    raise TranscriptParseError("the Word document has a DTD, whose entities could expand without limit")


class _TextCollector:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self._open_tags: list[str] = []

    def open_element(self, name: str, _attributes: dict[str, str]) -> None:
        self._open_tags.append(name.rpartition(" ")[2])
        if len(self._open_tags) > MAX_DEPTH:
            raise TranscriptParseError(f"the Word document nests more than {MAX_DEPTH} elements")

    def close_element(self, _name: str) -> None:
        tag = self._open_tags.pop()
        if tag == "tab" or (tag == "p" and self._open_tags[-1:] == ["tc"]):
            self.parts.append(" ")
        elif tag in ("p", "br", "cr", "tr"):
            self.parts.append("\n")
        elif tag == "noBreakHyphen":
            self.parts.append("-")

    def add_text(self, text: str) -> None:
        # `Fallback` repeats a text box for old readers, and `moveFrom` is the old position of moved text.
        if self._open_tags[-1] == "t" and not {"Fallback", "moveFrom"}.intersection(self._open_tags):
            self.parts.append(text)
