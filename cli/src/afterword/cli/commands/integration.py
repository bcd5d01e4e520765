from pathlib import Path
from typing import Any

import click

from afterword.cli.connection import DEFAULT_USER, create_operator_channels
from afterword.cli.data_directory import data_option
from afterword.cli.restricted_access import allow_restricted_option

CAPABILITIES = {
    "read": "read_memories",
    "create": "create_memories",
    "read-conversations": "read_conversations",
    "create-conversations": "create_conversations",
    "read-tasks": "read_tasks",
}
DEFAULT_CAPABILITIES = ("read", "create")
user_option = click.option(
    "--user", default=DEFAULT_USER, envvar="AFTERWORD_USER", show_default=True, help="Whose account it may access."
)


@click.group("integration")
def manage_integrations() -> None:
    """Register apps that read or add memories through /v2/integrations."""


@manage_integrations.command("add")
@click.argument("app_id")
@click.option(
    "--can",
    multiple=True,
    type=click.Choice(list(CAPABILITIES)),
    help="May be repeated.  [default: read and create, for memories]",
)
@allow_restricted_option
@user_option
@data_option
def add_integration(app_id: str, can: tuple[str, ...], allow_restricted: bool, user: str, data_directory: Path) -> None:
    """Register an app, enable it for a user, and print its key. Adding it again replaces the key."""
    capabilities = [CAPABILITIES[name] for name in can or DEFAULT_CAPABILITIES]
    if allow_restricted:
        capabilities.append("read_restricted")
    key = _call_rpc(data_directory, "RegisterIntegration", app_id=app_id, capabilities=capabilities).key
    click.echo(key)  # First, since any previous key is already invalid.
    _set_integration_enabled(data_directory, app_id, user, enabled=True, restricted_access=allow_restricted)


@manage_integrations.command("enable")
@click.argument("app_id")
@allow_restricted_option
@user_option
@data_option
def enable_integration(app_id: str, allow_restricted: bool, user: str, data_directory: Path) -> None:
    """Let a registered app access a user's memories."""
    _set_integration_enabled(data_directory, app_id, user, enabled=True, restricted_access=allow_restricted)
    click.echo("Enabled.")


@manage_integrations.command("disable")
@click.argument("app_id")
@user_option
@data_option
def disable_integration(app_id: str, user: str, data_directory: Path) -> None:
    """Stop an app from accessing a user's memories, immediately."""
    _set_integration_enabled(data_directory, app_id, user, enabled=False)
    click.echo("Disabled.")


@manage_integrations.command("remove")
@click.argument("app_id")
@data_option
def remove_integration(app_id: str, data_directory: Path) -> None:
    """End an app's access for every user, immediately."""
    _call_rpc(data_directory, "RemoveIntegration", app_id=app_id)
    click.echo("Removed.")


def _set_integration_enabled(
    data_directory: Path, app_id: str, uid: str, *, enabled: bool, restricted_access: bool = False
) -> None:
    from afterword.common.clock import get_system_time

    owner = {"uid": uid, "surface": "app", "credential_issued_at": get_system_time()}
    _call_rpc(
        data_directory,
        "SetIntegrationEnabled",
        owner=owner,
        app_id=app_id,
        enabled=enabled,
        restricted_access=restricted_access,
    )


def _call_rpc(data_directory: Path, method_name: str, **fields: Any) -> Any:
    import asyncio

    from afterword.api.privacy.v1 import integration_service_pb2 as pb
    from afterword.api.privacy.v1.integration_service_pb2_grpc import IntegrationServiceStub
    from afterword.common.codec import rest_codec
    from afterword.common.errors import UnavailableError

    async def send_request() -> Any:
        channels = create_operator_channels(data_directory)
        try:
            stub = IntegrationServiceStub(channels.get_channel("privacy"))
            return await getattr(stub, method_name)(rest_codec.decode(getattr(pb, f"{method_name}Request"), fields))
        except UnavailableError as error:
            raise click.ClickException(f"{error}. Is the server running? Start one with `afterword up`.") from None
        finally:
            await channels.close()

    return asyncio.run(send_request())
