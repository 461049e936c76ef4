"""Run the benchmarks, and print a Markdown table."""

from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.measure import EXISTING, Setting
from reidprep.support.options import PATH, ask_for_huge_pages

GROUPS = (
    "preparing",
    "loading",
    "training",
    "epochs",
    "ranking",
    "embedding",
    "tracking",
    "searching",
    "galleries",
    "starting",
    "scaling",
    "combining",
)


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS))
@click.option("--market", type=EXISTING, default="data/raw/Market-1501-v15.09.15", show_default=True)
@click.option("--cache", type=EXISTING, default="data/market_mini.h5", show_default=True)
@click.option("--model", type=PATH, default="runs/market_mini", show_default=True)
def main(groups: tuple[str, ...], market: Path, cache: Path, model: Path) -> None:
    """Time GROUPS, or all of them. Rows against torchreid need it importable, with its compiled evaluator."""
    ask_for_huge_pages()  # as our commands do; the peers get them too
    click.echo("| Step | reidtrain | Beside it | Its time over ours | Note |\n|---|---:|---:|---:|---|")
    for group in groups or GROUPS:
        with TemporaryDirectory(dir=cache.parent) as scratch:
            for row in import_module(f"benchmarks.{group}").rows(Setting(market, cache, model, Path(scratch))):
                click.echo(row)


if __name__ == "__main__":
    main()
