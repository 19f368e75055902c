"""The papers behind the methods, as citations and as BibTeX.

They stand in `references.bib`, where each field starts a line and ends with a comma, a closing brace
alone on its line ends an entry, and an author's family name comes first.
"""

import re
from importlib.resources import files

_CITATION = re.compile(r"\[@([\w;@ ]+)\]")
_ENTRY = re.compile(r"^@\w+\{(\w+),\n.*?^\}\n", re.MULTILINE | re.DOTALL)
_FIELD = re.compile(r"^ +(\w+) = \{(.*?)\},$", re.MULTILINE | re.DOTALL)
_LETTERS = {r"{\"a}": "ä", r"{\"u}": "ü", r"{\o}": "ø"}

_SOURCE = (files("promptsearch.report") / "references.bib").read_text(encoding="utf-8")
PAPERS: dict[str, str] = {entry[1]: entry[0] for entry in _ENTRY.finditer(_SOURCE)}


def with_citations(text: str) -> str:
    """Write out the keys in a text.

    >>> with_citations("We use T-REx [@petroni2019; @bonett2012].")
    'We use T-REx (Petroni et al. 2019; Bonett and Price 2012).'
    """

    def cited(found: re.Match[str]) -> str:
        return f"({'; '.join(map(_cited, keys))})" if (keys := _keys(found)) else found[0]

    return _CITATION.sub(cited, text)


def bibtex(text: str) -> str:
    """Give the entries that a text cites."""
    keys = sorted({key for found in _CITATION.finditer(text) for key in _keys(found)})
    return "\n".join(PAPERS[key] for key in keys)


def _keys(citation: re.Match[str]) -> list[str]:
    """A user's name for something may look like a citation."""
    return [key for key in re.findall(r"\w+", citation[1]) if key in PAPERS]


def _fields(key: str) -> dict[str, str]:
    return {name: " ".join(value.split()) for name, value in _FIELD.findall(PAPERS[key])}


def _cited(key: str) -> str:
    fields = _fields(key)
    names = [author.partition(",")[0] for author in fields["author"].split(" and ")]
    authors = " and ".join(names) if len(names) < 3 else f"{names[0]} et al."
    for command, letter in _LETTERS.items():
        authors = authors.replace(command, letter)
    return f"{authors} {fields['year']}"
