"""The page that a task share link opens."""

import base64
import hashlib
from html import escape

from starlette.responses import HTMLResponse, Response

from afterword.api.tasks.v1.task_share_service_pb2 import PreviewShareRequest, PreviewShareResponse
from afterword.api.tasks.v1.task_share_service_pb2_grpc import TaskShareServiceStub
from afterword.common.clock import to_datetime
from afterword.common.errors import NotFoundError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable

SHARE_PATH_PREFIX = "/tasks/"
STYLE = (
    ":root{color-scheme:light dark}"
    "body{font:1rem/1.5 system-ui,sans-serif;max-width:40rem;margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}"
    "li{margin:.75rem 0}time{display:block;opacity:.7}"
)
STYLE_HASH = base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode()
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'sha256-{STYLE_HASH}'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
PAGE_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
<h1>{title}</h1>
{content}
</html>
"""
ACCEPT_INSTRUCTIONS = """<details>
<summary>Copy these to your own account on this server</summary>
<p>Send <code>{{"token": "{token}"}}</code> to <code>POST /v1/action-items/accept</code>, signed in as yourself.</p>
</details>"""
routes = RouteTable()


@routes.register_handler(f"GET {SHARE_PATH_PREFIX}{{token}}", PreviewShareRequest)
async def show_shared_tasks(context: RequestContext) -> Response:
    request = context.build_message(PreviewShareRequest)
    try:
        share = await context.get_stub(TaskShareServiceStub).PreviewShare(request)
    except NotFoundError:
        return _render_page("This link has expired or does not exist", "<p>Ask the sender for a new one.</p>", 404)
    title = f"{share.sender_name} shared tasks with you"
    if not share.tasks:
        return _render_page(title, "<p>These tasks are no longer available.</p>")
    items_html = "\n".join(map(_render_task, share.tasks))
    instructions = ACCEPT_INSTRUCTIONS.format(token=escape(request.token))
    return _render_page(title, f"<ul>\n{items_html}\n</ul>\n{instructions}")


def _render_task(task: PreviewShareResponse.Task) -> str:
    due_html = ""
    if task.HasField("due_at"):
        due_at = to_datetime(task.due_at)
        due_html = f'<time datetime="{due_at.isoformat()}">Due {due_at.day} {due_at:%B %Y, %H:%M} UTC</time>'
    return f"<li><bdi>{escape(task.description)}</bdi>{due_html}</li>"


def _render_page(title: str, content_html: str, status: int = 200) -> Response:
    return HTMLResponse(
        PAGE_TEMPLATE.format(title=escape(title), style=STYLE, content=content_html), status, SECURITY_HEADERS
    )
