"""The time and memory of one round of grouping, on generated embeddings: `python -m benchmarks.grouping`"""

import resource
import time

import click
import numpy as np

from reidtrain.adaptation.grouping import centres_of, find_groups, trusted_pairs
from reidtrain.adaptation.space import GroupingSpace

WIDTH, TRAITS = 1792, 128  # the width of `compact`, and the dimensions in which people differ


@click.command()
@click.option("--images", default=100_000, show_default=True)
@click.option("--cameras", "camera_count", default=2, show_default=True)
@click.option("--each", default=5, show_default=True, help="Images of a person from each camera.")
def main(images: int, camera_count: int, each: int) -> None:
    rng = np.random.default_rng(0)
    people, cameras = np.divmod(np.arange(images) // each, camera_count)
    traits = rng.standard_normal((people.max() + 1, TRAITS), np.float32)[people]
    traits += 0.7 * rng.standard_normal(traits.shape, np.float32)
    vectors = traits @ rng.standard_normal((TRAITS, WIDTH), np.float32)

    start = time.perf_counter()
    mapped = GroupingSpace(vectors, cameras, None)(vectors).numpy()
    groups = find_groups(mapped, cameras, trusted_pairs(mapped, cameras))
    centres = centres_of(vectors, groups)
    seconds = time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    click.echo(f"{images:,} images of {people.max() + 1:,} people gave {len(centres):,} groups.")
    click.echo(f"That took {seconds:.0f} s, and the process peaked at {gigabytes:.1f} GB.")


if __name__ == "__main__":
    main()
