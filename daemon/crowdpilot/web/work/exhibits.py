"""How an item reaches the browser: as text, as media, or in the requester's template.

Media and templates are fetched by signed links that name a question. A file's own name could give
the answer away, and no request ever carries a path.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from crowdpilot import sdk
from crowdpilot.campaign import media
from crowdpilot.campaign.attachments import field_names
from crowdpilot.campaign.layout import Layout
from crowdpilot.loop import asks, entry
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import signing, tables
from crowdpilot.store.view import View

#: A template's scripts get an origin of their own, so they reach neither site nor any cookie.
SANDBOX = "allow-scripts allow-forms allow-popups allow-modals"
FRAME_POLICY = (
    f"sandbox {SANDBOX}; default-src 'self' https: data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "img-src * data: blob:; media-src * data: blob:; connect-src https:; form-action 'none'"
)
_FRAME_HEAD = (
    '<link rel="stylesheet" href="../../static/frame.css">'
    '<script src="../../static/frame.js"></script>'
)

_layout = lru_cache(maxsize=64)(Layout)


@dataclass(frozen=True)
class Exhibit:
    column: str
    medium: sdk.Medium | None
    #: The text, or the media's link.
    content: str


@dataclass
class Block:
    """Questions in a row about the same thing, which is shown once."""

    questions: list[sdk.PageQuestion] = field(default_factory=list)
    exhibits: Sequence[Exhibit] = ()
    #: What each side shows. A question that has sides is alone in its block.
    sides: Sequence[Sequence[Exhibit]] = ()
    #: For a template: its link, and by question name the field that answers it.
    frame: str | None = None
    sandbox: str = SANDBOX
    fields: dict[str, str] = field(default_factory=dict)

    @property
    def is_comparison(self) -> bool:
        """It ends with two of a sort. A picture keeps its full width beside a mere caption."""
        return len(self.exhibits) > 1 and self.exhibits[-1].medium == self.exhibits[-2].medium


def blocks(
    campaign: tables.Campaign, runtime: Runtime, questions: Sequence[sdk.PageQuestion]
) -> list[Block]:
    template = runtime.attachments.get("template")
    fields = field_names(_layout(template), runtime.lineup.kinds) if template else {}
    grouped: dict[object, Block] = {}
    repeats = Counter[tuple[str, str]]()
    for each in questions:
        subject: object = each.key if each.form.sides else tuple(each.shown.items())
        if each.template in fields:
            # A frame has one field for a question, which a workflow may ask in several forms.
            repeats[each.item, each.template] += 1
            subject = repeats[each.item, each.template]
        grouped.setdefault((each.item, subject), Block()).questions.append(each)
    for block in grouped.values():
        first = block.questions[0]
        if first.template in fields:
            token = signing.sign(campaign.secret, "frame", first.key)
            block.frame, block.fields = f"../frame/{campaign.slug}/{token}", fields
        else:
            block.exhibits = _exhibits(campaign, first, first.shown)
            block.sides = [
                _exhibits(campaign, first, it.shown, it.option) for it in first.form.sides
            ]
    return list(grouped.values())


def _exhibits(
    campaign: tables.Campaign, question: sdk.PageQuestion, cells: sdk.Cells, *side: str
) -> list[Exhibit]:
    kinds = question.media
    return [
        Exhibit(column, kinds.get(column), content)
        for column in cells
        if (content := _content(campaign, question.key, cells, kinds, column, "..", *side)).strip()
    ]


def frame(view: View, runtime: Runtime, token: str) -> str | None:
    """The filled template. One serves all of an item's questions, so it gets all that they show."""
    key, template = (
        signing.verify(view.campaign.secret, "frame", token),
        runtime.attachments.get("template"),
    )
    if not (key and template and (cells := _shown_cells(view, runtime, key))):
        return None
    kinds = runtime.lineup.media
    filled = {
        column: _content(view.campaign, key, cells, kinds, column, "../..") for column in cells
    }
    return _layout(template).fill(filled, _FRAME_HEAD)


def media_file(view: View, runtime: Runtime, token: str) -> Path | None:
    match signing.verify(view.campaign.secret, "media", token):
        case [key, column, *side]:
            return local_file(view, runtime, key, column, *side)
    return None


def local_file(view: View, runtime: Runtime, key: str, column: str, side: str = "") -> Path | None:
    """`side` is the option of one of the question's sides."""
    for stage in runtime.lineup.chain:
        with view.on_stage(stage.position), suppress(KeyError, sdk.InputError):
            own = runtime.engine.runtime(view)
            cells = _side_cells(view, own, key, side) if side else _shown_cells(view, own, key)
            return media.locate(stage.media_folder, cells[column])
    return None


def _side_cells(view: View, runtime: Runtime, key: str, option: str) -> dict[str, str]:
    sides = asks.build_questions(view, runtime, [key])[key].form.sides
    # A side that a preview made up is named after a question about its item.
    return {it.option: it.shown for it in sides}.get(option) or _shown_cells(view, runtime, option)


def _shown_cells(view: View, runtime: Runtime, key: str) -> dict[str, str]:
    quiz_rows = {each.key: int(each.item) for each in entry.quiz_questions(runtime)}
    if key in quiz_rows:
        cells: sdk.Cells = runtime.attachments["quiz"][quiz_rows[key]]
    else:
        cells = asks.read_cells(view, key)
    kinds = (each.kind for stage in runtime.lineup.chain for each in stage.templates.values())
    return {column: cells[column] for kind in kinds for column in kind.columns if column in cells}


def _content(
    campaign: tables.Campaign,
    key: str,
    cells: sdk.Cells,
    kinds: Mapping[str, sdk.Medium],
    column: str,
    root: str,
    *side: str,
) -> str:
    text = cells[column]
    if column not in kinds or not text.strip():
        return text
    if sdk.is_url(text):
        return text.strip()
    token = signing.sign(campaign.secret, "media", [key, column, *side])
    return f"{root}/media/{campaign.slug}/{token}"
