"""How a requester words and prices one of a workflow's own questions."""

from pydantic import BaseModel, ConfigDict, JsonValue

from crowdpilot.sdk import Table


class Wording(BaseModel):
    """Its keys are checked later, as those of a `[question]` table."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    prompt: JsonValue = None
    reward: JsonValue = None
    page_size: JsonValue = None
    time_allowed: JsonValue = None

    def over(self, table: Table) -> Table:
        return {**table, **self.model_dump(exclude_none=True)}


def subject_of(question: Table) -> Table:
    """The keys that make another question show an item as this one does."""
    return {key: question[key] for key in ("show", "media") if key in question}
