"""The categories that released clients know."""

from afterword.conversations.extraction.classifiers import SentenceClassifier

DEFAULT_CATEGORY = "other"
MIN_CATEGORY_SCORE = 0.17
EMOJI_BY_CATEGORY = {
    "personal": "📝",
    "education": "🎓",
    "health": "🩺",
    "finance": "💰",
    "legal": "⚖️",
    "philosophy": "🤔",
    "spiritual": "🙏",
    "science": "🔬",
    "entrepreneurship": "🚀",
    "parenting": "🍼",
    "romantic": "❤️",
    "travel": "✈️",
    "inspiration": "✨",
    "technology": "💻",
    "business": "📈",
    "social": "🥂",
    "work": "💼",
    "sports": "⚽",
    "politics": "🗳️",
    "literature": "📚",
    "history": "🏛️",
    "architecture": "🏗️",
    "music": "🎵",
    "weather": "🌦️",
    "news": "📰",
    "entertainment": "🎬",
    "psychology": "🧠",
    "real": "🏠",
    "design": "🎨",
    "family": "👪",
    "economics": "📊",
    "environment": "🌍",
    "other": "💬",
}


async def classify_category(topics: str, classifier: SentenceClassifier) -> str:
    [scores] = await classifier.score_labels("category", [topics])
    category = max(scores, key=scores.__getitem__)
    return category if scores[category] >= MIN_CATEGORY_SCORE else DEFAULT_CATEGORY
