"""The `afterword` command. A subcommand imports what it needs only when it runs, so that `--help` is instant."""

import importlib
import pkgutil
from typing import Any

import click

from afterword.cli import commands
from afterword.common.errors import AfterwordError, StartupError


class _LazyCommandGroup(click.Group):
    """Each module in `commands/` defines the subcommand of its name, less any trailing underscore."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_find_command_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module_name = _find_command_modules().get(cmd_name)
        if module_name is None:
            return None
        values = vars(importlib.import_module(f"{commands.__name__}.{module_name}")).values()
        return next(value for value in values if isinstance(value, click.Command) and value.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (StartupError, AfterwordError) as error:
            raise click.ClickException(str(error)) from None


def _find_command_modules() -> dict[str, str]:
    """Module names by subcommand name."""
    names = (module.name for module in pkgutil.iter_modules(commands.__path__))
    return {name.rstrip("_").replace("_", "-"): name for name in names}


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="afterword")
def main() -> None:
    """Turn conversations into memories and tasks, and keep them right."""
