"""How far a score can be trusted: 95% intervals, resampled over people.

One person's queries are right or wrong together, so people are resampled and not queries. This is the Bayesian
bootstrap (Rubin, 1981), with one imagined person added who scores the worst for the lower end and the best for the
upper. So a few people who are all found do not pass for certainty: with one query each, it is Clopper and Pearson's
interval.
"""

import numpy as np

from reidprep.support.arrays import numbered_from_zero

DRAWS = 4000
DRAWS_AT_ONCE = 250
TAIL = 0.025

type Interval = tuple[float, float]


def intervals(scores: np.ndarray, people: np.ndarray, worst: float = 0, best: float = 1) -> list[Interval]:
    """An interval for the mean of each column.

    Args:
        scores: Q x K, a row for each query, each value between `worst` and `best`.
        people: Q, the person of each query.
    """
    numbers = numbered_from_zero(people)
    queries = np.bincount(numbers)  # for each person
    sums = np.stack([np.bincount(numbers, column) for column in scores.T], 1)  # people x K
    rng = np.random.default_rng(0)
    lows, highs = [], []
    for _ in range(DRAWS // DRAWS_AT_ONCE):
        weights = rng.standard_exponential((DRAWS_AT_ONCE, len(queries)))
        imagined = rng.standard_exponential((DRAWS_AT_ONCE, 1)) * queries.mean()
        totals = weights @ sums
        counts = (weights @ queries)[:, None] + imagined
        lows.append((totals + imagined * worst) / counts)
        highs.append((totals + imagined * best) / counts)
    low = np.quantile(np.concatenate(lows), TAIL, axis=0)
    high = np.quantile(np.concatenate(highs), 1 - TAIL, axis=0)
    return list(zip(low.round(6).tolist(), high.round(6).tolist(), strict=True))


def paired_interval(gains: np.ndarray, people: np.ndarray) -> Interval:
    """An interval for the mean of each query's gain from one model to another.

    The imagined person gains or loses as much as the real one who differs most.
    """
    numbers = numbered_from_zero(people)
    largest = np.abs(np.bincount(numbers, gains) / np.bincount(numbers)).max()
    return intervals(gains[:, None], people, worst=-largest, best=largest)[0]
