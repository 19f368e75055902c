"""The back end for a model behind an OpenAI-compatible server."""

import copy
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import xxhash

from promptsearch.backends.base import MOST_ANSWERS_ONE_BY_ONE, Ability, AnswerFirst, Backend, Scored
from promptsearch.backends.completions import Completion, Decoding, Finish, unseen_input
from promptsearch.backends.huggingface.tokens import shared_prefix
from promptsearch.backends.instructions import as_asked, as_instruction
from promptsearch.backends.overlaps import overlapping
from promptsearch.backends.recall import Memo, recall
from promptsearch.backends.served.connection import Address, Connection, RefusedError
from promptsearch.backends.served.dialect import discover
from promptsearch.backends.served.editions import edition
from promptsearch.backends.served.replies import Reply, read_reply
from promptsearch.backends.served.top_lists import Top, score_from_lists, with_end
from promptsearch.choices import Scoring, Style
from promptsearch.errors import InputError, ModelError, some, warn
from promptsearch.template import Cloze

Ask = Callable[..., Reply]
_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "filtered"}
_TEXTS_PER_BLOCK = 4096
_THOUGHT = re.compile(r"(\s*<think>.*?(?:</think>\s*|\Z))(.*)", re.DOTALL)
# A chat reply cannot be steered, so an answer of several tokens shows only if the model writes it.
_TOKENS_OF_A_CHAT_REPLY = 8


class ServedModel(Backend):
    """Scores by echo where the server has it, and else from its lists of likely tokens."""

    # Scoring that the server cannot do is refused when it is priced, with the reason.
    abilities: frozenset[Ability] = frozenset({"score", "generate"})

    def __init__(self, address: str, style: Style, concurrency: int, timeout: float) -> None:
        parsed = Address.parse(address)
        self._connection = Connection(parsed.url, timeout)
        self._model = parsed.model or self._connection.only_model()
        self.name = f"{parsed.url}#{self._model}"
        self._style, self._concurrency = style, concurrency
        self._scoring: Scoring = "slot"
        self._uncharged: Counter[str] = Counter()
        self._has_warned = False
        self._dialect = discover(self._connection, self._model, style, self._uncharged)

    @property
    def answer_first(self) -> AnswerFirst:
        return "free" if self._dialect.chat else "costly" if self._dialect.echoes else "impossible"

    @property
    def takes_instructions(self) -> bool:
        return self._dialect.chat

    def settings(self) -> dict[str, str]:
        return {"scoring": self._scoring, "style": self._style, "server": self._dialect.describe()}

    def scored_by(self, scoring: Scoring) -> Self:
        other = copy.copy(self)
        other._scoring = scoring
        return other

    def fingerprint(self) -> str:
        return xxhash.xxh3_128_hexdigest(f"{self.name} {self._dialect}".encode())

    def as_read(self, cloze: Cloze, answers: tuple[str, ...]) -> Cloze:
        cloze = replace(cloze, ended=bool(overlapping(answers)))
        if self._dialect.chat:
            return as_asked(cloze)
        is_whole = self._dialect.echoes and answers and (self._scoring == "sentence" or cloze.ended)
        return cloze if is_whole or cloze.answer_first else cloze.up_to_slot()

    def count_texts(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[int]:
        self._check(clozes, answers)
        return [1 + len(answers) if self._dialect.echoes else 1] * len(clozes)

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        self._check(clozes, answers)
        step = _TEXTS_PER_BLOCK // len(answers)
        method = self._score_by_echo if self._dialect.echoes else self._score_from_lists
        for start in range(0, len(clozes), step):
            yield from method(clozes[start : start + step], answers, memo)

    def generate(self, clozes: Sequence[Cloze], decoding: Decoding, memo: Memo) -> list[Completion]:
        if not self._dialect.chat and any(cloze.answer_first for cloze in clozes):
            raise unseen_input(self.name)
        # OpenAI takes four stop strings, and the others are applied to the reply.
        settings: dict[str, Any] = {"stop": list(decoding.stop[:4])} if decoding.stop else {}
        if decoding.temperature:
            settings |= {"temperature": decoding.temperature, "top_p": decoding.top_p, "seed": decoding.seed}

        def write(prompt: str, ask: Ask) -> bytes:
            reply = ask(
                **self._dialect.request(prompt, decoding.max_tokens, min(self._dialect.top, 1)) | settings
            )
            known = [step.log_probability for step in reply.steps if step.log_probability is not None]
            whole = len(known) == len(reply.steps) and bool(known or not reply.text)
            tokens = [step.token for step in reply.steps] if whole else None
            finish = _FINISHES.get(reply.finish, "stop")
            written = Completion(reply.text, tokens, known, finish, thought=reply.thought)
            if inline := _THOUGHT.fullmatch(reply.text):
                written = Completion(inline[2], None, None, finish, thought=inline[1].strip())
            return written.stopped(decoding).to_bytes()

        prompts = [self._prompt(cloze)[0] for cloze in clozes]
        stored = self._recall(b"generate" + decoding.key(), prompts, write, memo)
        return [Completion.from_bytes(stored[prompt]) for prompt in prompts]

    def _check(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> None:
        can = f"The server {self.name} {self._dialect.describe()}."
        if not (self._dialect.echoes or self._dialect.top):
            raise ModelError(f"{can} So it cannot score answers; `complete` still works.")
        if self._scoring == "sentence" and not self._dialect.echoes:
            raise ModelError(f"{can} So it cannot score whole sentences. Use --scoring=slot.")
        if self.answer_first == "impossible" and any(cloze.answer_first for cloze in clozes):
            raise ModelError(f"{can} So [Y] must come after the inputs. Move it, or use --style=instruction.")
        if len(answers) > MOST_ANSWERS_ONE_BY_ONE:
            raise InputError(
                f"A server can choose among {MOST_ANSWERS_ONE_BY_ONE} answers, not {len(answers):,}. "
                "Give a shorter list, or use a local model."
            )

    def _prompt(self, cloze: Cloze) -> tuple[str, str]:
        """The prompt, and the blank with which the reply's first token should begin."""
        if self._dialect.chat:
            return as_instruction(cloze), ""
        prompt = cloze.before.removesuffix(" ")
        return prompt or "\n", cloze.before[len(prompt) :]

    def _score_by_echo(
        self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo
    ) -> Iterator[Scored]:
        """The scored tokens are those past the prefix's. Offsets would do, but servers get them wrong."""

        def echo(text: str, ask: Ask) -> bytes:
            reply = ask(**self._dialect.request(text, 1, 1), echo=True)
            steps = reply.steps[: reply.prompt_tokens or -1]
            if len(steps) < (reply.prompt_tokens or 1) or any(
                step.log_probability is None for step in steps[1:]
            ):
                raise ModelError(f"The server {self.name} did not score every token of {some([text])}.")
            digests = [xxhash.xxh32_intdigest(step.token.encode(errors="replace")) for step in steps]
            return json.dumps([digests, [step.log_probability for step in steps]]).encode()

        questions = [self._to_echo(cloze, answers) for cloze in clozes]
        texts = [text for prefix, filled in questions for text in (prefix, *filled) if text]
        echoed = {text: json.loads(value) for text, value in self._recall(b"echo", texts, echo, memo).items()}
        for prefix, filled in questions:
            leading = echoed[prefix][0] if prefix else []
            scored = [echoed[text][1][max(1, shared_prefix(leading, echoed[text][0])) :] for text in filled]
            if not all(scored):
                raise ModelError(
                    f"The server {self.name} gave an answer no token of its own after {some([prefix])}."
                )
            yield Scored(np.array(list(map(sum, scored)), np.float32))

    def _to_echo(self, cloze: Cloze, answers: tuple[str, ...]) -> tuple[str, list[str]]:
        whole = self._scoring == "sentence"
        cloze, answers = cloze.as_sentence(answers) if whole else (cloze, answers)
        prefix = cloze.text[: cloze.start].rstrip() if whole else cloze.before.removesuffix(" ")
        # The first token of a text gets no probability, so one that counts needs something to follow.
        start = "" if prefix or self._dialect.marks_start else "\n"
        rest = cloze.ending if cloze.ended else cloze.after if whole or cloze.answer_first else ""
        return prefix, [start + cloze.before + answer + rest for answer in answers]

    def _score_from_lists(
        self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo
    ) -> Iterator[Scored]:
        def score(question: str, ask: Ask) -> bytes:
            prompt, blank = json.loads(question)
            list_after = cache(partial(self._list_after, prompt, cache(partial(self._listing, ask))))
            written = [blank + answer for answer in answers]
            scores = [
                with_end(score_from_lists(step, list_after), step, written, list_after) for step in written
            ]
            return json.dumps(scores).encode()

        questions = [json.dumps(self._prompt(cloze)) for cloze in clozes]
        stored = self._recall(b"lists" + json.dumps(answers).encode(), questions, score, memo)
        for question in questions:
            scores, exact = np.array(json.loads(stored[question]), np.float32).T
            yield Scored(scores, bounded=None if exact.all() else exact == 0)

    def _listing(self, ask: Ask, prompt: str) -> Reply:
        most = _TOKENS_OF_A_CHAT_REPLY if self._dialect.chat else 1
        reply = ask(**self._dialect.request(prompt, most, self._dialect.top))
        if reply.thought and not reply.text and not reply.steps:
            raise ModelError(
                f"The server {self.name} wrote only a thought, in reasoning_content: "
                f"{some([reply.thought])}. Switch thinking off on the server."
            )
        said_nothing = not reply.text and reply.finish != "length"
        if not (said_nothing or (reply.steps and reply.steps[0].top)):
            raise ModelError(f"The server {self.name} gave no log-probabilities after {some([prompt])}.")
        return reply

    def _list_after(self, prompt: str, listing: Callable[[str], Reply], written: str) -> Top | None:
        reply = listing(prompt if self._dialect.chat else prompt + written)
        so_far = "" if self._dialect.chat else written
        for step in reply.steps:
            if so_far == written:
                return step.top
            so_far += step.token
        return None

    def _recall(
        self, kind: bytes, questions: Sequence[str], answer: Callable[[str, Ask], bytes], memo: Memo
    ) -> dict[str, bytes]:
        memo.charge(self._uncharged)
        self._uncharged.clear()
        identities = {question: question.encode() for question in questions}
        weights = edition(memo, self.fingerprint(), self._dialect.probe)
        salt = xxhash.xxh3_128_digest(self.fingerprint().encode() + weights + kind)
        asked: list[str] = []

        def compute(missing: list[str]) -> Iterator[dict[str, bytes]]:
            asked.extend(missing)
            return self._in_parallel(answer, memo, missing)

        replies = recall(memo, salt, identities, compute)
        if not (self._dialect.probe or self._has_warned) and len(asked) < len(replies):
            self._has_warned = True
            warn(
                f"Replies of {self.name} were taken from the cache, which knows a server without "
                "log-probabilities by its name alone. If the model has changed, run with --cache-gb=0."
            )
        return replies

    def _in_parallel(
        self, answer: Callable[[str, Ask], bytes], memo: Memo, questions: list[str]
    ) -> Iterator[dict[str, bytes]]:
        """After a failure nothing new is sent, but the replies under way, which are paid for, are kept."""
        failures: list[ModelError] = []

        def work(question: str) -> tuple[dict[str, bytes], Counter[str]]:
            usage: Counter[str] = Counter()

            def ask(**request: Any) -> Reply:
                try:
                    reply = self._connection.ask(model=self._model, usage=usage, **request)
                except RefusedError as error:
                    text = request.get("prompt") or request["messages"][0]["content"]
                    raise ModelError(
                        f"{error} The text was {some([text])}, of {len(text):,} characters. "
                        "If that is too long, shorten the row or use fewer --shots."
                    ) from None
                return read_reply(reply, self._connection.url)

            try:
                return {} if failures else {question: answer(question, ask)}, usage
            except ModelError as error:
                failures.append(error)
                return {}, usage

        pool = ThreadPoolExecutor(self._concurrency)
        try:
            for future in as_completed([pool.submit(work, question) for question in questions]):
                answered, usage = future.result()
                memo.charge(usage)
                yield answered
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if failures:
            raise failures[0]
