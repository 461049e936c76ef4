"""Comparing the groups of two cameras, and judging without labels whether the cameras saw any of the same people."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import false_discovery_control, ttest_1samp

from reidtrain.retrieval.similarity import similarity_blocks

type CameraPair = tuple[int, int]

CROWD = 5  # how many of a group's nearest show how much it resembles everybody
RUNNER_UP, DEPTH = 3, 10  # ranks. The second best is passed over, since it is often the same person again
AMONG_STRANGERS = 0.87  # the best's lead over the runner-up, as a share of the runner-up's lead over the tenth
FALSE_PAIRS = 0.02  # the share of the trusted pairs of cameras that may in truth share nobody


class Ranking(NamedTuple):
    """For each group of one camera, the best groups of another. Both arrays are N x `DEPTH` or fewer, best first."""

    scores: np.ndarray
    groups: np.ndarray


def rank_both_ways(first: np.ndarray, second: np.ndarray) -> tuple[Ranking, Ranking]:
    """From two cameras' groups as unit vectors. A group that resembles everybody is marked down (CSLS)."""
    first_crowd = _best(first, second, 0).scores[:, :CROWD].mean(1)
    second_crowd = _best(second, first, 0).scores[:, :CROWD].mean(1)
    forth, back = _best(first, second, second_crowd / 2), _best(second, first, first_crowd / 2)
    forth.scores[:] -= first_crowd[:, None] / 2
    back.scores[:] -= second_crowd[:, None] / 2
    return forth, back


def overlapping_pairs(groups_by_camera: dict[int, np.ndarray]) -> list[CameraPair]:
    """The pairs of cameras for which it is beyond chance that some people were seen by both."""
    cameras = [camera for camera, groups in groups_by_camera.items() if len(groups) >= DEPTH]
    pairs = list(combinations(cameras, 2))
    chances = [chance_of_strangers(groups_by_camera[first], groups_by_camera[second]) for first, second in pairs]
    is_trusted = false_discovery_control(chances) <= FALSE_PAIRS if pairs else []
    return [pair for pair, trusted in zip(pairs, is_trusted, strict=True) if trusted]


def chance_of_strangers(first: np.ndarray, second: np.ndarray) -> float:
    """The p-value of "these two cameras share nobody".

    Among strangers, someone's nearest is only a little nearer than the next few, by a ratio that follows from the tail
    of a bell curve and is much the same at every site. Someone who was really seen twice stands out by more.
    """
    scores = np.concatenate([ranking.scores for ranking in rank_both_ways(first, second)])
    best, runner_up, last = scores[:, 0], scores[:, RUNNER_UP - 1], scores[:, DEPTH - 1]
    excess = (best - runner_up) - AMONG_STRANGERS * (runner_up - last)
    return float(np.nan_to_num(ttest_1samp(excess, 0, alternative="greater").pvalue, nan=1))


def _best(groups: np.ndarray, others: np.ndarray, handicaps: np.ndarray | float) -> Ranking:
    depth = min(DEPTH, len(others))
    scores, positions = [], []
    for block in similarity_blocks(groups, others):
        block -= handicaps
        best = torch.from_numpy(block).topk(depth)
        scores.append(best.values.numpy())
        positions.append(best.indices.numpy())
    return Ranking(np.concatenate(scores), np.concatenate(positions))
