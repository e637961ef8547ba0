"""Taking all starts of a Dalitz fit along while its integration is refined."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from argand.fitting.fit import Attempt, choose
from argand.fitting.tasks import Tasks
from argand.stage1_massindep.dalitz.integration import MOST_REFINEMENTS, integration_error, refined
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.search import is_unfinished, minimise

_SAME_MINIMUM = 0.005  # in NLL


def _follow(likelihood: DalitzLikelihood, attempt: Attempt) -> Attempt:
    """Where a start's minimum lies with other integrals. One that has none only gets its NLL."""
    with np.errstate(all="ignore"):
        if is_unfinished(attempt):
            return replace(attempt, value=likelihood(attempt.x)[0])
        return minimise(likelihood, attempt.x)


def _follow_all(
    likelihood: DalitzLikelihood, attempts: Sequence[Attempt], tasks: Tasks
) -> list[Attempt]:
    """`_follow` for all starts. Of those that share a minimum, the lowest stands for the others."""
    leaders: dict[int, int] = {}  # for each start, the one that stands for it
    for i in sorted(range(len(attempts)), key=lambda i: attempts[i].value):
        leaders[i] = i
        for k in set(leaders.values()) - {i}:
            close = attempts[i].value - attempts[k].value < _SAME_MINIMUM
            if close and attempts[i].flags == attempts[k].flags:
                leaders[i] = k
    chosen = sorted(set(leaders.values()))
    results = tasks.map("Stage 1: refining", _follow, likelihood, [attempts[k] for k in chosen])
    followed = dict(zip(chosen, results, strict=True))
    out = []
    for i, attempt in enumerate(attempts):
        leader = followed[leaders[i]]
        if leaders[i] == i:
            out.append(leader)
        else:
            above = attempt.value - attempts[leaders[i]].value
            out.append(Attempt(attempt.x, leader.value + above, leader.flags))
    return out


def with_exact_integrals(
    likelihood: DalitzLikelihood, attempts: list[Attempt], tasks: Tasks
) -> tuple[DalitzLikelihood, list[Attempt], float]:
    """Refine the integration until it suits the best start, and give the error that is left.

    All starts are taken along, so that they stay comparable.
    """
    for refinements in count():
        x = choose(attempts).x
        (error,) = tasks.map("Stage 1: integrals", integration_error, likelihood, [x])
        models = refined([(likelihood.model, x)], error)
        if models is None or refinements == MOST_REFINEMENTS:
            break
        if models[0].order == likelihood.model.order:
            likelihood = replace(likelihood, model=models[0])
        else:  # this one may have its integrals already
            likelihood = likelihood.finer
        attempts = _follow_all(likelihood, attempts, tasks)
    return likelihood, attempts, error
