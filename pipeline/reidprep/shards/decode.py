"""A source's files, hashed, and decoded into shards where no shard holds them yet."""

from collections.abc import Iterator
from statistics import median

import numpy as np
from joblib import Parallel, delayed

from reidprep.shards.store import Layer, Places
from reidprep.sources.tree import Tree
from reidprep.support.arrays import evenly_spaced
from reidprep.support.console import track
from reidprep.support.errors import UserError
from reidprep.support.files import digest
from reidprep.support.images import Size, image_hash, open_image, to_rgb

SMALL_CROPS = (128, 64)
IMAGES_TO_JUDGE_SIZE = 33


class SourceImages:
    """The files at `paths`: the hash of each one's bytes, and the reason for each that cannot be read."""

    def __init__(self, tree: Tree, paths: list[str]) -> None:
        self.tree = tree
        self.hashes: dict[str, str] = {}
        self.unreadable: dict[str, str] = {}
        for path in track(paths, "Hashing", len(paths)):
            try:
                self.hashes[path] = image_hash(tree.read(path))
            except UserError as error:
                self.unreadable[path] = str(error)

    def storage_size(self, mask_size: Size) -> Size:
        """Crops as small as Market-1501's are not blown up for storage; larger ones take the masks' size."""
        paths = list(self.hashes)
        sample = [paths[index] for index in evenly_spaced(len(paths), IMAGES_TO_JUDGE_SIZE)]
        heights = [len(pixels) for _, pixels in self._decode(sample, None)]
        return SMALL_CROPS if heights and median(heights) <= SMALL_CROPS[0] else mask_size

    def put_in_shards(self, layer: Layer, size: Size, shard_size: int, threads: int) -> Places:
        """Decode what `layer` lacks, and return where each readable file's pixels are."""
        known = _places(layer)
        new = list({value: path for path, value in self.hashes.items() if value not in known}.values())
        groups = [new[start : start + shard_size] for start in range(0, len(new), shard_size)]
        parallel = Parallel(threads, require="sharedmem", return_as="generator_unordered")
        list(track(parallel(delayed(self._save)(layer, group, size) for group in groups), "Decoding", len(groups)))
        places = _places(layer)
        causes = {self.hashes.get(path): cause for path, cause in self.unreadable.items()}
        self.unreadable |= {path: causes[value] for path, value in self.hashes.items() if value not in places}
        return {value: places[value] for value in self.hashes.values() if value in places}

    def _save(self, layer: Layer, paths: list[str], size: Size) -> None:
        if decoded := dict(self._decode(paths, size)):
            layer.save(digest(list(decoded))[:24], hashes=np.array(list(decoded), "S"), images=list(decoded.values()))

    def _decode(self, paths: list[str], size: Size | None) -> Iterator[tuple[str, np.ndarray]]:
        for path in paths:
            try:
                content = self.tree.read(path)
                if image_hash(content) != self.hashes[path]:
                    raise UserError("changed while it was being read")
                yield self.hashes[path], to_rgb(open_image(content), size)
            except UserError as error:
                self.unreadable[path] = str(error)


def _places(layer: Layer) -> Places:
    return {
        value.decode(): (shard, position)
        for shard in layer.shards()
        for position, value in enumerate(layer.load(shard, "hashes"))
    }
