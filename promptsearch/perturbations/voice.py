"""Active clauses made passive, and passive ones active. A clause that is not plain is left as it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from promptsearch.perturbations.marked import Marked
from promptsearch.text.edits import Edit, Part
from promptsearch.text.inflection import inflected, lemma_of
from promptsearch.text.parsing import annotated

Word = Any
"""One of spaCy's tokens."""

_MOST_CHARACTERS = 100_000
_MOST_WORDS_MOVED = 16
_OLD_SUBJECT = {"passive": "nsubj", "active": "nsubjpass"}
_AS_OBJECT = {"i": "me", "he": "him", "she": "her", "we": "us", "they": "them"}
_AS_SUBJECT = {"me": "I", "him": "he", "her": "she", "us": "we", "them": "they"}
_PLURAL = {"we", "us", "they", "them", "you", "these", "those", "both", "many", "several"}
_WRITTEN_OUT = {
    "n't": "not",
    "'ve": "have",
    "'ll": "will",
    "'re": "are",
    "'m": "am",
    "ca": "can",
    "wo": "will",
}
_NO_PASSIVE = frozenset(
    "be have get become seem remain lack resemble cost weigh last mean fit suit equal want feel look "  # noqa: SIM905
    "sound do go come let stay prove fall take".split()
)
# A phrase with one of these changes its sense when it moves past the verb.
_IMMOVABLE = frozenset(
    "any anything anyone anybody itself himself herself themselves myself yourself ourselves way each "  # noqa: SIM905
    "only no nothing".split()
)
_NO_AGENT = {"end", "time", "now", "then", "noon", "accident", "chance", "hand", "default", "standards"}
_COMPLEMENTS = {"ccomp", "xcomp", "oprd", "dative", "acomp", "prt", "expl"}


@dataclass(frozen=True)
class _Clause:
    """A subject, then only auxiliaries and adverbs, then the verb."""

    subject: Word
    helpers: list[Word]
    verb: Word
    lemma: str

    @property
    def auxiliaries(self) -> list[Word]:
        return [helper for helper in self.helpers if helper.dep_ in ("aux", "auxpass")]

    def words_but(self, *left_out: Word) -> list[str]:
        return [_written_out(helper) for helper in self.helpers if helper not in left_out]


def turned(wanted: str, marked: Marked) -> list[Edit]:
    """Put one clause of each sentence in the `wanted` voice."""
    if len(marked.text) > _MOST_CHARACTERS:
        return []
    edits, turn = [], _to_passive if wanted == "passive" else _to_active
    for sentence in annotated(marked.readable or marked.text).sents:
        clauses = () if "?" in sentence.text else (_clause(word, wanted) for word in sentence)
        edits += [edit for clause in clauses if clause and (edit := turn(marked, clause))][:1]
    return edits


def opening(sentence: str, wanted: str) -> str | None:
    """Give the sentence in the other voice up to its verb, or None if it has no clause to turn."""
    if "?" in sentence or (wanted == "active" and " by " not in sentence):
        return None
    for verb in annotated(sentence):
        old = _only(verb, _OLD_SUBJECT[wanted])
        new = _new_subject(verb, wanted)
        if old is None or new is None or not old.i < verb.i < new.i or verb.dep_ in ("relcl", "acl"):
            continue
        phrase = verb.doc[new.left_edge.i : new.right_edge.i + 1].text.rstrip(" ,.")
        phrase, lead = _AS_SUBJECT.get(phrase.lower(), phrase), sentence[: old.left_edge.idx]
        initial = phrase[0].upper() if not lead and sentence[0].isupper() else phrase[0]
        be = _finite("be", verb, new) if wanted == "passive" else None
        return lead + initial + phrase[1:] + (f" {be}" if be else "")
    return None


def _new_subject(verb: Word, wanted: str) -> Word:
    if wanted == "active":
        new = (by := _only(verb, "agent")) and _only(by, "pobj")
    else:
        has_passive = verb.dep_ == "ROOT" and lemma_of(verb.lower_, verb.tag_) not in (None, *_NO_PASSIVE)
        new = _only(verb, "dobj") if has_passive else None
    is_plain = _COMPLEMENTS.isdisjoint(child.dep_ for child in verb.children)
    return new if new is not None and is_plain and new.lower_ not in _IMMOVABLE | _NO_AGENT else None


def has_turned(old: str, new: str, wanted: str) -> bool:
    """A passive must keep its agent."""
    parses = annotated(old), annotated(new)
    before, after = (sum(map(_is_passive, words)) for words in parses)
    had, has = (sum(word.lower_ == "by" for word in words) for words in parses)
    return after > before and has > had if wanted == "passive" else after < before


def _is_passive(verb: Word) -> bool:
    return any(child.dep_ == "auxpass" for child in verb.children)


def _clause(verb: Word, wanted: str) -> _Clause | None:
    subject = _only(verb, _OLD_SUBJECT[wanted])
    if verb.pos_ != "VERB" or verb.dep_ not in ("ROOT", "conj", "ccomp", "advcl") or subject is None:
        return None
    helpers = list(verb.doc[subject.right_edge.i + 1 : verb.i])
    shares_subject = any(
        child.dep_ == "conj" and not any(grandchild.dep_.startswith("nsubj") for grandchild in child.children)
        for child in verb.children
    )
    is_plain = (
        subject.i < verb.i
        and all(helper.dep_ in ("aux", "auxpass", "neg", "advmod") for helper in helpers)
        and not any(_written_out(helper)[0] == "'" for helper in helpers)
        and not any(right.dep_ in _COMPLEMENTS for right in verb.rights)
        and not any(child.dep_.startswith("aux") and child not in helpers for child in verb.children)
    )
    lemma = lemma_of(verb.lower_, verb.tag_)
    return _Clause(subject, helpers, verb, lemma) if lemma and is_plain and not shares_subject else None


def _to_passive(marked: Marked, clause: _Clause) -> Edit | None:
    verb, auxiliaries = clause.verb, clause.auxiliaries
    patient, participle = _only(verb, "dobj"), inflected(clause.lemma, "VBN")
    if patient is None or patient.left_edge.i != verb.i + 1 or clause.lemma in _NO_PASSIVE or not participle:
        return None
    first = auxiliaries[0] if auxiliaries else verb
    if not auxiliaries or first.lower_ in ("do", "does", "did"):
        words = [_finite("be", first, patient), *clause.words_but(first)]
    else:
        being = {"VB": "be", "VBN": "been", "VBG": "being"}.get(verb.tag_)
        words = [*_agreeing(clause, first, patient), being]
    return _exchanged(marked, clause, patient, [*words, participle, "by"], ())


def _to_active(marked: Marked, clause: _Clause) -> Edit | None:
    verb, by, be = clause.verb, _only(clause.verb, "agent"), _only(clause.verb, "auxpass")
    agent = by and _only(by, "pobj")
    if agent is None or be is None or agent.left_edge.i != by.i + 1 or by.i < verb.i:
        return None
    between = verb.doc[verb.i + 1 : by.i]
    if agent.lower_ in _NO_AGENT or agent.like_num or any(token.is_punct for token in between):
        return None
    first = clause.auxiliaries[0]
    words: list[str | None]
    if first != be:
        form = {"be": "VB", "been": "VBN", "being": "VBG"}.get(be.lower_)
        words = [*_agreeing(clause, first, agent, be), form and inflected(clause.lemma, form)]
    elif "not" in clause.words_but():
        words = [_finite("do", be, agent), *clause.words_but(be), clause.lemma]
    else:
        words = [*clause.words_but(be), _finite(clause.lemma, be, agent)]
    rest = (" ", (between.start_char, between.end_char)) if len(between) else ()
    return _exchanged(marked, clause, agent, words, rest)


def _exchanged(
    marked: Marked, clause: _Clause, subject: Word, words: Sequence[str | None], rest: tuple[Part, ...]
) -> Edit | None:
    """The new subject, the verbs, the old subject, and the rest."""
    if not (all(words) and _can_move(subject) and _can_move(clause.subject)):
        return None
    first = clause.subject.left_edge
    opens = first.is_sent_start and first.text[0].isupper()
    parts = (
        *_phrase(marked, subject, _AS_SUBJECT, str.upper if opens else str),
        f" {' '.join(map(str, words))} ",
        *_phrase(marked, clause.subject, _AS_OBJECT, str.lower if opens and not _is_name(first) else str),
    )
    return Edit(first.idx, subject.right_edge.idx + len(subject.right_edge), (*parts, *rest))


def _phrase(marked: Marked, head: Word, cases: dict[str, str], initial: Callable[[str], str]) -> list[Part]:
    start, end = head.left_edge.idx, head.right_edge.idx + len(head.right_edge)
    if pronoun := cases.get(head.lower_):
        return [initial(pronoun[0]) + pronoun[1:]]
    if not marked.is_free(start, start + 1):
        return [(start, end)]
    return [initial(marked.text[start]), (start + 1, end)]


def _agreeing(clause: _Clause, first: Word, subject: Word, *left_out: Word) -> list[str | None]:
    """The helpers, with the first auxiliary in the form that the new subject takes."""
    written = _written_out(first)
    lemma = "have" if written in ("has", "have", "had") else lemma_of(written, first.tag_)
    form = (
        written if first.tag_ == "MD" else _finite(lemma, first, subject) if lemma in ("have", "be") else None
    )
    return [
        form if helper == first else _written_out(helper)
        for helper in clause.helpers
        if helper not in left_out
    ]


def _finite(lemma: str, tense_of: Word, subject: Word) -> str | None:
    if tense_of.tag_ not in ("VBZ", "VBP", "VBD"):
        return None
    past, speaker = tense_of.tag_ == "VBD", subject.lower_ in ("i", "me")
    joined = any(child.lower_ == "and" for child in subject.children)
    plural = subject.tag_ in ("NNS", "NNPS") or subject.lower_ in _PLURAL or joined
    if lemma == "be":
        return ("were" if plural else "was") if past else "are" if plural else "am" if speaker else "is"
    return inflected(lemma, "VBD" if past else "VBP" if plural or speaker else "VBZ")


def _can_move(head: Word) -> bool:
    words = list(head.doc[head.left_edge.i : head.right_edge.i + 1])
    is_pronoun = head.lower_ in (*_AS_OBJECT, *_AS_SUBJECT)
    return (
        head.pos_ in ("NOUN", "PROPN", "PRON")
        and len(words) == (1 if is_pronoun else len(list(head.subtree)))
        and not (words[0].is_punct or words[-1].is_punct or words[0].tag_.startswith("W"))
        and words[-1].pos_ != "CCONJ"
        and not (head.lower_ == "that" and head.i and head.nbor(-1).pos_ == "CCONJ")
        # The parser often errs on where a clause or a list ends.
        and len(words) <= _MOST_WORDS_MOVED
        and not any(word.text == "," or word.tag_ in ("VBZ", "VBP", "VBD", "MD") for word in words)
        and not any(word.dep_ == "appos" for word in words)
        and _IMMOVABLE.isdisjoint(word.lower_ for word in words)
    )


def _is_name(word: Word) -> bool:
    return bool(word.pos_ == "PROPN" or (not word.text[1:].islower() and len(word) > 1))


def _only(head: Word, role: str) -> Word:
    found = [child for child in head.children if child.dep_ == role]
    return found[0] if len(found) == 1 else None


def _written_out(word: Word) -> str:
    plain: str = word.lower_.replace("’", "'")
    return _WRITTEN_OUT.get(plain, plain)
