"""Builds the knowledge graph from assertions, with the node and edge ids that Omi's clients expect."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from afterword.api.memory.v1.graph_service_pb2 import Edge, Node
from afterword.api.memory.v1.item_pb2 import Assertion, Item
from afterword.memory.domain import assertions, lifecycle, policy

NODE_TYPES = ("person", "place", "organization", "thing", "concept")
DEFAULT_NODE_TYPE = "entity"
MAX_CATALOG_LABEL_LENGTH = 240
_ENTITY_ID_PATTERN = re.compile(r"ent_[0-9a-f]{20}")


class GraphFact(NamedTuple):
    assertion: Assertion
    memory_id: str = ""
    """Empty for a fact that is not stored."""

    @classmethod
    def from_item(cls, item: Item) -> GraphFact:
        return cls(item.assertion, item.memory.id)


class Graph(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]


def is_in_graph(item: Item) -> bool:
    return lifecycle.is_long_term(item) and assertions.is_complete(item.assertion) and policy.is_shareable(item)


def build_catalog_node(item: Item) -> Node:
    memory = item.memory
    return Node(
        id=f"memory:{memory.id}",
        label=memory.content[:MAX_CATALOG_LABEL_LENGTH],
        node_type="concept",
        memory_ids=[memory.id],
        created_at=memory.created_at,
        updated_at=memory.updated_at,
    )


def build_graph(facts: Iterable[GraphFact], owner_label: str = "") -> Graph:
    """Nodes are sorted by id, and edges by source, target and label. `owner_label` labels the owner's node."""
    nodes: dict[str, Node] = {}
    edges: dict[tuple[str, str, str], Edge] = {}
    for assertion, memory_id in facts:
        source = _upsert_node(nodes, assertion.subject, "", owner_label)
        _add_memory_id(source, memory_id)
        predicate = f"not_{assertion.predicate}" if assertion.negated else assertion.predicate
        arguments = assertions.list_entities(assertion) or [
            argument for argument in assertion.arguments if argument.slot in assertions.QUANTITY_SLOTS
        ]
        for argument in arguments:
            target = _upsert_node(nodes, argument.value, argument.entity_type, owner_label)
            _add_memory_id(target, memory_id)
            label = f"{predicate}:{argument.slot}" if len(arguments) > 1 else predicate
            edge = edges.setdefault((source.id, target.id, label), _build_edge(source.id, target.id, label))
            _add_memory_id(edge, memory_id)
    return Graph([nodes[key] for key in sorted(nodes)], [edges[key] for key in sorted(edges)])


def _upsert_node(nodes: dict[str, Node], label: str, node_type: str, owner_label: str) -> Node:
    """The first label and the first known type of an entity are kept. Other labels become aliases."""
    label = " ".join(label.split())
    node_id = _compute_entity_id(label)
    if node_id == assertions.OWNER_SUBJECT:
        label = owner_label or label
        node_type = "person"
    node = nodes.setdefault(node_id, Node(id=node_id, label=label, node_type=DEFAULT_NODE_TYPE))
    if node.node_type == DEFAULT_NODE_TYPE and node_type in NODE_TYPES:
        node.node_type = node_type
    if label != node.label and label not in node.aliases:
        node.aliases.append(label)
    return node


def _build_edge(source_id: str, target_id: str, label: str) -> Edge:
    digest = _compute_digest("canonical-graph-edge", {"source_id": source_id, "target_id": target_id, "label": label})
    return Edge(id=f"edge_{digest[:24]}", source_id=source_id, target_id=target_id, label=label)


def _add_memory_id(element: Node | Edge, memory_id: str) -> None:
    if memory_id:
        element.memory_ids[:] = sorted({*element.memory_ids, memory_id})


def _compute_entity_id(label: str) -> str:
    folded_label = label.casefold()
    if folded_label == assertions.OWNER_SUBJECT or _ENTITY_ID_PATTERN.fullmatch(folded_label):
        return folded_label
    return "ent_" + _compute_digest("canonical-graph-entity", {"label": folded_label})[:20]


def _compute_digest(namespace: str, fields: dict[str, str]) -> str:
    canonical_json = json.dumps(fields, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(f"{namespace}|{canonical_json}".encode()).hexdigest()
