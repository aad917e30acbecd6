"""HITs that show the work site in a frame.

The page's form is posted straight to MTurk, and a poll brings the answers. So there is no second
step to fail after the work is done, and nobody can vote without an assignment.
"""

import re
from collections.abc import Mapping
from urllib.parse import urlencode, urlsplit
from xml.sax.saxutils import escape

from crowdpilot import sdk
from crowdpilot_adapters.mturk.pages import SCHEMAS, is_worker_id

_PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"
_WORKER_SITES = ("https://www.mturk.com", "https://workersandbox.mturk.com")


def external_question(link: str, posting: str) -> str:
    url = escape(f"{link}?{urlencode({'posting': posting})}")
    return (
        f'<ExternalQuestion xmlns="{SCHEMAS}2006-07-14/ExternalQuestion.xsd">'
        f"<ExternalURL>{url}</ExternalURL><FrameHeight>0</FrameHeight></ExternalQuestion>"
    )


def arrival(query: Mapping[str, str], endpoint: str) -> sdk.Arrival | None:
    assignment, worker = query.get("assignmentId", ""), query.get("workerId", "")
    if assignment == _PREVIEW:
        return None
    if not (is_worker_id(worker) and re.fullmatch("[A-Z0-9]{1,64}", assignment)):
        raise sdk.InputError("The link names no worker and assignment.")
    posting, site = query.get("posting", ""), query.get("turkSubmitTo", "").rstrip("/")
    own = urlsplit(endpoint)
    if site not in (*_WORKER_SITES, f"{own.scheme}://{own.netloc}") or not re.fullmatch(
        "[0-9a-f-]{1,64}", posting
    ):
        raise sdk.InputError("The link does not come from this campaign's market.")
    return sdk.Arrival(
        worker=worker,
        place=assignment,
        posting=posting,
        submit_to=f"{site}/mturk/externalSubmit",
        fields={"assignmentId": assignment},
    )
