"""Pins every name that users, operators or stored data depend on, so that renaming an identifier cannot change one.

After adding a name on purpose, run this test with UPDATE_SNAPSHOT=1 and review the diff of `public_names.json`.
"""

import json
import os
import re
from pathlib import Path

import click
from opentelemetry.metrics import Instrument
from pydantic import BaseModel

from afterword.cli import main
from afterword.cli.admin.declarations import collect_topics, import_packages
from afterword.common.errors import ERROR_TYPES_BY_REASON
from afterword.common.settings import SERVICES, CacheSettings, EnvSettings
from tests.contract.factories import populate_account

ROOT = Path(__file__).parents[1]
SNAPSHOT_PATH = Path(__file__).with_name("public_names.json")


def list_module_values(*packages):
    return [value for module in import_packages(*packages) for value in vars(module).values()]


def list_subclasses(base, *packages):
    classes = [value for value in list_module_values(*packages) if isinstance(value, type)]
    return [cls for cls in classes if issubclass(cls, base) and cls.__module__.startswith("afterword.")]


def list_commands(command, prefix):
    flags = [flag for option in command.params if isinstance(option, click.Option) for flag in option.opts]
    variables = [f"${option.envvar}" for option in command.params if option.envvar]
    yield " ".join([prefix, *sorted(flags), *sorted(variables)])
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from list_commands(command.get_command(context, name), f"{prefix} {name}")


async def list_mcp_tools(cluster, user):
    key = await user.json("POST", "/v1/mcp/keys", {"name": "snapshot"})
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    response = await cluster.create_client(key["key"], Accept="application/json").json("POST", "/v1/mcp/sse", request)
    return [
        f"{tool['name']}({', '.join(tool['inputSchema']['properties'])}): {tool['description']}"
        for tool in response["result"]["tools"]
    ]


def list_documented_imports():
    """Also runs each import, so that a documented name that no longer exists fails here."""
    pages = "\n".join(page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    statements = re.findall(r"^from afterword\.\S+ import .+$", pages, re.MULTILINE)
    exec("\n".join(statements), {})
    return statements


async def collect_public_names(cluster, user):
    written_paths = []
    cluster.spy.after.append(lambda call: call.name == "documents.commit" and written_paths.extend(call.paths))
    await populate_account(cluster, user)
    export = await user.json("GET", "/v1/users/export")
    packages = ("common", "gateway", *SERVICES)
    settings_classes = set(list_subclasses(EnvSettings, *packages)) - {CacheSettings}
    index_definitions = (ROOT / "deploy/cloud/firestore.indexes.json").read_text()
    return {
        "environment_variables": [field.alias for cls in settings_classes for field in cls.model_fields.values()],
        "commands": list_commands(main, "afterword"),
        "mcp_tools": await list_mcp_tools(cluster, user),
        "subscriptions": [name for topic in collect_topics().values() for name in topic["subscriptions"]],
        "topics": collect_topics(),
        "job_kinds": [
            f"{name}: {kind}" for name, service in cluster.services.items() for kind in service.jobs._handlers
        ],
        "written_collections": [path.split("/")[-2] for path in written_paths if "/change_pages/" not in path],
        "indexed_collections": re.findall(r'"collectionGroup": "(\w+)"', index_definitions),
        "export_sections": [*export, *(f"task_data.{name}" for name in export["task_data"])],
        "metrics": [value._name for value in list_module_values(*packages) if isinstance(value, Instrument)],
        "model_response_classes": [
            cls.__name__ for cls in list_subclasses(BaseModel, *SERVICES) if not issubclass(cls, EnvSettings)
        ],
        "error_reasons": [f"{reason}: {error_type.code}" for reason, error_type in ERROR_TYPES_BY_REASON.items()],
        "documented_imports": list_documented_imports(),
    }


async def test_public_and_stored_names_match_the_snapshot(cluster, ana):
    actual = {category: sorted(set(names)) for category, names in (await collect_public_names(cluster, ana)).items()}
    if os.environ.get("UPDATE_SNAPSHOT"):
        SNAPSHOT_PATH.write_text(json.dumps(actual, indent=2) + "\n")
    assert actual == json.loads(SNAPSHOT_PATH.read_text())
