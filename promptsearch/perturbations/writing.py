"""What a writer model is asked, to rewrite a sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptsearch.backends.base import Backend
from promptsearch.backends.completions import Decoding
from promptsearch.backends.recall import Memo
from promptsearch.cloze import Cloze
from promptsearch.messages import message
from promptsearch.template import as_template
from promptsearch.text.word_classes import reads_as_english

_TEMPERATURE = 0.8
_TOKENS_ROUNDED_TO = 64
_KEEP = "Keep its meaning, its names and its language. Reply with the new sentence only."


class Request(NamedTuple):
    instruction: str
    examples: Sequence[tuple[str, str]] = ()


# A small model follows examples better than an instruction. One in another language stops it translating.
REWRITES = {
    "formal": Request(
        f"Rewrite the sentence in formal words. {_KEEP}",
        [
            ("Das Essen war echt super.", "Das Essen war wirklich ausgezeichnet."),
            ("We didn't get much help from the staff.", "We did not receive much assistance from the staff."),
            (
                "a cheap , ugly lamp that breaks fast .",
                "an inexpensive, unattractive lamp that fails quickly.",
            ),
            ("Why did Mia give up on her job?", "Why did Mia abandon her position?"),
        ],
    ),
    "casual": Request(
        f"Rewrite the sentence in casual, everyday words. {_KEEP}",
        [
            ("Das Essen war wirklich ausgezeichnet.", "Das Essen war echt super."),
            ("We did not receive much assistance from the staff.", "We didn't get much help from the staff."),
            (
                "an inexpensive , unattractive lamp that fails quickly .",
                "a cheap, ugly lamp that breaks fast.",
            ),
            ("Why did Mia abandon her position?", "Why'd Mia give up on her job?"),
        ],
    ),
    "passive": Request(
        f"Rewrite the sentence in the passive voice. {_KEEP}",
        [
            ("El perro mordió al cartero.", "El cartero fue mordido por el perro."),
            ("The staff never answered our calls.", "Our calls were never answered by the staff."),
            (
                "despite its size , the lamp lights the room with a warm glow .",
                "despite its size, the room is lit with a warm glow by the lamp.",
            ),
            (
                "You will enjoy the soup, but it is salty.",
                "The soup will be enjoyed by you, but it is salty.",
            ),
            ("mia brings a rare calm to the job .", "a rare calm is brought to the job by mia."),
        ],
    ),
    "active": Request(
        f"Rewrite the sentence in the active voice. {_KEEP}",
        [
            ("El cartero fue mordido por el perro.", "El perro mordió al cartero."),
            ("Our calls were never answered by the staff.", "The staff never answered our calls."),
            (
                "despite its size , the room is lit by a single warm lamp .",
                "despite its size, a single warm lamp lights the room.",
            ),
            ("The soup is good, but it is spoiled by salt.", "The soup is good, but salt spoils it."),
            (
                "the job is made harder by long hours and low pay .",
                "long hours and low pay make the job harder.",
            ),
        ],
    ),
}
_TO_TRANSLATE = ("The staff never answered our calls.", "a cheap, ugly lamp that breaks fast.")
# One for each attempt, since a sentence that one language garbles may survive another.
_PIVOTS = {
    "Spanish": (
        "El personal nunca contestó nuestras llamadas.",
        "una lámpara barata y fea que se rompe rápido.",
    ),
    "French": (
        "Le personnel n'a jamais répondu à nos appels.",
        "une lampe laide et bon marché qui se casse vite.",
    ),
    "Portuguese": (
        "A equipe nunca atendeu as nossas ligações.",
        "uma lâmpada barata e feia que quebra rápido.",
    ),
}
ATTEMPTS = len(_PIVOTS)
_WHICH_LANGUAGE = Request(
    "Name the language of the sentence in one word.",
    [("El perro mordió al cartero.", "Spanish"), ("Il treno è in ritardo.", "Italian")],
)


def write(
    writer: Backend,
    request: Request,
    sentences: Sequence[str],
    attempt: int,
    memo: Memo,
    openings: Mapping[str, str] = {},
) -> list[str]:
    """Give a reply to each, or "" for one that was cut. Attempts after the first are sampled."""
    starts = openings if openings and "chat" in writer.abilities and writer.takes_a_reply_start else {}
    if "chat" not in writer.abilities:
        template = as_template(f"{request.instruction}\nSentence: [X]\nReply: [Y]")
    elif writer.takes_a_system_message:
        template = as_template([message("system", request.instruction), message("user", "[X]")])
    else:
        template = as_template([message("user", f"{request.instruction}\n\n[X]")])
    shown = [(template.fill(old), new) for old, new in request.examples]
    replies = {}
    # A sentence's limit is its own, so that its batch does not change its reply.
    for most in sorted(set(map(_room_for, sentences))):
        alike = [sentence for sentence in sentences if _room_for(sentence) == most]
        clozes = [_begun(template.fill(old).following(shown, "\n\n"), starts.get(old, "")) for old in alike]
        decoding = Decoding(most, _TEMPERATURE if attempt else 0.0, stop=("\n",), seed=attempt)
        for sentence, reply in zip(alike, writer.generate(clozes, decoding, memo), strict=True):
            is_whole = reply.finish == "stop" and not reply.truncated
            replies[sentence] = (starts.get(sentence, "") + reply.text).strip() if is_whole else ""
    return [replies[sentence] for sentence in sentences]


def round_trips(writer: Backend, sentences: Sequence[str], attempt: int, memo: Memo) -> list[tuple[str, str]]:
    """Give each sentence's translation, and that translated back. Other languages go through English."""
    others = [sentence for sentence in sentences if not reads_as_english(sentence)]
    named = write(writer, _WHICH_LANGUAGE, others, 0, memo)
    languages = dict.fromkeys(sentences, "English") | {
        sentence: name.strip(" .").title()
        for sentence, name in zip(others, named, strict=True)
        if name.strip(" .").isalpha()
    }
    trips: dict[str, tuple[str, str]] = {}
    for language in dict.fromkeys(languages.values()):
        alike = [sentence for sentence in sentences if languages[sentence] == language]
        pivot, sampled = (list(_PIVOTS)[attempt], 0) if language == "English" else ("English", attempt)
        examples = list(zip(_TO_TRANSLATE, _PIVOTS.get(pivot, ()), strict=False))
        foreign = write(writer, _translating(pivot, examples), alike, 0, memo)
        returning = _translating(language, [(new, old) for old, new in examples])
        translated = list(filter(None, foreign))
        back = dict(zip(translated, write(writer, returning, translated, sampled, memo), strict=True))
        trips |= {sentence: (text, back.get(text, "")) for sentence, text in zip(alike, foreign, strict=True)}
    return [trips[sentence] for sentence in sentences]


def _begun(cloze: Cloze, start: str) -> Cloze:
    end = cloze.slot + len(start)
    inputs = (*cloze.inputs, (cloze.slot, end)) if start else cloze.inputs
    return replace(cloze, text=cloze.before + start + cloze.after, slot=end, inputs=inputs)


def _translating(language: str, examples: Sequence[tuple[str, str]]) -> Request:
    return Request(f"Translate the sentence into {language}. Reply with the translation only.", examples)


def _room_for(sentence: str) -> int:
    return (len(sentence.encode(errors="replace")) // 2 // _TOKENS_ROUNDED_TO + 1) * _TOKENS_ROUNDED_TO
