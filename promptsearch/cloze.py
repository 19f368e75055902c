"""A filled template, which every back end starts from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from promptsearch import messages as chat
from promptsearch.forms import Form
from promptsearch.messages import Message

_LONGEST_WORD = 30


@dataclass(frozen=True, slots=True)
class Cloze:
    """A filled template: `text` lacks only the answer, which goes at the character offset `slot`."""

    text: str
    slot: int
    inputs: tuple[tuple[int, int], ...]
    """The spans that came from the row, in order. Only these may be cut."""
    shots: tuple[int, ...] = ()
    """Where each demonstration ends, with its separator."""
    ended: bool = False
    """Whether an answer's end is scored with it, as it must be where one answer starts another."""
    form: Form | None = None
    """What a reply must look like. A back end that can holds the model to it."""

    @property
    def messages(self) -> list[Message]:
        """The messages to send, if the template had any. A last one of the assistant starts the reply."""
        *earlier, reply = chat.split(self.before, self.inputs) or [chat.message("assistant", "")]
        return [*earlier, reply] if reply["content"] else earlier

    @property
    def is_chat(self) -> bool:
        return bool(chat.marks_in(self.text, self.inputs))

    @property
    def has_tools(self) -> bool:
        return self.is_chat and self.text.startswith(f"⟨{chat.TOOLS}⟩")

    @property
    def reply_start(self) -> str:
        """What the assistant's message holds before the slot."""
        marks = chat.marks_in(self.before, self.inputs)
        return self.before[marks[-1].end() :] if marks else ""

    @property
    def _head(self) -> int:
        """Where the messages end that come before any input. Demonstrations do not repeat those."""
        first = self.inputs[0][0] if self.inputs else 0
        opening = [mark for mark in chat.marks_in(self.text, self.inputs) if mark.end() <= first]
        return opening[-1].start(1) - 1 if opening else 0

    @property
    def start(self) -> int:
        """Where the row's own text begins, after any demonstrations."""
        return self.shots[-1] if self.shots else 0

    @property
    def before(self) -> str:
        return self.text[: self.slot]

    @property
    def after(self) -> str:
        return self.text[self.slot :]

    @property
    def ending(self) -> str:
        """What shows that the answer is over."""
        return self.after or "\n"

    def up_to_slot(self) -> "Cloze":
        return replace(self, text=self.before)

    @property
    def answer_first(self) -> bool:
        """Whether an input follows the slot."""
        return any(end > self.slot for _, end in self.inputs)

    def following(self, shown: Iterable[tuple["Cloze", str]], separator: str) -> "Cloze":
        """The same cloze after demonstrations: other clozes, each with its answer. In a chat they are turns.

        >>> from promptsearch.template import Template
        >>> fill = Template("[X] : [Y]").fill
        >>> fill("b").following([(fill("a"), "1")], "; ")
        Cloze(text='a : 1; b : ', slot=11, inputs=((0, 1), (7, 8)), shots=(7,), ended=False, form=None)
        """
        head, is_chat = self._head, self.is_chat
        lead, spans, shots = self.text[:head], list[tuple[int, int]](), []
        for cloze, answer in shown:
            moved = len(lead) - head
            for start, end in cloze.inputs:
                shift = moved + (len(answer) if end > cloze.slot else 0)
                spans.append((start + shift, end + shift))
            if is_chat:  # So that nothing in the answer is taken for a role.
                spans.append((cloze.slot + moved, cloze.slot + moved + len(answer)))
            lead += cloze.before[head:] + answer + cloze.after + ("\n" if is_chat else separator)
            shots.append(len(lead))
        moved = len(lead) - head
        spans += [(start + moved, end + moved) for start, end in self.inputs]
        return Cloze(lead + self.text[head:], self.slot + moved, tuple(spans), tuple(shots))

    def without_shots(self, count: int) -> "Cloze":
        """Without the first so many demonstrations."""
        head = self._head
        kept = self.shots[count - 1] if count else head
        gone = kept - head
        inputs = tuple((start - gone, end - gone) for start, end in self.inputs if start >= kept)
        shots = tuple(end - gone for end in self.shots[count:])
        return Cloze(self.text[:head] + self.text[kept:], self.slot - gone, inputs, shots, self.ended)

    def as_sentence(self, answers: tuple[str, ...]) -> tuple["Cloze", tuple[str, ...]]:
        """With a capital at the start of its own text, which may be the answer's."""
        if self.slot == self.start:
            return self, tuple(map(_capitalised, answers))
        return replace(self, text=self.text[: self.start] + _capitalised(self.text[self.start :])), answers

    def with_inputs_cut(self, most_characters: int) -> "Cloze":
        """Keep the start of each input, up to a word's end if one is near. For a cloze with no shots."""
        if len(self.text) <= most_characters:
            return self
        text, slot, spans, removed = self.text, self.slot, [], 0
        for start, end in self.inputs:
            kept = self.text[start:end]
            if len(kept) > most_characters:
                blank = kept.rfind(" ", max(1, most_characters - _LONGEST_WORD), most_characters + 1)
                kept = kept[: blank if blank > 0 else most_characters]
            text = text[: start - removed] + kept + text[end - removed :]
            spans.append((start - removed, start - removed + len(kept)))
            lost = end - start - len(kept)
            removed += lost
            if end <= self.slot:
                slot -= lost
        return Cloze(text, slot, tuple(spans), ended=self.ended)


def _capitalised(text: str) -> str:
    # The capital of ß is two letters, which would move every offset.
    capital = text[:1].upper()
    return capital + text[1:] if len(capital) == 1 else text
