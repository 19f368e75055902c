"""The recipes that a study compares. Each either searches, or tests templates as they are."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from promptsearch.calls import Call, keeping
from promptsearch.choices import name_of, setting_key
from promptsearch.config.files import read_recipe
from promptsearch.config.options import checked
from promptsearch.config.recipe import Loading, Method, Recipe, Shorthands
from promptsearch.errors import InputError
from promptsearch.scoring.calibration import ON_INPUTS
from promptsearch.studies.probing.benchmarks import Options
from promptsearch.studies.probing.data_sets import kept_in_memory
from promptsearch.template import Template
from promptsearch.text.negation import negated

OF_SHOTS = ("shots", "shot_choice", "shot_order", "shots_from")
SEARCHING = {*Method.model_fields, *Shorthands.model_fields} - {"controls", "combine", *OF_SHOTS}
# With any of these, two recipes would not be judged alike, on the same rows and answers.
_OF_THE_GRID = {"model", "test", "relation", "answers", "match", "limit", "seed", "test_seed", "dry_run"}
_OF_THE_GRID |= {
    "by",
    "task",
    "metric",
    "rubric",
    "judge",
    "json_schema",
    "input_column",
    "answer_column",
    *Loading.model_fields,
}
_OF_A_FILE = {
    *_OF_THE_GRID,
    "train",
    "sweep",
    "description",
    "format",
    "model_fingerprint",
    "asked",
    "data_digests",
}


@dataclass(frozen=True)
class NamedRecipe:
    name: str
    searches: bool
    options: Options = field(default_factory=dict)
    """They replace the study's."""
    fallbacks: Options = field(default_factory=dict)
    """Those of a file, which the study's replace as flags would."""
    negates: bool = False
    fits_probes: bool = False

    def worded(self, template: Template | None) -> Template | None:
        """Give one of a data set's templates as this recipe asks it."""
        if self.negates and template is None:
            raise InputError(
                f"The recipe {self.name} needs templates to negate. Give --template or --prompts."
            )
        return negated(template) if self.negates and template else template

    def under(self, shared: Options) -> Options:
        return (
            self.fallbacks | {key: value for key, value in shared.items() if value is not None} | self.options
        )

    @property
    def is_worded(self) -> bool:
        """Whether it has templates in place of the data set's."""
        return not {"template", "template_file", *["prompts"] * (not self.searches)}.isdisjoint(self.options)

    def takes(self, key: str) -> bool:
        """Tell whether a study's option reaches it. One that lists its generators gets no other rivals."""
        if key in self.options or (key in SEARCHING and not self.searches):
            return False
        generators = (self.fallbacks | self.options).get("generators")
        if key == "corpus" and generators is not None:
            return "mining" in map(name_of, generators)
        return not (key == "prompts" and generators is not None)

    def reads_training_rows(self, shared: Options) -> bool:
        options = self.under(shared)
        draws_shots = bool(options.get("shots")) and "shots_from" not in options
        return self.searches or self.fits_probes or draws_shots or options.get("calibrate") in ON_INPUTS


_NAMED = {
    recipe.name: recipe
    for recipe in (
        NamedRecipe("manual", searches=False),
        NamedRecipe("negated", searches=False, negates=True),
        NamedRecipe("search", searches=True),
        NamedRecipe("mined", searches=True, options={"generators": ["mining"], "demonstrations": 0}),
        NamedRecipe(
            "soft", searches=True, options={"generators": [], "soft_prompt": True, "demonstrations": 0}
        ),
    )
}


def named_recipes(given: Any, shared: Options) -> list[NamedRecipe]:
    """With none given, the `shared` options of the study and its data sets tell its one recipe."""
    searching = _searching(shared)
    if given is None:
        return [_NAMED["search" if searching else "manual"]]
    if isinstance(given, Mapping):
        listed = [(str(name), source) for name, source in given.items()]
    else:
        sources = list(given) if isinstance(given, list | tuple) else [given]
        if not all(isinstance(source, str | os.PathLike) for source in sources):
            raise InputError('Give each recipe a name, as in recipes={"quick": {"preset": "quick"}}.')
        listed = [(Path(source).stem, source) for source in sources]
    if not listed or len(dict(listed)) < len(listed):
        raise InputError("Give at least one recipe, and no two of one name.")
    recipes = [_read(name, source) for name, source in listed]
    if all(recipe.negates for recipe in recipes) and "manual" not in dict(listed):
        recipes.insert(0, _NAMED["manual"])  # Or there would be nothing to compare it with.
    for key in (key for key in searching if not any(recipe.takes(key) for recipe in recipes)):
        raise InputError(f"--{key.replace('_', '-')} is for a search that uses it, and no recipe is one.")
    return recipes


def _searching(options: Mapping[str, Any]) -> Sequence[str]:
    return [key for key, value in options.items() if key in SEARCHING and value is not False]


def _read(name: str, source: Any) -> NamedRecipe:
    """Of a file only the method is taken, since it was written for rows and a model of its own."""
    if isinstance(source, str) and source in _NAMED and not Path(source).is_file():
        return replace(_NAMED[source], name=name)
    if isinstance(source, str | os.PathLike):
        with keeping(Call()):
            stored = read_recipe(source, {}).given()
        method = {key: value for key, value in stored.items() if key not in _OF_A_FILE}
        return NamedRecipe(name, bool(_searching(method)), fallbacks=method)
    if not isinstance(source, Mapping):
        raise InputError(
            f"The recipe {name} cannot be {source!r}. Give its options, a file, or {', '.join(_NAMED)}."
        )
    options = kept_in_memory({setting_key(key): value for key, value in source.items()})
    if fixed := sorted(_OF_THE_GRID.intersection(options)):
        raise InputError(
            f"The recipe {name} would not compare with its own {fixed[0]}. Give that to the study."
        )
    options = checked_options(options, f"The recipe {name}")
    return NamedRecipe(name, bool(_searching(options)), options)


def checked_options(options: Options, where: str = "") -> Options:
    """A template's file is read later, since its path may hold {relation}."""
    named = {"ensemble" if key == "ensembler" else key: value for key, value in options.items()}
    late = {key: named.pop(key) for key in ["template_file"] if named.get(key) is not None}
    return checked(Recipe, named, where).given() | late
