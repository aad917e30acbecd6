"""The dashboard's site.

The token travels in a header, never a cookie. Cookies are shared among a host's ports and sent
unasked, whereas a header can be set only by a script of this very origin.
"""

import hmac
from importlib.metadata import version
from pathlib import Path
from typing import cast

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from crowdpilot import sdk
from crowdpilot.api.campaign import Campaign
from crowdpilot.api.workspace import Workspace
from crowdpilot.loop.blame import PluginError
from crowdpilot.web.dashboard import reading, steering
from crowdpilot.web.dashboard.desk import Desk
from crowdpilot.web.guards import DefaultHeaders

MAX_BODY_BYTES = 32 * 1024 * 1024

_STATIC = Path(__file__).with_name("static")
#: The page's own scripts and styles, which hold no data.
_ASSETS = {
    "/static/": ("crowdpilot.web.dashboard", "static"),
    "/common/": ("crowdpilot.web", "static"),
    "/swagger/": ("fastapi_offline", "static"),
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' https: http: data: blob:; media-src https: http: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_STATUS_OF = {sdk.InputError: 400, PluginError: 500, sdk.MarketUnavailableError: 503}


class _NeedsToken:
    """Stands before the API, so that no body is read for a stranger."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._expected = f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_shell = scope["path"] in ("/", "/docs") or scope["path"].startswith(tuple(_ASSETS))
        given = Headers(scope=scope).get("authorization", "").encode("latin-1")
        if is_shell or hmac.compare_digest(given, self._expected):
            await self._app(scope, receive, send)
            return
        detail = "Send the token from the dashboard's link as 'Authorization: Bearer TOKEN'."
        await JSONResponse({"detail": detail}, 401, {"www-authenticate": "Bearer"})(
            scope, receive, send
        )


def create_dashboard(
    workspace: Workspace, only: Campaign | None, token: str, work_address: str
) -> ASGIApp:
    app = FastAPI(
        title="Crowdpilot",
        version=version("crowdpilot"),
        description="Money is in cents, except in limits. An error has a `detail` that says why.",
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
    )
    workspace.engine.bell.start()
    app.state.desk = Desk(workspace, only, work_address)
    for router in (reading.router, steering.router):
        app.include_router(router)
    for kind in _STATUS_OF:
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(RequestValidationError, _explain_invalid)
    app.add_route("/", lambda _: FileResponse(_STATIC / "index.html"), include_in_schema=False)
    app.add_route("/docs", lambda _: FileResponse(_STATIC / "docs.html"), include_in_schema=False)
    for prefix, folder in _ASSETS.items():
        app.mount(prefix, StaticFiles(packages=[folder]))
    return DefaultHeaders(_NeedsToken(app, token), {"content-security-policy": _POLICY})


async def _explain(request: Request, error: Exception) -> Response:
    status = next(status for kind, status in _STATUS_OF.items() if isinstance(error, kind))
    return _error(str(error), status)


async def _explain_invalid(request: Request, error: Exception) -> Response:
    first = cast(RequestValidationError, error).errors()[0]
    return _error(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.", 422)


def _error(detail: str, status: int) -> Response:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
