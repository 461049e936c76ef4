"""Step 3: copy the rows out of their shards into a new cache, and swap it for the old one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from reidprep.cache.format import CACHE, NO_CAMERA, NO_PERSON, SPLITS
from reidprep.cache.reader import Cache
from reidprep.cache.summary import split_table
from reidprep.cache.writer import SplitWriter, finish_cache
from reidprep.shards.manifest import Entry, read_entries, read_plan
from reidprep.shards.store import Store
from reidprep.support.console import printable, say, table, track
from reidprep.support.errors import UserError


def assemble(manifest: Path) -> None:
    """Write the cache that `manifest` plans, from shards that have all been processed."""
    plan = read_plan(manifest)
    rows = read_entries(manifest, plan)
    if not all(map(plan.store.is_processed, plan.shards)):
        raise UserError(f"Some shards are not processed yet. Run `reidprep process {manifest}` first.")
    people = _numbered(row.person for row in rows if row.person) | {"": NO_PERSON}
    cameras = _numbered(row.camera for row in rows if row.camera) | {"": NO_CAMERA}

    with CACHE.create(plan.cache) as file:
        writers, wanted = [], defaultdict(list)
        for split in SPLITS:
            own = [row for row in rows if row.split == split]
            labels = _labels(own, people, cameras)
            writer = SplitWriter(file.create_group(split), labels, plan.storage_size, plan.provenance["preprocessing"])
            writers.append(writer)
            for index, row in enumerate(own):
                wanted[row.shard].append((writer, index, row.position))
        for shard, targets in track(wanted.items(), "Assembling", len(wanted)):
            columns = _load(plan.store, shard)
            for writer, index, position in targets:
                writer.write(index, {name: column[position] for name, column in columns.items()})
        for writer in writers:
            writer.finish()
        finish_cache(file, plan.cache, plan.provenance, plan.store.fcn_weights.read_bytes())
    with Cache(plan.cache) as cache:
        say(f"Wrote {cache.path}\n{table(split_table(cache))}")


def _numbered(labels: Iterable[str]) -> dict[str, int]:
    """Labels that are all distinct numbers keep them. Names are numbered in alphabetical order."""
    names = sorted(set(labels))
    numbers = {name: int(name) for name in names if re.fullmatch(r"[0-9]{1,18}", name)}
    return numbers if len(set(numbers.values())) == len(names) else {name: n for n, name in enumerate(names)}


def _labels(rows: list[Entry], people: dict[str, int], cameras: dict[str, int]) -> dict[str, list]:
    return {
        "person_ids": [people[row.person] for row in rows],
        "camera_ids": [cameras[row.camera] for row in rows],
        "paths": [printable(row.path) for row in rows],
        "person_names": [printable(row.person) for row in rows],
        "camera_names": [printable(row.camera) for row in rows],
        "image_hashes": [row.image_hash for row in rows],
    }


def _load(store: Store, shard: str) -> dict[str, Any]:
    return {
        "images": store.images.load(shard, "images"),
        "masks": store.masks.load_chunks(shard),
        "edges": store.edges.load_chunks(shard),
        **{name: store.masks.load(shard, name) for name in ("mask_area", "mask_confidence")},
        **{name: store.boxes.load(shard, name) for name in ("part_boxes", "empty_parts")},
    }
