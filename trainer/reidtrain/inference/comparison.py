"""Several models on several caches, and whether two models really differ."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from reidprep.cache.reader import Cache
from reidprep.support.console import table
from reidprep.support.devices import DeviceName
from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_paths
from reidtrain.inference.embedder import Embedder
from reidtrain.inference.model import Model
from reidtrain.inference.scoring import HeldOut, interval_text, score_table
from reidtrain.retrieval.intervals import Interval, paired_interval
from reidtrain.retrieval.metrics import SCORE_NAMES, Metrics

COMPARED = ("rank1", "mAP")


class Difference(NamedTuple):
    """How far the `second` model is ahead of the `first` in one score, on the same queries."""

    cache: str
    first: str
    second: str
    score: str
    difference: float
    interval: Interval  # 95%, resampled over people

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.interval[0] > 0 or self.interval[1] < 0


@dataclass(frozen=True)
class Comparison:
    """`metrics[model, cache]` for every pair, each named by its path. `print` shows them as a table."""

    metrics: dict[tuple[str, str], Metrics]

    def differences(self) -> list[Difference]:
        """Rank-1 and mAP, for every two models on each cache."""
        found = []
        for (first, cache), (second, other_cache) in combinations(self.metrics, 2):
            if cache != other_cache:
                continue
            ours, theirs = self.metrics[first, cache], self.metrics[second, cache]
            for score in COMPARED:
                gains = theirs.by_query()[score] - ours.by_query()[score]
                interval = paired_interval(gains, ours.people[ours.scored])
                found.append(Difference(cache, first, second, score, float(np.mean(gains)), interval))
        return found

    def as_json(self) -> dict[str, Any]:
        """What `reidtrain evaluate --json` prints: for one model and one cache, just their scores."""
        if len(self.metrics) == 1:
            return next(iter(self.metrics.values())).as_dict()
        return {
            "scores": [
                {"model": model, "cache": cache, **each.as_dict()} for (model, cache), each in self.metrics.items()
            ],
            "differences": [each._asdict() | {"is_clear": each.is_clear} for each in self.differences()],
        }

    def __str__(self) -> str:
        if len(self.metrics) == 1:
            return score_table(self.as_json())
        rows = [["cache", "model", "Rank-1", "95% interval", "mAP", "95% interval", "people"]]
        for (model, cache), metrics in self.metrics.items():
            scores = metrics.as_dict()
            cells = [(f"{scores[key]:.2%}", interval_text(scores["intervals"][key])) for key in COMPARED]
            rows.append([cache, model, *cells[0], *cells[1], f"{scores['people']:,}"])
        lines = [table(rows, left=(0, 1))]
        for each in self.differences():
            verdict = "They differ." if each.is_clear else "These people cannot tell them apart."
            lines.append(
                f"On {each.cache}, {each.second} less {each.first} is {100 * each.difference:+.1f} "
                f"{SCORE_NAMES[each.score]} ({interval_text(each.interval)}). {verdict}"
            )
        if len(lines) > 1:
            lines.append("The intervals are over people, for these very models. Another seed would train other ones.")
        return "\n".join(lines)


def compare(
    models: AnyPath | Embedder | Iterable[AnyPath | Embedder],
    caches: AnyPath | Iterable[AnyPath],
    rerank: bool = False,
    flip: bool = False,
    device: DeviceName = None,
) -> Comparison:
    """Score every model on every cache's test people.

    Args:
        models: Run folders, or `Embedder`s, which is how a run with a network of your own is given.
        rerank: Apply k-reciprocal re-ranking.
        flip: Average each embedding with that of the mirrored image. It applies to folders, as `device` does.

    Example:
        >>> comparison = compare(["runs/a", "runs/b"], "data/market.h5")
        >>> comparison.metrics["runs/a", "data/market.h5"].mean_ap
    """
    given = [models] if isinstance(models, str) or not isinstance(models, Iterable) else list(models)
    loaded = [each.model if isinstance(each, Embedder) else Model(each, device, flip) for each in given]
    paths = as_paths(caches, "caches")
    for names in ([str(model.name) for model in loaded], paths):
        if not names or len(set(names)) < len(names):
            raise UserError("Give at least one model and one cache, and each of them once.")
    with ExitStack() as stack:
        opened = [stack.enter_context(Cache(path)) for path in paths]
        pairs = [(model, cache) for cache in opened for model in loaded]
        for model, cache in pairs:
            HeldOut.check(model, cache)
        return Comparison(
            {(str(model.name), str(cache.path)): HeldOut.embed(model, cache).score(rerank) for model, cache in pairs}
        )
