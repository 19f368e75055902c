"""The back end for a model behind an OpenAI-compatible server."""

import copy
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import Any, Self

import numpy as np
import xxhash

from promptsearch.backends.base import (
    MOST_ANSWERS_ONE_BY_ONE,
    Ability,
    Backend,
    Scored,
    overlapping,
)
from promptsearch.backends.completions import Completion, Decoding, unseen_input
from promptsearch.backends.huggingface.tokens import shared_prefix
from promptsearch.backends.instructions import as_asked, as_request, dangles
from promptsearch.backends.recall import Memo
from promptsearch.backends.served.dialect import Dialect
from promptsearch.backends.served.replies import Reply
from promptsearch.backends.served.route import held_to
from promptsearch.backends.served.server import Ask, Server
from promptsearch.backends.served.top_lists import Known, Top, in_any_case, score_from_lists, with_end
from promptsearch.choices import Scoring, Style
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError, ModelError, some
from promptsearch.messages import Message, developer_as_system, message
from promptsearch.spending import Tokens
from promptsearch.text.replies.labels import named_in

Sent = str | list[Message]
_TEXTS_PER_BLOCK = 4096
# A chat reply cannot be steered, so an answer of several tokens shows only if the model writes it.
_TOKENS_OF_A_CHAT_REPLY = 16
# Behind a router, one provider of several may give no logprobs.
_TRIES_FOR_A_LIST = 4


class ServedModel(Backend):
    """Scores by echo where the server has it, and else from its lists of likely tokens, if it has those."""

    # Scoring that the server cannot do is refused when it is priced, with the reason.
    abilities: frozenset[Ability] = frozenset({"score", "generate"})

    is_served = True

    def __init__(self, server: Server, style: Style) -> None:
        self.name, self._server, self._style = server.name, server, style
        self._scoring: Scoring = "slot"
        self.takes_instructions = server.usual.chat
        self.answer_first = "free" if server.usual.chat else "costly" if server.usual.echoes else "impossible"
        if style != "cloze":
            self.abilities |= {"chat", "call tools"}

    @property
    def takes_a_reply_start(self) -> bool:
        return bool(self._server.continues)

    @property
    def takes_a_system_message(self) -> bool:
        return self._server.takes_a_system_message

    def settings(self) -> dict[str, str]:
        server = self._server
        chat = server.dialects.get(True, server.usual)
        can = "; it ".join(dict.fromkeys([server.usual.describe(), chat.describe()]))
        fields = {"request_fields": json.dumps(server.fields)} if server.fields else {}
        return {"scoring": self._scoring, "style": self._style, "server": can} | fields

    def scored_by(self, scoring: Scoring) -> Self:
        other = copy.copy(self)
        other._scoring = scoring
        return other

    def answers_by_reply(self, *, chat: bool) -> bool:
        return self._scoring == "reply" or (
            self._scoring == "slot" and not self._server.dialect(chat=chat).scores
        )

    def charge_probes(self, memo: Memo) -> None:
        self._server.charge_probes(memo)

    def fingerprint(self) -> str:
        return self._server.fingerprint(self._server.usual)

    def as_read(self, cloze: Cloze, answers: tuple[str, ...]) -> Cloze:
        cloze, usual = replace(cloze, ended=bool(overlapping(answers))), self._server.usual
        if cloze.is_chat or (usual.chat and dangles(cloze)):
            return cloze
        if usual.chat:
            return as_asked(cloze)
        is_whole = usual.echoes and answers and (self._scoring == "sentence" or cloze.ended)
        return cloze if is_whole or cloze.answer_first else cloze.up_to_slot()

    def count_texts(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[int]:
        self._check(clozes, answers)
        return [1 + len(answers) if self._dialect_for(cloze).echoes else 1 for cloze in clozes]

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        self._check(clozes, answers)
        step = _TEXTS_PER_BLOCK // len(answers)
        for dialect, group in groupby(clozes, self._dialect_for):
            method = self._score_by_echo if dialect.echoes else partial(self._score_from_lists, dialect)
            alike = list(group)
            for start in range(0, len(alike), step):
                yield from method(alike[start : start + step], answers, memo)

    def generate(self, clozes: Sequence[Cloze], decoding: Decoding, memo: Memo) -> list[Completion]:
        groups = groupby(clozes, self._dialect_for)
        return [
            reply for dialect, group in groups for reply in self._written(dialect, [*group], decoding, memo)
        ]

    def _dialect_for(self, cloze: Cloze) -> Dialect:
        if cloze.reply_start.strip() and self._server.continues is False:
            raise ModelError(
                f"The server {self.name} does not go on from a last message of the assistant, such as "
                f"{some([cloze.reply_start.strip()])}. Drop that message, and ask for the form in words."
            )
        is_held = _schema_of(cloze) and self._server.may_chat
        return self._server.dialect(chat=cloze.is_chat or bool(is_held))

    def _written(
        self, dialect: Dialect, clozes: Sequence[Cloze], decoding: Decoding, memo: Memo
    ) -> list[Completion]:
        if not dialect.chat and any(cloze.answer_first for cloze in clozes):
            raise unseen_input(self.name)
        # OpenAI takes four stop strings, and the others are applied to the reply.
        settings: dict[str, Any] = {"stop": list(decoding.stop[:4])} if decoding.stop else {}
        if decoding.temperature:
            settings |= {"temperature": decoding.temperature, "seed": decoding.seed}
            settings |= {"top_p": decoding.top_p} if decoding.top_p < 1 else {}
        # Logprobs are not worth changing how the model thinks.
        top = 0 if dialect.for_lists else min(dialect.top, 1)

        def write(question: str, ask: Ask) -> bytes:
            sent, _, *schema = json.loads(question)
            held = held_to(*schema) if schema and dialect.chat else {}
            reply = _without_start(
                ask(dialect.request(sent, decoding.max_tokens, top) | settings | held), sent
            )
            known = [step.log_probability for step in reply.steps if step.log_probability is not None]
            whole = len(known) == len(reply.steps) and bool(known or not reply.text)
            tokens = [step.token for step in reply.steps] if whole else None
            written = Completion(reply.text, tokens, known, reply.finish, thought=reply.thought)
            return written.stopped(decoding).to_bytes()

        questions = [json.dumps([*_as_sent(dialect, cloze), *_schema_of(cloze)]) for cloze in clozes]
        stored = self._server.recall(dialect, b"write" + decoding.key(), questions, write, memo)
        return [
            replace(Completion.from_bytes(content), usage=usage)
            for content, usage in map(stored.__getitem__, questions)
        ]

    def _check(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> None:
        usual = self._server.usual
        can = f"The server {self.name} {usual.describe()}."
        if self._scoring == "sentence" and not usual.echoes:
            raise ModelError(f"{can} So it cannot score whole sentences. Use --scoring=slot.")
        if not all(self._dialect_for(cloze).scores for cloze in clozes):
            raise ModelError(f"{can} So it cannot score answers, though it can be judged by its replies.")
        if self.answer_first == "impossible" and any(cloze.answer_first for cloze in clozes):
            raise ModelError(f"{can} So [Y] must come after the inputs. Move it, or use --style=instruction.")
        if len(answers) > MOST_ANSWERS_ONE_BY_ONE:
            raise InputError(
                f"A server can choose among {MOST_ANSWERS_ONE_BY_ONE} answers, not {len(answers):,}. "
                "Give a shorter list, or use a local model."
            )

    def _score_by_echo(
        self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo
    ) -> Iterator[Scored]:
        """The scored tokens are those past the prefix's. Offsets would do, but servers get them wrong."""
        dialect = self._server.usual

        def echo(text: str, ask: Ask) -> bytes:
            reply = ask(dialect.request(text, 1, 1) | {"echo": True})
            steps = reply.steps[: reply.prompt_tokens or -1]
            if len(steps) < (reply.prompt_tokens or 1) or any(
                step.log_probability is None for step in steps[1:]
            ):
                raise ModelError(f"The server {self.name} did not score every token of {some([text])}.")
            digests = [xxhash.xxh32_intdigest(step.token.encode(errors="replace")) for step in steps]
            return json.dumps([digests, [step.log_probability for step in steps]]).encode()

        questions = [self._to_echo(cloze, answers) for cloze in clozes]
        texts = [text for prefix, filled in questions for text in (prefix, *filled) if text]
        stored = self._server.recall(dialect, b"echo", texts, echo, memo)
        echoed = {text: json.loads(value.content) for text, value in stored.items()}
        for prefix, filled in questions:
            leading = echoed[prefix][0] if prefix else []
            scored = [echoed[text][1][max(1, shared_prefix(leading, echoed[text][0])) :] for text in filled]
            if not all(scored):
                raise ModelError(
                    f"The server {self.name} gave an answer no token of its own after {some([prefix])}."
                )
            usages = [stored[text].usage for text in (prefix, *filled) if text]
            usage = None if None in usages else Tokens(*np.array(usages).sum(axis=0).tolist())
            yield Scored(np.array(list(map(sum, scored)), np.float32), usage=usage)

    def _to_echo(self, cloze: Cloze, answers: tuple[str, ...]) -> tuple[str, list[str]]:
        whole = self._scoring == "sentence"
        cloze, answers = cloze.as_sentence(answers) if whole else (cloze, answers)
        prefix = cloze.text[: cloze.start].rstrip() if whole else cloze.before.removesuffix(" ")
        # The first token of a text gets no probability, so one that counts needs something to follow.
        start = "" if prefix or self._server.usual.marks_start else "\n"
        rest = cloze.ending if cloze.ended else cloze.after if whole or cloze.answer_first else ""
        return prefix, [start + cloze.before + answer + rest for answer in answers]

    def _score_from_lists(
        self, dialect: Dialect, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo
    ) -> Iterator[Scored]:
        def score(question: str, ask: Ask) -> bytes:
            sent, blank = json.loads(question)
            listing = cache(partial(self._listing, dialect, ask))
            first = self._listing(dialect, ask, sent) if isinstance(sent, list) else listing(sent)
            if isinstance(sent, list):
                scores = _scores_of_a_reply(first, blank, answers)
            elif dialect.chat:
                scores = _known([blank + answer for answer in answers], partial(_list_after, first))
            else:
                scores = _known(
                    [blank + answer for answer in answers],
                    lambda start: _list_after(listing(sent + start), ""),
                )
            return json.dumps(
                [scores, first.finish == "filtered", first.thought if not first.text else ""]
            ).encode()

        questions = [json.dumps(_as_sent(dialect, cloze)) for cloze in clozes]
        stored = self._server.recall(dialect, b"lists" + json.dumps(answers).encode(), questions, score, memo)
        for question in questions:
            known, is_filtered, only_thought = json.loads(stored[question].content)
            scores, exact = np.array(known, np.float32).T
            withheld = Completion(
                "", None, None, "filtered" if is_filtered else "length", thought=only_thought
            )
            yield Scored(
                scores,
                bounded=None if exact.all() else exact == 0,
                withheld=withheld if withheld.is_withheld else None,
                usage=stored[question].usage,
            )

    def _listing(self, dialect: Dialect, ask: Ask, sent: Sent) -> Reply:
        for _ in range(_TRIES_FOR_A_LIST):
            reply = ask(dialect.request(sent, _TOKENS_OF_A_CHAT_REPLY if dialect.chat else 1, dialect.top))
            if reply.finish == "filtered" or (reply.thought and not reply.text):
                return reply._replace(text="", steps=())
            if (not reply.text and reply.finish != "length") or (reply.steps and reply.steps[0].top):
                return _without_start(reply, sent)
        raise ModelError(
            f"The server {self.name} gave no log-probabilities after {some([sent])}. Try --scoring=reply."
        )


def _as_sent(dialect: Dialect, cloze: Cloze) -> tuple[Sent, str]:
    """Give the prompt, and the blank with which the reply's first token should begin."""
    if cloze.is_chat:
        messages = developer_as_system(cloze.messages)
        start = cloze.reply_start.removesuffix(" ")
        earlier = messages[:-1] if cloze.reply_start else messages
        return [*earlier, message("assistant", start)] if start else earlier, cloze.reply_start[len(start) :]
    if dialect.chat:
        return as_request(cloze), ""
    prompt = cloze.before.removesuffix(" ")
    return prompt or "\n", cloze.before[len(prompt) :]


def _without_start(reply: Reply, sent: Sent) -> Reply:
    """Some servers give the start of the reply back."""
    start = sent[-1]["content"] if isinstance(sent, list) and sent[-1]["role"] == "assistant" else ""
    return reply._replace(text=reply.text.removeprefix(start))


def _schema_of(cloze: Cloze) -> list[str]:
    return [cloze.form.schema] if cloze.form and cloze.form.schema else []


def _list_after(reply: Reply, written: str, spelling: Callable[[str], str] = str) -> Top | None:
    so_far = ""
    for step in reply.steps:
        if so_far == written:
            return step.top
        so_far += spelling(step.token)
    return None


def _known(written: Sequence[str], list_after: Callable[[str], Top | None]) -> list[Known]:
    return [with_end(score_from_lists(answer, list_after), answer, written, list_after) for answer in written]


def _scores_of_a_reply(reply: Reply, blank: str, answers: tuple[str, ...]) -> list[Known]:
    """Letter case does not count. If the lists leave the best answer open, the reply's own words decide."""
    has_twins = len(set(map(str.lower, answers))) < len(answers)
    spelling: Callable[[str], str] = str if has_twins else str.lower

    def list_after(written: str) -> Top | None:
        top = _list_after(reply, written, spelling)
        return in_any_case(top) if top and not has_twins else top

    scores = _known([spelling(blank + answer) for answer in answers], list_after)
    if not (best := max(scores)).exact and len(named := named_in(reply.text, answers)) == 1:
        scores = [known._replace(score=known.score - 1) for known in scores]
        scores[named.pop()] = Known(best.score, True)
    return scores
