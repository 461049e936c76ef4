"""The `reidtrain` command. Each sub-command imports what it needs, so that `--help` does not wait for torch."""

import json
import os
from pathlib import Path
from typing import Any, get_args

import click

from reidprep.support.console import say
from reidprep.support.options import COUNT, FILE, PATH, Commands, a_page, device_option, ending_in, set_option
from reidtrain.exporting import Precision, Tracker
from reidtrain.retrieval import FALSE_MATCH_RATE

FOLDER = click.Path(file_okay=False, path_type=Path)
SEED = click.IntRange(min=0)

cache_option = click.option("--cache", "cache_path", type=FILE, required=True, help="A cache made by reidprep.")
caches_option = click.option(
    "--cache", "caches", type=FILE, required=True, multiple=True, help="A cache made by reidprep. Repeatable."
)
model_option = click.option("--model", "folder", type=FOLDER, required=True, help="A run folder, or bundled.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
epochs_option = click.option("--epochs", type=COUNT, help="Short for --set epochs=N.")
seed_option = click.option("--seed", type=SEED, help="Short for --set seed=N.")
out_option = click.option("--out", type=FOLDER, help="The run folder.  [default: a new one under runs/]")
resume_option = click.option(
    "--resume", is_flag=True, help="Carry on with the run in --out, or the cache's latest under runs/."
)
RECIPE_HELP = "default, vit, fast, compact, paper, or a YAML file."


@click.group(cls=Commands)
@click.version_option(package_name="reidtrain")
def main() -> None:
    """Train a person re-identification network on a cache, and put it to use."""


@main.command()
@caches_option
@click.option("--recipe", help=f"{RECIPE_HELP}  [default: default, or that of the run resumed or fine-tuned]")
@set_option
@epochs_option
@seed_option
@click.option("--init", type=FOLDER, help="Fine-tune the model of this run, or bundled. The people may be new.")
@click.option("--teacher", type=FOLDER, help="Learn from this run's model as well as from the labels.")
@out_option
@resume_option
@device_option
def fit(
    caches: tuple[Path, ...],
    recipe: str | None,
    assignments: tuple[str, ...],
    epochs: int | None,
    seed: int | None,
    init: Path | None,
    teacher: Path | None,
    out: Path | None,
    resume: bool,
    device: str | None,
) -> None:
    """Train, then evaluate the last epoch."""
    settings = _settings(
        assignments, epochs=epochs, seed=seed, init=init and str(init), teacher=teacher and str(teacher)
    )

    from reidtrain.inference.scoring import score_table
    from reidtrain.training.fit import fit

    run = fit(caches, recipe, out=out, resume=resume, device=device, **settings)
    if run.metrics and os.environ.get("RANK", "0") == "0":
        click.echo(score_table(run.metrics))


@main.command()
@model_option
@cache_option
@set_option
@epochs_option
@seed_option
@out_option
@resume_option
@device_option
def adapt(
    folder: Path,
    cache_path: Path,
    assignments: tuple[str, ...],
    epochs: int | None,
    seed: int | None,
    out: Path | None,
    resume: bool,
    device: str | None,
) -> None:
    """Fit a model to new cameras, without labels."""
    settings = _settings(assignments, epochs=epochs, seed=seed)
    if "model" in settings:
        raise click.UsageError("adapt cannot change the setting 'model'.")

    from reidtrain.adaptation.adapt import adapt
    from reidtrain.inference.scoring import score_table

    run = adapt(folder, cache_path, out=out, resume=resume, device=device, **settings)
    click.echo(f"The adapted model is in {run.folder}. Look at {run.groups_file} to judge what it learnt from.")
    if run.metrics:
        click.echo(score_table(run.metrics))


@main.command()
@click.option(
    "--model", "folders", type=FOLDER, required=True, multiple=True, help="A run folder, or bundled. Repeatable."
)
@caches_option
@click.option("--rerank", is_flag=True, help="Apply k-reciprocal re-ranking.")
@click.option("--flip", is_flag=True, help="Average each embedding with that of the mirrored image.")
@json_option
@device_option
def evaluate(
    folders: tuple[Path, ...], caches: tuple[Path, ...], rerank: bool, flip: bool, as_json: bool, device: str | None
) -> None:
    """Score each model on each cache, and say whether two models really differ."""
    from reidtrain.inference.comparison import compare

    comparison = compare(folders, caches, rerank, flip, _announced(device))
    click.echo(json.dumps(comparison.as_json(), indent=2) if as_json else comparison)


@main.command()
@model_option
@click.argument("images", nargs=-1, required=True, type=PATH)
@click.option("--out", type=FILE, required=True, help="The embeddings file to write, such as gallery.h5.")
@click.option("--split", type=click.Choice(["train", "query", "gallery"]), help="Of a cache, only these rows.")
@click.option("--append", is_flag=True, help="Keep what the file holds from other sources.")
@click.option("--replace", is_flag=True, help="Start the file afresh, whatever it holds.")
@device_option
def embed(
    folder: Path,
    images: tuple[Path, ...],
    out: Path,
    split: str | None,
    append: bool,
    replace: bool,
    device: str | None,
) -> None:
    """Store embeddings of images, folders or a cache. Run again, it embeds only what is new or changed."""
    if append and replace:
        raise click.UsageError("Give --append or --replace, not both.")
    from reidprep.cache.format import SPLITS
    from reidprep.cache.reader import Cache
    from reidtrain.galleries.sources import CacheRows, ImageFiles
    from reidtrain.galleries.update import store
    from reidtrain.inference.embedder import Embedder
    from reidtrain.inference.model import Model
    from reidtrain.inference.pictures import lone_hdf5

    if cache_path := lone_hdf5(images):
        with Cache(cache_path) as cache:
            store(
                CacheRows(Model(folder, _announced(device)), cache, [split] if split else SPLITS), out, append, replace
            )
    elif split:
        raise click.UsageError("--split applies to a cache, not to images.")
    else:
        store(ImageFiles(Embedder.load(folder, _announced(device)), images), out, append, replace)


@main.command()
@click.option("--gallery", type=FILE, required=True, help="A file from `reidtrain embed`.")
@click.argument("paths", nargs=-1, required=True, type=PATH)
def forget(gallery: Path, paths: tuple[Path, ...]) -> None:
    """Erase these images or folders from a gallery, leaving no trace in the file."""
    from reidtrain.galleries.forget import forget

    forget(gallery, paths)


@main.command()
@model_option
@click.option(
    "--gallery",
    "galleries",
    type=PATH,
    required=True,
    multiple=True,
    help="A folder of images, or a file from `reidtrain embed`. Repeatable.",
)
@click.argument("queries", nargs=-1, required=True, type=PATH)
@click.option("--top", type=COUNT, default=10, show_default=True, help="Matches to list for each query.")
@json_option
@click.option("--html", type=FILE, callback=a_page, help="Also write a page of pictures.")
@device_option
def search(
    folder: Path,
    galleries: tuple[Path, ...],
    queries: tuple[Path, ...],
    top: int,
    as_json: bool,
    html: Path | None,
    device: str | None,
) -> None:
    """Rank a gallery for each query image, with a verdict on each match."""
    from reidtrain.galleries.search import search
    from reidtrain.inference.embedder import Embedder
    from reidtrain.reports.search import write_search_page

    embedder = Embedder.load(folder, _announced(device))
    found = search(embedder, dict.fromkeys(queries), galleries, top)
    click.echo(json.dumps(found.as_json(), indent=2) if as_json else found)
    say(found.explanation())
    if html:
        write_search_page(found, embedder, html)


@main.command()
@model_option
@cache_option
@click.option(
    "--false-match-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=FALSE_MATCH_RATE,
    show_default=True,
    help="The share of searches for an absent person that may still give a match.",
)
@device_option
def calibrate(folder: Path, cache_path: Path, false_match_rate: float, device: str | None) -> None:
    """Set a model's verdict thresholds from a cache's query and gallery people."""
    from reidtrain.inference.calibration import calibrate
    from reidtrain.inference.embedder import Embedder

    click.echo(calibrate(Embedder.load(folder, _announced(device)), cache_path, false_match_rate))


@main.command()
@model_option
@cache_option
@click.option("--out", type=FILE, required=True, callback=a_page, help="The page to write.")
@device_option
def report(folder: Path, cache_path: Path, out: Path, device: str | None) -> None:
    """Write one page of curves, ranked lists and activation maps."""
    from reidprep.cache.reader import Cache
    from reidtrain.inference.model import Model
    from reidtrain.reports.report import write_report

    with Cache(cache_path) as cache:
        write_report(Model(folder, _announced(device)), cache, out)


@main.command()
@model_option
@click.option(
    "--out",
    type=FILE,
    required=True,
    callback=ending_in(".onnx"),
    help="The graph to write.",
)
@click.option("--for", "tracker", type=click.Choice(get_args(Tracker.__value__)), help="Take this tracker's input.")
@click.option(
    "--precision", type=click.Choice(get_args(Precision.__value__)), help="[default: that in which the model is stored]"
)
@device_option
def export(folder: Path, out: Path, tracker: Tracker | None, precision: Precision | None, device: str | None) -> None:
    """Write one ONNX graph from uint8 RGB pixels, N x H x W x 3, to the embedding."""
    from reidtrain.exporting.export import export
    from reidtrain.inference.embedder import Embedder

    cosine = export(Embedder.load(folder, _announced(device or "cpu")), out, tracker, precision)
    say(f"Wrote {out}. Its lowest cosine similarity to PyTorch, at batch sizes 1 and 7, is {cosine:.6f}.")
    if tracker == "ultralytics":
        say("Ultralytics reads such a file up to release 8.4.255. Give a later one the vectors of Embedder.boxes.")


@main.command()
@cache_option
@click.option("--recipe", default="default", show_default=True, help=RECIPE_HELP)
@set_option
@click.option("--seed", "seeds", type=SEED, multiple=True, default=(0, 1), show_default=True, help="Repeatable.")
@click.option("--control", is_flag=True, help="Add a row with blank masks, blank edges and even stripes.")
@click.option("--out", type=FOLDER, required=True, help="The folder for the runs and the tables.")
@device_option
def ablate(
    cache_path: Path,
    recipe: str,
    assignments: tuple[str, ...],
    seeds: tuple[int, ...],
    control: bool,
    out: Path,
    device: str | None,
) -> None:
    """Train with each module on and off, and tabulate. Carries on where it stopped."""
    from reidprep.cache.reader import Cache
    from reidtrain.training.ablation import ablate

    with Cache(cache_path) as cache:
        click.echo(ablate(cache, recipe, assignments, seeds, control, out, device), nl=False)


def _settings(assignments: tuple[str, ...], **shorthands: Any) -> dict[str, Any]:
    """`--set` and the options that are short for it, checked before torch loads."""
    from reidprep.support.validation import assign
    from reidtrain.recipes.schema import Recipe

    settings = assign({}, assignments) | {key: value for key, value in shorthands.items() if value is not None}
    Recipe.checked(settings, "--set has a mistake")
    return settings


def _announced(device: str | None) -> str:
    from reidprep.support.devices import announce_device

    return str(announce_device(device))
