"""Erasing images from a gallery."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from reidprep.support.console import printable, say
from reidprep.support.errors import UserError, bullets
from reidprep.support.files import locked
from reidtrain.galleries.format import Columns, StoredEmbeddings, write_embeddings
from reidtrain.galleries.locations import are_within, location_of


def forget(gallery: Path, paths: Sequence[Path]) -> None:
    """Write `gallery` afresh without these images or folders, or any copy of them. HDF5 would keep deleted bytes.

    The images need not exist any more. If one of `paths` is not in the gallery, nothing is changed.
    """
    with locked(gallery.resolve()), StoredEmbeddings(gallery) as stored:
        stored.refuse_if_added_to()
        columns = stored.columns()
        named = _rows_named(columns, paths, gallery)
        hashes = set(columns["image_hashes"][named]) - {""}
        erased = named | np.array([image_hash in hashes for image_hash in columns["image_hashes"]], bool)
        kept = np.flatnonzero(~erased)
        remaining = {name: column[kept] for name, column in columns.items()}
        write_embeddings(gallery, stored.model, stored.width, remaining, stored.blocks_of(kept))
    copies = columns["paths"][erased & ~named]
    also = f" These were copies of the images named:{bullets(copies)}" if len(copies) else ""
    say(printable(f"Erased {erased.sum():,} embeddings from {gallery}, which keeps {len(kept):,}.{also}"))


def _rows_named(columns: Columns, paths: Sequence[Path], gallery: Path) -> np.ndarray:
    """A path names the rows that came from there, or failing that, those that `search` shows under that name."""
    named = np.zeros(len(columns["paths"]), bool)
    missing = []
    for path in paths:
        rows = are_within(columns["locations"], {location_of(path), os.path.normpath(path.absolute())})
        if not rows.any():
            rows = are_within(columns["paths"], {printable(path.as_posix())})
        if not rows.any():
            missing.append(str(path))
        named |= rows
    if missing:
        raise UserError(f"Nothing was erased, because {gallery} has no images at:{bullets(missing)}")
    return named
