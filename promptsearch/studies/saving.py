"""What the records of all studies can do."""

import os
from abc import abstractmethod
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from promptsearch.data.files import write_atomically
from promptsearch.pages.html import PAGE_FILE
from promptsearch.runs.folder import claim_folder, finish_folder


class Saved(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    predictions: list[dict[str, Any]] = Field(default=[], exclude=True, repr=False)

    @abstractmethod
    def page(self) -> str:
        """The content of `report.html`."""

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`. A part that does not apply is absent."""
        return self.model_dump(mode="json", exclude_none=True)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder, which must be new or empty."""
        with claim_folder(folder) as claimed:
            self.write(claimed)

    def write(self, claimed: Path) -> None:
        write_atomically(claimed / PAGE_FILE, self.page())
        finish_folder(claimed, self.to_dict(), self.predictions)
