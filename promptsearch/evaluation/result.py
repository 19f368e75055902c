"""What a search or an evaluation returns."""

import os
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from promptsearch.data.files import as_path, write_atomically
from promptsearch.data.prompts import format_prompts
from promptsearch.errors import InputError, unknown
from promptsearch.prediction.predictor import Predictor
from promptsearch.prediction.predictor_file import PREDICTOR_FILE
from promptsearch.report.exports import as_form
from promptsearch.report.page import PAGE_FILE, runs_page, short_html
from promptsearch.report.tables import scores
from promptsearch.runs.copies import Loadable
from promptsearch.runs.folder import RESULT_FILE, claim_folder, finish_folder
from promptsearch.runs.record import RESULT_FORMAT, Record
from promptsearch.runs.stored import read_folder

if TYPE_CHECKING:
    import pandas as pd


class Result(Record, Loadable):
    """The fields of `result.json`, with the predictor. Accuracies are fractions."""

    open_predictor: Callable[[], Predictor] = Field(exclude=True, repr=False)

    @cached_property
    def predictor(self) -> Predictor:
        """That of a stored run loads its model when it is first asked for."""
        return self.open_predictor()

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Any:
        """Open a run folder with its predictions. A study's or a sweep's gives that `Study` or `Sweep`."""
        path = as_path(folder).absolute()
        stored = read_folder(path := path.parent if path.name == RESULT_FILE else path)
        if isinstance(stored, Record):
            stored = cls(**dict(stored), open_predictor=partial(Predictor.load, path))
        if isinstance(stored, Loadable):
            stored.loaded_from(path)
        return stored

    def _repr_html_(self) -> str:
        columns = self.provenance.column_lines() if self.provenance else ()
        return short_html([*str(self).splitlines(), *columns], [scores(self)])

    def to_frame(self, part: Literal["prompts", "predictions", "estimates"] = "prompts") -> "pd.DataFrame":
        """Give the prompts as a pandas frame, best first; or the predictions; or the figures of `by`."""
        import pandas as pd

        parts = {
            "prompts": [prompt.model_dump() for prompt in self.prompts],
            "predictions": self.predictions,
            "estimates": [line.flat() for line in self.estimates or ()],
        }
        if part not in parts:
            raise unknown("part", part, parts)
        return pd.DataFrame(parts[part]) if part == "prompts" else pd.json_normalize(parts[part], sep="_")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a run folder, which must be new or empty. One that was loaded keeps all its files."""
        with claim_folder(folder) as claimed:
            self.copy_files(claimed)
            self.write(claimed)

    def write(self, claimed: Path, *, with_page: bool = True) -> None:
        if self.estimate:
            raise InputError("A dry run has found nothing to save. Run it without dry_run.")
        if with_page:
            write_atomically(claimed / PAGE_FILE, runs_page({claimed.resolve().name: self}))
        if not (self._origin and (claimed / PREDICTOR_FILE).exists()):  # A copy needs no model.
            self.predictor.save(claimed / PREDICTOR_FILE)
            write_atomically(claimed / "prompts.jsonl", format_prompts(self.predictor.without_shots))
        if self.to_label:
            write_atomically(claimed / "to_label.csv", as_form(self.to_label))
        finish_folder(claimed, self.to_dict() | {"format": RESULT_FORMAT}, self.predictions)
