import random

import pytest

from afterword.common.ml.embedder import get_embedder
from afterword.common.ml.search import SearchIndex

TEXTS = [
    "Runs marathons in spring",
    "毎朝コーヒーを飲みます",
    "Takes tea at the Café Zoë",
    "ฉันชอบกินข้าวผัด",
    "मुझे किताबें पसंद हैं",
    "저는 커피를 좋아해요",
    "猫が好きです",
    "Saw The Who",
]


@pytest.fixture
async def index():
    index = SearchIndex()
    for text, vector in zip(TEXTS, await get_embedder({}).embed(TEXTS), strict=True):
        index.put(text, text, vector)
    return index


async def search_keys(index, query):
    (vector,) = await get_embedder({}).embed([query])
    return [hit.key for hit in index.search(query, vector)]


@pytest.mark.parametrize(
    ("query", "text_index"),
    [
        ("running a MARATHON", 0),
        ("コーヒー", 1),
        ("ｺｰﾋｰ", 1),
        ("zoe", 2),
        ("ข้าวผัด", 3),
        ("किताबें", 4),
        ("커피", 5),
        ("猫", 6),
    ],
)
async def test_keyword_matches_in_any_script_inflection_or_case(index, query, text_index):
    assert await search_keys(index, query) == [TEXTS[text_index]]


async def test_semantic_search_matches_paraphrases_but_not_unrelated_queries(index):
    assert await search_keys(index, "long-distance jogging") == [TEXTS[0]]
    assert await search_keys(index, "the mortgage of the") == []
    assert (await search_keys(index, "the who"))[0] == "Saw The Who"


def test_edited_index_scores_equal_those_of_a_rebuilt_index():
    rng = random.Random(3)
    edited = SearchIndex()
    texts = {}
    for _ in range(400):
        key = str(rng.randrange(30))
        if rng.random() < 0.4:
            edited.remove(key)
            texts.pop(key, None)
        else:
            texts[key] = " ".join(rng.choices(["fig", "oak", "elm", "yew"], k=rng.randrange(5))), rng.randbytes(384)
            edited.put(key, *texts[key])
    rebuilt = SearchIndex()
    vector = rng.randbytes(384)
    for key, entry in texts.items():
        rebuilt.put(key, *entry)
    scores = [{hit.key: hit.score for hit in index.search("fig oak", vector)} for index in (edited, rebuilt)]
    assert scores[0] and scores[0] == pytest.approx(scores[1], abs=1e-5)


async def test_embedder_without_model_files_returns_none_and_logs_a_warning(tmp_path, caplog):
    assert await get_embedder({"AFTERWORD_MODELS": str(tmp_path)}).embed(["anything"]) is None
    assert "keyword only" in caplog.text


def test_context_boost_applies_only_to_nearby_timestamps_and_keeps_the_best_hit_first():
    index = SearchIndex()
    index.put("nearby", "The boat leaves at nine", timestamp=1010)
    index.put("distant", "The boat leaves at ten", timestamp=9000)
    index.put("best", "Booked the boat to Islay", timestamp=1000)
    assert [hit.key for hit in index.search("Islay boat")] == ["best", "nearby", "distant"]
    assert list(SearchIndex().search("boat", bytes([1] * 384))) == []
