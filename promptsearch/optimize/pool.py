"""The pool of a search: the baseline, the given prompts and the generators' proposals, each once."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, cast

from promptsearch.choices import Named, Wording, as_table
from promptsearch.config.recorded import component_name, saved_component
from promptsearch.data.sampling import in_turns
from promptsearch.declarations import Declarations, declared
from promptsearch.errors import InputError, ModelError, OutageError, counted, some, warn
from promptsearch.generators.base import SEED, Generator, SearchState
from promptsearch.optimize.meaning import MeaningCheck, as_sentence
from promptsearch.records import Candidate, Example
from promptsearch.registry import build
from promptsearch.runs.record import Dropped, Fault
from promptsearch.scoring.members import Contrast, Member, as_member
from promptsearch.scoring.reading import distinct_templates, reading_of, unread_words
from promptsearch.syntax import missing_from
from promptsearch.template import ANSWER, Template
from promptsearch.text.matching import name_key
from promptsearch.text.words import FUNCTION_WORDS

_ROWS_WORTH_A_RACE = 30
_UNSCORABLE = "with [Y] before an input, which this model cannot score."
_UNPROTECTED, _TOO_LONG = "without the words of --protect.", "over --max-prompt-tokens."
_TOO_COSTLY = "that alone would exceed --prediction-budget."


def optional(*generators: Named) -> list[dict[str, Any]]:
    """Mark generators that nobody asked for, and that a search can do without."""
    return [as_table(generator) | {"optional": True} for generator in generators]


def is_optional(generator: Any) -> bool:
    return isinstance(generator, Mapping) and bool(generator.get("optional"))


def made(generator: Any) -> Generator:
    """Make a generator of a plan, which may be marked as optional."""
    return cast("Generator", build("generator", _unmarked(generator)))


def generator_record(generator: Any) -> dict[str, Any]:
    record = saved_component("generator", _unmarked(generator))
    return optional(record)[0] if is_optional(generator) else record


def _unmarked(generator: Any) -> Any:
    return {**generator, "optional": None} if isinstance(generator, Mapping) else generator


class Pool:
    """`sources` has each template's origins, in the order of arrival; `counts`, each generator's tallies.

    It takes no template that names an answer of the `training_rows`, or that alone costs more than a
    prediction may. A generated one whose `meaning` is not the `wording` asked for is `dropped`.

    Optional generators, as the defaults are, bring no first template that would cost a left-to-right model
    a text for each answer, and may be left out once the baseline has rivals.
    """

    def __init__(
        self,
        state: SearchState,
        given: Sequence[Template],
        *,
        meaning: MeaningCheck | None = None,
        wording: Wording = "any",
        training_rows: Sequence[Example] = (),
        may_name_answers: bool = False,
        without_baseline: bool = False,
        is_affordable: Callable[[Template], bool] = lambda template: True,
    ) -> None:
        self._is_affordable = is_affordable
        self._without_baseline, self.meaning, self._wording = without_baseline, meaning, wording
        self.dropped: dict[Template, Dropped] = {}
        self.sources: dict[Template, list[str]] = {state.seed_template: [SEED]}
        self.scores: dict[Template, float] = {}
        self.counts: dict[str, dict[str, int]] = {}
        self.rounds: dict[Template, int] = {}
        """Of the templates that came after the first round."""
        self._showing_rows: set[Template] = set()
        self._state = state
        self._answers = set() if may_name_answers else _answer_keys(state, training_rows)
        if missing := missing_from(state.seed_template.text, state.protected):
            raise InputError(
                f"--protect has {some(missing)}, which the prompt lacks. Copy the words exactly."
            )
        self._words = () if state.table is None else state.table.space.words
        answer_first = self._answer_first = state.scorer.backend.answer_first if state.scorer else "free"
        unscorable = [
            template for template in given if answer_first == "impossible" and template.answer_first
        ]
        if unscorable:
            warn(f"Left out {counted(len(unscorable), 'given template')} {_UNSCORABLE}")
        usable = [template for template in given if template not in unscorable]
        if state.scorer:
            distinct = distinct_templates(state.scorer.backend, [state.seed_template, *usable], self._words)
            usable = [template for template in usable if template in distinct]
        if costly := [template for template in usable if not is_affordable(template)]:
            warn(f"Left out {counted(len(costly), 'given template')} {_TOO_COSTLY}")
        for fault, is_sound in {_UNPROTECTED: self._keeps_protected_words, _TOO_LONG: state.fits}.items():
            if faulty := [template for template in usable if not is_sound(template)]:
                warn(f"Left out {counted(len(faulty), 'given template')} {fault}")
                usable = [template for template in usable if template not in faulty]
        for template in filter(is_affordable, usable):
            self._add(template, "given")
        self._by_reading = {self._reading(template): template for template in reversed(self.sources)}
        ours = state.table.space.task.starting() if state.table else ()
        if leaking := [own for own in self.sources if own not in ours and self._holds_answer(own)]:
            warn(f"Kept {counted(len(leaking), 'given template')} naming an answer: {some(leaking)}.")

    def fill(self, generators: Sequence[Any]) -> None:
        """Take the proposals of the first round's generators, which may be named or made."""
        for generator in generators:
            if not self._is_needless(generator):
                self._gather(generator, self._state, self.sources)

    @property
    def entrants(self) -> list[Template]:
        """The templates that may be chosen."""
        return [
            template
            for template, sources in self.sources.items()
            if (sources != [SEED] or not self._without_baseline) and self._state.fits(template)
        ]

    @property
    def baseline_is_too_long(self) -> bool:
        return not self._state.fits(self._state.seed_template)

    def grow(self, generators: Sequence[Any], survivors: Sequence[Template], number: int) -> list[Template]:
        """A later round's new templates, with the generators taking turns. `survivors` are best first."""
        if not (parents := [template for template in survivors if self.may_be_varied(template)]):
            return []
        state = dataclasses.replace(self._state, best=lambda rivals: rivals[0] if rivals else None)
        fresh = in_turns([self._gather(generator, state, parents) for generator in generators])
        self.rounds |= dict.fromkeys(fresh, number)
        return fresh

    def source(self, template: Template) -> str:
        """Give its origins, or for a member that a later stage made, its kind."""
        return "+".join(self.sources.get(template) or [as_member(template).kind])

    def _gather(self, named: Any, state: SearchState, parents: Iterable[Template]) -> list[Template]:
        generator, thrifty = made(named), is_optional(named)
        # Variants of a baseline that is too long would be too long as well.
        varied = sorted(filter(self.may_be_varied, parents), key=lambda template: not state.fits(template))
        so_far = {template: self.sources[template][0] for template in varied}
        name, state = component_name(generator), dataclasses.replace(state, pool=so_far, counts={})
        known, impossible = len(self.sources), self._answer_first == "impossible"
        saving = (
            thrifty
            and self._answer_first == "costly"
            and not any(template.answer_first for template in so_far)
        )
        counts = Counter(proposed=0, dropped_malformed=0, dropped_with_answer=0)
        taken: list[tuple[Template, Candidate]] = []
        for proposal in _proposals(generator, state, may_fail=thrifty):
            candidate = proposal if isinstance(proposal, Candidate) else Candidate(str(proposal), name)
            counts["proposed"] += 1
            if (template := self._parse(candidate)) is None:
                counts["dropped_malformed"] += 1
            elif (impossible or saving) and template.answer_first:
                counts["dropped_answer_first"] += 1
            elif (
                not (candidate.shows_rows or candidate.names_answers)
                and template not in self.sources
                and self._holds_answer(template)
            ):
                counts["dropped_with_answer"] += 1
            elif not self._is_affordable(template):
                counts["dropped_too_costly"] += 1
            elif not self._keeps_protected_words(template):
                counts["dropped_unprotected"] += 1
            elif not state.fits(template):
                counts["dropped_too_long"] += 1
            else:
                taken.append((template, candidate))
        self._take(taken, counts, declared(generator))
        if malformed := counts["dropped_malformed"]:
            warn(f"Dropped {counted(malformed, 'candidate')} from {name} without the baseline's slots.")
        if leaking := counts["dropped_with_answer"]:
            warn(f"Dropped {counted(leaking, 'candidate')} from {name} for naming an answer.")
        if (first := counts["dropped_answer_first"]) and impossible:
            warn(f"Dropped {counted(first, 'candidate')} from {name} {_UNSCORABLE}")
        if costly := counts["dropped_too_costly"]:
            warn(f"Dropped {counted(costly, 'candidate')} from {name} {_TOO_COSTLY}")
        counts.update(state.counts)
        counts.update(self.counts.get(name, {}))
        self.counts[name] = dict(counts)
        return list(self.sources)[known:]

    def _take(
        self, taken: Sequence[tuple[Template, Candidate]], counts: Counter[str], traits: Declarations
    ) -> None:
        faults: dict[Template, Fault] = {}
        if traits.screened and self.meaning and self._wording != "any":
            taken = [
                (self._as_far_as_read(as_sentence(template)), candidate) for template, candidate in taken
            ]
            faults = self._faults(self.meaning, [template for template, _ in taken])
        for proposed, candidate in taken:
            if fault := faults.get(proposed):
                counts[f"dropped_{fault}"] += 1
                self.dropped.setdefault(
                    proposed, Dropped(template=proposed.text, source=candidate.source, reason=fault)
                )
                continue
            template = self._by_reading.setdefault(self._reading(proposed), proposed)
            self._add(template, candidate.source)
            self._showing_rows |= {template} if candidate.shows_rows else set()
            if candidate.score is not None:
                self.scores.setdefault(template, candidate.score)

    def _as_far_as_read(self, template: Template) -> Template:
        """End it where the model stops reading, since only that much can state the relation."""
        scorer = self._state.scorer
        if scorer and (unread := unread_words(scorer.backend, template, self._words)):
            return Template(f"{template.text.removesuffix(unread)} .")
        return template

    def _faults(self, meaning: MeaningCheck, proposed: Sequence[Template]) -> dict[Template, Fault]:
        """Name why any new one must stay out. Only those that state the relation are read for grammar."""
        new = [one for one in dict.fromkeys(proposed) if self._reading(one) not in self._by_reading]
        faults: dict[Template, Fault] = {}
        if new and not meaning.why_unable:
            stating = meaning.stating_the_relation(new)
            faults = {template: "other_meaning" for template in new if template not in stating}
            if self._wording == "same":
                faults |= {
                    one: "narrower" for one, kind in meaning.meanings(stating).items() if kind != "same"
                }
        return faults | dict.fromkeys(
            meaning.ungrammatical([one for one in new if one not in faults]), "ungrammatical"
        )

    def may_be_varied(self, template: Template) -> bool:
        """The words of a demonstration are a user's, and a variant of a contrast would be none."""
        return template not in self._showing_rows and not isinstance(template, Member)

    def _is_needless(self, generator: Any) -> bool:
        """Tell whether an optional generator would load a second model, or the rivals fill the budget."""
        scorer = self._state.scorer
        if not (scorer and is_optional(generator) and self.meaning and len(self.sources) > 1):
            return False
        would_load = declared(made(generator)).needs_word_model and not scorer.helpers.has_word_model
        return would_load or scorer.meter.left < _ROWS_WORTH_A_RACE * len(self.sources)

    def _add(self, template: Template, source: str) -> None:
        sources = self.sources.setdefault(template, [])
        if source not in sources:
            sources.append(source)

    def _reading(self, template: Template) -> str:
        """Equal for templates that the model cannot tell apart, as by case, spacing or unread words."""
        if (scorer := self._state.scorer) is None or isinstance(template, Member):
            return str(template)
        read = reading_of(scorer.backend, template, self._words)
        text = read.before + ANSWER + read.after
        return (not template.is_chat and scorer.backend.spell([text])[0]) or text

    def _parse(self, candidate: Candidate) -> Template | None:
        try:
            template = Template(candidate.template)
            template = (
                Contrast(template.text, contrast=candidate.contrast) if candidate.contrast else template
            )
        except InputError:
            return None
        baseline = self._state.seed_template
        return template if (template.inputs, template.tools) == (baseline.inputs, baseline.tools) else None

    def _keeps_protected_words(self, template: Template) -> bool:
        return not missing_from(template.text, self._state.protected)

    def _holds_answer(self, template: Template) -> bool:
        wording = f" {name_key(template.wording)} "
        # Messages instruct, and so list their answers on purpose.
        return not template.is_chat and any(answer in wording for answer in self._answers)


def _proposals(
    generator: Generator, state: SearchState, *, may_fail: bool
) -> list[Candidate | Template | str]:
    """Give its proposals. An optional one `may_fail`, as when its own model cannot be downloaded."""
    proposals: list[Candidate | Template | str] = []
    name = f"generator {component_name(generator)}"
    try:
        with state.scorer.meter.within_budget(name) if state.scorer else nullcontext():
            proposals.extend(generator.generate(state))
    except (InputError, ModelError) as error:
        if not may_fail or isinstance(error, OutageError):
            raise
        warn(f"The {name} failed, and the search goes on without it. {error}")
    return proposals


def _answer_keys(state: SearchState, rows: Sequence[Example]) -> set[str]:
    answers = state.labels.words if state.labels else (answer for row in rows for answer in row.answers)
    # Indiana's IN and the letter A must not rule out every template with "in" or "a".
    return {f" {key} " for key in set(map(name_key, answers)) - FUNCTION_WORDS - {""}}
