"""How a calibrated model's verdicts hold at other sites and in poor conditions: `python -m benchmarks.verdicts RUN`

A gallery is drawn from 70% of a site's people, over all its cameras, and images that are not in it are searched for.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

import reidtrain
from benchmarks.measure import EXISTING
from benchmarks.sites import CONDITIONS, Site, cuhk03, home, viper
from reidprep.support.options import PATH
from reidtrain.galleries.gallery import InMemory
from reidtrain.galleries.search import rank
from reidtrain.inference.calibration import load_calibration
from reidtrain.inference.embedder import Embedded
from reidtrain.retrieval.verdicts import Calibration

SPOILT = ("greyscale", "a quarter of the light", "shrunk to 16 x 8", "channels swapped")
DRAWS = {20: 100, 200: 20, None: 30}  # for each size of gallery; None is as large as the site allows
SEARCHES = 100  # of each kind, in each draw


class Seen(NamedTuple):
    """A site's images, as the model sees them."""

    embedded: Embedded
    people: np.ndarray
    cameras: np.ndarray


type Draw = Callable[[Seen, np.ndarray, np.random.Generator], np.ndarray]  # from the rows allowed to a gallery


@click.command()
@click.argument("run", type=PATH)
@click.option("--raw", type=EXISTING, default="data/raw", show_default=True)
@click.option(
    "--cache", type=EXISTING, default="data/market_mini.h5", show_default=True, help="Market-1501's test people."
)
def main(run: Path, raw: Path, cache: Path) -> None:
    """Print the false-match rate and the find rate, in percent, as Markdown tables."""
    embed = reidtrain.Embedder.load(run)
    calibration = load_calibration(embed.model)
    click.echo(f"{calibration}\n\n| Site | Gallery of 20 | 200 | As large as can be |\n|---|---:|---:|---:|")
    seen = {}
    for name, site in sites(raw, cache):
        seen[name] = Seen(embed.describe(list(site.pixels), as_queries=True), site.people, site.cameras)
        cells = [rates(calibration, seen[name], at_random(size), draws) for size, draws in DRAWS.items()]
        click.echo(f"| {name} | {' | '.join(cells)} |")

    click.echo("\n| Gallery | Searches |\n|---|---:|")
    for name in ("Market-1501", "greyscale"):
        click.echo(f"| {name}: one person fills half | {rates(calibration, seen[name], half_one_person, 20)} |")
    for name, others in (("VIPeR", "Market-1501"), ("CUHK03", "Market-1501"), ("shrunk to 16 x 8", "CUHK03")):
        for size, other_size in ((300, 300), (60, 540)):
            cell = rates(calibration, seen[name], at_random(size), 10, seen[others], other_size)
            click.echo(f"| {name}: {size}, among {other_size} from {others} | {cell} |")


def sites(raw: Path, cache: Path) -> Iterator[tuple[str, Site]]:
    market = home(cache)
    market = Site(*(column[market.people != 0] for column in market))  # the distractors are nobody in particular
    yield "Market-1501", market
    yield "VIPeR", viper(raw).half(tested=True)
    yield "CUHK03", cuhk03(raw).half(tested=True)
    half = market.half(tested=True)
    for name in SPOILT:
        yield name, half._replace(pixels=CONDITIONS[name](half.pixels))


def at_random(size: int | None) -> Draw:
    return lambda _, rows, rng: rng.permutation(rows)[: min(size or len(rows), int(0.8 * len(rows)))]


def half_one_person(site: Seen, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    people, counts = np.unique(site.people[rows], return_counts=True)
    is_theirs = site.people[rows] == rng.choice(people[np.argsort(counts)[-5:]])
    own = rng.permutation(rows[is_theirs])[: int(0.8 * is_theirs.sum())]
    return np.concatenate([own, rng.permutation(rows[~is_theirs])[: len(own)]])


def rates(
    calibration: Calibration, site: Seen, draw: Draw, draws: int, others: Seen | None = None, other_size: int = 0
) -> str:
    rng = np.random.default_rng(0)
    false_matches, finds = [], []
    for _ in range(draws):
        everyone = np.unique(site.people)
        allowed = np.isin(site.people, rng.choice(everyone, int(0.7 * len(everyone)), replace=False))
        rows = draw(site, np.flatnonzero(allowed), rng)
        vectors, has_person = site.embedded.vectors[rows], site.embedded.has_person[rows]
        if others:
            added = rng.choice(len(others.people), other_size, replace=False)
            vectors = np.concatenate([vectors, others.embedded.vectors[added]])
            has_person = np.concatenate([has_person, others.embedded.has_person[added]])
        names = [Path(str(person)) for person in site.people[rows]] + [Path("other")] * other_size
        gallery = InMemory(vectors, has_person, names)

        rest = rng.permutation(np.setdiff1d(np.arange(len(site.people)), rows))
        same_person = site.people[rest, None] == site.people[rows]
        absent = rest[~same_person.any(1)][:SEARCHES]
        present = rest[(same_person & (site.cameras[rest, None] != site.cameras[rows])).any(1)][:SEARCHES]
        queries = np.concatenate([absent, present])
        embedded = Embedded(*(column[queries] for column in site.embedded))
        results = list(rank([Path("query")] * len(queries), embedded, gallery, calibration, top=1))
        false_matches += [result.verdict == "match" for result in results[: len(absent)]]
        for row, result in zip(present, results[len(absent) :], strict=True):
            finds.append(result.matches[0].verdict == "match" and result.matches[0].path == str(site.people[row]))
    return f"{100 * np.mean(false_matches):.1f} / {100 * np.mean(finds):.0f}"


if __name__ == "__main__":
    main()
