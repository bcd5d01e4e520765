"""Rules for a conversation's notes. An overview is Markdown: a paragraph, then sections with a heading and a list."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from afterword.api.conversations.v1.summary_pb2 import Decision
from afterword.conversations.domain.transcript import Segment, split_sentences

HEADING_PREFIX = "## "
BULLET_PREFIX = "- "
# Square brackets alone are literal, so redaction markers keep their spelling; `](` and `]:` would make links.
_INLINE_SYNTAX = re.compile(r"[\\`*<>|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<=\])[(:\[]")
_BLOCK_SYNTAX = re.compile(r"^(?:(\d+)(?=[.)](?:\s|$))|(?=[#+=-]|\[[ xX]\]))")


def escape_markdown(text: str) -> str:
    """Return `text` as one line that Markdown renders literally."""
    escaped = _INLINE_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))
    return _BLOCK_SYNTAX.sub(r"\1\\", escaped)


def render_overview(paragraph: str, items_by_heading: Mapping[str, Sequence[str]]) -> str:
    """Escape `paragraph` and the items, which are plain text. A heading with no items is omitted."""
    bodies = {
        f"{HEADING_PREFIX}{heading}": "\n".join(f"{BULLET_PREFIX}{escape_markdown(item)}" for item in items)
        for heading, items in items_by_heading.items()
    }
    return _join_sections({"": escape_markdown(paragraph), **bodies}.items())


def filter_overview(overview: str, is_kept: Callable[[str], bool]) -> str:
    """Keep the list items and the prose sentences that pass `is_kept`, and the headings that still have content."""

    def filter_line(line: str) -> str:
        units = [line] if line.startswith(BULLET_PREFIX) else split_sentences(line)
        return "".join(unit for unit in units if not unit.strip() or is_kept(unit))

    return _join_sections(
        (heading, "".join(map(filter_line, body.splitlines(keepends=True))))
        for heading, body in _split_sections(overview)
    )


def merge_overviews(overviews: Iterable[str]) -> str:
    """Concatenate the opening paragraphs, and the sections that have the same heading."""
    bodies_by_heading: dict[str, dict[str, None]] = {"": {}}
    for overview in overviews:
        for heading, body in _split_sections(overview):
            if body.strip():
                bodies_by_heading.setdefault(heading, {})[body.strip()] = None
    return _join_sections(
        (heading, ("\n" if heading else "\n\n").join(bodies)) for heading, bodies in bodies_by_heading.items()
    )


def is_quote_present(decision: Decision, segments: Iterable[Segment]) -> bool:
    """Whether a segment that `decision` cites still has its quote."""
    cited_ids = set(decision.segment_ids)
    return any(decision.quote in segment.text for segment in segments if segment.id in cited_ids)


def _split_sections(overview: str) -> list[tuple[str, str]]:
    """Return (heading line, body) pairs. The first heading is empty."""
    parts = ["", *re.split(rf"^({HEADING_PREFIX}.*)$", overview, flags=re.MULTILINE)]
    return list(zip(parts[::2], parts[1::2], strict=True))


def _join_sections(sections: Iterable[tuple[str, str]]) -> str:
    return "\n\n".join(f"{heading}\n{body.strip()}".strip() for heading, body in sections if body.strip())
