"""Keeping a model's verdict thresholds in its run folder."""

from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from reidprep.cache.reader import Cache
from reidprep.support.arrays import evenly_spaced
from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_path, write_json
from reidtrain.batches.embedding import gather
from reidtrain.inference.model import Model
from reidtrain.inference.presence import split_shows_person
from reidtrain.inference.scoring import HeldOut
from reidtrain.retrieval import FALSE_MATCH_RATE
from reidtrain.retrieval.calibrate import MAX_QUERIES, Labelled, set_thresholds
from reidtrain.retrieval.verdicts import Calibration
from reidtrain.runs.folder import BUNDLED, Run, read_json
from reidtrain.runs.migration import current_calibration
from reidtrain.runs.model_file import read_model

if TYPE_CHECKING:  # `fit` calibrates too, and must not load the FCN or kornia
    from reidtrain.inference.embedder import Embedder


def calibrate(embedder: Embedder, cache: AnyPath, false_match_rate: float = FALSE_MATCH_RATE) -> Calibration:
    """Set a model's verdict thresholds on a cache's test people, and store them in its folder.

    Args:
        false_match_rate: The share of searches for an absent person that may still give a match.
    """
    if not 0 < false_match_rate < 1:
        raise UserError(f"false_match_rate must lie between 0 and 1, and is {false_match_rate}.")
    if embedder.model.run.folder.resolve() == BUNDLED.resolve():
        raise UserError(f"Calibrating would change the installed package. Copy {BUNDLED}, and calibrate the copy.")
    with Cache(as_path(cache, "cache")) as opened:
        return store_calibration(embedder.model, opened, HeldOut.embed(embedder.model, opened), false_match_rate)


def store_calibration(model: Model, cache: Cache, held_out: HeldOut, rate: float = FALSE_MATCH_RATE) -> Calibration:
    """Calibrate on the test rows that show somebody, and write the result into the model's folder.

    Gallery images are searched for too, since a data set's queries are often cleaner than those that users bring.
    """
    everyone = Labelled(*map(np.concatenate, zip(held_out.query, held_out.gallery, strict=True)))
    has_person = np.concatenate([split_shows_person(cache.query), split_shows_person(cache.gallery)])
    rows = np.flatnonzero(has_person & np.isin(everyone.people, held_out.query.people))
    rows = rows[evenly_spaced(len(rows), MAX_QUERIES)]
    queries = everyone.take(rows)

    in_query = rows < len(cache.query)
    batches = chain(
        model.split_batches(cache.query, rows[in_query], upside_down=True),
        model.split_batches(cache.gallery, rows[~in_query] - len(cache.query), upside_down=True),
    )
    upside_down = (queries.vectors * gather(batches, len(rows), model.width)).sum(1)
    gallery = everyone.take(np.flatnonzero(has_person))
    calibration = set_thresholds(queries, upside_down, gallery, rate, model.fingerprint, cache.path.name)
    write_json(model.run.calibration_file, calibration.model_dump())
    return calibration


def carry_calibration_over(earlier: Model, adapted: Run, site: str) -> None:
    """Give an adapted model the thresholds of the model that it came from. They are relative to each search."""
    calibration = load_calibration(earlier)
    if calibration is not None:
        changes = {"model": read_model(adapted).fingerprint, "adapted_to": site}
        write_json(adapted.calibration_file, calibration.model_dump() | changes)


def load_calibration(model: Model) -> Calibration | None:
    """None if the model has never been calibrated."""
    file = model.run.calibration_file
    if not file.exists():
        return None
    values = current_calibration(read_json(file))
    calibration = Calibration.checked(values, f"{file} is damaged. Run `reidtrain calibrate`")
    if calibration.model != model.fingerprint:
        raise UserError(f"{file} belongs to another model. Run `reidtrain calibrate`.")
    return calibration
