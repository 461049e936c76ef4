"""What the scan hands to the later steps: a plan on the first line of a file, then a line for each row."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from reidprep.cache.format import JSON_ATTRIBUTES, TEXT_ATTRIBUTES, Provenance
from reidprep.settings import PinnedSettings
from reidprep.shards.store import Store
from reidprep.support.errors import UserError
from reidprep.support.files import check_replaceable, digest, replacing
from reidprep.support.images import Size

MARK = b'{"cache": '


class Entry(NamedTuple):
    """A row of the cache to be, and where in the shards its pictures are."""

    path: str
    person: str
    camera: str
    split: str
    image_hash: str
    shard: str
    position: int


class Plan(BaseModel):
    """The cache to write, and the shards that hold its rows."""

    cache: Path
    storage_size: Size
    shards: list[str]
    provenance: Provenance

    @cached_property
    def preprocessing(self) -> PinnedSettings:
        """The settings to process the shards by."""
        return PinnedSettings(**self.provenance["preprocessing"])

    @cached_property
    def store(self) -> Store:
        """Where the shards are."""
        return Store(self.cache, self.storage_size, self.preprocessing, self.provenance["libraries"])


def check_manifest_replaceable(path: Path, cache: Path) -> None:
    """A manifest may take the place of an earlier one, and of nothing else."""
    if path.resolve() == cache.resolve():
        raise UserError(f"{path} cannot be both the manifest and the cache.")
    check_replaceable(path, "a manifest", MARK)


def write_manifest(path: Path, plan: Plan, entries: Iterable[Entry]) -> None:
    """Replace `path` with a plan and its rows."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        print(json.dumps(plan.model_dump(mode="json")), file=file)
        file.writelines(f"{json.dumps(entry)}\n" for entry in entries)


def read_plan(path: Path) -> Plan:
    """The first line alone, which is all that processing needs."""
    with path.open("rb") as file, _reading(path):
        plan = Plan.model_validate(json.loads(file.readline()))
        if not plan.provenance.keys() >= {*TEXT_ATTRIBUTES, *JSON_ATTRIBUTES} or not plan.store.folder.is_dir():
            raise LookupError
        return plan


def read_entries(path: Path, plan: Plan) -> list[Entry]:
    """The rows, once it is certain that they are all there and unchanged."""
    with path.open("rb") as file, _reading(path):
        entries = [Entry(*json.loads(line)) for line in islice(file, 1, None)]
        if digest([entry[:5] for entry in entries]) != plan.provenance["manifest_sha256"]:
            raise LookupError
        hashes = {shard: plan.store.images.load(shard, "hashes") for shard in plan.shards}
        if any(hashes[entry.shard][entry.position].decode() != entry.image_hash for entry in entries):
            raise LookupError
        return entries


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except ValueError, TypeError, LookupError, RecursionError:
        raise UserError(f"{path} is not a manifest, or is damaged or stale. Make one with `reidprep scan`.") from None
