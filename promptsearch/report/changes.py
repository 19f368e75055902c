"""What a prompt has that its baseline lacks, and the other way round."""

from promptsearch import messages as chat
from promptsearch.runs.record import Changes
from promptsearch.syntax import ANSWER, INPUT, missing_from, unbroken
from promptsearch.template import Template
from promptsearch.text.sentences import sentences_of


def changes_from(baseline: Template, prompt: Template) -> Changes:
    """A sentence that only moved within its message is no change."""
    (old, old_shown), (new, new_shown) = _parts(baseline), _parts(prompt)
    return Changes(
        added=missing_from(" ".join(old), new),
        removed=missing_from(" ".join(new), old),
        moved={sentence: role for sentence, role in new.items() if old.get(sentence, role) != role},
        demonstrations_added=len(new_shown - old_shown),
        demonstrations_removed=len(old_shown - new_shown),
    )


def _parts(template: Template) -> tuple[dict[str, str], set[tuple[str, str]]]:
    """Give its own sentences with their roles, and each demonstration's message with its reply."""
    messages = chat.messages_or_request(unbroken(template.text))
    shown = chat.demonstrations_in(messages)
    sentences = {
        sentence.strip(): turn["role"]
        for place, turn in enumerate(messages)
        if place not in shown
        for sentence in sentences_of(turn["content"])
        if sentence.strip() not in ("", INPUT, ANSWER)
    }
    pairs = {
        (messages[place - 1]["content"], messages[place]["content"])
        for place in shown
        if messages[place]["role"] == "assistant"
    }
    return sentences, pairs
