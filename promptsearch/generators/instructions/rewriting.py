"""New templates from a writer that is shown the best so far, and where they go wrong."""

import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import islice
from typing import Annotated

from pydantic import Field, PositiveInt

from promptsearch.backends.completions import Decoding
from promptsearch.cloze import Cloze
from promptsearch.declarations import Settings
from promptsearch.errors import counted, warn
from promptsearch.generators.base import SearchState
from promptsearch.generators.instructions.anatomy import Anatomy, placeholders, with_new_instruction
from promptsearch.generators.instructions.trials import TrialsWithWriter
from promptsearch.records import Candidate
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import ANSWER, INPUT, Template
from promptsearch.text.replies.instructions import instruction_in

_TEMPLATES_SHOWN, _ERRORS_SHOWN, _ROWS_TRIED = 4, 3, 20
_MOST_CHARACTERS_OF_A_ROW = 120
_FEWEST_TOKENS, _SHARE_OF_THE_BUDGET = 64, 0.25
_STAGE = "Rewriting"
_SLOT = re.compile(r"(?i)[\[{<]+([xy])[\]}>]+")
_FEWEST_ROWS, _MOST_ROWS, _FAILURES_SHOWN, _EXAMPLES_SHOWN = 12, 48, 3, 5
_ONE_INDUCED_IN, _MOST_KEPT = 8, 4
_REFLECT = (
    "An assistant gets this instruction, and then an input:\n\n<instruction>\n{}\n</instruction>\n\n",
    "Rewrite the instruction so that it is followed better. State the task and the exact form of the answer, "
    "and add any rule that the assistant lacked. Do not answer or quote single inputs.{} "
    "Reply with only the new instruction.",
)
_INDUCE = (
    "These inputs were all answered by following one instruction:\n\n",
    "Write that instruction, for any such input. State the task and the exact form of the answer. "
    "Reply with only the instruction.",
)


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
        trials = TrialsWithWriter(state, "rewriting", _SHARE_OF_THE_BUDGET, self.model)
        parent = next(iter(state.pool))
        anatomy = Anatomy.of(parent)
        instructs = anatomy is not None and (anatomy.is_chat or len(anatomy.instruction.split()) > 2)
        texts, counts = self._reflect(state, trials, parent) if instructs else self._whole(state, trials)
        state.progress(_STAGE, self.samples, self.samples)
        state.counts.update(counts)
        if unparsed := counts["unparsed"]:
            what, written = "instruction" if instructs else "template", counted(counts["replies"], "rewrite")
            warn(f"Of {written} by {trials.writer.name}, {unparsed} had no {what}.")
        return [replace(state.derive(parent, text, "rewriting"), names_answers=instructs) for text in texts]

    def _reflect(
        self, state: SearchState, trials: TrialsWithWriter, start: Template
    ) -> tuple[list[str], Counter[str]]:
        """Rewrite the instruction from its failures (Agrawal et al. 2025), or from examples alone.

        A rewrite that does better on the rows that the writer saw is kept, and may be rewritten in turn.
        It stops early if the budget is spent, or there is no failure left to learn from.
        """
        draw, rows = random.Random(state.seed), _pilot(trials, start)
        tried, counts = {start: trials.judged(start, rows)}, Counter(replies=0, unparsed=0, no_better=0)
        times_shown = Counter[int]()
        while trials.written < self.samples:
            parent = _best_on(draw.choice(rows), tried) if rows else start
            failed = [row for row in rows if _has_failed(tried[parent][row])]
            most_texts = 1 + (_FAILURES_SHOWN + len(rows)) * trials.table.price(parent)
            if (anatomy := Anatomy.of(parent)) is None or trials.left < most_texts or (rows and not failed):
                break
            shown = _surest(draw.sample(failed, len(failed)), tried[parent], times_shown)
            times_shown.update(shown)
            before = tried[parent].part(shown)
            request = _instruction_request(trials, anatomy, shown, before, draw)
            reply = trials.write(*request, self.temperature, like=anatomy.instruction)
            child = (
                with_new_instruction(anatomy, instruction_in(reply.text), state.protected)
                if reply.finish == "stop"
                else None
            )
            counts["replies"] += 1
            if child is None:
                counts["unparsed"] += 1
            elif child in tried or (shown and _total(trials.judged(child, shown)) <= _total(before)):
                counts["no_better"] += 1
            else:
                tried[child] = trials.judged(child, rows)
            state.progress(_STAGE, trials.written, self.samples)
        # The best rewrites that do not trail the start. Without labels, all.
        totals = {template: _total(answers) for template, answers in tried.items()}
        level = totals.pop(start)
        kept = sorted((child for child in totals if totals[child] >= level), key=lambda child: -totals[child])
        return [child.text for child in kept[: _MOST_KEPT if rows else None]], counts

    def _whole(self, state: SearchState, trials: TrialsWithWriter) -> tuple[list[str], Counter[str]]:
        scorer, parents = trials.scorer, list(islice(state.pool, _TEMPLATES_SHOWN))
        request = _template_request(_findings(scorer, trials.table, parents), parents[0])
        samples, found = int(min(self.samples, scorer.meter.left)), list[str]()
        most = max(_FEWEST_TOKENS, len(parents[0].text))
        for number in range(samples):
            state.progress(_STAGE, number, self.samples)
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
            instead = f', but "{right}" is right' if right else ""
            errors.append(f'For "{shown}" the last one gave "{given}"{instead}. {answer.feedback}'.strip())
    return lines + errors[:_ERRORS_SHOWN]


def _template_request(findings: list[str], parent: Template) -> Cloze:
    slots = " and ".join([*sorted(parent.inputs), ANSWER])
    opening = (
        f"A language model reads a template, with an input in place of {INPUT}, and fills in {ANSWER}.\n\n"
    )
    shown = "\n".join(findings)
    text = f"{opening}{shown}\n\nWrite one better template in other words. Keep {slots} in it.\nTemplate: "
    return Cloze(text, len(text), ((len(opening), len(opening) + len(shown)),))


def _has_failed(answer: Judged) -> bool:
    return answer.share < 1 and not answer.ungraded


def _surest(failed: Sequence[int], answers: Answers, times_shown: Mapping[int, int]) -> list[int]:
    """Give the errors that the model was surest of, among those that the writer has seen least often."""
    return sorted(failed, key=lambda row: (times_shown[row], -(answers[row].confidence or 0)))[
        :_FAILURES_SHOWN
    ]


def _best_on(row: int, tried: Mapping[Template, Answers]) -> Template:
    """Give the best template among those that do best on a row."""
    return max(tried, key=lambda template: (tried[template][row].share, _total(tried[template])))


def _instruction_request(
    trials: TrialsWithWriter, anatomy: Anatomy, failed: Sequence[int], answers: Answers, draw: random.Random
) -> tuple[str, str, str]:
    """Give the words before the rows, the rows, and the words after them."""
    rows = trials.table.examples
    # Nothing has failed only where no labelled row could be tried.
    has_answers = bool(failed) and any(row.answers[0] for row in rows)
    if has_answers and (not anatomy.instruction or trials.written % _ONE_INDUCED_IN == 1):
        examples = draw.sample(rows, min(len(rows), _EXAMPLES_SHOWN))
        return _INDUCE[0], _listed(list(map(trials.report, examples))), _INDUCE[1]
    reports = [trials.report(rows[row], answer) for row, answer in zip(failed, answers, strict=True)]
    kept = ", ".join(sorted(placeholders(anatomy.instruction)))
    opening = _REFLECT[0].format(anatomy.instruction) + ("It failed on these inputs:\n\n" if reports else "")
    return opening, _listed(reports), _REFLECT[1].format(kept and f" Keep {kept} in it.")


def _pilot(trials: TrialsWithWriter, parent: Template) -> range:
    """Give the first rows: more of them where failures are rare."""
    most = min(_MOST_ROWS, trials.affordable(parent))
    rows = min(most, _FEWEST_ROWS)
    while rows < most and sum(map(_has_failed, trials.judged(parent, range(rows)))) < _FAILURES_SHOWN:
        rows = min(most, 2 * rows)
    return range(rows)


def _total(answers: Answers) -> float:
    return sum(answer.share for answer in answers)


def _listed(reports: Sequence[Mapping[str, str]]) -> str:
    return "".join("".join(f"{name}: {text}\n" for name, text in report.items()) + "\n" for report in reports)
