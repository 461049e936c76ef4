"""Keeping a model's verdict thresholds in its run folder."""

from reidprep.cache.reader import Cache
from reidprep.errors import UserError
from reidprep.files import write_json
from reidtrain.inference.model import Model
from reidtrain.inference.scoring import HeldOut
from reidtrain.retrieval import FALSE_MATCH_RATE
from reidtrain.retrieval.verdicts import Calibration, calibrate
from reidtrain.runs import read_json


def store_calibration(model: Model, cache: Cache, held_out: HeldOut, rate: float = FALSE_MATCH_RATE) -> Calibration:
    calibration = calibrate(held_out.query, held_out.gallery, rate, model.fingerprint, cache.path.name)
    write_json(model.run.calibration, calibration.model_dump())
    return calibration


def load_calibration(model: Model) -> Calibration | None:
    file = model.run.calibration
    if not file.exists():
        return None
    calibration = Calibration.checked(read_json(file), f"{file} is damaged. Run `reidtrain calibrate`")
    if calibration.model != model.fingerprint:
        raise UserError(f"{file} belongs to another model. Run `reidtrain calibrate`.")
    return calibration
