"""The `reidprep` command. Each sub-command imports what it needs, so that the quick ones stay quick."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from reidprep.support.console import say
from reidprep.support.errors import UserError, bullets
from reidprep.support.options import COUNT, FILE, PATH, Commands, a_page, device_option, ending_in, set_option

if TYPE_CHECKING:
    from reidprep.settings import DataSet

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

out_option = click.option("--out", type=FILE, required=True, help="The cache to write, such as data/mine.h5.")
pattern_option = click.option("--pattern", help="Where the labels are in each path, as in '{camera}/{person}/*'.")
replace_option = click.option(
    "--replace", is_flag=True, help="Start the cache afresh, even if it holds another source."
)


@click.group(cls=Commands)
@click.version_option(package_name="reidtrain")
def main() -> None:
    """Turn images of people into one HDF5 cache of pixels, masks, edges and part boxes."""


@main.command()
@click.argument("source", type=PATH)
@out_option
@pattern_option
@replace_option
@set_option
@click.option("--cores", type=COUNT, help="How many cores to use.  [default: all]")
@device_option
def prepare(
    source: Path,
    out: Path,
    pattern: str | None,
    replace: bool,
    assignments: tuple[str, ...],
    cores: int | None,
    device: str | None,
) -> None:
    """Build or update a cache from a folder, zip or CSV."""
    from reidprep.workflow.direct import prepare

    settings = _dataset(source, pattern, assignments).model_dump()
    prepare(out=out, replace=replace, cores=cores, device=device, **settings)


@main.command()
@click.argument("cache", type=FILE)
@click.option(
    "--html",
    type=FILE,
    callback=a_page,
    help="Also write a page of contact sheets, the most doubtful masks first.",
)
def inspect(cache: Path, html: Path | None) -> None:
    """Show a cache's counts, mask quality and provenance."""
    from reidprep.cache.reader import Cache
    from reidprep.cache.summary import summary

    with Cache(cache) as opened:
        click.echo(summary(opened))
        if html:
            from reidprep.cache.page import write_inspection

            write_inspection(opened, html)


@main.command()
@click.argument("cache", type=FILE)
def verify(cache: Path) -> None:
    """Check every data set of a cache against its checksum."""
    from reidprep.cache.checksums import damaged
    from reidprep.cache.format import CACHE

    with CACHE.open(cache) as file:
        if damage := list(damaged(file)):
            raise UserError(f"{cache} is damaged. Delete it and prepare it again.{bullets(damage, limit=None)}")
    click.echo(f"{cache} is intact.")


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--people", type=COUNT, default=60, show_default=True)
@click.option("--images", type=COUNT, default=12, show_default=True, help="For each person, over three cameras.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
def generate(folder: Path, people: int, images: int, seed: int) -> None:
    """Draw pedestrians, to try things without a data set."""
    from reidprep.synthetic import write_pedestrians

    write_pedestrians(folder, people, images, seed)
    say(f"Drew {people * images:,} images in {folder}.")


@main.command("train-fcn")
@click.argument("scenes", type=FOLDER)
@click.option(
    "--out",
    type=FILE,
    required=True,
    callback=ending_in(".safetensors", kind="a compact FCN", mark=b'"logit.bias"'),
    help="The weights to write.",
)
@click.option("--unlabelled", type=FOLDER, help="Crops of people for a DINOv2 teacher to label. Never test images.")
@click.option("--steps", type=click.IntRange(min=20), default=3000, show_default=True)
@click.option("--teacher-steps", type=click.IntRange(min=20), default=600, show_default=True)
@click.option("--pretrained/--from-scratch", default=True, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@device_option
def train_fcn(
    scenes: Path,
    out: Path,
    unlabelled: Path | None,
    steps: int,
    teacher_steps: int,
    pretrained: bool,
    seed: int,
    device: str | None,
) -> None:
    """Train the compact FCN on scenes with masks, laid out as Penn-Fudan is."""
    import torch

    from reidprep.fcn import training
    from reidprep.fcn.loading import serialise
    from reidprep.sources.tree import images_in
    from reidprep.support.devices import announce_device
    from reidprep.support.files import write_whole

    crops = images_in(unlabelled) if unlabelled else []
    network, iou = training.train_fcn(scenes, crops, steps, teacher_steps, pretrained, seed, announce_device(device))
    write_whole(out, serialise(network, torch.float16))
    click.echo(f"Mean IoU on the held-out scenes: {iou:.4f}")


@main.command()
@click.argument("source", type=PATH)
@out_option
@pattern_option
@replace_option
@set_option
@click.option("--manifest", type=FILE, required=True, help="Where to write the list of rows and shards.")
@click.option("--threads", type=COUNT, default=1, show_default=True)
def scan(
    source: Path,
    out: Path,
    pattern: str | None,
    replace: bool,
    assignments: tuple[str, ...],
    manifest: Path,
    threads: int,
) -> None:
    """Step 1 of prepare: check the source and decode new images."""
    from reidprep.shards.scan import scan

    scan(_dataset(source, pattern, assignments), out, manifest, threads, replace)


@main.command()
@click.argument("manifest", type=FILE)
@click.option("--job", type=COUNT, default=1, show_default=True, help="Which share of the shards to take.")
@click.option("--of", "jobs", type=COUNT, default=1, show_default=True, help="How many jobs share them.")
@device_option
def process(manifest: Path, job: int, jobs: int, device: str | None) -> None:
    """Step 2 of prepare: make masks, edges and part boxes."""
    from reidprep.shards.manifest import read_plan

    plan = read_plan(manifest)
    if job > jobs:
        raise click.UsageError(f"There is no job {job} of {jobs}.")
    if shards := [shard for shard in plan.shards[job - 1 :: jobs] if not plan.store.is_processed(shard)]:
        from reidprep.shards.process import ShardProcessor

        ShardProcessor(plan, device, job).process_all(shards, f"Job {job} of {jobs}: shards")


@main.command()
@click.argument("manifest", type=FILE)
def assemble(manifest: Path) -> None:
    """Step 3 of prepare: write the cache."""
    from reidprep.shards.assemble import assemble

    assemble(manifest)


def _dataset(source: Path, pattern: str | None, assignments: tuple[str, ...]) -> DataSet:
    from reidprep.settings import DataSet
    from reidprep.support.validation import assign

    return DataSet.checked(assign({"source": source, "pattern": pattern}, assignments), "--set has a mistake")
