"""Models at other sites, and at home with spoilt queries: `python -m benchmarks.accuracy RUN...`"""

from pathlib import Path

import click
import numpy as np

import reidtrain
from benchmarks.measure import EXISTING
from benchmarks.sites import CONDITIONS, Site, cuhk03, home, viper
from reidprep.cache.reader import Cache
from reidprep.support.options import PATH
from reidtrain.retrieval.metrics import Metrics

SPOILT = ("greyscale", "a quarter of the light", "a warm cast")


@click.command()
@click.argument("runs", nargs=-1, required=True, type=PATH)
@click.option("--raw", type=EXISTING, default="data/raw", show_default=True)
@click.option("--cache", type=EXISTING, help="Also search this cache's gallery for spoilt copies of its queries.")
def main(runs: tuple[Path, ...], raw: Path, cache: Path | None) -> None:
    """Print each run's mAP as a Markdown table."""
    sites = {"VIPeR": viper(raw).half(tested=True), "CUHK03": cuhk03(raw).half(tested=True)}
    headings = ["Run", *sites, *(["At home", *SPOILT] if cache else [])]
    click.echo(f"| {' | '.join(headings)} |\n|---{'|---:' * (len(headings) - 1)}|")
    for run in runs:
        embed = reidtrain.Embedder.load(run)
        scores = [mean_ap(site, embed(site.pixels)) for site in sites.values()]
        if cache:
            scores += at_home(embed, cache)
        click.echo(f"| {run} | {' | '.join(f'{100 * score:.1f}' for score in scores)} |")


def at_home(embed: reidtrain.Embedder, cache: Path) -> list[float]:
    site = home(cache)
    with Cache(cache) as opened:
        vectors = embed.model.embed_splits(opened.query, opened.gallery)
    scores = [mean_ap(site, vectors)]
    for name in SPOILT:
        vectors[site.is_query] = embed(CONDITIONS[name](site.pixels[site.is_query]))
        scores.append(mean_ap(site, vectors))
    return scores


def mean_ap(site: Site, vectors: np.ndarray) -> float:
    return scores_of(site, vectors).mean_ap


def scores_of(site: Site, vectors: np.ndarray) -> Metrics:
    columns = (
        column[side] for column in (vectors, site.people, site.cameras) for side in (site.is_query, ~site.is_query)
    )
    return reidtrain.evaluate(*columns)


if __name__ == "__main__":
    main()
