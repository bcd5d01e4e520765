import json
from typing import Any

import click


@click.group("generate")
def generate_file() -> None:
    """Print cloud set-up and reference pages from the code's own declarations."""


@generate_file.command("indexes")
def generate_indexes() -> None:
    """Firestore's indexes, exemptions and TTL policies, as `firestore.indexes.json`."""
    from afterword.cli.admin import declarations, firestore_indexes
    from afterword.common.store import Expiry, Index, Unindexed

    declarations.import_services()
    sections = firestore_indexes.build_index_definitions(Index.declared, Expiry.declared, Unindexed.declared)
    click.echo("{\n" + ",\n".join(_format_section(name, entries) for name, entries in sections.items()) + "\n}")


@generate_file.command("topics")
def generate_topics() -> None:
    """Pub/Sub's topics, with their publishers and subscriptions, as Terraform variables."""
    from afterword.cli.admin import declarations

    click.echo(json.dumps({"topics": declarations.collect_topics()}, indent=2))


@generate_file.command("httproute")
@click.option("--gateway", required=True, metavar="[NAMESPACE/]NAME", help="The Gateway to attach to.")
@click.option("--hostname", "hostnames", multiple=True, help="A hostname of Omi's own HTTPRoute. Repeatable.")
@click.option("--service", default="afterword-gateway", show_default=True, help="The Service of Afterword's gateway.")
@click.option("--port", type=click.IntRange(1, 65535), default=80, show_default=True, help="That Service's port.")
@click.option("--regex", "use_regex", is_flag=True, help="Match path parameters by regular expression, not by prefix.")
def generate_http_routes(gateway: str, hostnames: tuple[str, ...], service: str, port: int, use_regex: bool) -> None:
    """The routes that Afterword serves, as Gateway API HTTPRoutes, to split traffic at the ingress."""
    import yaml

    from afterword.cli.admin import http_routes
    from afterword.gateway.main import list_api_operations

    matches = http_routes.build_matches(list_api_operations(), use_regex=use_regex)
    routes = http_routes.build_http_routes(matches, gateway=gateway, hostnames=hostnames, service=service, port=port)
    click.echo(yaml.safe_dump_all(routes, sort_keys=False, default_flow_style=None), nl=False)


@generate_file.command("settings")
def generate_settings_page() -> None:
    """Every setting, as Markdown."""
    from afterword.cli.admin import settings_page

    click.echo(settings_page.render_page(), nl=False)


def _format_section(name: str, entries: list[Any]) -> str:
    """One entry a line, so that diffs stay readable."""
    return f'  "{name}": [\n' + ",\n".join(f"    {json.dumps(entry)}" for entry in entries) + "\n  ]"
