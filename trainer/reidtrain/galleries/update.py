"""Writing a gallery: afresh, or by bringing an earlier one up to date, without embedding anything twice."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import batched, chain
from pathlib import Path

import numpy as np

from reidprep.support.console import say
from reidprep.support.errors import UserError, bullets
from reidprep.support.files import locked
from reidtrain.galleries.format import BLANKS, EMBEDDINGS, Columns, StoredEmbeddings, blank_column, write_embeddings
from reidtrain.galleries.origins import SAME_IMAGE
from reidtrain.galleries.sources import Source

ROWS_AT_ONCE = 1024


def store(source: Source, out: Path, append: bool = False, replace: bool = False) -> None:
    """Make `out` hold `source` as it is now. A kill at any moment leaves the old file whole.

    Rows that came from elsewhere are kept if `append`, dropped if `replace`, and otherwise a reason to refuse.
    """
    with locked(out.resolve()), ExitStack() as stack:
        EMBEDDINGS.check_replaceable(out, even_if_damaged=replace)
        old = None
        if not replace and out.exists() and out.stat().st_size:
            old = stack.enter_context(StoredEmbeddings(out))
            old.refuse_if_added_to()
        before = old.columns() if old is not None else {name: blank_column(name, 0) for name in BLANKS}
        kept = np.flatnonzero(~_covered(before, source, old))
        if len(kept) and not append:
            raise UserError(
                f"{out} holds {len(kept):,} images from another source. Add --append to keep them, or --replace to "
                f"drop them:{bullets(before['paths'][kept], limit=3)}"
            )
        if old is not None and len(kept):
            old.require_model(source.model.fingerprint, source.model.name)

        same_model = old is not None and old.model == source.model.fingerprint
        known = _reusable_rows(before) if same_model and not any(source.columns["splits"]) else {}
        earlier = np.array([known.get(image_hash, -1) for image_hash in source.columns["image_hashes"]], int)
        columns = {name: np.concatenate([before[name][kept], source.columns[name]]) for name in BLANKS}
        has_person = columns["has_person"][len(kept) :]
        has_person[earlier >= 0] = before["has_person"][earlier[earlier >= 0]]
        kept_blocks = old.blocks_of(kept) if old is not None else ()
        blocks = chain(kept_blocks, _reused_or_embedded(source, old, earlier, has_person))
        write_embeddings(out, source.model.fingerprint, source.model.width, columns, blocks)

    gone = len(set(before["locations"]) - {"", *columns["locations"]})
    new = int((earlier < 0).sum())
    total = len(columns["paths"])
    say(f"Wrote {total:,} embeddings to {out}: {new:,} new, {total - new:,} kept, and {gone:,} removed.")


def _covered(before: Columns, source: Source, old: StoredEmbeddings | None) -> np.ndarray:
    """For each old row, whether `source` takes its place."""
    covered = source.covers(before["locations"])
    unplaced = np.flatnonzero(before["locations"] == "")  # from a cache, in a file too old to say which
    if old is None or not len(unplaced):
        return covered
    rows = {path: row for row, path in enumerate(source.columns["paths"])}
    shared = [row for row in unplaced if before["paths"][row] in rows]
    if 2 * len(shared) >= len(unplaced) and old.model == source.model.fingerprint:
        (now,) = source.embed(np.array([rows[before["paths"][shared[0]]]]))
        covered[unplaced] = old.take(np.array(shared[:1]))[0] @ now.vectors[0] > SAME_IMAGE
    return covered


def _reusable_rows(columns: Columns) -> dict[str, int]:
    """Each image file's row, by its hash. A cache's rows do not count: it may hold the same file at another size."""
    rows = enumerate(zip(columns["image_hashes"], columns["splits"], strict=True))
    return {image_hash: row for row, (image_hash, split) in rows if image_hash and not split}


def _reused_or_embedded(
    source: Source, old: StoredEmbeddings | None, earlier: np.ndarray, has_person: np.ndarray
) -> Iterator[np.ndarray]:
    """The source's vectors in order. `earlier` has each one's row in `old`, or -1. `has_person` is filled in."""
    batches = source.embed(np.flatnonzero(earlier < 0))
    fresh = (pair for batch in batches for pair in zip(batch.vectors, batch.has_person, strict=True))
    for chunk in batched(range(len(earlier)), ROWS_AT_ONCE, strict=False):
        rows = np.array(chunk)
        block = np.empty((len(rows), source.model.width), np.float32)
        is_known = earlier[rows] >= 0
        if old is not None:
            block[is_known] = old.take(earlier[rows[is_known]])
        for place in np.flatnonzero(~is_known):
            block[place], has_person[rows[place]] = next(fresh)
        yield block
