"""Builds the notes with no language model. Each statement is a transcript sentence, an extracted task or a topic."""

import asyncio
import re
from collections.abc import Sequence

from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.notes import categories, layout, scoring
from afterword.conversations.extraction.notes.decisions import DetectedDecision, find_decisions
from afterword.conversations.extraction.notes.key_points import select_key_points, strip_discourse_markers
from afterword.conversations.extraction.notes.participants import READER, Participants
from afterword.conversations.extraction.notes.reported_speech import Interlocutors, join_reports, report_sentence
from afterword.conversations.extraction.notes.scoring import ScoredSentence
from afterword.conversations.extraction.notes.sentences import (
    Sentence,
    split_english_sentences,
    split_unparsed_sentences,
)
from afterword.conversations.extraction.notes.text import count_words, extract_content_terms, join_list, truncate_text
from afterword.conversations.extraction.notes.topics import Topic, rank_topics
from afterword.conversations.extraction.parsing.dialogue import ParsedDialogue
from afterword.conversations.extraction.parsing.phrases import capitalize_first
from afterword.conversations.extraction.result import ExtractionResult
from afterword.conversations.extraction.turns import Turn
from afterword.policy.secrets import SECRET_MARKER, has_secret_mention

DEFAULT_TITLE = "Conversation"
UNSUPPORTED_LANGUAGE_NOTICE = "Memories and tasks in this language need a language model: set AFTERWORD_LLM_URL."
MAX_TITLE_LENGTH = 60
MAX_POINT_LENGTH = 300
MAX_PARAGRAPH_POINTS = 4
"""More key points than this become a list under an introduction."""
MAX_PARAGRAPH_SOURCE_WORDS = 500
MAX_MAIN_TOPICS = 3
MAX_CATEGORY_TOPICS = 5
MAX_INTRODUCED_PARTICIPANTS = 6
MIN_SECOND_TOPIC_RATIO = 0.8


async def build_notes(
    turns: Sequence[Turn],
    dialogue: ParsedDialogue | None,
    context: ExtractionContext,
    classifier: SentenceClassifier,
    extraction: Extraction,
) -> ExtractionResult:
    """`turns` have their secrets masked. With no `dialogue`, they are not English, and the notes only quote them."""
    if dialogue is None:
        return await asyncio.to_thread(_build_quoted_notes, turns, context, extraction)
    sentences = await asyncio.to_thread(lambda: scoring.score_sentences(_drop_secrets(split_english_sentences(turns))))
    participants = await asyncio.to_thread(Participants, turns, context)
    topics = await rank_topics(sentences, [*participants.names, context.owner_name], classifier)
    detected = await asyncio.to_thread(find_decisions, sentences)
    overview = await asyncio.to_thread(_build_overview, participants, sentences, topics, detected, extraction, context)
    title = _build_title(topics, context.speakers.guests) if topics else _quote_title(sentences)
    category = await categories.classify_category(
        ", ".join(topic.phrase for topic in topics[:MAX_CATEGORY_TOPICS]) or title, classifier
    )
    return ExtractionResult(title, overview, category, extraction, [item.decision for item in detected])


def _build_quoted_notes(turns: Sequence[Turn], context: ExtractionContext, extraction: Extraction) -> ExtractionResult:
    sentences = scoring.score_uniformly(_drop_secrets(split_unparsed_sentences(turns)))
    participants = Participants(turns, context)
    is_monologue = len(participants.names) == 1
    points = [
        ("" if is_monologue else f"{participants.get_name(scored.sentence.turn)}: ")
        + truncate_text(scored.sentence.text, MAX_POINT_LENGTH)
        for scored in select_key_points(sentences, is_english=False)
    ]
    is_paragraph = len(points) <= MAX_PARAGRAPH_POINTS
    overview = layout.format_overview(
        " ".join(points) if is_paragraph else "", [] if is_paragraph else points, [], [], participants, context
    )
    title = _quote_title(sentences)
    return ExtractionResult(
        title, f"{overview}\n\n{UNSUPPORTED_LANGUAGE_NOTICE}", categories.DEFAULT_CATEGORY, extraction
    )


def _drop_secrets(sentences: Sequence[Sentence]) -> list[Sentence]:
    return [
        sentence
        for sentence in sentences
        if sentence.text and SECRET_MARKER not in sentence.quote and not has_secret_mention(sentence.text)
    ]


def _build_overview(
    participants: Participants,
    sentences: Sequence[ScoredSentence],
    topics: Sequence[Topic],
    detected: Sequence[DetectedDecision],
    extraction: Extraction,
    context: ExtractionContext,
) -> str:
    decisions = [item.decision for item in detected]
    tasks = layout.list_agreed_tasks(extraction)
    if len(participants.names) == 1 and len(sentences) <= MAX_PARAGRAPH_POINTS:  # A short note is its own overview.
        texts = [capitalize_first(truncate_text(scored.sentence.text, MAX_POINT_LENGTH)) for scored in sentences]
        return layout.format_overview(" ".join(texts), [], [], [], participants, context)
    listed_texts = [*(task.description for task in tasks), *(decision.text for decision in decisions)]
    key_points = select_key_points(
        sentences,
        excluded={item.sentence_index for item in detected},
        covered_terms=extract_content_terms(" ".join(listed_texts)),
        topic_terms=extract_content_terms(" ".join(topic.phrase for topic in topics[:MAX_MAIN_TOPICS])),
    )
    points = [_format_point(scored.sentence, participants) for scored in key_points]
    introduction = _build_introduction(participants.names, topics[:MAX_MAIN_TOPICS])
    word_count = sum(count_words(scored.sentence.text) for scored in sentences)
    if len(points) > MAX_PARAGRAPH_POINTS or (len(points) > 1 and word_count > MAX_PARAGRAPH_SOURCE_WORDS):
        return layout.format_overview(introduction, points, decisions, tasks, participants, context)
    paragraph = join_reports(points, participants.names) or introduction
    return layout.format_overview(paragraph, [], decisions, tasks, participants, context)


def _format_point(sentence: Sentence, participants: Participants) -> str:
    text = truncate_text(strip_discourse_markers(sentence.text) or sentence.text, MAX_POINT_LENGTH)
    if len(participants.names) == 1:
        return capitalize_first(text) + ("." if text[-1].isalnum() else "")
    return report_sentence(
        text, Interlocutors(participants.get_name(sentence.turn), participants.find_listener(sentence.turn))
    )


def _build_introduction(participants: Sequence[str], topics: Sequence[Topic]) -> str:
    if not topics:
        return ""
    subject = join_list([f"the {topic.phrase}" if topic.has_article else topic.phrase for topic in topics])
    if len(participants) == 1:
        return f"Notes on {subject}."
    names = ["you" if name == READER else name for name in participants[:MAX_INTRODUCED_PARTICIPANTS]]
    others = ["others"] if len(participants) > MAX_INTRODUCED_PARTICIPANTS else []
    return f"{capitalize_first(join_list([*names, *others]))} talked about {subject}."


def _build_title(topics: Sequence[Topic], guests: Sequence[str]) -> str:
    """Name the best topic, the second if its score is close, and one or two guests if they fit."""
    phrases = [topic.phrase for topic in topics[:2] if topic.score >= MIN_SECOND_TOPIC_RATIO * topics[0].score]
    subject = capitalize_first(join_list(phrases))
    title = f"{subject} with {join_list(guests)}" if 0 < len(guests) <= 2 else subject
    return title if len(title) <= MAX_TITLE_LENGTH else truncate_text(subject, MAX_TITLE_LENGTH)


def _quote_title(sentences: Sequence[ScoredSentence]) -> str:
    """Use the sentence with most terms among the key points, or else the first one."""
    candidates = select_key_points(sentences, is_english=False) or sentences[:1]
    if not candidates:
        return DEFAULT_TITLE
    text = max(candidates, key=lambda scored: len(scored.terms)).sentence.text
    return truncate_text(re.sub(r"[.。]+$", "", text), MAX_TITLE_LENGTH) or DEFAULT_TITLE
