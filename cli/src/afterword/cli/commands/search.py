import click

from afterword.cli.connection import Connection, add_connection_options, parse_response
from afterword.cli.terminal import sanitize_text


@click.command("search")
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 100), default=5, show_default=True, help="Results of each kind.")
@add_connection_options
def search_account(connection: Connection, words: tuple[str, ...], limit: int) -> None:
    """Find memories, tasks and spoken words, by word or by meaning."""
    from afterword.common.clock import parse_time

    query: dict[str, str | int] = {"query": " ".join(words), "limit": limit}
    with connection.open_http_client() as client:
        memories = parse_response(client.get("/memory/vector/search", params=query))
        tasks = parse_response(client.get("/v1/action-items/search", params=query | {"limit": min(limit, 50)}))
        transcripts = parse_response(client.get("/v1/transcripts/search", params=query))
    lines_by_heading = {
        "Memories": [item["content"] for item in memories["items"]],
        "Tasks": [f"[{'x' if task['completed'] else ' '}] {task['description']}" for task in tasks["action_items"]],
        "Said": [
            f"{parse_time(hit['spoken_at']).astimezone():%d %b %Y}, {hit['conversation_title']}: {hit['text']}"
            for hit in transcripts["segments"]
        ],
    }
    for heading, lines in lines_by_heading.items():
        if lines:
            click.secho(heading, bold=True)
        for line in lines:
            click.echo("  " + sanitize_text(line))
    if not any(lines_by_heading.values()):
        click.echo("Nothing found.")
    if transcripts["keyword_only"]:
        click.echo("The server has no embedding model, so this search was by keyword only.", err=True)
