import codecs
import io
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Literal

import click

from afterword.cli.connection import Connection, add_connection_options

MAX_LISTED_FILES = 20


@click.command("ingest")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@click.option(
    "--me",
    metavar="NAME",
    multiple=True,
    help="Your name in the transcripts, or `nobody`. May be repeated.  [default: Me, I or You]",
)
@click.option("--solo", is_flag=True, help="A file with one speaker, or with no names, is all your own speech.")
@click.option(
    "--date-order", type=click.Choice(["day-first", "month-first"]), help="How to read a date such as 02/03/2026."
)
@click.option("--start", metavar="TIME", help="When it began, as `2026-03-02 14:30`.  [default: the file's own time]")
@click.option(
    "--time-zone", metavar="ZONE", help="Where, as `Europe/Rome`.  [default: the account's, else this computer's]"
)
@click.option("--language", metavar="CODE", help="The language spoken, as `ja`.  [default: the file's, else en]")
@click.option("--encoding", help="For text that is neither Unicode nor Windows-1252, as `shift_jis`.")
@add_connection_options
def ingest_transcripts(
    connection: Connection,
    paths: tuple[Path, ...],
    me: tuple[str, ...],
    solo: bool,
    date_order: Literal["day-first", "month-first"] | None,
    start: str | None,
    time_zone: str | None,
    language: str | None,
    encoding: str | None,
) -> None:
    """Send transcripts to a running server, and show their memories and tasks.

    Reads "Name: text" transcripts, captions, Word documents, WhatsApp chats, and the exports of meeting and
    speech-to-text tools, from files or directories.
    Sending the same words again adds nothing, but naming the file of a deleted conversation restores it.
    """
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from afterword.cli.ingestion import IngestOptions, ingest_file, parse_time_zone
    from afterword.transcripts import TranscriptParseError

    if time_zone and not parse_time_zone(time_zone):
        raise click.BadParameter(f"{time_zone!r} is not a name like Europe/Rome.", param_hint="--time-zone")
    options = IngestOptions(
        me, _parse_start(start), parse_time_zone(time_zone), language, _resolve_encoding(encoding), date_order, solo
    )
    files = list(dict.fromkeys(_expand_paths(paths)))
    failure_count = 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal can show every language.
    console = Console(highlight=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    progress = Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stderr=sys.stderr.isatty()
    )
    with connection.open_http_client() as client, progress:
        for file in progress.track(files, description="Sending"):
            try:
                if file.is_dir():
                    raise TranscriptParseError("the directory contains no transcripts")
                # A directory may be sent again by a schedule, which must not restore what the owner deleted.
                ingest_file(client, file, replace(options, restore_deleted=file in paths), console)
            except (TranscriptParseError, click.ClickException) as error:
                failure_count += 1
                sys.stderr.write(f"{file}: {error}\n")  # On a terminal, this appears above the progress bar.
    if failure_count and len(files) > 1:
        raise click.ClickException(f"{failure_count} of {len(files)} files could not be sent.")
    if failure_count:
        raise click.exceptions.Exit(1)


def _expand_paths(paths: tuple[Path, ...]) -> Iterator[Path]:
    """Replace each directory with its transcripts, oldest first. A directory with none is yielded itself."""
    from afterword.transcripts import SUFFIXES

    for path in paths:
        files = {
            file
            for file in (path.rglob("*") if path.is_dir() else ())
            if file.is_file() and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        }
        transcript_files = {file for file in files if file.suffix.lower() in SUFFIXES or file.match("WhatsApp*.zip")}
        _report_skipped_files(path, sorted(files - transcript_files))
        yield from sorted(transcript_files, key=lambda file: (file.stat().st_mtime, file)) or [path]


def _report_skipped_files(directory: Path, files: list[Path]) -> None:
    from afterword.cli.terminal import sanitize_text
    from afterword.transcripts import MEDIA_SUFFIXES

    for reason, is_media in (("audio or video needs a transcript first", True), ("not a transcript format", False)):
        names = [
            str(file.relative_to(directory)) for file in files if (file.suffix.lower() in MEDIA_SUFFIXES) == is_media
        ]
        remainder = f" and {len(names) - MAX_LISTED_FILES} more" if len(names) > MAX_LISTED_FILES else ""
        if names:
            message = f"{directory}: skipped {', '.join(names[:MAX_LISTED_FILES])}{remainder}: {reason}"
            click.echo(sanitize_text(message), err=True)


def _parse_start(text: str | None) -> datetime | None:
    from afterword.transcripts import TranscriptParseError, timestamps

    if text is None:
        return None
    try:
        start = timestamps.parse_datetime(text, "")
    except TranscriptParseError:
        raise click.BadParameter(f"write {text!r} like 2026-03-02 14:30.", param_hint="--start") from None
    return start if timestamps.has_hour(text) else start.replace(hour=12)


def _resolve_encoding(name: str | None) -> str | None:
    try:
        return name and codecs.lookup(name).name
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a known encoding.", param_hint="--encoding") from None
