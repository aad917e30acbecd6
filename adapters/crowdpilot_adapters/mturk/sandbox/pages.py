"""The workers' website: list, preview, accept, return and submit."""

import re
from html import escape
from urllib.parse import urlencode, urlsplit

from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Map, Rule
from werkzeug.utils import redirect

from .errors import RequestError
from .marketplace import PREVIEW_ID, Marketplace
from .money import to_dollars
from .records import Hit

_DEFAULT_WORKER = "AVISITOR"
_DEFAULT_FRAME_HEIGHT = 640
_MOST_LISTED = 200
_STYLE = (
    "body{font:16px/1.5 system-ui,sans-serif;max-width:60rem;margin:1rem auto;padding:0 1rem}"
    "iframe{width:100%;border:1px solid #888;margin-top:1rem}button{font:inherit}"
)
_REAL_SUBMIT_HOST = re.compile(
    r"""(<form\b[^<>]*\baction\s*=\s*["']?)https?://(?:www|workersandbox)\.mturk\.com""", re.I
)


def respond(market: Marketplace, request: Request) -> Response:
    try:
        view, arguments = _ROUTES.bind_to_environ(request.environ).match()
        response: Response = view(market, request, **arguments)
    except RequestError as error:
        status = 404 if error.code.endswith("HITDoesNotExist") else 400
        return _page("Refused", f"<p>{escape(str(error))}</p>", status)
    except HTTPException as error:
        return _page(error.name, '<p><a href="/worker">List the HITs</a></p>', error.code or 400)
    return response


def _list_hits(market: Marketplace, request: Request) -> Response:
    worker_id = _worker_id(request)
    visible = market.visible_hits(worker_id)
    body = f"<p>You are worker {escape(worker_id)}.</p>"
    if held := [each.hit for each in market.held_assignments(worker_id)]:
        body += f"<h2>In progress</h2>{_links(held, worker_id)}"
    body += f"<h2>Available: {len(visible)}</h2>{_links(visible[:_MOST_LISTED], worker_id)}"
    return _page("HITs", body)


def _show_hit(market: Marketplace, request: Request, hit_id: str) -> Response:
    worker_id = _worker_id(request)
    if held := market.hit(hit_id).pending.get(worker_id):
        hit, assignment_id, button = held.hit, held.id, "Return"
    else:
        hit, assignment_id, button = market.preview(worker_id, hit_id), PREVIEW_ID, "Accept"
    action = _url(f"/worker/hits/{hit.id}/{button.lower()}", worker_id)
    return _page(
        hit.type.title,
        f"<p>{escape(hit.type.description)}</p>"
        f"<p>Reward: ${to_dollars(hit.type.reward_cents)}. "
        f'<a href="{escape(_url("/worker", worker_id))}">All HITs</a></p>'
        f'<form method="post" action="{escape(action)}"><button>{button}</button></form>'
        + _frame(request, hit, assignment_id),
    )


def _accept(market: Marketplace, request: Request, hit_id: str) -> Response:
    worker_id = _worker_id(request)
    # A double click should lead to the HIT, not to a refusal.
    if worker_id not in market.hit(hit_id).pending:
        market.accept(worker_id, hit_id)
    return redirect(_url(f"/worker/hits/{hit_id}", worker_id), 303)


def _return(market: Marketplace, request: Request, hit_id: str) -> Response:
    worker_id = _worker_id(request)
    if held := market.hit(hit_id).pending.get(worker_id):
        market.return_assignment(held.id)
    return redirect(_url("/worker", worker_id), 303)


def _show_question(market: Marketplace, request: Request, hit_id: str) -> Response:
    worker_id, hit = _worker_id(request), market.hit(hit_id)
    if worker_id not in hit.pending:
        market.preview(worker_id, hit_id)
    # AWS's own examples name its host in the form, and answers must not go there.
    return Response(_REAL_SUBMIT_HOST.sub(r"\1", hit.question.html or ""), mimetype="text/html")


def _submit(market: Marketplace, request: Request) -> Response:
    assignment_id = request.form.get("assignmentId") or request.args.get("assignmentId", "")
    market.submit(assignment_id, dict(request.form.lists()))
    return _page("Submitted", "<p>Your answers have gone to the requester.</p>")


def _frame(request: Request, hit: Hit, assignment_id: str) -> str:
    question = hit.question
    if question.html is None and question.url is None:
        return "<p>The sandbox cannot display a QuestionForm.</p>"
    added = {
        "assignmentId": assignment_id,
        "hitId": hit.id,
        "workerId": _worker_id(request),
        "turkSubmitTo": request.host_url.rstrip("/"),
    }
    url = urlsplit(question.url or f"/worker/hits/{hit.id}/question")
    source = url._replace(query="&".join(filter(None, [url.query, urlencode(added)]))).geturl()
    height = question.frame_height or _DEFAULT_FRAME_HEIGHT
    return f'<iframe title="The task" src="{escape(source)}" height="{height}"></iframe>'


def _links(hits: list[Hit], worker_id: str) -> str:
    items = "".join(
        f'<li><a href="{escape(_url(f"/worker/hits/{hit.id}", worker_id))}">'
        f"{escape(hit.type.title)}</a> ${to_dollars(hit.type.reward_cents)}</li>"
        for hit in hits
    )
    return f"<ul>{items}</ul>"


def _worker_id(request: Request) -> str:
    return request.args.get("workerId", _DEFAULT_WORKER)


def _url(path: str, worker_id: str) -> str:
    return f"{path}?{urlencode({'workerId': worker_id})}"


def _page(title: str, body: str, status: int = 200) -> Response:
    html = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1>{body}</html>"
    )
    return Response(html.encode(errors="replace"), status, mimetype="text/html")


_ROUTES = Map(
    [
        Rule("/", endpoint=_list_hits, methods=["GET"]),
        Rule("/worker", endpoint=_list_hits, methods=["GET"]),
        Rule("/worker/hits/<hit_id>", endpoint=_show_hit, methods=["GET"]),
        Rule("/worker/hits/<hit_id>/question", endpoint=_show_question, methods=["GET"]),
        Rule("/worker/hits/<hit_id>/accept", endpoint=_accept, methods=["POST"]),
        Rule("/worker/hits/<hit_id>/return", endpoint=_return, methods=["POST"]),
        Rule("/mturk/externalSubmit", endpoint=_submit, methods=["POST"]),
    ]
)
