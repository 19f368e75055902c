"""The pool of a search: the seed, the given prompts and the generators' proposals, each once."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence

from promptsearch.errors import InputError, counted, some, warn
from promptsearch.generators.base import Generator, SearchState
from promptsearch.pipeline.recipe import component_name
from promptsearch.records import Candidate, Example
from promptsearch.template import Template
from promptsearch.text.matching import name_key
from promptsearch.text.words import FUNCTION_WORDS


class Pool:
    """`sources` has each template's origins, in the order of arrival; `counts`, each generator's tallies."""

    def __init__(
        self, state: SearchState, given: Iterable[Template], generators: Sequence[Generator]
    ) -> None:
        self.sources: dict[Template, list[str]] = {state.seed_template: ["seed"]}
        self.counts: dict[str, dict[str, int]] = {}
        self._state = state
        self._answers = _answer_keys(state.train)
        for template in given:
            self._add(template, "given")
        if leaking := [template for template in self.sources if self._holds_answer(template)]:
            warn(f"Kept {counted(len(leaking), 'given template')} naming an answer: {some(leaking)}.")
        for generator in generators:
            self._gather(generator)

    def _gather(self, generator: Generator) -> None:
        name, state = component_name(generator), dataclasses.replace(self._state, counts={})
        counts = Counter(proposed=0, dropped_malformed=0, dropped_with_answer=0)
        for proposal in generator.generate(state):
            candidate = Candidate(proposal, name) if isinstance(proposal, str) else proposal
            counts["proposed"] += 1
            if (template := self._parse(candidate.template)) is None:
                counts["dropped_malformed"] += 1
            elif template not in self.sources and self._holds_answer(template):
                counts["dropped_with_answer"] += 1
            else:
                self._add(template, candidate.source)
        if malformed := counts["dropped_malformed"]:
            warn(f"Dropped {counted(malformed, 'candidate')} from {name} without the seed's slots.")
        if leaking := counts["dropped_with_answer"]:
            warn(f"Dropped {counted(leaking, 'candidate')} from {name} for naming an answer.")
        counts.update(state.counts)
        counts.update(self.counts.get(name, {}))
        self.counts[name] = dict(counts)

    def _add(self, template: Template, source: str) -> None:
        sources = self.sources.setdefault(template, [])
        if source not in sources:
            sources.append(source)

    def _parse(self, text: str) -> Template | None:
        try:
            template = Template(text)
        except InputError:
            return None
        return template if template.inputs == self._state.seed_template.inputs else None

    def _holds_answer(self, template: Template) -> bool:
        wording = f" {name_key(template.wording)} "
        return any(answer in wording for answer in self._answers)


def _answer_keys(train: Sequence[Example]) -> set[str]:
    # Indiana's IN and the letter A must not rule out every template with "in" or "a".
    keys = {name_key(answer) for example in train for answer in example.answers}
    return {f" {key} " for key in keys - FUNCTION_WORDS - {""}}
