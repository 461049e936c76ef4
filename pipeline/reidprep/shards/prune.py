"""Clearing the shards of everything that the source and the settings no longer call for."""

import re
import shutil
from collections import defaultdict

import numpy as np

from reidprep.shards.store import Layer, Places, Store, joined
from reidprep.support.files import digest

LAYER_NAME = re.compile(r"(images|masks|edges|boxes)-[0-9a-f]{16}")
WEIGHTS_NAME = re.compile(r"fcn-[0-9a-f]{16}\.safetensors")


def prune(store: Store, wanted: Places) -> Places:
    """Keep only the rows at `wanted`, so that a deleted image leaves no pixels, and return their new places.

    A shard is rewritten before the old one goes, and its images last, so a kill loses no finished work.
    """
    hashes_in: dict[str, dict[int, str]] = defaultdict(dict)
    for image_hash, (shard, position) in wanted.items():
        hashes_in[shard][position] = image_hash
    places: Places = {}
    for shard, hashes in hashes_in.items():
        positions = sorted(hashes)
        name = shard
        if len(positions) < len(store.images.load(shard, "hashes")):
            name = digest([hashes[position] for position in positions])[:24]
            for layer in reversed(store.layers):
                if layer.has(shard):
                    _copy_rows(layer, shard, positions, name)
        places |= {hashes[old]: (name, new) for new, old in enumerate(positions)}
    _remove_all_but(store, {shard for shard, _ in places.values()})
    return places


def _copy_rows(layer: Layer, shard: str, positions: list[int], name: str) -> None:
    names = layer.columns(shard)
    columns: dict[str, np.ndarray] = {}
    if "chunks" in names:
        chunks = layer.load_chunks(shard)
        columns = joined([chunks[position].tobytes() for position in positions])
    columns |= {column: layer.load(shard, column)[positions] for column in names if column not in columns}
    layer.save(name, **columns)


def _remove_all_but(store: Store, shards: set[str]) -> None:
    for layer in store.layers:
        for file in [*layer.folder.glob("*.npz"), *layer.folder.glob(".*.npz.partial")]:
            if file.name.lstrip(".").partition(".")[0] not in shards:
                file.unlink(missing_ok=True)
    in_use = {store.fcn_weights, *(layer.folder for layer in store.layers)}
    for path in set(store.folder.iterdir()) - in_use:
        if LAYER_NAME.fullmatch(path.name):
            shutil.rmtree(path)
        elif WEIGHTS_NAME.fullmatch(path.name):
            path.unlink()
