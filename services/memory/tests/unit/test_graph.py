"""Building nodes and edges from assertions."""

from afterword.memory.domain.graph import GraphFact, build_graph
from services.memory.tests.factories import build_captured_item


def test_labels_that_differ_in_case_or_spacing_are_one_node():
    items = [build_captured_item("New  York", "visit"), build_captured_item("new york", "visit")]
    graph = build_graph(map(GraphFact.from_item, items), owner_label="Ana")
    assert [(node.label, node.aliases) for node in graph.nodes] == [("New York", ["new york"]), ("Ana", [])]
    assert [edge.memory_ids for edge in graph.edges] == [["New  York", "new york"]]


def test_a_negated_unstored_fact_has_a_prefixed_label_and_no_memory_id():
    (edge,) = build_graph([GraphFact(build_captured_item("meat", "eat", negated=True).assertion)]).edges
    assert (edge.label, edge.memory_ids) == ("not_eat", [])
