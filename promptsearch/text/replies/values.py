"""What a reply sets apart from its explanation as its answer: a conclusion, code, a number or JSON."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import regex

_BOXED = regex.compile(r"\\(?:boxed|fbox)\s*(\{(?:[^{}]++|(?1))*+\})")
_TAGGED = re.compile(r"(?is)<answer>((?:(?!<answer>).)*?)</answer>")
_ANNOUNCED = re.compile(
    r"(?i)(?<!wrong )(?<!incorrect )\b(?:answer|label|conclusion|verdict|(?:correct|best|right) "
    r"(?:option|choice))\b[\s*_\"']*(?:is\b:?|:)[\s*_]*"
)
_END_OF_A_CLAUSE = re.compile(r"(?i)\n|(?<=[^\s.]{2})[.!;]\s|(?<=\d)[.!;]\s| (?:because|since)\b")
_LATEX_TEXT = re.compile(r"\\(?:text|math)[a-z]*\s*\{([^{}]*)\}")
_FENCE = re.compile(r"(?ms)(?P<marks>`{3,})(?P<language>[\w-]*)[^\S\n]*\n(?P<text>.*?)\s*(?P=marks)(?!\w)")

_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)?"
_NUMBER = re.compile(
    rf"""(?P<minus>(?<![\w.])-[$€£]?)?
    (?:(?P<whole>\d+)[ ](?=\d+/[1-9]))?
    (?P<digits>{_DIGITS})
    (?:/(?P<below>(?!0+(?!\.?\d)){_DIGITS}))?
    (?:(?:[eE]|[ ]?[x×*][ ]?10\^\{{?)(?P<power>[-+]?\d{{1,3}})\b\}}?)?
    (?P<percent>[ ]?(?:%|per[ ]?cent\b))?""",
    re.VERBOSE,
)
_FROM_LATEX = (
    (r"(?<=\d)(?:\{,\}|,\\!|\\[,;! ]|[\u202f\u2009])(?=\d{3})", ","),
    (r"(?<=\d)(?=\\[dt]?frac)", " "),
    (r"\\[dt]?frac\s*(?:\{\s*(-?[\d.,]+)\s*\}|(\d))\s*(?:\{\s*([\d.,]+)\s*\}|(\d))", r"\1\2/\3\4"),
    (r"\\(?:times|cdot)", "×"),
    (r"\\(?=[%$])", ""),
    ("−", "-"),
)
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)")
_MOST_FALSE_STARTS = 100


def conclusions(reply: str) -> list[str]:
    r"""Give what a reply declares to be its answer, the most binding first: later goes before earlier.

    >>> conclusions("Answer: 3, I guess. No, the answer is 4 since 2 + 2 is. So \\boxed{\\text{four}}")
    ['four', '4', '3, I guess']
    """
    marked = [*(box[1:-1] for box in _BOXED.findall(reply)), *_TAGGED.findall(reply)]
    announced = [_END_OF_A_CLAUSE.split(rest, 1)[0] for rest in _ANNOUNCED.split(reply)[1:]]
    return [_LATEX_TEXT.sub(r"\1", text).strip() for text in reversed([*announced, *marked])]


def fenced(reply: str) -> list[re.Match[str]]:
    """Give the Markdown code blocks, each with its `language` and `text`."""
    return list(_FENCE.finditer(reply))


def number_in(reply: str) -> float | None:
    r"""Give the last number of the reply's conclusion, or else of the reply. A percentage is a share.

    >>> [number_in(reply) for reply in (r"\boxed{7{,}250} in 2 years", r"\frac{3}{4}", "10%", "None")]
    [7250.0, 0.75, 0.1, None]
    """
    for part in (*(_ASIDE.sub("", conclusion) for conclusion in conclusions(reply)), reply):
        if numbers := list(_NUMBER.finditer(_plain(part))):
            return _value(numbers[-1])
    return None


def _plain(text: str) -> str:
    for pattern, replacement in _FROM_LATEX:
        text = re.sub(pattern, replacement, text)
    return re.sub(
        r"(\d?)([¼-¾⅐-⅞])",
        lambda found: f"{found[1]} {unicodedata.normalize('NFKC', found[2])}".strip().replace("⁄", "/"),
        text,
    )


def _value(number: re.Match[str]) -> float:
    digits, below = (float((number[part] or "1").replace(",", "")) for part in ("digits", "below"))
    value = (float(number["whole"] or 0) + digits / below) * float(f"1e{number['power'] or 0}")
    if number["percent"]:
        value /= 100
    return -value if number["minus"] else value


def json_in(reply: str, kind: type = dict) -> Any:
    """Give the reply's JSON object or list, whatever stands around it. Broken JSON is not mended.

    A code block goes first. Of several objects it is the first, and of several lists the longest, since a
    citation looks like a list.

    >>> json_in('See [2]: {"a": 1}'), json_in("See [2]: [3, 4]", list), json_in('{"a": 1')
    ({'a': 1}, [3, 4], None)
    """
    for part in (*(block["text"] for block in fenced(reply)), reply):
        if values := [value for value in _json_values(part) if isinstance(value, kind)]:
            return max(reversed(values), key=len) if kind is list else max(values, key=bool)  # type: ignore[arg-type]
    return None


def _json_values(text: str) -> Iterator[Any]:
    """Yield those that stand side by side, and not those inside them."""
    decoder, end, false_starts = json.JSONDecoder(), 0, 0
    for opening in re.finditer(r"[{\[]", text):
        if opening.start() < end:
            continue
        try:
            value, end = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            if (false_starts := false_starts + 1) == _MOST_FALSE_STARTS:
                return
        else:
            yield value
