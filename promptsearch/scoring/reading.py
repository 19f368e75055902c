"""How a model reads each template, with a warning where that is not how it was written."""

from collections.abc import Sequence

from promptsearch.backends.base import Backend, as_read, require
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError, some, warn, warn_in_total
from promptsearch.template import INPUT, Template, columns_of

_ALIKE = (
    "Templates that differ only after [Y], where the model does not read, count as one. That leaves out {}. "
    "--scoring=sentence tells them apart."
)


def reading_of(backend: Backend, template: Template, answers: tuple[str, ...]) -> Cloze:
    """Equal for templates that the model cannot tell apart. With no answers, the model is to write."""
    require_roles(backend, template)
    return as_read(backend, _with_placeholders(template), answers)


def unread_words(backend: Backend, template: Template, answers: tuple[str, ...]) -> str:
    """Give the end of the template that a left-to-right model never sees, if it has words."""
    unread = _with_placeholders(template).text[len(reading_of(backend, template, answers).text) :]
    return unread if any(map(str.isalnum, unread)) else ""


def require_roles(backend: Backend, template: Template) -> None:
    """Refuse messages where their roles would be lost."""
    if template.is_chat:
        require(backend, "chat", "Messages need an instruct model or a server, and no --style=cloze.")
    if template.tools:
        require(backend, "call tools", "A prompt with tools needs a server, such as llama.cpp's or vLLM.")


def distinct_templates(
    backend: Backend, templates: Sequence[Template], answers: tuple[str, ...]
) -> list[Template]:
    """The first of each group that the model reads alike. The run warns of the others."""
    firsts: dict[Cloze, Template] = {}
    for template in templates:
        if firsts.setdefault(reading_of(backend, template, answers), template) != template:
            warn_in_total(_ALIKE, (backend.name, template))
    return list(firsts.values())


class TemplateChecks:
    """One run's. Each kind of warning is given for the first template that it holds for."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._ended: dict[tuple[Template, tuple[str, ...]], bool] = {}
        self._warned_of_words = self._warned_of_tokens = False

    def is_ended(self, template: Template, answers: tuple[str, ...]) -> bool:
        """Whether the answers' ends are scored under this template."""
        if (template, answers) not in self._ended:
            if template.is_chat and answers and self._backend.settings().get("scoring") == "sentence":
                raise InputError("Messages are no sentence. Drop --scoring=sentence.")
            read = reading_of(self._backend, template, answers)
            self._warn_of_unread_words(template, answers)
            self._warn_of_control_tokens(template)
            self._ended[template, answers] = read.ended
        return self._ended[template, answers]

    def _warn_of_unread_words(self, template: Template, answers: tuple[str, ...]) -> None:
        if not self._warned_of_words and unread_words(self._backend, template, answers):
            self._warned_of_words = True
            warn(
                f"{self._backend.name} reads from left to right, and never sees the words after [Y] in "
                f"{some([template])}. Templates that differ only there count as one."
                + (" --scoring=sentence scores those words too." if answers else "")
            )

    def _warn_of_control_tokens(self, template: Template) -> None:
        typed: list[str] = getattr(self._backend, "control_tokens", lambda _: [])(template.wording)
        if typed and not self._warned_of_tokens:
            self._warned_of_tokens = True
            warn(
                f"The control token {some(typed)} in the template {some([template])} is spelled out as plain "
                "text. Remove it: the slot is [Y], and --style=instruction applies the model's chat template."
            )


def _with_placeholders(template: Template) -> Cloze:
    return template.fill(INPUT, {name: f"{{{name}}}" for name in columns_of([template])})
