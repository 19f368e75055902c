"""Every transformation, with its tasks and what it needs."""

from collections.abc import Mapping
from functools import partial
from random import Random

from promptsearch.perturbations.base import Perturbation, Transform
from promptsearch.perturbations.sources import Sources
from promptsearch.perturbations.transformations import (
    aspects,
    names,
    pairs,
    parts_of_speech,
    reading,
    relations,
    reviews,
)
from promptsearch.records import Example

_POOL = "names of the rows' types, from --train or --names"
_PARSED = {
    *("add-sent-diverse", "perturb-answer", "question-mlm", "insert-clause", "swap-ant", "num-word"),
    *("reverse-target", "reverse-non-target"),
}
_BY_WORDNET = {"add-sent-diverse", "perturb-answer", "question-mlm", "swap-ant"}


def _ready_made(example: Example, sources: Sources, random: Random) -> None:
    """No rule can rewrite a Winograd schema and be sure of its answer."""


def _of(tasks: str, needs: str, transforms: Mapping[str, Transform]) -> list[Perturbation]:
    return [
        Perturbation(
            name,
            "task",
            transform=transform,
            tasks=tuple(tasks.split()),
            needs=needs,
            parses=name in _PARSED,
            uses_wordnet=name in _BY_WORDNET or tasks == "pos",
        )
        for name, transform in transforms.items()
    ]


TRANSFORMATIONS = [
    *_of(
        "reading",
        "questions whose answer stands in the passage",
        {
            "add-sent-diverse": reading.add_distractor,
            "modify-pos": reading.move_sentence,
            "perturb-answer": reading.reword_answer_sentence,
        },
    ),
    Perturbation(
        "question-back-translation",
        "task",
        transform=reading.translate_question,
        tasks=("reading",),
        uses_wordnet=True,
        prepare=reading.prepare_questions,
    ),
    *_of("reading", "", {"question-mlm": reading.refill_question}),
    *_of("relation", "descriptions from --names", {"insert-clause": relations.insert_clause}),
    *_of(
        "relation",
        f"typed arguments, and {_POOL}",
        {
            "swap-ent-low-freq": partial(names.swap, names.rare),
            "swap-ent-multi-type": partial(names.swap, names.ambiguous),
            "swap-ent-same-type": partial(names.swap, names.any_name),
        },
    ),
    *_of(
        "relation",
        "rows of that relation",
        {
            "swap-age": relations.move_age,
            "swap-birth": relations.move_birth,
            "swap-employee": relations.drop_title,
        },
    ),
    *_of("inference", "", {"add-sent": pairs.add_sentence}),
    *_of(
        "inference matching",
        "pairs that agree and share a number or a word",
        {"num-word": pairs.change_number, "swap-ant": pairs.swap_antonym},
    ),
    *_of("aspect", "clauses from --train", {"add-diff": aspects.add_other_opinions}),
    *_of(
        "aspect",
        "opinion words or ready-made pairs, as ARTS has",
        {"reverse-target": aspects.reverse_target, "reverse-non-target": aspects.reverse_others},
    ),
    *_of(
        "sentiment",
        "--names of the type movie or person",
        {
            "add-sum-movie": partial(reviews.describe, "movie"),
            "add-sum-person": partial(reviews.describe, "person"),
            "swap-movie": partial(reviews.rename, "movie"),
            "swap-person": partial(reviews.rename, "person"),
        },
    ),
    *_of("sentiment", "", {"double-denial": reviews.deny_opposite}),
    *_of("entities", "", {"concat-sent": names.join_next, "ent-typos": names.misspell}),
    *_of(
        "entities",
        _POOL,
        {
            "cross-category": partial(names.swap, names.ambiguous),
            "oov": partial(names.swap, names.unseen),
            "swap-longer": partial(names.swap, names.long),
        },
    ),
    *_of(
        "pos",
        "English words",
        {
            **{
                f"swap-multi-pos-{tag.lower()}": partial(
                    parts_of_speech.swap, partial(parts_of_speech.ambiguous, tag)
                )
                for tag in parts_of_speech.PARTS
            },
            "swap-prefix": partial(parts_of_speech.swap, parts_of_speech.with_other_prefix),
        },
    ),
    *_of(
        "winograd",
        "ready-made pairs, as the perturbed schemas have",
        dict.fromkeys(
            ("add-sentences", "insert-relative-clause", "swap-names", "switch-voice", "swap-gender"),
            _ready_made,
        ),
    ),
]
