"""Extracts a conversation's notes, facts and tasks."""

from afterword.conversations.extraction.extractor import ConversationExtractor, create_extractor
from afterword.conversations.extraction.result import ExtractionResult
from afterword.conversations.extraction.turns import Turn, parse_text_turns

__all__ = ["ConversationExtractor", "ExtractionResult", "Turn", "create_extractor", "parse_text_turns"]
