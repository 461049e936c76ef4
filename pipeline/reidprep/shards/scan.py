"""Step 1: list the source, bring the shards into line with it, and write the manifest."""

import hashlib
from pathlib import Path

from reidprep.cache.format import CACHE, SPLITS
from reidprep.cache.reader import Cache
from reidprep.fcn.weights import weights_as_safetensors
from reidprep.settings import DataSet
from reidprep.shards.decode import SourceImages
from reidprep.shards.manifest import Entry, Plan, check_manifest_replaceable, write_manifest
from reidprep.shards.prune import prune
from reidprep.shards.stamp import source_stamp
from reidprep.shards.store import Store, library_versions
from reidprep.sources.checks import check_copies
from reidprep.sources.recognise import read_source
from reidprep.sources.records import Listing
from reidprep.support.arrays import evenly_spaced
from reidprep.support.console import printable, say, table, warn
from reidprep.support.errors import UserError, bullets
from reidprep.support.files import digest, locked, write_whole

SELECTION = {"folder", "pattern", "subset", "test_share", "seed"}
EXAMPLES_SHOWN = 5


def scan(dataset: DataSet, cache: Path, manifest: Path, threads: int, replace: bool = False) -> None:
    """Write the `manifest` from which the later steps make `cache`. With `replace`, it may hold another source."""
    CACHE.check_replaceable(cache, even_if_damaged=replace)
    check_manifest_replaceable(manifest, cache)
    tree, listing = read_source(dataset)
    stamp = source_stamp(dataset, tree, listing)
    source_id = digest(str(dataset.source.resolve()), dataset.folder)[:16]
    weights = weights_as_safetensors(dataset)
    preprocessing, libraries = dataset.preprocessing(hashlib.sha256(weights).hexdigest()), library_versions()

    images = SourceImages(tree, list(dict.fromkeys(record.path for record in listing.records)))
    if not replace:
        _refuse_another_source(cache, source_id, set(images.hashes.values()))
    size = dataset.storage_size or images.storage_size(dataset.mask_size)
    store = Store(cache, size, preprocessing, libraries)
    store.create()
    with locked(store.folder / "scan"):
        write_whole(store.fcn_weights, weights)
        places = images.put_in_shards(store.images, size, dataset.shard_size, threads)
        if images.unreadable:
            listing = _without_unreadable(dataset, images)
        listing.remarks += check_copies(listing.records, images.hashes, tree)
        hashes = [images.hashes[record.path] for record in listing.records]
        places = prune(store, {image_hash: places[image_hash] for image_hash in hashes})

    entries = []
    for record, image_hash in zip(listing.records, hashes, strict=True):
        shard, position = places[image_hash]
        entries.append(Entry(**record._asdict(), image_hash=image_hash, shard=shard, position=position))
    provenance = {
        "dataset": cache.stem,
        "layout": listing.layout,
        "manifest_sha256": digest([entry[:5] for entry in entries]),
        "source_stamp": stamp,
        "preprocessing": preprocessing.model_dump(mode="json"),
        "selection": dataset.model_dump(include=SELECTION)
        | {"source_id": source_id, "skipped": sorted(images.unreadable)},
        "libraries": libraries,
        "remarks": listing.remarks,
    }
    shards = sorted({entry.shard for entry in entries})
    plan = Plan(cache=cache.absolute(), storage_size=size, shards=shards, provenance=provenance)
    write_manifest(manifest, plan, entries)
    _describe(listing)
    to_segment = sum(not store.masks.has(shard) for shard in shards)
    say(f"{to_segment:,} of {len(shards):,} shards need segmenting.")


def _refuse_another_source(cache: Path, source_id: str, hashes: set[str]) -> None:
    """A source is the same if it is in the same place, or if it has moved and still holds every image."""
    if not cache.exists() or not cache.stat().st_size:
        return
    with Cache(cache) as old:
        old_id = old.provenance["selection"].get("source_id")
        if old_id == source_id:
            return
        held = {image_hash for split in old.splits for image_hash in split["image_hashes"]}
    lost = len(held - hashes)
    tolerated = len(held) / 2 if old_id is None else 0  # a cache that does not say where it came from
    if lost > tolerated:
        raise UserError(
            f"{cache} was made from another source, and {lost:,} of its {len(held):,} images are not in this one. "
            "Choose another --out, or add --replace (replace=true in the config) to start it afresh."
        )


def _without_unreadable(dataset: DataSet, images: SourceImages) -> Listing:
    unreadable = [f"{path}: {cause}" for path, cause in sorted(images.unreadable.items())]
    if not dataset.skip_unreadable:
        raise UserError(
            f"In {images.tree}, these images cannot be read. Replace them, or set skip_unreadable=true to leave them "
            f"out:{bullets(unreadable, limit=None)}"
        )
    _, listing = read_source(dataset, without=images.unreadable)
    if any(record.path not in images.hashes for record in listing.records):
        raise UserError(f"Leaving these out would change the subset. Replace or remove them:{bullets(unreadable)}")
    listing.remarks.append(f"Unreadable, and left out:{bullets(unreadable)}")
    return listing


def _describe(listing: Listing) -> None:
    """Show how a few paths were read, since only the user can tell whether those are really the people."""
    counts = ", ".join(f"{count:,} {split}" for count, split in zip(listing.counts(), SPLITS, strict=True))
    examples = [listing.records[index] for index in evenly_spaced(len(listing.records), EXAMPLES_SHOWN)]
    rows = [["path", "person", "camera", "split"], *([printable(cell) or "-" for cell in row] for row in examples)]
    say(f"Found {listing.layout}: {counts} images. For example:{bullets(table(rows, left=range(4)).splitlines())}")
    for remark in listing.remarks:
        warn(printable(remark))
