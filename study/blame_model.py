"""A conditional logit: within a run, a step's probability is in proportion to exp(values · weights)."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from study.blame_data import UNIT, Feature, Run, Vector

PENALTIES = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
INNER_FOLDS = 5
MOST_ROUNDS = 50
MOST_SUSPECTS = 4


class Batch:
    """The rows of several runs in one matrix. A run whose label is at no agent's step is left out."""

    def __init__(self, runs: list[Run], fitted: list[bool]) -> None:
        runs = [run for run in runs if run.label.places.intersection(run.places)]
        self.values = np.concatenate([run.values for run in runs])[:, fitted]
        self.lengths = [len(run.places) for run in runs]
        self.starts = np.cumsum([0, *self.lengths[:-1]])
        self.labelled = self.starts + [run.places.index(min(run.label.places)) for run in runs]

    def probabilities(self, weights: Vector) -> Vector:
        odds: Vector = np.exp(self.values @ weights)
        odds /= np.repeat(np.add.reduceat(odds, self.starts), self.lengths)
        return odds

    def loss(self, weights: Vector) -> float:
        return -float(np.log(self.probabilities(weights)[self.labelled]).sum())

    def fit(self, penalty: float) -> Vector:
        """Minimises loss + penalty · |weights|² / 2, which is convex, by Newton's method."""
        weights = np.zeros(self.values.shape[1])
        for _ in range(MOST_ROUNDS):
            weighted = self.values * self.probabilities(weights)[:, None]
            means = np.add.reduceat(weighted, self.starts)
            slope = (means - self.values[self.labelled]).sum(axis=0) + penalty * weights
            curvature = weighted.T @ self.values - means.T @ means + penalty * np.eye(len(weights))
            move = np.linalg.solve(curvature, slope)
            weights -= move
            if np.abs(move).max() < 1e-6:
                return weights
        raise ArithmeticError("the fit does not converge")


def folds(runs: list[Run], count: int) -> Iterator[tuple[list[Run], list[Run]]]:
    """(kept, held out) for each fold. Questions are dealt out in the order of their random ids."""
    questions = sorted({run.label.question for run in runs})
    for fold in range(min(count, len(questions))):
        held = set(questions[fold::count])
        yield (
            [run for run in runs if run.label.question not in held],
            [run for run in runs if run.label.question in held],
        )


def fit(runs: list[Run], features: list[Feature]) -> tuple[Vector, float]:
    """All weights, in hundredths, and the penalty that cross-validation within `runs` chose."""
    fitted = [feature.fitted for feature in features]
    splits = [(Batch(kept, fitted), Batch(held, fitted)) for kept, held in folds(runs, INNER_FOLDS)]
    penalty = min(PENALTIES, key=lambda tried: sum(held.loss(kept.fit(tried)) for kept, held in splits))
    weights = np.array([float(feature.weight) for feature in features])
    weights[fitted] = np.round(Batch(runs, fitted).fit(penalty) * UNIT)
    return weights, penalty


def suspects(run: Run, weights: Vector) -> list[tuple[int, float]]:
    """(row, probability) as blame_trace ranks them; blame.py checks that the two agree."""
    scores = np.round(run.values * UNIT) @ weights
    odds = np.exp((scores - scores.max()) / UNIT**2)
    by_agent: dict[str, float] = defaultdict(float)
    for agent, share in zip(run.agents, odds):
        by_agent[agent] += share
    likeliest = max(by_agent, key=by_agent.__getitem__)
    rows = sorted(range(len(odds)), key=lambda row: -int(scores[row]))
    by_place: dict[int, int] = {}
    for row in [next(row for row in rows if run.agents[row] == likeliest), *rows]:
        by_place.setdefault(run.places[row], row)
    return [(row, odds[row] / odds.sum()) for row in list(by_place.values())[:MOST_SUSPECTS]]
