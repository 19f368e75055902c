"""Templates with demonstrations written into them, so that their choice and order can be raced."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import cycle
from typing import Annotated, Literal

from pydantic import Field

from promptsearch.data.sampling import in_turns
from promptsearch.declarations import Settings
from promptsearch.errors import InputError, counted, warn
from promptsearch.generators.base import SearchState
from promptsearch.generators.instructions.anatomy import Anatomy
from promptsearch.messages import message
from promptsearch.perturbations.perturber import Perturber, protected_words
from promptsearch.perturbations.registry import resolve
from promptsearch.perturbations.sources import Sources
from promptsearch.records import Candidate, Example
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.syntax import as_words
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Template, can_be_shown, input_spans

_Count = Annotated[int, Field(ge=1, le=64)]
Shown = tuple[Example, str]
_ROWS_PER_SHOT, _LONGEST_REPEATED = 3, 400
_USUAL_SHOTS, _MOST_SHOTS, _USUAL_SEVERITY = 8, 16, 3


@dataclass(frozen=True)
class Demonstrations(Settings):
    """The first template so far, after `k` labelled rows: `sets` draws of them, each in some `orders`.

    The draws take the answers in turn, from training rows that are kept out of the ranking. In messages they
    are turns. "auto" is eight, or one for each of up to 16 labels, or as many as there are. Under the
    names in `perturb`, every second set shows its inputs perturbed, by each of those in turn.
    """

    k: _Count | Literal["auto"] = 4
    _: KW_ONLY
    sets: _Count = 6
    orders: _Count = 3
    perturb: str | Sequence[str] = ()
    severity: int = _USUAL_SEVERITY

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.perturb or self.severity != _USUAL_SEVERITY) and not (self.perturb and self.sets > 1):
            raise InputError("Every second set of demonstrations is perturbed. Give perturb, and two sets.")
        for perturbation in resolve(self.perturb) if self.perturb else ():
            Perturber(perturbation, self.severity)

    @property
    def spare_rows(self) -> int:
        return (_USUAL_SHOTS if self.k == "auto" else self.k) * _ROWS_PER_SHOT

    def generate(self, state: SearchState) -> list[Candidate]:
        scorer, table = state.searching("demonstrations", with_labels=True)
        parent, draw = next(iter(state.pool)), random.Random(state.seed)
        if not parent.takes_demonstrations:
            warn("No demonstrations are tried, since the prompt has tools or takes a row's earlier turns.")
            return []
        if parent.is_chat and _as_one_turn(parent) is None:
            warn("Demonstrations are turns, so they need all variables in the system's or the last message.")
            return []
        answered = _answered(state.spare, parent, scorer, table)
        shown = [(row, answer) for row, answer in answered if can_be_shown(" ".join([*row.question, answer]))]
        counts = Counter(rows_with_placeholders=len(answered) - len(shown), too_long=0)
        if not (k := self._count(len(shown), len(state.labels.labels) if state.labels else 0)):
            return []
        # The best format without demonstrations need not be the best with them.
        frames = list(dict.fromkeys([parent, state.seed_template] if parent.is_chat else [parent]))
        families = []
        for number in range(self.sets):
            by_answer: dict[str, list[Shown]] = {}
            for row, answer in draw.sample(shown, len(shown)):
                by_answer.setdefault(answer, []).append((row, answer))
            chosen = in_turns(list(by_answer.values()))[:k]
            chosen = self._perturbed(chosen, state, table) if number % 2 and self.perturb else chosen
            family = []
            for order in range(self.orders):
                frame = frames[(number + order) % len(frames)]
                if fits(text := _after(draw.sample(chosen, k), frame), table):
                    family.append(replace(state.derive(frame, text, "demonstrations"), shows_rows=True))
            families.append(family)
            counts["too_long"] += self.orders - len(family)
        state.counts.update(counts)
        if counts["too_long"]:
            warn(f"Dropped {counted(counts['too_long'], 'candidate')} whose demonstrations are too long.")
        return in_turns(families)

    def _perturbed(self, shown: Sequence[Shown], state: SearchState, table: ScoreTable) -> list[Shown]:
        """A row stays as it is if its answer would change."""
        words = protected_words((), table.space)
        sources = Sources(table.space.task, state.spare, rows=state.spare)
        perturbed = []
        for (row, answer), perturbation in zip(shown, cycle(resolve(self.perturb))):
            perturber = Perturber(perturbation, self.severity, state.seed, protect=words, sources=sources)
            new = perturber.checked().row(row, ())
            is_usable = new and new.answers == row.answers and can_be_shown(" ".join(new.question))
            perturbed.append((new if new and is_usable else row, answer))
        return perturbed

    def _count(self, usable: int, labels: int) -> int:
        if self.k == "auto":
            if not usable:
                warn("No demonstrations are tried, since no training row with a right answer can be spared.")
            return min(usable, _MOST_SHOTS, max(_USUAL_SHOTS, labels))
        if usable < self.k:
            raise InputError(
                f"{self.k} demonstrations need as many labelled rows to spare, but the training rows leave "
                f"{usable}. Give more rows, or lower k."
            )
        return self.k


def _answered(rows: Sequence[Example], template: Template, scorer: Scorer, table: ScoreTable) -> list[Shown]:
    """Where rows have no true answer, the model's own replies serve if the metric gives them full marks."""
    known = [(row, answer) for row in rows if (answer := table.space.written(row.answers[0]))]
    if known or table.space.task.needs_answers:
        return known
    rows = rows[: int(min(len(rows), scorer.meter.left))]
    tried = open_table(scorer, table.space, GradedRows(list(rows), [(0,)] * len(rows), []))
    pairs = zip(rows, tried.answers(Ensemble({template: 1.0})), strict=True)
    return [(row, answer.reply) for row, answer in pairs if answer.correct and answer.reply]


def _as_one_turn(template: Template) -> Anatomy | None:
    """Give it with all its variables in the user's last message, so that each demonstration has its own."""
    anatomy = Anatomy.of(template)
    anatomy = anatomy and anatomy.with_variables_last()
    if anatomy is None or any(input_spans(turn["content"]) for turn in anatomy.earlier):
        return None
    return anatomy if anatomy.inputs else None


def _after(shown: Sequence[Shown], template: Template) -> str:
    """Write the template after the rows. Small models do better if each turn repeats a short instruction."""
    anatomy = _as_one_turn(template)
    if not (template.is_chat and anatomy):
        filled = ((template.fill(row.input, row.columns), answer) for row, answer in shown)
        return "\n\n".join(
            [*(as_words(cloze.before + answer + cloze.after) for cloze, answer in filled), template.text]
        )
    repeats = len(anatomy.told) <= _LONGEST_REPEATED
    first = anatomy if repeats else anatomy.told_once()
    later = first if repeats else replace(first, before="", after="")
    turns = list(first.earlier)
    for place, (row, answer) in enumerate(shown):
        cloze = replace(later if place else first, earlier=()).template.fill(row.input, row.columns)
        asked, reply = cloze.messages[0]["content"], cloze.reply_start + answer + cloze.after
        turns += [message("user", as_words(asked)), message("assistant", as_words(reply))]
    return replace(later, earlier=tuple(turns)).text


def fits(text: str, table: ScoreTable) -> bool:
    try:
        table.price(Template(text))
    except InputError:
        return False
    return True
