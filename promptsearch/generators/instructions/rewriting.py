"""New templates from a writer that is shown the best so far, and where they go wrong."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from itertools import islice
from typing import Annotated

from pydantic import Field, PositiveInt

from promptsearch.backends.completions import Decoding
from promptsearch.declarations import Settings
from promptsearch.errors import counted, warn
from promptsearch.generators.base import SearchState
from promptsearch.generators.instructions.anatomy import Anatomy
from promptsearch.generators.instructions.reflection import Reflection
from promptsearch.generators.instructions.trials import Trials
from promptsearch.records import Candidate
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import ANSWER, INPUT, Cloze, Template
from promptsearch.usage import used

_TEMPLATES_SHOWN, _ERRORS_SHOWN, _ROWS_TRIED = 4, 3, 20
_MOST_CHARACTERS_OF_A_ROW = 120
_FEWEST_TOKENS, _SHARE_OF_THE_BUDGET = 64, 0.25
_STAGE = "Rewriting"
_SLOT = re.compile(r"(?i)[\[{<]+([xy])[\]}>]+")


@dataclass(frozen=True)
class Rewriting(Settings):
    """`model` is any that can write, by default the one searched. It is asked up to `samples` times.

    Where a template has an instruction, only that is rewritten, from the rows that it fails on. A template
    that is one sentence is rewritten whole.
    """

    model: str | None = None
    _: KW_ONLY
    samples: PositiveInt = 16
    temperature: Annotated[float, Field(gt=0, le=2)] = 0.9

    screened = True

    def generate(self, state: SearchState) -> list[Candidate]:
        trials, parent = Trials(state, "rewriting", self.model, _SHARE_OF_THE_BUDGET), next(iter(state.pool))
        anatomy = Anatomy.of(parent)
        instructs = anatomy is not None and (anatomy.is_chat or len(anatomy.instruction.split()) > 2)

        def tell(done: int) -> None:
            state.progress(_STAGE, done, self.samples)

        if instructs:
            reflection = Reflection(trials, parent, self.temperature, state.seed)
            while trials.written < self.samples and reflection.step():
                tell(trials.written)
            texts, counts = reflection.best(), reflection.counts
        else:
            texts, counts = self._whole(state, trials, tell)
        tell(self.samples)
        state.counts.update(counts)
        if unparsed := counts["unparsed"]:
            what, written = "instruction" if instructs else "template", counted(counts["replies"], "rewrite")
            warn(f"Of {written} by {trials.writer.name}, {unparsed} had no {what}.")
        return [replace(state.derive(parent, text, "rewriting"), names_answers=instructs) for text in texts]

    def _whole(
        self, state: SearchState, trials: Trials, tell: Callable[[int], None]
    ) -> tuple[list[str], Counter[str]]:
        scorer, parents = trials.scorer, list(islice(state.pool, _TEMPLATES_SHOWN))
        request = _request(_findings(scorer, trials.table, parents), parents[0])
        samples, found = int(min(self.samples, scorer.meter.left)), list[str]()
        most = max(_FEWEST_TOKENS, len(parents[0].text))
        for number in range(samples):
            tell(number)
            used("seed")
            decoding = Decoding(most, self.temperature, 0.95, (), state.seed * self.samples + number)
            written = scorer.helpers.write(trials.writer, request, decoding, like=f"{parents[0]} {number}")
            # The last line of a reply that was cut short may be half a template.
            lines = written.text.splitlines()[: None if written.finish == "stop" else -1]
            found += filter(None, [parse_reply(lines, parents[0])])
        return found, Counter(replies=samples, unparsed=samples - len(found))


def parse_reply(lines: list[str], parent: Template) -> str | None:
    """The first line that has the parent's slots, without what a model puts around it.

    >>> parse_reply(["Sure!", '1. New template: "X lies in [y]." (35% right)'], Template("[X] in [Y]"))
    '[X] lies in [Y].'
    >>> parse_reply(["{X} is part of <y>"], Template("[X] in [Y]"))
    '[X] is part of [Y]'
    """
    for line in lines:
        text = re.sub(r"(?i)^\s*(?:\d+[.)]|[-*•])?\s*(?:[\w ]*template[\w ]*:)?|\(\d+% right\)\s*$", "", line)
        text = _SLOT.sub(lambda slot: f"[{slot[1].upper()}]", text.strip().strip('"“”`*'))
        for slot in (INPUT, ANSWER):
            text = text if slot in text else re.sub(rf"\b{slot[1]}\b", slot, text)
        if all(text.count(slot) == parent.text.count(slot) for slot in (ANSWER, *parent.inputs)):
            return text
    return None


def _findings(scorer: Scorer, table: ScoreTable, parents: list[Template]) -> list[str]:
    """The templates, worst first, with their accuracies; and the best one's errors. Without labels, bare."""
    rows = min(_ROWS_TRIED, table.affordable(sum(map(table.price, parents)), scorer.meter.left / 2))
    if not rows:
        return [f"Template: {template}" for template in reversed(parents)]
    scores = table.outcomes(parents, rows).scores
    order = sorted(range(len(parents)), key=lambda place: (scores[place], -place))
    lines = [f"Template: {parents[place]} ({scores[place]:.0%} right)" for place in order]
    errors, space = [], table.space
    for example, answer in zip(
        table.examples, table.answers(Ensemble({parents[order[-1]]: 1.0}), rows), strict=False
    ):
        if not answer.correct:
            given, right = (
                space.written(str(answer.output)) if answer.reply is None else answer.reply,
                space.written(example.answers[0]),
            )
            shown = " ".join(example.input.split())[:_MOST_CHARACTERS_OF_A_ROW]
            instead = f', but "{right}" is right' * bool(right)
            errors.append(f'For "{shown}" the last one gave "{given}"{instead}. {answer.feedback}'.strip())
    return lines + errors[:_ERRORS_SHOWN]


def _request(findings: list[str], parent: Template) -> Cloze:
    slots = " and ".join([*sorted(parent.inputs), ANSWER])
    opening = (
        f"A language model reads a template, with an input in place of {INPUT}, and fills in {ANSWER}.\n\n"
    )
    shown = "\n".join(findings)
    text = f"{opening}{shown}\n\nWrite one better template in other words. Keep {slots} in it.\nTemplate: "
    return Cloze(text, len(text), ((len(opening), len(opening) + len(shown)),))
