"""Shadowing and deletion within a lineage."""

from afterword.api.memory.v1.item_pb2 import AdmissionReceipt
from afterword.memory.domain import lifecycle, lineage, policy
from services.memory.tests.factories import BASE_TIME, build_captured_item


def build_items(*memory_ids):
    return {memory_id: build_captured_item(memory_id) for memory_id in memory_ids}


def build_supersession_chain():
    items = build_items("oldest", "middle", "newest")
    lifecycle.supersede_item(items["oldest"], items["middle"], BASE_TIME)
    lifecycle.supersede_item(items["middle"], items["newest"], BASE_TIME)
    return items


def list_current_ids(items):
    return [memory_id for memory_id, item in items.items() if policy.is_current(item)]


def test_deleting_the_newest_item_reinstates_only_its_predecessor():
    items = build_supersession_chain()
    lineage.delete_with_duplicates([items["newest"]], items, BASE_TIME)
    assert list_current_ids(items) == ["middle"]


def test_deleting_an_intermediate_item_attaches_its_child_to_its_parent():
    items = build_supersession_chain()
    lineage.delete_with_duplicates([items["middle"]], items, BASE_TIME)
    assert list_current_ids(items) == ["newest"]
    assert items["oldest"].memory.superseded_by == "newest"


def test_deleting_a_duplicate_deletes_its_parent_and_siblings():
    items = build_items("root", "first", "second", "unrelated")
    items["first"].parent_id = "root"
    items["second"].parent_id = "root"
    lineage.delete_with_duplicates([items["first"]], items, BASE_TIME)
    assert list_current_ids(items) == ["unrelated"]


def test_a_root_shadows_its_duplicate_unless_only_the_duplicate_is_long_term():
    items = build_items("root", "duplicate")
    items["duplicate"].parent_id = "root"
    assert lineage.find_shadowed_ids(items) == {"duplicate"}
    lifecycle.promote_item(items["duplicate"], AdmissionReceipt(basis="consolidation"), BASE_TIME)
    assert lineage.find_shadowed_ids(items) == {"root"}


def test_a_cycle_is_one_lineage():
    items = build_items("a", "b")
    items["a"].parent_id = "b"
    items["b"].parent_id = "a"
    assert lineage.find_shadowed_ids(items) == {"b"}
    assert lineage.list_descendants("a", items) == [items["b"]]
