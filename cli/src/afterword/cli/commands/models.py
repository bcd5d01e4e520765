from pathlib import Path

import click


@click.group("models")
def manage_models() -> None:
    """Manage the local models."""


@manage_models.command("download")
@click.option(
    "--into",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="AFTERWORD_MODELS",
    help="A directory to use as AFTERWORD_MODELS.  [default: the model hub's cache]",
)
def download_models(output_directory: Path | None) -> None:
    """Fetch the local models now, so that Afterword can run offline."""
    from afterword.common.ml import embedder, model_files

    env = {"AFTERWORD_MODELS": str(output_directory or "")}
    for repository, patterns in [(embedder.REPOSITORY, embedder.MODEL_MANIFEST)]:
        try:
            model_directory = model_files.find_model_directory(env, repository, patterns) or model_files.download_model(
                repository, patterns, output_directory
            )
        except Exception as error:
            raise click.ClickException(f"Cannot download {repository}: {error}") from None
        click.echo(f"{repository}: {model_directory}")
