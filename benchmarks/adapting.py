"""What `adapt` does for a model at other sites: `python -m benchmarks.adapting RUN`

It adapts on every other person of a site, without their labels, and is scored on the rest.
"""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from PIL import Image

import reidprep
import reidtrain
from benchmarks.accuracy import mean_ap
from benchmarks.measure import EXISTING
from benchmarks.sites import Site, cuhk03, viper
from benchmarks.verdicts import Seen, at_random, rates
from reidprep.support.options import PATH
from reidtrain.adaptation.site import Unsound
from reidtrain.inference.calibration import load_calibration

SITES = {"VIPeR": viper, "CUHK03": cuhk03}


def sharing_nobody(site: Site) -> Site:
    return site.take(np.isin(site.people, np.unique(site.people)[::2]) == site.is_query)


def of_first_people(count: int) -> Callable[[Site], Site]:
    return lambda site: site.take(np.isin(site.people, np.unique(site.people)[:count]))


def with_background(site: Site) -> Site:
    """Half as many crops again, each an upper corner of an image, enlarged."""
    more = site.take(np.random.default_rng(0).permutation(len(site.people))[::2])
    corners = [np.asarray(Image.fromarray(pixels[:24, :12]).resize((64, 128))) for pixels in more.pixels]
    return Site(*map(np.concatenate, zip(site, more._replace(pixels=np.stack(corners)), strict=True)))


CASES: dict[str, Callable[[Site], Site]] = {
    "whole": lambda site: site,
    "nobody-shared": sharing_nobody,
    "one-camera": lambda site: site.take(site.is_query),
    "30-images": lambda site: site.take(np.arange(30)),
    "50-people": of_first_people(50),
    "background": with_background,
}


@click.command()
@click.argument("run", type=PATH)
@click.option("--raw", type=EXISTING, default="data/raw", show_default=True)
@click.option("--site", "sites", type=click.Choice(SITES), multiple=True, default=tuple(SITES))
@click.option("--case", "cases", type=click.Choice(CASES), multiple=True, default=("whole",), show_default=True)
@click.option("--seed", "seeds", type=int, multiple=True, default=(0, 1), show_default=True)
def main(run: Path, raw: Path, sites: tuple[str, ...], cases: tuple[str, ...], seeds: tuple[int, ...]) -> None:
    """Print mAP, and false matches / finds in percent, as a Markdown table."""
    click.echo(
        "| Site | Model | mAP | Gallery of 20 | 200 | As large as can be | Seconds |\n|---|---" + "|---:" * 5 + "|"
    )
    for name in sites:
        site = SITES[name](raw)
        tested = site.half(tested=True)
        click.echo(f"| {name} | Before | {scores(run, tested)} | |")
        for case in cases:
            with TemporaryDirectory() as folder:
                cache = unlabelled_cache(CASES[case](site.half(tested=False)), Path(folder))
                for seed in seeds:
                    click.echo(f"| {name} | {case}, seed {seed} | {adapted_scores(run, cache, seed, tested)} |")


def unlabelled_cache(site: Site, folder: Path) -> Path:
    for number, (pixels, camera) in enumerate(zip(site.pixels, site.cameras, strict=True)):
        (folder / f"images/{camera}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"images/{camera}/{number}.png")
    return reidprep.prepare(folder / "images", folder / "site.h5", pattern="{camera}/*")


def adapted_scores(run: Path, cache: Path, seed: int, tested: Site) -> str:
    start = time.perf_counter()
    try:
        adapted = reidtrain.adapt(run, cache, out=cache.with_name(f"seed{seed}"), seed=seed)
    except Unsound:
        return "refused | | | |"
    seconds = time.perf_counter() - start
    return f"{scores(adapted.folder, tested)} | {seconds:.0f}"


def scores(run: Path, site: Site) -> str:
    embed = reidtrain.Embedder.load(run)
    seen = Seen(embed.describe(list(site.pixels), as_queries=True), site.people, site.cameras)
    calibration = load_calibration(embed.model)
    cells = [rates(calibration, seen, at_random(size), 20) for size in (20, 200, None)]
    return " | ".join([f"{100 * mean_ap(site, seen.embedded.vectors):.1f}", *cells])


if __name__ == "__main__":
    main()
