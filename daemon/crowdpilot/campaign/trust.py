"""The `[trust]` table: how workers are tested, and what is known of them beforehand."""

import pkgutil
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from crowdpilot import sdk

#: From an item's cells, its answer and the question's name: changed cells and their answer.
Mutation: TypeAlias = Callable[[dict[str, str], JsonValue, str], tuple[sdk.Cells, JsonValue] | None]

#: Ends the id of an item that a mutation made.
GENERATED = "~gold"


class TrustSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    #: The column of known answers, or one for each question by name.
    gold: str | dict[str, str] = {}
    gold_share: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    mutation: Annotated[str, Field(pattern=r"^.+:\w+$")] | None = None
    earlier_workers: sdk.CampaignPath | None = None
    screen: bool = True
    least_accuracy: Annotated[float, Field(gt=0, lt=1)] | None = None

    def gold_columns(self, kinds: Mapping[str, sdk.QuestionKind], source: str) -> dict[str, str]:
        """By question name."""
        if isinstance(self.gold, str) and len(kinds) > 1:
            example = f'gold = {{ {next(iter(kinds))} = "{self.gold}" }}'
            raise sdk.InputError(
                f"{source}, [trust]: say which question it answers, as in {example}."
            )
        columns = dict.fromkeys(kinds, self.gold) if isinstance(self.gold, str) else self.gold
        for name in columns.keys() - kinds.keys():
            raise sdk.InputError(
                f"{source}, [trust]: no question is called {name!r}. {sdk.suggest(name, kinds)}"
            )
        return columns

    def load_mutation(self, folder: Path, source: str) -> Mutation | None:
        """It is named as "file.py:function" or "module:function"."""
        if self.mutation is None:
            return None
        place, _, name = self.mutation.rpartition(":")
        try:
            found: Mutation = (
                runpy.run_path(str(folder / place))[name]
                if place.endswith(".py")
                else pkgutil.resolve_name(self.mutation)
            )
        except (Exception, SystemExit) as error:
            raise sdk.InputError(
                f"{source}, [trust]: cannot load the mutation: {type(error).__name__}: {error}."
            ) from None
        if not callable(found):
            raise sdk.InputError(f"{source}, [trust]: the mutation {name!r} is not a function.")
        return found
