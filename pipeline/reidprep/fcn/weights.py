"""Which weights a data set's settings name. The bundled ones are found without importing torch."""

from pathlib import Path

from reidprep.settings import DataSet
from reidprep.support.errors import UserError

BUNDLED = Path(__file__).with_name("compact.safetensors")


def weights_file(dataset: DataSet) -> Path:
    """The user's own file, or else the usual one for the architecture."""
    if dataset.fcn_weights:
        if not dataset.fcn_weights.is_file():
            raise UserError(f"fcn_weights names {dataset.fcn_weights}, which does not exist.")
        return dataset.fcn_weights
    if dataset.fcn == "compact":
        return BUNDLED
    from reidprep.fcn.loading import download_coco

    return download_coco()


def weights_as_safetensors(dataset: DataSet) -> bytes:
    """The weights, checked against the architecture."""
    file = weights_file(dataset)
    if file == BUNDLED and dataset.fcn == "compact":
        return file.read_bytes()
    from reidprep.fcn.loading import load_fcn, serialise

    network = load_fcn(dataset.fcn, file)
    return file.read_bytes() if file.suffix == ".safetensors" else serialise(network)
