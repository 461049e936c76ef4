"""Keeping a model's verdict thresholds in its run folder."""

import numpy as np

from reidprep.arrays import evenly_spaced
from reidprep.cache.reader import Cache
from reidprep.errors import UserError
from reidprep.files import write_json
from reidtrain.inference.model import Model
from reidtrain.inference.presence import split_shows_person
from reidtrain.inference.scoring import HeldOut
from reidtrain.migration import current_calibration
from reidtrain.retrieval import FALSE_MATCH_RATE
from reidtrain.retrieval.calibrate import MAX_QUERIES, calibrate
from reidtrain.retrieval.verdicts import Calibration
from reidtrain.runs import read_json


def store_calibration(model: Model, cache: Cache, held_out: HeldOut, rate: float = FALSE_MATCH_RATE) -> Calibration:
    """Calibrate on the test rows that show somebody, and write the result into the model's folder."""
    rows = np.flatnonzero(split_shows_person(cache.query))
    rows = rows[evenly_spaced(len(rows), MAX_QUERIES)]
    query = held_out.query.take(rows)
    gallery = held_out.gallery.take(np.flatnonzero(split_shows_person(cache.gallery)))
    turned_over = model.gather(model.split_batches(cache.query, rows, upside_down=True), len(rows))
    upside_down = (query.vectors * turned_over).sum(1)
    calibration = calibrate(query, upside_down, gallery, rate, model.fingerprint, cache.path.name)
    write_json(model.run.calibration, calibration.model_dump())
    return calibration


def load_calibration(model: Model) -> Calibration | None:
    """None if the model has never been calibrated."""
    file = model.run.calibration
    if not file.exists():
        return None
    values = current_calibration(read_json(file))
    calibration = Calibration.checked(values, f"{file} is damaged. Run `reidtrain calibrate`")
    if calibration.model != model.fingerprint:
        raise UserError(f"{file} belongs to another model. Run `reidtrain calibrate`.")
    return calibration
