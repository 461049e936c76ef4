"""What the scan hands to the later steps: a plan on the first line of a file, then a line for each row."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from reidprep.cache.format import Provenance
from reidprep.errors import UserError
from reidprep.files import replacing
from reidprep.images import Size
from reidprep.settings import Preprocessing
from reidprep.shards.store import Store


class Row(NamedTuple):
    path: str
    person: str
    camera: str
    split: str
    image_hash: str
    shard: str
    position: int


class Plan(BaseModel):
    cache: Path
    storage_size: Size
    shards: list[str]
    provenance: Provenance

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(**self.provenance["preprocessing"])

    @cached_property
    def store(self) -> Store:
        return Store(self.cache, self.storage_size, self.preprocessing, self.provenance["libraries"])


def write_manifest(path: Path, plan: Plan, rows: Iterable[Row]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        print(json.dumps(plan.model_dump(mode="json")), file=file)
        file.writelines(f"{json.dumps(row)}\n" for row in rows)


def read_plan(path: Path) -> Plan:
    with path.open("rb") as file:
        try:
            return Plan.model_validate_json(file.readline())
        except ValidationError:
            raise UserError(f"{path} is not a manifest. Make one with `reidprep scan`.") from None


def read_rows(path: Path) -> Iterator[Row]:
    with path.open("rb") as file:
        yield from (Row(*json.loads(line)) for line in islice(file, 1, None))
