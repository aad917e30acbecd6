"""The work site's routes.

A campaign has one address, and every form posts back to it. So the address bar always holds the
link that was shared, and a submission is answered with the next page in one round trip.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from crowdpilot import sdk
from crowdpilot.campaign import media
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.store.tables import campaigns
from crowdpilot.store.view import View
from crowdpilot.web.bells import listening
from crowdpilot.web.guards import MEDIA_HEADERS, DefaultHeaders
from crowdpilot.web.lanes import Batches, Lane
from crowdpilot.web.work import exhibits
from crowdpilot.web.work.reception import Reception, SentForm
from crowdpilot.web.work.screens import POLICY, Screen
from crowdpilot.web.work.waiting_room import Heartbeat, WaitingRoom, as_heard

T = TypeVar("T")

MAX_FORM_BYTES = 4 * 1024 * 1024
MAX_FORM_FIELDS = 10_000
_COOKIE_SECONDS = 400 * 86400
_NOT_FOUND = "There is no such project here. Please check the link."


class _Routes:
    def __init__(self, engine: Engine, only: int | None) -> None:
        self._engine, self._only = engine, only
        self._receptions: dict[str, Reception] = {}
        self._forms: dict[Reception, Batches[SentForm, Screen]] = {}
        self._beats: dict[WaitingRoom, Batches[Heartbeat, str]] = {}
        # SQLite has one writer, so more threads would only contend for the interpreter.
        self._lane = Lane("visits", 1 if engine.database.is_sqlite else 4)
        # These wait for a market, which must hold up nobody else.
        self._greetings = Lane("greetings", 8)

    async def arrive(self, request: Request) -> Response:
        reception, name = (
            await self._reception(request),
            f"crowdpilot-{request.path_params['slug']}",
        )
        query = request.query_params
        named = await self._greetings(reception.identify, query)
        if isinstance(named, Screen):
            return _reply(named)
        screen = await self._lane(reception.arrive, query, request.cookies.get(name, ""), named)
        response = _reply(screen)
        if screen.cookie:
            response.set_cookie(
                name,
                screen.cookie,
                max_age=_COOKIE_SECONDS,
                path=None,
                secure=request.url.scheme == "https",
                httponly=True,
            )
        return response

    async def proceed(self, request: Request) -> Response:
        reception = await self._reception(request)
        # The ticket is the defence against forged forms. This also stops a swap of tickets.
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return _reply(await self._lane(reception.refuse, "bad_link", 403))
        async with request.form(max_files=0, max_fields=MAX_FORM_FIELDS) as form:
            fields = sdk.join_fields((name, str(value)) for name, value in form.multi_items())
        address = request.client.host if request.client else ""
        if reception not in self._forms:
            self._forms[reception] = Batches(self._lane, reception.proceed)
        try:
            return _reply(await self._forms[reception]((fields, address)))
        except sdk.InputError:
            return _reply(await self._lane(reception.refuse, "place_used", 410))

    async def beat(self, request: Request) -> Response:
        """A waiting worker's heartbeat. The reply is held back until it has news for them."""
        room = await self._reception(request)
        async with request.form(max_files=0, max_fields=MAX_FORM_FIELDS) as form:
            token, known = str(form.get("ticket", "")), form.get("state")
        if not (isinstance(room, WaitingRoom) and (heartbeat := room.heartbeat_in(token))):
            raise HTTPException(403)
        if room not in self._beats:
            self._beats[room] = Batches(self._lane, room.hear)
        with listening(self._engine.bell, heartbeat.seat_key) as next_note:
            state = await self._beats[room](heartbeat)
            if state == known and (note := await next_note(room.hold_seconds)):
                state = as_heard(note)
        return PlainTextResponse(state)

    async def media(self, request: Request) -> Response:
        path = await self._exhibit(request, exhibits.media_file)
        return FileResponse(
            path, media_type=media.TYPES[path.suffix.lower()], headers=MEDIA_HEADERS
        )

    async def frame(self, request: Request) -> Response:
        html = await self._exhibit(request, exhibits.frame)
        return HTMLResponse(html, headers={"content-security-policy": exhibits.FRAME_POLICY})

    async def _exhibit(self, request: Request, read: Callable[[View, Runtime, str], T | None]) -> T:
        campaign_id = (await self._reception(request)).campaign_id

        def look_up() -> T | None:
            with self._engine.view(campaign_id) as view:
                return read(view, self._engine.runtime(view), request.path_params["token"])

        if (found := await self._lane(look_up)) is None:
            raise HTTPException(404)
        return found

    async def _reception(self, request: Request) -> Reception:
        slug = request.path_params["slug"]
        if slug not in self._receptions and re.fullmatch("[0-9a-f]{16}(-[A-Za-z0-9_-]+)?", slug):
            await self._lane(self._open, slug)
        if slug not in self._receptions:
            raise HTTPException(404, _NOT_FOUND)
        return self._receptions[slug]

    def _open(self, slug: str) -> None:
        own, _, market = slug.partition("-")
        query = sa.select(*campaigns.c["id", "secret", "venues", "pool_id"]).where(
            campaigns.c.slug == own
        )
        with self._engine.database.read() as connection:
            row = connection.execute(query).first()
        if row and self._only in (None, row.id) and market in row.venues:
            kind = WaitingRoom if row.pool_id == row.id else Reception
            self._receptions.setdefault(slug, kind(self._engine, row.id, row.secret, market))


def create_work_site(engine: Engine, only: int | None = None) -> ASGIApp:
    routes = _Routes(engine, only)
    app = Starlette(
        routes=[
            Route("/w/{slug}", routes.proceed, methods=["POST"]),
            Route("/w/{slug}", routes.arrive),
            Route("/w/{slug}/beat", routes.beat, methods=["POST"]),
            Route("/media/{slug}/{token}", routes.media),
            Route("/frame/{slug}/{token}", routes.frame),
            Mount("/static", StaticFiles(directory=Path(__file__).parents[1] / "static")),
        ],
        exception_handlers={500: _apologise},
        max_body_size=MAX_FORM_BYTES,
    )
    return DefaultHeaders(app, {"content-security-policy": POLICY})


def _reply(screen: Screen) -> Response:
    return HTMLResponse(screen.html, screen.status, {"content-security-policy": screen.policy})


async def _apologise(request: Request, error: Exception) -> Response:
    # The store may be what failed, so the campaign's own words are out of reach.
    return PlainTextResponse(
        "Something went wrong on our side. Reload this page in a moment to try again.", 500
    )
