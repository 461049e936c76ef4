"""The paper's ablation: the same recipe with each module on and off."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from reidprep.cache.reader import Cache
from reidprep.support.console import warn
from reidprep.support.devices import DeviceName
from reidprep.support.errors import UserError
from reidprep.support.files import check_replaceable, write_csv, write_whole
from reidtrain.recipes import load_recipe
from reidtrain.recipes.idle import idle_settings
from reidtrain.retrieval.metrics import SCORE_NAMES
from reidtrain.runs.folder import Run
from reidtrain.training.fit import fit_recipe

VARIANTS = {
    "baseline": ["model.efem=false", "model.irem=false"],
    "EFEM": ["model.efem=true", "model.irem=false"],
    "IREM": ["model.efem=false", "model.irem=true"],
    "both": ["model.efem=true", "model.irem=true"],
}
CONTROL = {"control": [*VARIANTS["both"], "model.blank_inputs=true"]}

# Rank-1 / mAP as Applied Sciences 14(18), 8244 reports them.
PUBLISHED = {
    "Market-1501": {
        "baseline": "92.5 / 85.1",
        "EFEM": "93.8 / 86.9",
        "IREM": "95.1 / 88.0",
        "both": "96.7 / 90.1",
    },
    "DukeMTMC-reID": {"both": "90.3 / 81.4"},
    "MSMT17 V1": {"both": "79.2 / 55.3"},
}
Results = dict[str, list[dict[str, float]]]  # for each variant, a row for each seed


def ablate(
    cache: Cache,
    recipe: str,
    assignments: Sequence[str],
    seeds: Sequence[int],
    control: bool,
    out: Path,
    device: DeviceName = None,
) -> str:
    """Train whatever `out` lacks, write ablation.md and ablation.csv there, and return the Markdown."""
    if not len(cache.query):
        raise UserError(f"{cache.path} has no query and gallery images to compare the variants on.")
    if load_recipe(recipe, assignments).model.pixels_only:
        raise UserError("A network that reads only pixels has neither of the paper's modules to switch off.")
    check_replaceable(out / "ablation.md", "an ablation's table", b"| Variant | Rank-1 |")
    check_replaceable(out / "ablation.csv", "an ablation's table", b"variant,seed,")
    for line in idle_settings(load_recipe(recipe), load_recipe(recipe, [*assignments, *VARIANTS["both"]])):
        warn(line)
    variants = VARIANTS | CONTROL if control else VARIANTS
    results: Results = {name: [] for name in variants}
    for seed in dict.fromkeys(seeds):
        for name, switches in variants.items():
            run = Run(out / f"{name.lower()}-seed{seed}")
            variant = load_recipe(recipe, [*assignments, *switches, f"seed={seed}"])
            scores = fit_recipe([cache], variant, run.folder, resume=True, device=device).metrics
            if not scores:
                raise UserError(f"An ablation needs scores from {cache.path}, and one process: do not use torchrun.")
            seconds = sum(row["seconds"] for row in run.history())
            results[name].append({"seed": seed, **{key: scores[key] for key in SCORE_NAMES}, "seconds": seconds})
    whole = not cache.provenance["selection"]["subset"]
    markdown = _markdown(results, PUBLISHED.get(cache.provenance["layout"], {}) if whole else {})
    write_whole(out / "ablation.md", markdown)
    write_csv(out / "ablation.csv", [{"variant": name, **row} for name, rows in results.items() for row in rows])
    return markdown


def _markdown(results: Results, published: dict[str, str]) -> str:
    lines = [["Variant", "Rank-1", "mAP", "mAP of each seed", "Training, s"], ["---", *["---:"] * 4]]
    for name, rows in results.items():
        rank1, mean_ap, seconds = (mean(row[key] for row in rows) for key in ("rank1", "mAP", "seconds"))
        each = ", ".join(f"{100 * row['mAP']:.1f}" for row in rows)
        lines.append([name, f"{100 * rank1:.1f}", f"{100 * mean_ap:.1f}", each, f"{seconds:.0f}"])
    if published:
        column = ["Published Rank-1 / mAP", "---:", *(published.get(name, "") for name in results)]
        lines = [[*line, cell] for line, cell in zip(lines, column, strict=True)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
