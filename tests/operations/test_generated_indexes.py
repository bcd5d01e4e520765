import pytest

from afterword.cli.admin.firestore_indexes import build_index_definitions
from afterword.common.store import DOCUMENT_ID, Expiry, GroupIndex, Index, Unindexed


@pytest.fixture(autouse=True)
def empty_declarations(monkeypatch):
    for declaration_class in (Index, Expiry, Unindexed):
        monkeypatch.setattr(declaration_class, "declared", set())


@pytest.mark.parametrize(
    ("index_options", "expected"),
    [
        ({"order": ("-at",)}, None),
        ({"equal": ("a", "b"), "contains": "tags"}, None),
        ({"equal": ("a",), "order": ("-at",)}, "a ASCENDING, at DESCENDING"),
        ({"contains": "tags", "order": ("at",)}, "tags CONTAINS, at ASCENDING"),
        ({"order": ("-score", "at")}, "score DESCENDING, at ASCENDING"),
        ({"order": ("-at", DOCUMENT_ID)}, "at DESCENDING, __name__ ASCENDING"),
    ],
)
def test_a_query_gets_a_composite_index_only_if_firestore_needs_one(index_options, expected):
    indexes = build_index_definitions([Index("rows", **index_options)], [], [])["indexes"]
    descriptions = [", ".join(" ".join(field.values()) for field in index["fields"]) for index in indexes]
    assert descriptions == ([expected] if expected else [])


def test_an_exemption_keeps_the_single_field_indexes_that_queries_use():
    queries = [Index("rows", order=("-at",)), Index("rows", equal=("uid",)), Index("others", equal=("uid",))]
    queries.append(Index("rows", among="key"))
    overrides = build_index_definitions(queries, [Expiry("rows", "until")], [Unindexed("rows")])["fieldOverrides"]
    assert {
        override["fieldPath"]: ([index["order"] for index in override["indexes"]], override.get("ttl"))
        for override in overrides
    } == {
        "*": ([], None),
        "at": (["DESCENDING"], None),
        "key": (["ASCENDING"], None),
        "uid": (["ASCENDING"], None),
        "until": ([], True),
    }


def test_a_group_query_adds_its_index_and_keeps_the_automatic_ones():
    (override,) = build_index_definitions([GroupIndex("rows", order=("at",))], [], [])["fieldOverrides"]
    assert [(index["order"], index["queryScope"]) for index in override["indexes"]] == [
        ("ASCENDING", "COLLECTION"),
        ("DESCENDING", "COLLECTION"),
        ("ASCENDING", "COLLECTION_GROUP"),
    ]
