"""A shorter prompt, without the sentences and demonstrations that make no difference on the training rows."""

import math
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass, replace

from pydantic import PositiveInt

from promptsearch import messages as chat
from promptsearch.declarations import Settings
from promptsearch.errors import InputError, warn
from promptsearch.generators.base import SearchState
from promptsearch.generators.instructions.trials import Trials
from promptsearch.records import Candidate
from promptsearch.syntax import PLACEHOLDER, missing_from
from promptsearch.template import Template
from promptsearch.text.sentences import sentences_of

_SHARE_OF_THE_BUDGET, _FEWEST_ROWS, _MOST_KEPT = 0.6, 8, 3
Part = tuple[int, int | None]
"""A message's place and its sentence's. A demonstration goes by its first message, and has no sentence."""


@dataclass(frozen=True)
class Shortening(Settings):
    """It drops half of the prompt, and if that lowers the score on `rows` training rows, half of that half.

    So it finds a few sentences that matter among many in few trials. A rule that none of those rows calls
    for is dropped too, unless it is protected.
    """

    _: KW_ONLY
    rows: PositiveInt = 40

    def generate(self, state: SearchState) -> list[Candidate]:
        state.searching("shortening", with_labels=True)
        trials, parent = Trials(state, "shortening", _SHARE_OF_THE_BUDGET), next(iter(state.pool))
        outline = _Outline(parent, state.protected)
        # Two parts that matter take about so many trials to find.
        expected = trials.table.price(parent) * (2 + 4 * math.log2(len(outline.parts) + 1))
        rows = range(int(min(self.rows, len(trials.table), trials.left / expected)))
        if len(rows) < min(_FEWEST_ROWS, self.rows):
            warn("The budget or the rows are too few for the generator shortening. Raise --budget.")
            return []
        steps, losses = _harmless_cuts(trials, outline, rows)
        dropped = steps[-1] if steps else []
        # To meet a bound, it goes on with those that cost least.
        for part in sorted(
            set(outline.parts) - set(dropped), key=lambda part: (losses[part], -part[0], -(part[1] or 0))
        ):
            if state.fits(outline.without(dropped)):
                break
            steps.append(dropped := [*dropped, part])
        state.counts.update(parts=len(outline.parts), parts_cut=len(dropped))
        texts = [outline.without(step).text for step in reversed(steps[-_MOST_KEPT:])]
        return [replace(state.derive(parent, text, "shortening"), names_answers=True) for text in texts]


def _harmless_cuts(
    trials: Trials, outline: "_Outline", rows: range
) -> tuple[list[list[Part]], dict[Part, float]]:
    """Give ever more parts that can go, and for each part the loss of the last cut that held it."""
    level = trials.judged(outline.whole, rows).ratio.value
    steps, losses = list[list[Part]](), dict.fromkeys(outline.parts, 0.0)
    waiting, dropped = deque(_halves(outline.parts)), list[Part]()
    while waiting and trials.left >= len(rows) * trials.table.price(outline.whole):
        group = waiting.popleft()
        loss = level - trials.judged(outline.without([*dropped, *group]), rows).ratio.value
        losses |= dict.fromkeys(group, loss)
        if loss <= 0:
            steps.append(dropped := [*dropped, *group])
            level -= loss  # Or a lucky gain would pay for dropping a rule that matters.
        elif len(group) > 1:
            waiting += _halves(group)
    return steps, losses


def _halves(parts: Sequence[Part]) -> list[Sequence[Part]]:
    """The later half goes first, since a prompt tends to open with its task."""
    return list(filter(None, [parts[len(parts) // 2 :], parts[: len(parts) // 2]]))


class _Outline:
    """A prompt as its sentences and demonstrations. `parts` are those that may go."""

    def __init__(self, whole: Template, protected: Sequence[str]) -> None:
        self.whole = whole
        self._messages = chat.messages_or_request(whole.text)
        self._sentences = [sentences_of(turn["content"]) for turn in self._messages]
        roles, shown = [turn["role"] for turn in self._messages], chat.demonstrations_in(self._messages)
        parts: list[Part] = []
        for place, role in enumerate(roles):
            if place in shown and roles[place : place + 2] == ["user", "assistant"]:
                parts.append((place, None))
            elif place not in shown and role not in (chat.TOOLS, "assistant"):
                parts += [(place, number) for number in range(len(self._sentences[place]))]
        self.parts = [part for part in parts if self._may_go(part, protected)]

    def without(self, parts: Collection[Part]) -> Template:
        return Template(self._text_without(parts))

    def _may_go(self, part: Part, protected: Sequence[str]) -> bool:
        text = self._text_without([part])
        if len(PLACEHOLDER.findall(text)) < len(self.whole.parts[1::2]):
            return False
        try:
            return not missing_from(Template(text).text, protected)
        except InputError:
            return False

    def _text_without(self, parts: Collection[Part]) -> str:
        kept = []
        for place, (turn, sentences) in enumerate(zip(self._messages, self._sentences, strict=True)):
            content = ""
            for number, sentence in enumerate(sentences):
                if (place, number) not in parts:
                    content += sentence
                elif content:  # The end of a line or a paragraph stays.
                    gaps = (text[len(text.rstrip()) :] for text in (content, sentence))
                    is_last = number == len(sentences) - 1
                    content = content.rstrip() + (
                        "" if is_last else max(gaps, key=lambda gap: gap.count("\n"))
                    )
            is_cut_whole = (place, None) in parts or (place - 1, None) in parts
            if not is_cut_whole and (content or turn["role"] == "user" or not turn["content"]):
                kept.append(chat.message(turn["role"], content))
        return chat.joined(kept) if self.whole.is_chat else kept[0]["content"]
