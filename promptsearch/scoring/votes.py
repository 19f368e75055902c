"""Where there are no logprobs, a reply is a vote for the one answer that it names."""

from dataclasses import replace

import numpy as np

from promptsearch.backends.base import Scored
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.forms import Form, one_of, record
from promptsearch.tasks.base import Space
from promptsearch.template import Template
from promptsearch.text.replies.labels import named_in

# Far enough that a weighted sum of logprobs, or of probabilities, is a weighted count of votes.
_NOT_NAMED = -10.0


def voting_form(space: Space) -> Form:
    return Form.of(record(answer=one_of(space.as_given().words)))


def until_its_end(template: Template, decoding: Decoding) -> Decoding:
    """In messages, any text after the slot shows where the answer is over."""
    end = template.parts[-1].strip() if template.is_chat else ""
    return replace(decoding, stop=(*decoding.stop, end[0])) if end and not end[0].isalnum() else decoding


def vote(reply: Completion, space: Space) -> Scored:
    """Give a score for each answer. A reply that names none, or several, leaves them all open."""
    named = np.zeros(len(space.words), np.float32)
    named[list(named_in(reply.text, space.words) if reply.finish != "filtered" else ())] = 1
    chosen = space.from_words(named) > 0
    is_clear = chosen.sum() == 1
    return Scored(
        np.where(chosen & is_clear, 0, _NOT_NAMED).astype(np.float32),
        reply.truncated,
        bounded=None if is_clear else np.ones_like(chosen),
        dropped_shots=reply.dropped_shots,
        reply=reply,
        withheld=reply if reply.is_withheld else None,
        usage=reply.usage,
    )
