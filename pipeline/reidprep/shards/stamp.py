"""Whether a cache is up to date, decided from file sizes and times without reading any image."""

from pathlib import Path

from reidprep import settings
from reidprep.cache.reader import Cache
from reidprep.fcn.weights import weights_file
from reidprep.settings import DataSet
from reidprep.shards.store import library_versions
from reidprep.sources.recognise import read_source
from reidprep.sources.records import Listing
from reidprep.sources.tree import Tree
from reidprep.support.errors import UserError
from reidprep.support.files import digest, file_sha256
from reidprep.support.images import DECODING_VERSION


def source_stamp(dataset: DataSet, tree: Tree, listing: Listing) -> str:
    """A hash of the settings and of each file's labels, size and times."""
    return digest(
        settings.PREPROCESSING_VERSION,
        DECODING_VERSION,
        dataset.model_dump(mode="json", exclude={"source", "where_to_get", "shard_size", "fcn_weights"}),
        file_sha256(weights_file(dataset)),
        [library_versions()[name] for name in ("pillow", "torch", "kornia")],
        [(record, tree.fingerprint(record.path)) for record in listing.records],
    )


def is_up_to_date(dataset: DataSet, cache: Path) -> bool:
    """Raises if the source has a mistake that shows without opening its images."""
    tree, listing = read_source(dataset)
    try:
        with Cache(cache) as built:
            stamp = built.provenance["source_stamp"]
    except UserError:
        return False
    return stamp == source_stamp(dataset, tree, listing)
