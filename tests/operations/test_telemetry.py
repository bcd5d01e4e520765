import json
import re
import signal
from pathlib import Path

import pytest

from afterword.cli.admin.declarations import collect_topics
from afterword.common.events import Topic
from tests.harness.clients import wait_until
from tests.harness.collector import Collector
from tests.harness.process_cluster import ProcessCluster
from tests.operations.factories import build_conversation

ROOT = Path(__file__).parents[2]
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"


def list_prometheus_names(metric):
    name = metric.name.replace(".", "_") + ("_seconds" if metric.unit == "s" else "")
    suffixes = {"histogram": ("_bucket", "_count", "_sum"), "sum": ("_total",), "gauge": ("",)}
    return {name + suffix for suffix in suffixes[metric.WhichOneof("data")]}


async def is_trace_complete(collector):
    spans = {span.span_id: (part, span) for part, span in collector.list_spans() if span.trace_id.hex() == TRACE_ID}

    def list_span_path(part, span):
        parent = spans.get(span.parent_span_id)
        return [*(list_span_path(*parent) if parent else []), f"{part} {span.name}"]

    span_paths = [" > ".join(list_span_path(part, span)) for part, span in spans.values()]
    root_pattern = "afterword-gateway POST /v1/conversations/from-segments > afterword-conversations /afterword.api"
    leaf_patterns = ["afterword-conversations publish afterword.conv"]
    for name in ("memory", "tasks"):
        # The request's own call and the subscriber race to commit, so the commit may be under either.
        leaf_patterns += [
            f"afterword-{name} afterword.conversation-processed.{name} .* store ",
            f"afterword-{name} store commit",
        ]
    return all(
        any(re.match(f"{root_pattern}.* > {leaf_pattern}", path) for path in span_paths)
        for leaf_pattern in leaf_patterns
    )


@pytest.mark.timeout(400)
async def test_one_trace_crosses_the_processes_and_every_charted_metric_is_exported(settings, model_server, tmp_path):
    # The unscripted model fails, which produces a log line inside the trace.
    model_settings = {"AFTERWORD_LLM_URL": model_server.url, "AFTERWORD_LLM_MODEL": "scripted"}
    with Collector() as collector:
        async with ProcessCluster(
            settings | collector.settings | model_settings, tmp_path / "log", separate=True
        ) as cluster:
            ana = cluster.sign_in()
            trace_headers = {"traceparent": f"00-{TRACE_ID}-00f067aa0ba902b7-01"}
            await ana.json("POST", "/v1/conversations/from-segments", build_conversation(), headers=trace_headers)
            await wait_until(lambda: is_trace_complete(collector), 90)
            assert set(cluster.kill(signal_number=signal.SIGTERM)) == {0}

    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert any(line.get("trace_id") == TRACE_ID for line in lines)

    exported = {name for metric in collector.list_metrics() for name in list_prometheus_names(metric)}
    for file in ("alerts.yaml", "dashboard.json"):
        assert set(re.findall(r"afterword_\w+", (ROOT / "deploy/monitoring" / file).read_text())) <= exported


async def test_a_service_publishes_only_to_topics_that_the_cloud_configuration_allows(cluster, ana):
    published = set()

    def record_publication(call):
        if call.name == "events.publish":
            published.add((call.service, call.args[0]))

    cluster.spy.before.append(record_publication)
    await ana.json("POST", "/v1/users/fcm-token", {"fcm_token": "token", "time_zone": "UTC"})
    await ana.json("POST", "/v1/action-items", {"description": "Prune", "due_at": "2099-01-01T00:00:00Z"})
    ids = [(await ana.json("POST", "/v1/conversations/from-segments", build_conversation()))["id"] for _ in range(2)]
    await ana.json("POST", "/v1/conversations/merge", {"conversation_ids": ids})
    await cluster.wait_until_idle()
    await ana.json("DELETE", "/v1/users/delete-account", {})
    await cluster.wait_until_idle()

    allowed = {
        (service, Topic(name, tuple(topic["subscriptions"].values())))
        for name, topic in collect_topics().items()
        for service in topic["publishers"]
    }
    assert {service for service, _ in published} == set(cluster.services)
    assert published <= allowed
