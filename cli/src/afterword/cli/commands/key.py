from urllib.parse import quote

import click

from afterword.cli.connection import Connection, add_connection_options, parse_response, require_success
from afterword.cli.restricted_access import allow_restricted_option

PATHS = {"developer": "/v1/dev/keys", "mcp": "/v1/mcp/keys"}


@click.group("key")
def manage_keys() -> None:
    """Create, list and revoke a user's developer and MCP keys."""


@manage_keys.command("create")
@click.argument("name", default="command line")
@click.option("--mcp", is_flag=True, help="Create a key for an MCP client.")
@click.option("--write", is_flag=True, help="Give the key every read and write scope.")
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    help="As `memories:write`, or `memories.write` with --mcp. May be repeated.  "
    "[default: every read scope; with --mcp, every read and write scope]",
)
@allow_restricted_option
@add_connection_options
def create_key(
    connection: Connection, name: str, mcp: bool, write: bool, scopes: tuple[str, ...], allow_restricted: bool
) -> None:
    """Print a new key, and nothing else. It is not shown again."""
    from afterword.privacy.domain.keys import DEVELOPER, MCP

    if write and scopes:
        raise click.UsageError("Give either --write or --scope.")
    family = MCP if mcp else DEVELOPER
    scopes = scopes or (family.scopes if write else family.default_scopes)
    if allow_restricted:
        scopes = (*scopes, family.restricted_scope)
    with connection.open_http_client() as client:
        created = parse_response(
            client.post(PATHS["mcp" if mcp else "developer"], json={"name": name, "scopes": scopes})
        )
    click.echo(created["key"])


@manage_keys.command("list")
@add_connection_options
def list_keys(connection: Connection) -> None:
    """Show each key's id, first and last characters, last use, scopes and name."""
    with connection.open_http_client() as client:
        keys = [key for path in PATHS.values() for key in parse_response(client.get(path))]
    for key in keys:
        last_used = (key["last_used_at"] or "never used")[:10]
        scopes = ",".join(key["scopes"]) or "no scopes"
        click.echo(f"{key['id']}  {key['key_prefix']}  {last_used}  {scopes}  {key['name']}")
    if not keys:
        click.echo("No keys.")


@manage_keys.command("revoke")
@click.argument("key_id", metavar="ID")
@add_connection_options
def revoke_key(connection: Connection, key_id: str) -> None:
    """Revoke a key, with immediate effect."""
    with connection.open_http_client() as client:
        for path in PATHS.values():
            if any(key["id"] == key_id for key in parse_response(client.get(path))):
                require_success(client.delete(f"{path}/{quote(key_id, safe='')}"))
                click.echo("Revoked.")
                return
    raise click.ClickException("The user has no key with that id. `afterword key list` shows the ids.")
