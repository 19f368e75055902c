"""Trying an instruction on a few training rows, and telling a writer how it went."""

from collections.abc import Sequence

from promptsearch.backends.base import Backend, require
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.cloze import Cloze
from promptsearch.generators.base import SearchState
from promptsearch.messages import joined, message
from promptsearch.records import Example
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.replies import open_table
from promptsearch.tasks.labels import LabelSpace, label_key
from promptsearch.template import Template

_MOST_CHARACTERS_SHOWN = 1000
_FEWEST_TOKENS, _CHARACTERS_PER_TOKEN, _TOP_P = 200, 2, 0.95


class Trials:
    """It may ask about a `share` of what is left of the budget. The race reads the same rows for free."""

    def __init__(self, state: SearchState, generator: str, share: float) -> None:
        self.scorer, self.table = state.searching(generator)
        self._end = self.scorer.meter.asked + self.scorer.meter.left * share

    @property
    def left(self) -> float:
        return self._end - self.scorer.meter.asked

    def affordable(self, template: Template) -> int:
        """Give the rows that it can be tried on, for a third of what is left."""
        rows = self.table.affordable(self.table.price(template), self.left * (1 / 3))
        return rows if self.table.is_labelled else 0

    def judged(self, template: Template, rows: Sequence[int]) -> Answers:
        """Without calibration, which so few rows could not fit."""
        table = open_table(self.scorer, self.table.space, self.table.first().part(rows))
        return table.answers(Ensemble({template: 1.0}))


class TrialsWithWriter(Trials):
    """Trials whose outcomes a writer is told, so that it can propose a better instruction."""

    def __init__(self, state: SearchState, generator: str, share: float, writer: str | None) -> None:
        super().__init__(state, generator, share)
        self.writer: Backend = self.scorer.helpers.writer(writer)
        require(self.writer, "generate", "Name one that can with --writer.")
        self._seed, self.written = state.seed, 0

    def report(self, row: Example, answer: Judged | None = None) -> dict[str, str]:
        """Give a row's input and right answer, with what the model made of it."""
        written = self.table.space.written
        fields = {**row.columns} | ({} if row.input in row.columns.values() else {"Input": row.input})
        if answer is not None:
            reply = written(str(answer.output)) if answer.reply is None else answer.reply
            fields["Its reply"] = reply or "(none)"
            fields["The rival label"] = self._rival(row, answer)
        fields |= {
            "Right answer": written(row.answers[0]) or "",
            "Feedback": answer.feedback if answer else "",
        }
        return {name: text[:_MOST_CHARACTERS_SHOWN] for name, text in fields.items() if text}

    def _rival(self, row: Example, answer: Judged) -> str:
        """Name the wrong label that the model chose or came closest to, and how sure it was."""
        space = self.table.space
        if not isinstance(space, LabelSpace) or answer.output is None:
            return ""
        right = set(map(label_key, row.answers))
        labels = [answer.output, *(label for label, _ in answer.top)]
        rival = next((label for label in labels if label_key(label) not in right), None)
        if rival is None:
            return ""
        if answer.correct or answer.confidence is None:
            return space.written(str(rival)) or ""
        return f"{space.written(str(rival))}, of which it was {answer.confidence:.0%} sure"

    def write(self, opening: str, rows: str, closing: str, temperature: float, *, like: str) -> Completion:
        """Ask the writer for a text `like` this one. Only the `rows` may be cut to fit it."""
        is_chat = "chat" in self.writer.abilities
        lead = joined([message("user", opening)]) if is_chat else opening
        text = lead + rows + closing + ("\n" + joined([message("assistant", "")]) if is_chat else "\n")
        most = max(_FEWEST_TOKENS, len(like) // _CHARACTERS_PER_TOKEN)
        self.written += 1
        decoding = Decoding(most, temperature, _TOP_P, (), self._seed * 1000 + self.written)
        request = Cloze(text, len(text), ((len(lead), len(lead + rows)),))
        return self.scorer.helpers.write(self.writer, request, decoding, like=f"{like} {self.written}")
