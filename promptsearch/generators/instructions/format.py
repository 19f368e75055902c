"""The same instruction in other formats (Sclar et al. 2023). It takes no writer and no query."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial

from pydantic import PositiveInt

from promptsearch.declarations import Settings
from promptsearch.errors import warn
from promptsearch.generators.base import SearchState
from promptsearch.generators.instructions.anatomy import Anatomy
from promptsearch.records import Candidate
from promptsearch.tasks.starters import MOST_LABELS_LISTED
from promptsearch.template import ANSWER, is_literal
from promptsearch.text.words import FUNCTION_WORDS

Change = Callable[[Anatomy], Anatomy]
_FIELDS = ("Text: [X]", '"[X]"', "Input: [X]", "<input>[X]</input>", "TEXT:\n[X]", "[X]")
_ONE_FIELD = re.compile(r"(?:[\w ]{1,20}:\s*)?(\"?)\[X\]\1")
_FIELD_NAME = re.compile(r"(?m)^([^\W\d][\w ]{0,19}): ")
_WHAT_IS_ASKED = re.compile(
    r"(?i)\b(?:which|(?:what is|give|name|write|state|find|identify|return|tell|with) (?:the|its))"
    r" ((?:(?!(?:of|is|in|for|to|as|only|and|or|does|do|from)\b)[a-z]+ ?){1,2})"
)
_DRAWS_PER_CANDIDATE = 20


@dataclass(frozen=True)
class Format(Settings):
    """Up to `most` variants of the first template so far: first with one change each, and then with several.

    It varies the start of the reply, the instruction's place, the list of labels, the input's field name,
    separators and letter case.
    """

    _: KW_ONLY
    most: PositiveInt = 11

    reads_rows = False

    def generate(self, state: SearchState) -> list[Candidate]:
        parent, draw = next(iter(state.pool)), random.Random(state.seed)
        if (anatomy := Anatomy.of(parent)) is None:
            warn("The generator format needs a template whose slot follows its inputs.")
            return []
        backend = state.scorer and state.scorer.backend
        # A reply that has begun can call no tool.
        can_start = not anatomy.is_chat or (
            not anatomy.tools and getattr(backend, "takes_a_reply_start", True)
        )
        names = [label.given[0] for label in state.labels.labels] if state.labels else []
        # In the order in which they can be applied one after another.
        kinds: list[list[Change]] = [
            _reply_starts(anatomy, has_labels=bool(names)) if can_start else [],
            _lists_of_labels(names, draw),
            [_told_last, Anatomy.told_once, _told_first],
            [partial(_with_field, field) for field in _FIELDS],
            [
                _cued,
                *(partial(_parted, gap) for gap in ("\n\n", " ", "\n###\n")),
                partial(_renamed, str.upper, ": "),
                partial(_renamed, str.lower, " - "),
            ],
        ]
        kinds = [[change for change in kind if change(anatomy) != anatomy] for kind in kinds]
        texts = dict.fromkeys([parent.text, *(kind[0](anatomy).text for kind in kinds if kind)])
        for _ in range(self.most * _DRAWS_PER_CANDIDATE):
            changed = anatomy
            for kind in filter(None, kinds):
                changed = draw.choice(kind)(changed) if draw.random() < 0.6 else changed
            texts[changed.text] = None
        found = list(texts)[1 : self.most + 1]
        return [replace(state.derive(parent, text, "format"), names_answers=True) for text in found]


def _reply_starts(anatomy: Anatomy, *, has_labels: bool) -> list[Change]:
    """A free reply is put in quotes, which show the model and us where it ends."""
    found = _WHAT_IS_ASKED.findall(f"{anatomy.told} {anatomy.system or ''}")
    nouns = [noun.strip().lower() for noun in found if FUNCTION_WORDS.isdisjoint(noun.lower().split())]
    noun, slot = next(iter(nouns), "answer"), ANSWER if has_labels or not anatomy.is_chat else f'"{ANSWER}"'
    starts = [
        f"The {noun} is {slot}",
        f"{noun.capitalize()}: {ANSWER}",
        f"The answer is {slot}",
        f"Answer: {ANSWER}",
    ]
    gap = "" if anatomy.is_chat else "\n"
    # Any words after the slot are the user's own frame for the reply, as in JSON.
    is_framed = any(sign not in " ." for sign in anatomy.reply.partition(ANSWER)[2])
    return [partial(replace, reply=gap + start) for start in dict.fromkeys(starts) if not is_framed]


def _told_last(anatomy: Anatomy) -> Anatomy:
    return replace(anatomy, before="", after=f"\n\n{anatomy.told}") if anatomy.told else anatomy


def _told_first(anatomy: Anatomy) -> Anatomy:
    return replace(anatomy, before=f"{anatomy.told}\n\n", after="") if anatomy.told else anatomy


def _with_field(field: str, anatomy: Anatomy) -> Anatomy:
    return replace(anatomy, inputs=field) if _ONE_FIELD.fullmatch(anatomy.inputs) else anatomy


def _cued(anatomy: Anatomy) -> Anatomy:
    is_bare = anatomy.is_chat and anatomy.reply == ANSWER and not anatomy.asked.rstrip().endswith(":")
    return replace(anatomy, after=f"{anatomy.after}\nAnswer:") if is_bare else anatomy


def _parted(gap: str, anatomy: Anatomy) -> Anatomy:
    before, after = anatomy.before.strip(), anatomy.after.strip()
    return replace(anatomy, before=before and before + gap, after=after and gap + after)


def _renamed(spelling: Callable[[str], str], separator: str, anatomy: Anatomy) -> Anatomy:
    inputs, reply = (
        _FIELD_NAME.sub(lambda name: spelling(name[1]) + separator, part)
        for part in (anatomy.inputs, anatomy.reply)
    )
    return replace(anatomy, inputs=inputs, reply=reply)


def _lists_of_labels(names: Sequence[str], draw: random.Random) -> list[Change]:
    """List the labels in another order or layout, in place of the instruction's own list or else after it."""
    if not (0 < len(names) <= MOST_LABELS_LISTED and all(map(is_literal, names))):
        return []
    name = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True))
    one = rf"""["'*]*\b(?:{name})\b["'*]*"""
    listed = re.compile(
        rf"(?i){one}(?:(?:\s*[,;/]\s*(?:or |and )?| or | and |\s*\n\s*[-*•] ){one}){{{len(names) - 1}}}"
    )

    def relisted(order: Sequence[str], is_bulleted: bool, anatomy: Anatomy) -> Anatomy:
        in_line, instruction = f"{', '.join(order[:-1])} or {order[-1]}", anatomy.instruction
        if is_bulleted:
            return anatomy.with_instruction("\n- ".join([f"{instruction}\nOptions:".strip(), *order]))
        if found := listed.search(instruction):
            return anatomy.with_instruction(
                instruction[: found.start()] + in_line + instruction[found.end() :]
            )
        return anatomy.with_instruction(f"{instruction} Answer with {in_line}.".strip())

    orders = [names[::-1], draw.sample(list(names), len(names))]
    return [*(partial(relisted, order, False) for order in orders), partial(relisted, names, True)]
