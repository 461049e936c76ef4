"""The run folder: what it holds, and the rule that a run is never overwritten."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from reidprep.support.console import warn
from reidprep.support.errors import UserError, bullets
from reidprep.support.files import AnyPath, locked, write_json, write_whole
from reidprep.support.validation import differences
from reidtrain.recipes import STORED_NAME, read_recipe
from reidtrain.recipes.schema import Recipe

RUNS = Path("runs")
BUNDLED = Path(__file__).parents[1] / "bundled"
FREE_ON_RESUME = {"compile", "save_seconds"}  # they change how a run is carried out, and not its result
type History = list[dict[str, float]]  # a row of the log for each finished epoch
OTHER_COLUMNS = ("epoch", "spread", "rate", "validation_mAP", "groups", "images_per_second", "data_wait", "seconds")


def loss_columns(row: Iterable[str]) -> list[str]:
    """Of a log's columns, the total loss and each of its terms."""
    return [name for name in row if name not in OTHER_COLUMNS]


@dataclass
class Run:
    """A run folder. It stands for that folder wherever a path is wanted, as in `Embedder.load(run)`."""

    folder: Path

    def __post_init__(self) -> None:
        self.folder = Path(self.folder)
        self.recipe_file = self.folder / STORED_NAME
        self.origin_file = self.folder / "origin.json"
        self.log_file = self.folder / "log.csv"
        self.state_file = self.folder / "state.safetensors"
        self.model_file = self.folder / "model.safetensors"
        self.fcn_file = self.folder / "fcn.safetensors"
        self.metrics_file = self.folder / "metrics.json"
        self.calibration_file = self.folder / "calibration.json"
        self.groups_file = self.folder / "groups.html"

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def metrics(self) -> dict[str, Any]:
        """The last epoch's scores, as in `metrics.json`; empty if the run has none."""
        return read_json(self.metrics_file) if self.metrics_file.exists() else {}

    @property
    def origin(self) -> dict[str, Any]:
        """What `begin` recorded besides the recipe; empty if the run has no such record."""
        return read_json(self.origin_file) if self.origin_file.exists() else {}

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out of the folder, and leave no empty folder behind."""
        try:
            with locked(self.folder / "run", wait=False):
                yield
        except BlockingIOError:
            raise UserError(f"Another process is training in {self.folder}.") from None
        finally:
            if self.folder.is_dir() and not any(self.folder.iterdir()):
                self.folder.rmdir()

    def check(self, recipe: Recipe, origin: dict[str, Any], resume: bool) -> None:
        """Refuse to train here unless the folder is empty, or holds this very run and `resume` is set."""
        if self.folder.resolve() in [Path(name).resolve() for name in (recipe.init, recipe.teacher) if name]:
            raise UserError(f"{self.folder} names the model that this run learns from. Choose another --out.")
        if not any(self.folder.glob("[!.]*")):
            return
        if not self.recipe_file.exists():
            raise UserError(f"{self.folder} is not empty, and is not a run. Choose another --out.")
        if not resume:
            raise UserError(f"{self.folder} already holds a run. Add --resume, or choose another --out.")
        before = self.read_recipe().model_dump(exclude=FREE_ON_RESUME) | (self.origin or origin)
        now = recipe.model_dump(exclude=FREE_ON_RESUME) | origin
        if changes := list(differences(before, now, ("in the run", "now"))):
            raise UserError(f"{self.folder} cannot be resumed. Undo this, or start a new run:{bullets(changes)}")

    def begin(self, recipe: Recipe, origin: dict[str, Any]) -> None:
        """Record every setting, and what else must be the same for the run to be resumed."""
        write_whole(self.recipe_file, yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False))
        write_json(self.origin_file, origin)

    def read_recipe(self) -> Recipe:
        """The recipe that the run was begun with."""
        return read_recipe(self.recipe_file)

    def history(self) -> History:
        """The log's rows. If it is damaged, a warning says so, and the rows before the damage are returned."""
        text = self.log_file.read_text(errors="replace") if self.log_file.exists() else "\n"
        *whole_lines, cut_line = text.split("\n")
        rows, is_damaged = [], bool(cut_line) or not text
        try:
            for row in csv.DictReader(whole_lines):
                rows.append({name: float(value) for name, value in row.items()})
        except TypeError, ValueError, csv.Error:
            is_damaged = True
        if is_damaged:
            warn(f"{self.log_file} is cut short or damaged after epoch {len(rows)}, so the later epochs are left out.")
        return rows


def find_run(name: AnyPath) -> Run:
    """The run in this folder. "bundled" is the packaged one, unless a folder of that name holds a model."""
    run = Run(Path(name))
    return Run(BUNDLED) if run.folder == Path(BUNDLED.name) and not run.model_file.exists() else run


def read_json(path: Path) -> Any:
    """The contents of one of a run's JSON files."""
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
    """The last folder that `new_folder` claimed for this cache."""
    pattern = re.compile(rf"{re.escape(cache.stem)}(?:-(\d+))?")
    found = [(int(match[1] or 1), path) for path in RUNS.glob("*") if (match := pattern.fullmatch(path.name))]
    if not found:
        raise UserError(f"There is no run to resume at {RUNS / cache.stem}. Name its folder with --out.")
    return max(found)[1]
