"""The sentences of an instruction, as a search may drop, protect or compare them."""

import re

_GAP = re.compile(r"\s*\n\s*|(?<=[^\s\d][.?!])(?<!\be\.g\.)(?<!\bi\.e\.) +(?=\S)")


def sentences_of(text: str) -> list[str]:
    r"""Part a text after each sentence or line. Each keeps the blanks after it, and JSON or code stays whole.

    >>> sentences_of('Be kind. Say e.g. hello.\n1. Reply as {\n"a": 1\n}')
    ['Be kind. ', 'Say e.g. hello.\n', '1. Reply as {\n"a": 1\n}']
    """
    sentences, start = [], 0
    for gap in _GAP.finditer(text):
        sentence = text[start : gap.end()]
        is_in_braces = sentence.count("{") > sentence.count("}") and "}" in text[gap.end() :]
        if sentence.strip() and not (is_in_braces or sentence.count("```") % 2):
            sentences.append(sentence)
            start = gap.end()
    return [*sentences, text[start:]] if text[start:] else sentences
