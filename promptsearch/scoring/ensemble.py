"""A weighted combination of templates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
from scipy.special import log_softmax, logsumexp

from promptsearch.choices import Combine
from promptsearch.errors import InputError, unknown
from promptsearch.records import Floats
from promptsearch.scoring.members import Scope
from promptsearch.template import Template


def check_weights(given: list[float]) -> None:
    weights = np.array(given, float)
    if not ((weights >= 0).all() and np.isclose(weights.sum(), 1)):
        raise InputError(f"An ensemble's weights must be 0 or more and sum to 1, unlike {weights.tolist()}.")


@dataclass(frozen=True)
class Ensemble:
    """`log-linear` averages log-probabilities; `linear` averages probabilities among the answers."""

    weights: Mapping[Template, float]
    combine: Combine = "log-linear"

    def __post_init__(self) -> None:
        given: Mapping[Any, float] = self.weights
        typed = {key if isinstance(key, Template) else Template(key): weight for key, weight in given.items()}
        object.__setattr__(self, "weights", typed)
        check_weights(list(self.weights.values()))
        if self.combine not in get_args(Combine):
            raise unknown("combination", self.combine, get_args(Combine))

    @property
    def templates(self) -> list[Template]:
        return list(self.weights)

    @property
    def voting(self) -> list[Template]:
        """The members that can answer alone, which a scope cannot."""
        return [member for member in self.weights if not isinstance(member, Scope)]

    @cached_property
    def line_of_the_scope(self) -> int | None:
        return next((line for line, member in enumerate(self.weights) if isinstance(member, Scope)), None)

    def heaviest(self, count: int) -> "Ensemble":
        """All the same members in the same order, with the weights of the lighter ones set to zero."""
        kept = sorted(self.weights, key=lambda template: -self.weights[template])[:count]
        total = sum(self.weights[template] for template in kept)
        return Ensemble(
            {template: (template in kept) * weight / total for template, weight in self.weights.items()},
            self.combine,
        )

    def towards(self, other: "Ensemble", share: float) -> "Ensemble":
        """Give the other ensemble this share of the weight."""
        weights = {
            template: share * other.weights.get(template, 0) + (1 - share) * self.weights.get(template, 0)
            for template in [*other.weights, *self.weights]
        }
        return Ensemble({template: weight for template, weight in weights.items() if weight}, other.combine)

    def merge(self, scores: Floats) -> Floats:
        """From one line of log scores per template to the ensemble's line."""
        if len(self.weights) == 1:
            return scores[0, :]
        weights = np.array(list(self.weights.values()), np.float32)[:, None]
        merged: Floats
        if self.combine == "log-linear":
            # Not a matrix product: BLAS's threads would go on spinning while torch needs the cores.
            merged = (weights * scores).sum(axis=0)
        else:
            merged = logsumexp(log_softmax(scores, axis=1), b=weights, axis=0)
        return merged


class System(NamedTuple):
    """One way to answer a row from its templates' scores."""

    ensemble: Ensemble
    prior: Floats | None = None
    shifts: Floats | None = None
    """What is added to each member's scores before they are merged."""

    @classmethod
    def of(cls, template: Template, prior: Floats | None = None) -> "System":
        return cls(Ensemble({template: 1.0}), prior)

    def merge(self, scores: Floats) -> Floats:
        merged = self.ensemble.merge(scores if self.shifts is None else scores + self.shifts)
        if self.prior is not None:
            merged = merged + self.prior
        if (line := self.ensemble.line_of_the_scope) is not None:
            merged = np.append(merged[:-1], max(merged[-1], merged[:-1].max() + scores[line, -1]))
        return merged
