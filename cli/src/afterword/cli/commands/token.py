from datetime import timedelta
from pathlib import Path

import click
from click.core import ParameterSource

from afterword.cli.data_directory import data_option, load_environment

USER_LIFETIME = timedelta(days=30)
SERVICE_LIFETIME = timedelta(hours=1)


@click.command("token")
@click.argument("uid", required=False)
@click.option("--service", metavar="NAME", help="Print a credential for gRPC callers instead, valid for an hour.")
@data_option
def print_token(uid: str | None, service: str | None, data_directory: Path) -> None:
    """Print a bearer token for local authentication, valid for 30 days."""
    from afterword.common.tokens import Signer

    if bool(uid) == bool(service):
        raise click.UsageError("Give either a UID or --service NAME.")
    secret = load_environment(data_directory).get("AFTERWORD_SERVICE_SECRET") or _create_service_secret(data_directory)
    if uid:
        click.echo(Signer(secret, "user").issue(uid, USER_LIFETIME))
    elif service:
        click.echo(Signer(secret, "service").issue(service, SERVICE_LIFETIME))


def _create_service_secret(data_directory: Path) -> str:
    """Only in a directory that the user named: a default one may not be the directory that their server uses."""
    if click.get_current_context().get_parameter_source("data_directory") is ParameterSource.DEFAULT:
        raise click.ClickException(
            f"No server is running, and none has used {data_directory}. Start one with `afterword up`, or give --data."
        )
    click.echo(
        f"No server has used {data_directory} yet. This token is valid only for one that is started on it.", err=True
    )
    return load_environment(data_directory, generate=("AFTERWORD_SERVICE_SECRET",))["AFTERWORD_SERVICE_SECRET"]
