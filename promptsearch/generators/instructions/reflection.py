"""Better instructions from a writer that reads the failures (Agrawal et al. 2025), or only examples."""

import random
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from promptsearch.generators.instructions.anatomy import Anatomy
from promptsearch.generators.instructions.trials import Trials
from promptsearch.scoring.answers import Answers
from promptsearch.template import INPUT, Template, has_slot, input_spans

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
_MARKED_OFF = re.compile(r"(?is)<instruction>(.*?)(?:</instruction>|\Z)|```[a-z]*\n(.*?)```")
_PREAMBLE = re.compile(
    r"(?i)\A(?:(?:sure|certainly|of course|okay)\b[^\n:]*?[.!,]\s*)?"
    r"(?:[^\n:]{0,80}\b(?:instruction|version|prompt)\b[^\n:]{0,60}:\**\s*)?"
)


def reflect(
    trials: Trials, parent: Template, samples: int, temperature: float, seed: int, tell: Callable[[int], None]
) -> tuple[list[str], Counter[str]]:
    """Give the best new templates, and the tally of the writer's replies.

    A rewrite is kept if it does better on the rows that the writer saw, and may then be rewritten itself.
    """
    draw, counts, rows = (
        random.Random(seed),
        Counter(replies=0, unparsed=0, no_better=0),
        _pilot(trials, parent),
    )
    tried = {parent: trials.judged(parent, rows)}
    has_answers = bool(rows) and any(row.answers[0] for row in trials.table.examples)
    while counts["replies"] < samples and trials.left >= 1 + (
        _FAILURES_SHOWN + len(rows)
    ) * trials.table.price(parent):
        tell(counts["replies"])
        source = _next_parent(tried, draw)
        anatomy, failed = Anatomy.of(source), [row for row in rows if tried[source][row].share < 1]
        assert anatomy is not None
        if rows and not failed:
            break
        shown = draw.sample(failed, min(len(failed), _FAILURES_SHOWN))
        if has_answers and (not anatomy.instruction or counts["replies"] % _ONE_INDUCED_IN == 1):
            examples = draw.sample(trials.table.examples, min(len(trials.table), _EXAMPLES_SHOWN))
            request = _INDUCE[0], _listed(list(map(trials.report, examples))), _INDUCE[1]
        else:
            reports = [trials.report(trials.table.examples[row], tried[source][row]) for row in shown]
            request = _reflection(anatomy.instruction, reports)
        reply = trials.write(*request, temperature, like=anatomy.instruction)
        counts["replies"] += 1
        if (
            reply.finish != "stop"
            or (child := with_new_instruction(anatomy, instruction_in(reply.text))) is None
        ):
            counts["unparsed"] += 1
        elif child in tried or (
            shown and _total(trials.judged(child, shown)) <= _total(tried[source].part(shown))
        ):
            counts["no_better"] += 1
        else:
            tried[child] = trials.judged(child, rows)
    level = _total(tried.pop(parent))
    best = sorted(
        (child for child in tried if _total(tried[child]) >= level), key=lambda child: -_total(tried[child])
    )
    return [child.text for child in (best[:_MOST_KEPT] if rows else best)], counts


def instruction_in(reply: str) -> str:
    r"""Take off what a writer puts around it.

    >>> instruction_in('Sure! Here is a better instruction:\n\n"Name the topic."')
    'Name the topic.'
    """
    if marked := _MARKED_OFF.search(reply):
        return (marked[1] or marked[2] or "").strip()
    text = _PREAMBLE.sub("", reply.strip()).removesuffix("</instruction>").strip()
    return text[1:-1] if re.fullmatch(r'"[^"]*"', text) else text


def with_new_instruction(anatomy: Anatomy, instruction: str) -> Template | None:
    """None unless it has just the old one's placeholders. A writer may add the input's, which is dropped."""
    if INPUT not in anatomy.instruction:
        instruction = re.sub(r"(?m)^.{0,20}\[X\]\W*$", "", instruction).strip()
    if (
        not instruction
        or has_slot(instruction)
        or _placeholders(instruction) != _placeholders(anatomy.instruction)
    ):
        return None
    try:
        return Template(anatomy.with_instruction(instruction).text)
    except ValueError:
        return None


def _placeholders(text: str) -> set[str]:
    return {text[start:end] for start, end in input_spans(text)}


def _pilot(trials: Trials, parent: Template) -> range:
    """Give the first rows: more of them where failures are rare."""
    most = min(_MOST_ROWS, trials.affordable(parent, 1 / 3))
    rows = min(most, _FEWEST_ROWS)
    while (
        rows < most
        and sum(answer.share < 1 for answer in trials.judged(parent, range(rows))) < _FAILURES_SHOWN
    ):
        rows = min(most, 2 * rows)
    return range(rows)


def _next_parent(tried: Mapping[Template, Answers], draw: random.Random) -> Template:
    """Draw a row, and take the best template among those that do best on it."""
    templates = list(tried)
    if not (count := len(tried[templates[0]])):
        return templates[0]
    row = draw.randrange(count)
    return max(templates, key=lambda template: (tried[template][row].share, _total(tried[template])))


def _total(answers: Answers) -> float:
    return float(np.sum([answer.share for answer in answers]))


def _reflection(instruction: str, reports: Sequence[Mapping[str, str]]) -> tuple[str, str, str]:
    kept = ", ".join(sorted(_placeholders(instruction)))
    opening = _REFLECT[0].format(instruction) + "It failed on these inputs:\n\n" * bool(reports)
    return opening, _listed(reports), _REFLECT[1].format(kept and f" Keep {kept} in it.")


def _listed(reports: Sequence[Mapping[str, str]]) -> str:
    return "".join("".join(f"{name}: {text}\n" for name, text in report.items()) + "\n" for report in reports)
