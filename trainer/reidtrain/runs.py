"""The run folder: what it holds, and the rule that a run is never overwritten."""

import csv
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from reidprep.console import warn
from reidprep.errors import UserError, bullets
from reidprep.files import write_json, write_whole
from reidprep.validation import differences
from reidtrain.recipes import load_stored_recipe
from reidtrain.recipes.schema import Recipe

RUNS = Path("runs")
FREE_ON_RESUME = {"compile", "save_seconds"}  # they change how a run is carried out, and not its result
type History = list[dict[str, float]]  # a row of the log for each finished epoch


@dataclass
class Run:
    folder: Path

    def __post_init__(self) -> None:
        self.recipe = self.folder / "recipe.yaml"
        self.origin = self.folder / "origin.json"
        self.log = self.folder / "log.csv"
        self.state = self.folder / "state.safetensors"
        self.model = self.folder / "model.safetensors"
        self.fcn = self.folder / "fcn.safetensors"
        self.metrics = self.folder / "metrics.json"
        self.calibration = self.folder / "calibration.json"

    def check(self, recipe: Recipe, origin: dict[str, Any], resume: bool) -> None:
        """Refuse to train here unless the folder is empty, or holds this very run and `resume` is set."""
        if not any(self.folder.glob("[!.]*")):
            return
        if not self.recipe.exists():
            raise UserError(f"{self.folder} is not empty, and is not a run. Choose another --out.")
        if not resume:
            raise UserError(f"{self.folder} already holds a run. Add --resume, or choose another --out.")
        stored_origin = read_json(self.origin) if self.origin.exists() else origin
        before = self.read_recipe().model_dump(exclude=FREE_ON_RESUME) | stored_origin
        now = recipe.model_dump(exclude=FREE_ON_RESUME) | origin
        if changes := list(differences(before, now, ("in the run", "now"))):
            raise UserError(f"{self.folder} cannot be resumed. Undo this, or start a new run:{bullets(changes)}")

    def begin(self, recipe: Recipe, origin: dict[str, Any]) -> None:
        write_whole(self.recipe, yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False))
        write_json(self.origin, origin)

    def read_recipe(self, assignments: Iterable[str] = ()) -> Recipe:
        return load_stored_recipe(self.recipe, assignments)

    def history(self) -> History:
        """The log's rows. If it is damaged, a warning says so, and the rows before the damage are returned."""
        text = self.log.read_text(errors="replace") if self.log.exists() else "\n"
        *whole_lines, cut_line = text.split("\n")
        rows, is_damaged = [], bool(cut_line) or not text
        try:
            for row in csv.DictReader(whole_lines):
                rows.append({name: float(value) for name, value in row.items()})
        except TypeError, ValueError, csv.Error:
            is_damaged = True
        if is_damaged:
            warn(f"{self.log} is cut short or damaged after epoch {len(rows)}, so the later epochs are left out.")
        return rows


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise UserError(f"{path} is damaged. Copy it again.") from None


def new_folder(cache: Path) -> Path:
    """Claim runs/NAME, or else runs/NAME-2, runs/NAME-3 and so on."""
    for number in count(1):
        folder = RUNS / (cache.stem if number == 1 else f"{cache.stem}-{number}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


def latest_folder(cache: Path) -> Path:
    pattern = re.compile(rf"{re.escape(cache.stem)}(?:-(\d+))?")
    found = [(int(match[1] or 1), path) for path in RUNS.glob("*") if (match := pattern.fullmatch(path.name))]
    if not found:
        raise UserError(f"There is no run to resume at {RUNS / cache.stem}. Name its folder with --out.")
    return max(found)[1]
