"""Step 1: list the source, decode the images that no shard holds yet, and write the manifest."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from joblib import Parallel, delayed

from reidprep.cache.format import CACHE, SPLITS
from reidprep.cache.sheets import spread
from reidprep.console import say, track
from reidprep.errors import UserError, bullets
from reidprep.fcn.weights import weights_as_safetensors
from reidprep.files import digest, locked, write_whole
from reidprep.images import Size, open_image, to_rgb
from reidprep.settings import DataSet
from reidprep.shards.manifest import Plan, Row, write_manifest
from reidprep.shards.stamp import source_stamp
from reidprep.shards.store import Layer, Store, library_versions
from reidprep.sources.recognise import read_source
from reidprep.sources.tree import Tree

SMALL_CROPS = (128, 64)
SELECTION = {"folder", "subset", "test_share", "seed"}
Places = dict[str, tuple[str, int]]  # an image's hash to its shard and its position there


def scan(dataset: DataSet, cache: Path, manifest: Path, threads: int) -> None:
    CACHE.check_replaceable(cache)
    tree, listing = read_source(dataset)
    stamp = source_stamp(dataset, tree, listing)
    weights = weights_as_safetensors(dataset)
    preprocessing, libraries = dataset.preprocessing(hashlib.sha256(weights).hexdigest()), library_versions()

    images = _Images(tree, list(dict.fromkeys(record.path for record in listing.records)))
    size = dataset.storage_size or images.storage_size(dataset.mask_size)
    store = Store(cache, size, preprocessing, libraries)
    write_whole(store.fcn_weights, weights)
    with locked(store.images.folder):
        places = images.put_in_shards(store.images, size, dataset.shard_size, threads)

    unreadable = [f"{path}: {cause}" for path, cause in sorted(images.unreadable.items())]
    if unreadable and not dataset.skip_unreadable:
        raise UserError(
            f"In {tree}, these images cannot be read. Replace them, or set skip_unreadable=true to leave them "
            f"out:{bullets(unreadable, limit=None)}"
        )
    if unreadable:
        _, listing = read_source(dataset, without=images.unreadable)
        listing.remarks.append(f"Unreadable, and left out:{bullets(unreadable)}")
    rows = [Row(*record, images.hashes[record.path], *places[images.hashes[record.path]]) for record in listing.records]
    remarks = listing.remarks + _copies_across_the_split(rows)

    provenance = {
        "dataset": cache.stem,
        "layout": listing.layout,
        "manifest_sha256": digest([row[:5] for row in rows]),
        "source_stamp": stamp,
        "preprocessing": preprocessing.model_dump(mode="json"),
        "selection": dataset.model_dump(include=SELECTION) | {"skipped": sorted(images.unreadable)},
        "libraries": libraries,
        "remarks": remarks,
    }
    shards = sorted({row.shard for row in rows})
    write_manifest(
        manifest, Plan(cache=cache.absolute(), storage_size=size, shards=shards, provenance=provenance), rows
    )
    counts = ", ".join(f"{count:,} {split}" for count, split in zip(listing.counts(), SPLITS, strict=True))
    say("\n".join([f"Found {listing.layout}: {counts} images.", *remarks]))
    to_segment = sum(not store.masks.has(shard) for shard in shards)
    say(f"{to_segment:,} of {len(shards):,} shards need segmenting.")


class _Images:
    """The files of a source, by the hash of their bytes, and the reason for each that cannot be read."""

    def __init__(self, tree: Tree, paths: list[str]) -> None:
        self.tree = tree
        self.hashes: dict[str, str] = {}
        self.unreadable: dict[str, str] = {}
        for path in track(paths, "Hashing", len(paths)):
            try:
                self.hashes[path] = _hash(tree.read(path))
            except UserError as error:
                self.unreadable[path] = str(error)

    def storage_size(self, mask_size: Size) -> Size:
        """Crops as small as Market-1501's are not blown up for storage; larger ones take the masks' size."""
        paths = list(self.hashes)
        heights = [len(pixels) for _, pixels in self._decode([paths[i] for i in spread(len(paths), 33)], None)]
        return SMALL_CROPS if heights and median(heights) <= SMALL_CROPS[0] else mask_size

    def put_in_shards(self, layer: Layer, size: Size, shard_size: int, threads: int) -> Places:
        known = _places(layer)
        new = list({value: path for path, value in self.hashes.items() if value not in known}.values())
        groups = [new[start : start + shard_size] for start in range(0, len(new), shard_size)]
        parallel = Parallel(threads, require="sharedmem", return_as="generator_unordered")
        list(track(parallel(delayed(self._save)(layer, group, size) for group in groups), "Decoding", len(groups)))
        places = _places(layer)
        causes = {self.hashes.get(path): cause for path, cause in self.unreadable.items()}
        self.unreadable |= {path: causes[value] for path, value in self.hashes.items() if value not in places}
        return places

    def _save(self, layer: Layer, paths: list[str], size: Size) -> None:
        if decoded := dict(self._decode(paths, size)):
            layer.save(digest(list(decoded))[:24], hashes=np.array(list(decoded), "S"), images=list(decoded.values()))

    def _decode(self, paths: list[str], size: Size | None) -> Iterator[tuple[str, np.ndarray]]:
        for path in paths:
            try:
                content = self.tree.read(path)
                if _hash(content) != self.hashes[path]:
                    raise UserError("changed while it was being read")
                yield self.hashes[path], to_rgb(open_image(content), size)
            except UserError as error:
                self.unreadable[path] = str(error)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _places(layer: Layer) -> Places:
    return {
        value.decode(): (shard, position)
        for shard in layer.shards()
        for position, value in enumerate(layer.load(shard, "hashes"))
    }


def _copies_across_the_split(rows: list[Row]) -> list[str]:
    trained = {row.image_hash: row.path for row in rows if row.split == "train"}
    copies = [
        f"{row.path} = {trained[row.image_hash]}" for row in rows if row.split != "train" and row.image_hash in trained
    ]
    return [f"These test images are copies of training images:{bullets(copies, limit=5)}"] if copies else []
