"""Connects a command to a running server: as a user over REST, or as an operator over gRPC."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from afterword.cli.data_directory import data_option, load_environment, read_server_addresses

if TYPE_CHECKING:
    import httpx

    from afterword.common.rpc.client import ChannelPool

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_USER = "me"


@dataclass(frozen=True)
class Connection:
    data_directory: Path
    url: str | None
    token: str | None
    user: str

    @contextmanager
    def open_http_client(self) -> Iterator[httpx.Client]:
        """A client authenticated as the user. Transport errors are raised as ClickException."""
        import httpx

        url = self.url or read_server_addresses(self.data_directory).get("AFTERWORD_URL", DEFAULT_URL)
        headers = {"Authorization": f"Bearer {self.token or self._issue_local_token()}"}
        try:
            with httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(600, connect=5)) as client:
                yield client
        except httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol, httpx.InvalidURL:
            raise click.ClickException(f"Cannot connect to {url}. Start a server with `afterword up`.") from None
        except httpx.TransportError as error:
            raise click.ClickException(f"The connection to {url} was interrupted: {error}") from None

    def _issue_local_token(self) -> str:
        from afterword.common.tokens import Signer

        if not (secret := load_environment(self.data_directory).get("AFTERWORD_SERVICE_SECRET")):
            raise click.ClickException(f"{self.data_directory} has no server's secrets. Give --data or --token.")
        return Signer(secret, "user").issue(self.user, timedelta(days=1))


def add_connection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that select the server and user, and pass them to the command as `connection`."""

    @click.option("--user", default=DEFAULT_USER, envvar="AFTERWORD_USER", show_default=True, help="A local user id.")
    @click.option("--token", envvar="AFTERWORD_TOKEN", help="A bearer token, in place of --user.")
    @click.option("--url", envvar="AFTERWORD_URL", help="The server.  [default: the one running on the data directory]")
    @data_option
    @wraps(command)
    def run_with_connection(
        data_directory: Path, url: str | None, token: str | None, user: str, **options: Any
    ) -> None:
        command(connection=Connection(data_directory, url, token, user), **options)

    return run_with_connection


def parse_response(response: httpx.Response) -> Any:
    """The JSON body of `response`. Raises ClickException unless its status is 2xx."""
    require_success(response)
    return response.json()


def require_success(response: httpx.Response) -> None:
    """Raises ClickException with the server's `detail` unless the status is 2xx. `response` may be a stream."""
    if response.is_success:
        return
    response.read()
    is_json = response.headers.get("content-type") == "application/json"
    detail = response.json().get("detail") if is_json else response.reason_phrase
    if isinstance(detail, list):
        detail = "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in detail)
    raise click.ClickException(f"The server returned {response.status_code}: {detail}")


def create_operator_channels(data_directory: Path) -> ChannelPool:
    """Channels to the services that the environment names, or else to those running on the data directory."""
    from afterword.common.rpc.client import ChannelPool
    from afterword.common.settings import NetworkSettings

    return ChannelPool(
        "cli", NetworkSettings.from_env(read_server_addresses(data_directory) | load_environment(data_directory))
    )
