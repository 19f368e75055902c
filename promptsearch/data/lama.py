"""LAMA's own files in the data folder: its manual templates and its common vocabulary."""

from pathlib import Path

from promptsearch.data.locate import data_folder, in_data_folder
from promptsearch.data.prompts import read_prompts
from promptsearch.data.relations import relation_key

# LAMA's own, which its relations file leaves out.
_GOOGLE_RE = {
    "date_of_birth": "[X] (born [Y]).",
    "place_of_birth": "[X] was born in [Y] .",
    "place_of_death": "[X] died in [Y] .",
}


def common_vocabulary(root: Path | None = None) -> Path:
    return in_data_folder("lama/common_vocab_cased.txt", "lama", root or data_folder())


def manual_template(relation: str, root: Path | None = None) -> str:
    if google_re := _GOOGLE_RE.get(relation.lower().removesuffix("_test")):
        return google_re
    listed = in_data_folder("lama/relations.jsonl", "lama", root or data_folder())
    return next(iter(read_prompts(listed, relation_key(relation)))).text
