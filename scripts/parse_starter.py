"""Parse starter sentences into CoNLL-U, so that mining them needs no parser.

    python scripts/parse_starter.py corpora/P131/sentences.conllu

Only the `# text = ` lines are read, so add or edit those and run this to bring the rest up to date.
"""

import sys
from pathlib import Path

import spacy
from spacy.tokens import Doc

TEXT = "# text = "
NOTE = "# Model-written demonstration sentences, parsed by spaCy's en_core_web_sm {version}.\n"


def as_conllu(sentence: Doc) -> str:
    lines = [TEXT + sentence.text]
    for word in sentence:
        head = 0 if word.head == word else word.head.i + 1
        glued = "_" if word.whitespace_ else "SpaceAfter=No"
        cells = (word.i + 1, word.text, "_", word.pos_, "_", "_", head, word.dep_.lower(), "_", glued)
        lines.append("\t".join(map(str, cells)))
    return "\n".join(lines) + "\n\n"


def as_one_sentence(parser: spacy.Language, text: str) -> Doc:
    words = parser.make_doc(text)
    for word in words:
        word.is_sent_start = word.i == 0
    return parser(words)


def main() -> None:
    parser = spacy.load("en_core_web_sm")
    for path in map(Path, sys.argv[1:]):
        lines = path.read_text("utf-8").splitlines()
        texts = [line.removeprefix(TEXT) for line in lines if line.startswith(TEXT)]
        parsed = "".join(as_conllu(as_one_sentence(parser, text)) for text in texts)
        path.write_text(NOTE.format(version=parser.meta["version"]) + parsed, "utf-8")


if __name__ == "__main__":
    main()
