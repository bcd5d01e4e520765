"""The settings reference, generated from the classes that read the settings."""

from collections.abc import Iterator

from pydantic.fields import FieldInfo

from afterword.cli.admin.declarations import import_packages
from afterword.common.settings import SERVICES, CacheSettings, EnvSettings

HEADINGS = {"common": "Shared", "gateway": "Gateway"} | {name: f"The {name} service" for name in SERVICES}
INTRODUCTION = """# Settings

Every setting is an environment variable, read once at start-up. An empty one counts as unset. A bad one stops the
part with a message that names it, and `afterword check` reports the same without starting anything.
`make generated` writes this page from the code.
"""


def list_settings_classes(package: str) -> list[type[EnvSettings]]:
    """The settings classes that `package` defines."""
    return [
        value
        for module in import_packages(package)
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, EnvSettings) and value.__module__ == module.__name__
        if value is not CacheSettings
    ]


def render_page() -> str:
    return "\n".join(_render_lines())


def _render_lines() -> Iterator[str]:
    yield INTRODUCTION
    for package, heading in HEADINGS.items():
        fields = {field.alias: field for cls in list_settings_classes(package) for field in cls.model_fields.values()}
        if fields:
            yield f"## {heading}\n\n| Variable | Default | Meaning |\n|---|---|---|"
            for name, field in fields.items():
                description = " ".join((field.description or "").split()).replace("|", "\\|")
                yield f"| `{name}` | {_format_default(field)} | {description} |"
            yield ""


def _format_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, dict):
        value = ",".join(f"{name}={item}" for name, item in value.items())
    return "" if value in (None, "", ()) else f"`{value}`"
